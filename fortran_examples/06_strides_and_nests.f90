! Dole counts by one, in one dimension. So a loop with a stride, or two nested loops, count their
! passes, and work their own indices out.
!
!    mpif90 -O2 06_strides_and_nests.f90 $(pkg-config --cflags --libs dole) -o strides_and_nests
!    mpiexec -n 4 ./strides_and_nests
program strides_and_nests
   use mpi
   use dole
   implicit none
   integer, parameter :: n = 99, nx = 7, ny = 11
   type(dole_distributor) :: d
   integer, target :: total, grid(nx, ny)
   integer, pointer :: flat(:)
   integer :: first, last, pass, i, j, ierror

   call MPI_Init(ierror)
   call dole_create(d, MPI_COMM_WORLD)

   call dole_loop_combine(d, total)
   call dole_loop_begin(d, 0, (n + 1)/2 - 1)       ! was: do i = 1, n, 2
   do while (dole_loop_next(d, first, last))
      do i = 1 + 2*first, 1 + 2*last, 2
         total = total + i
      end do
   end do
   call dole_loop_end(d)

   flat(1:nx*ny) => grid
   call dole_loop_gather(d, flat)
   call dole_loop_begin(d, 0, nx*ny - 1)           ! was: do j = 1, ny; do i = 1, nx
   do while (dole_loop_next(d, first, last))
      do pass = first, last
         i = 1 + mod(pass, nx)
         j = 1 + pass/nx
         grid(i, j) = 100*i + j
      end do
   end do
   call dole_loop_end(d)

   if (dole_is_manager(d)) print "(2(a, i0))", "the odd numbers to ", n, " add up to ", total
   call dole_destroy(d)
   call MPI_Finalize(ierror)
   if (total /= 50**2) error stop "wrong sum"
   if (any([grid] /= [((100*i + j, i=1, nx), j=1, ny)])) error stop "wrong grid"
end program strides_and_nests
