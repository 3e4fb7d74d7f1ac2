! Tasks: a parameter sweep, with a derived type going out and an array coming back.
!
!    mpif90 -O2 10_sweep.f90 $(pkg-config --cflags --libs dole) -o sweep
!    mpiexec -n 4 ./sweep
module ballistics
   use, intrinsic :: iso_fortran_env, only: real64
   use dole
   implicit none
   real(real64), parameter :: gravity = 9.81_real64

   type :: shot
      real(real64) :: speed, angle
   end type shot
contains
   subroutine simulate(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      real(real64), parameter :: dt = 1e-4_real64
      real(real64) :: position(2), velocity(2)
      type(shot) :: given

      call dole_get(task, given)
      position = 0
      velocity = given%speed*[cos(given%angle), sin(given%angle)]
      do while (position(2) >= 0)
         position = position + dt*velocity
         velocity(2) = velocity(2) - dt*gravity
      end do
      call dole_task_set_result(task, position)
      code = 0
   end subroutine simulate
end module ballistics

program sweep
   use mpi_f08
   use ballistics
   implicit none
   integer, parameter :: n = 75
   type(dole_distributor) :: d
   type(dole_kind) :: kind
   type(dole_result) :: r
   type(shot) :: shots(n)
   real(real64) :: landings(2, n)
   integer :: i

   call MPI_Init()
   shots = [(shot(speed=30, angle=0.02_real64*i), i=1, n)]
   landings = -1

   call dole_create(d, MPI_COMM_WORLD)
   call dole_register(d, "simulate", simulate, kind)
   if (dole_is_manager(d)) call dole_insert_many(d, kind, shots)
   call dole_finish(d)
   do while (dole_next_result(d, r))
      call dole_get(r, landings(:, r%id + 1))
   end do

   if (dole_is_manager(d)) then
      print "(a, f4.2)", "the best angle is ", shots(maxloc(landings(1, :), 1))%angle
      if (any(abs(landings(1, :) - shots%speed**2*sin(2*shots%angle)/gravity) > 0.01)) &
         error stop "wrong range"
   end if
   call dole_destroy(d)
   call MPI_Finalize()
end program sweep
