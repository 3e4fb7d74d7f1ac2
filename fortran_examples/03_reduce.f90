! A reduction: the sum has the same bits on any number of ranks.
!
!    mpif90 -O2 03_reduce.f90 $(pkg-config --cflags --libs dole) -o reduce
!    mpiexec -n 4 ./reduce
module quadrature
   use, intrinsic :: iso_fortran_env, only: int64, real64
   implicit none
   integer, parameter :: panels = 1000000
contains
   subroutine add_panels(first, last, partial, code)
      integer(int64), intent(in) :: first, last
      real(real64), intent(inout) :: partial
      integer, intent(out) :: code
      integer(int64) :: i
      do i = first, last
         partial = partial + 4/(1 + ((i - 0.5_real64)/panels)**2)/panels
      end do
      code = 0
   end subroutine add_panels
end module quadrature

program reduce
   use mpi_f08
   use dole
   use quadrature
   implicit none
   type(dole_distributor) :: d
   real(real64) :: pi

   call MPI_Init()
   call dole_create(d, MPI_COMM_WORLD)
   call dole_reduce(d, 1, panels, add_panels, pi, op=DOLE_SUM)
   if (dole_is_manager(d)) print "(a, f18.16)", "pi is about ", pi
   call dole_destroy(d)
   call MPI_Finalize()
   if (abs(pi - acos(-1.0_real64)) > 1e-11_real64) error stop "wrong integral"
end program reduce
