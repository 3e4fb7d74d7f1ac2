! A task graph with data on its edges: edit distance, in tiles that each need two neighbours.
!
!    mpif90 -O2 20_wavefront.f90 $(pkg-config --cflags --libs dole) -o wavefront
!    mpiexec -n 4 ./wavefront
module alignment
   use dole
   implicit none
   integer, parameter :: tiles = 6, width = 50, length = tiles*width
   integer :: a(length), b(length)
contains
   ! Turns the row above a block and the column to its left into its own last row and column.
   pure subroutine sweep(x, y, row, column)
      integer, intent(in) :: x(:), y(:)
      integer, intent(inout) :: row(0:), column(0:)
      integer :: i, j, diagonal, best
      column(0) = row(size(y))
      do i = 1, size(x)
         diagonal = row(0)
         row(0) = column(i)
         do j = 1, size(y)
            best = min(row(j) + 1, row(j - 1) + 1, diagonal + merge(0, 1, x(i) == y(j)))
            diagonal = row(j)
            row(j) = best
         end do
         column(i) = row(size(y))
      end do
   end subroutine sweep

   subroutine align_tile(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      integer :: corner(2), above(0:width, 2), left(0:width, 2), k

      call dole_get(task, corner)
      above(:, 1) = [(corner(2) + k, k=0, width)]
      left(:, 2) = [(corner(1) + k, k=0, width)]
      if (corner(1) > 0) call dole_get(task, above, input=1)
      if (corner(2) > 0) call dole_get(task, left, input=dole_task_input_count(task))
      call sweep(a(corner(1) + 1:corner(1) + width), b(corner(2) + 1:corner(2) + width), &
                 above(:, 1), left(:, 2))
      call dole_task_set_result(task, [above(:, 1), left(:, 2)])
      code = 0
   end subroutine align_tile
end module alignment

program wavefront
   use, intrinsic :: iso_fortran_env, only: int64
   use mpi_f08
   use alignment
   implicit none
   type(dole_distributor) :: d
   type(dole_kind) :: tile
   type(dole_result) :: r
   integer(int64) :: ids(0:tiles, 0:tiles)
   integer :: edges(0:width, 2), row(0:length), column(0:length), i, j

   call MPI_Init()
   a = [(modulo(modulo(i*i, 101), 4), i=1, length)]
   b = [(modulo(modulo(i*i, 89), 4), i=1, length)]
   ids = 0
   call dole_create(d, MPI_COMM_WORLD, "order=insertion")
   call dole_register(d, "tile", align_tile, tile)
   if (dole_is_manager(d)) then
      do j = 1, tiles
         do i = 1, tiles
            call dole_insert(d, tile, width*[i - 1, j - 1], id=ids(i, j), &
               rules=dole_rule_input(pack([ids(i - 1, j), ids(i, j - 1)], [i, j] > 1)))
         end do
      end do
   end if
   call dole_finish(d)

   if (dole_is_manager(d)) then
      do while (dole_next_result(d, r))
         call dole_get(r, edges)
      end do
      print "(a, i0)", "the edit distance is ", edges(width, 1)
      row = [(i, i=0, length)]
      column = row
      call sweep(a, b, row, column)
      if (edges(width, 1) /= row(length)) error stop "not the serial answer"
   end if
   call dole_destroy(d)
   call MPI_Finalize()
end program wavefront
