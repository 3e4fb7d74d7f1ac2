! A loop whose body is a subroutine, which Dole can retry if it fails.
!
!    mpif90 -O2 02_callback_loop.f90 $(pkg-config --cflags --libs dole) -o callback_loop
!    mpiexec -n 4 ./callback_loop
module kepler
   use, intrinsic :: iso_fortran_env, only: int64, real64
   implicit none
   integer, parameter :: n = 999
   real(real64), parameter :: mean_anomaly = 0.1_real64
contains
   ! Solves Kepler's equation by iteration, which takes longer the more eccentric the orbit is.
   subroutine solve_orbit(i, y, code)
      integer(int64), intent(in) :: i
      real(real64), intent(out) :: y(:)
      integer, intent(out) :: code
      real(real64) :: eccentricity, anomaly

      eccentricity = i/(n + 1.0_real64)
      anomaly = 0
      do while (abs(anomaly - eccentricity*sin(anomaly) - mean_anomaly) > 1e-13_real64)
         anomaly = mean_anomaly + eccentricity*sin(anomaly)
      end do
      y = [eccentricity, anomaly]
      code = 0
   end subroutine solve_orbit
end module kepler

program callback_loop
   use mpi_f08
   use dole
   use kepler
   implicit none
   type(dole_distributor) :: d
   real(real64) :: orbits(2, n)

   call MPI_Init()
   call dole_create(d, MPI_COMM_WORLD)
   call dole_for(d, 1, n, solve_orbit, results=orbits)
   if (dole_is_manager(d)) print "(a, f5.3, a, f8.6)", "e = ", orbits(1, n), ": E = ", orbits(2, n)
   call dole_destroy(d)
   call MPI_Finalize()

   if (any(abs(orbits(2, :) - orbits(1, :)*sin(orbits(2, :)) - mean_anomaly) > 1e-12_real64)) &
      error stop "wrong anomaly"
end program callback_loop
