! Ranks with threads. Dole deals out ranges, and makes them long enough to keep the threads busy.
! Only the main thread calls Dole, so MPI_THREAD_FUNNELED is enough.
!
!    mpif90 -O2 -fopenmp 08_openmp.f90 $(pkg-config --cflags --libs dole) -o openmp
!    OMP_NUM_THREADS=4 mpiexec -n 2 ./openmp
program openmp
   use mpi
   use dole
   implicit none
   integer, parameter :: side = 201
   type(dole_distributor) :: d
   integer, target :: image(side, side), inside
   integer :: first, last, row, level, ierror

   call MPI_Init_thread(MPI_THREAD_FUNNELED, level, ierror)
   if (level < MPI_THREAD_FUNNELED) error stop "this MPI allows no threads"

   ! With a combined value the chunks are fixed blocks, so ask for several rows for each thread.
   call dole_create(d, MPI_COMM_WORLD, "chunk=16")
   call dole_loop_gather(d, image, dim=2)
   call dole_loop_combine(d, inside)
   call dole_loop_begin(d, 1, side)
   do while (dole_loop_next(d, first, last))
      !$omp parallel do schedule(dynamic) reduction(+:inside)
      do row = first, last
         image(:, row) = escape_times(row)
         inside = inside + count(image(:, row) == 0)
      end do
   end do
   call dole_loop_end(d)

   if (dole_is_manager(d)) print "(a, f4.2)", "the Mandelbrot set's area is about ", inside*0.02**2
   call dole_destroy(d)
   call MPI_Finalize(ierror)
   if (inside /= count(image == 0) .or. abs(inside*0.02**2 - 1.51) > 0.05) error stop "wrong area"

contains

   ! 0 for a point that does not escape.
   pure function escape_times(row) result(times)
      integer, intent(in) :: row
      integer :: times(side), column, time
      complex :: c, z
      do column = 1, side
         c = 0.02*cmplx(column - 101, row - 101)
         z = 0
         do time = 1, 1000
            z = z*z + c
            if (real(z)**2 + aimag(z)**2 > 4) exit
         end do
         times(column) = mod(time, 1001)
      end do
   end function escape_times
end program openmp
