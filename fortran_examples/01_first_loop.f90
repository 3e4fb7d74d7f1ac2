! A first loop: its body stays where it is, and every rank gets all the results.
!
!    mpif90 -O2 01_first_loop.f90 $(pkg-config --cflags --libs dole) -o first_loop
!    mpiexec -n 4 ./first_loop
program first_loop
   use mpi
   use dole
   implicit none
   integer, parameter :: n = 1000
   type(dole_distributor) :: d
   integer :: y(2, n), first, last, i, ierror

   call MPI_Init(ierror)
   call dole_create(d, MPI_COMM_WORLD)        ! optional: options=, stat=, errmsg=
   call dole_loop_begin(d, 1, n)
   do while (dole_loop_next(d, first, last))
      do i = first, last
         y(:, i) = f(i)
      end do
   end do
   call dole_loop_end(d, gather=y)            ! optional: every rank gets all of y
   call dole_destroy(d)
   call MPI_Finalize(ierror)

   print "(a, i0)", "the sum of the squares is ", sum(y(2, :))
   if (sum(y(2, :)) /= n*(n + 1)*(2*n + 1)/6) error stop "wrong sum"

contains

   pure function f(i)
      integer, intent(in) :: i
      integer :: f(2)
      f = [i, i**2]
   end function f
end program first_loop
