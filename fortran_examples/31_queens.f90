! Tasks that spawn tasks: a recursive search for the ways to place 8 queens, which are 92.
!
!    mpif90 -O2 31_queens.f90 $(pkg-config --cflags --libs dole) -o queens
!    mpiexec -n 4 ./queens
module board
   use dole
   implicit none
   integer, parameter :: n = 8, rows_spawned = 3
   type(dole_kind) :: search
contains
   pure logical function safe(queens, column)
      integer, intent(in) :: queens(:), column
      integer :: row
      safe = all(queens /= column .and. abs(queens - column) /= [(row, row=size(queens), 1, -1)])
   end function safe

   pure recursive integer function completions(queens) result(count)
      integer, intent(in) :: queens(:)
      integer :: column
      count = merge(1, 0, size(queens) == n)
      do column = 1, n
         if (safe(queens, column)) count = count + completions([queens, column])
      end do
   end function completions

   ! A parent's result is its children's, one after another: here, a count from every leaf.
   subroutine place_queen(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      integer, allocatable :: queens(:)
      integer :: column

      allocate (queens(dole_count(task, mold=0)))
      call dole_get(task, queens)
      if (size(queens) == rows_spawned) then
         call dole_task_set_result(task, completions(queens))
      else
         do column = 1, n
            if (safe(queens, column)) call dole_task_spawn(task, search, [queens, column])
         end do
      end if
      code = 0
   end subroutine place_queen
end module board

program eight_queens
   use mpi_f08
   use board
   implicit none
   type(dole_distributor) :: d
   type(dole_result) :: r
   integer, allocatable :: counts(:)

   call MPI_Init()
   call dole_create(d, MPI_COMM_WORLD)
   call dole_register(d, "place_queen", place_queen, search)
   if (dole_is_manager(d)) call dole_insert(d, search)
   call dole_finish(d)
   if (dole_is_manager(d)) then
      if (.not. dole_next_result(d, r)) error stop "no result"
      allocate (counts(dole_count(r, mold=0)))
      call dole_get(r, counts)
      print "(i0, a, i0, a)", sum(counts), " solutions, from ", size(counts), " leaves"
      if (sum(counts) /= 92) error stop "wrong count"
   end if
   call dole_destroy(d)
   call MPI_Finalize()
end program eight_queens
