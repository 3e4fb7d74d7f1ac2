! dole_balance and dole_balance_range.
module owned_cases
   use checks
   implicit none
   private
   public :: run_owned_cases

   integer :: n, calls

contains

   ! Rank 0 has slow items, which the others take. Rank 1 has none.
   subroutine run_owned_cases()
      n = merge(0, 24 - rank, rank == 1)
      call run("owned numbers", numbers_in_place)
      call run("owned numbers, to results", numbers_to_results)
      call run("owned records", records)
      call run("owned sections", sections)
      call run("owned failures", failures, "on_error=continue")
      call run("bad owned items", bad_arguments)
   end subroutine run_owned_cases

   ! What item i of this rank holds at first.
   elemental integer function mark(i)
      integer, intent(in) :: i
      mark = 1000*rank + i
   end function mark

   subroutine work_on(marked, code)
      integer, intent(in) :: marked
      integer, intent(out) :: code
      if (marked < 1000) call nap(1)
      if (marked/1000 /= rank) calls = calls + 1
      code = 0
   end subroutine work_on

   subroutine negate(x, code)
      integer, intent(inout) :: x
      integer, intent(out) :: code
      call work_on(x, code)
      x = -x
   end subroutine negate

   subroutine reverse(x, code)
      real(real64), intent(inout) :: x(:)
      integer, intent(out) :: code
      call work_on(nint(x(1)), code)
      x = x(size(x):1:-1)
   end subroutine reverse

   subroutine reverse_rows(x, code)
      real(real64), intent(inout) :: x(:, :)
      integer, intent(out) :: code
      integer :: i
      do i = 1, size(x, 1)
         call reverse(x(i, :), code)
      end do
   end subroutine reverse_rows

   subroutine numbers_in_place()
      integer :: list(n), i, step
      real(real64) :: columns(3, n), rows(n, 3)

      calls = 0
      do step = 1, 3
         list = mark([(i, i=1, n)])
         call dole_balance(d, negate, list)
         call check(all(list == -mark([(i, i=1, n)])), "rank 1")
         columns = reshape([(mark(i), 0, -i, i=1, n)], [3, n])
         rows = transpose(columns)
         call dole_balance(d, reverse, columns)
         call check(all(nint([columns]) == [(-i, 0, mark(i), i=1, n)]), "columns")
         call dole_balance(d, reverse, rows, dim=1)
         call check(all(nint(rows) == nint(transpose(columns))), "rows")
         rows = rows(:, 3:1:-1)
         call dole_balance_range(d, reverse_rows, rows, dim=1)
         call check(all(nint(rows) == nint(transpose(columns))), "ranges of rows")
      end do
      call check(total(calls) > 0 .or. ranks == 1, "some items ran away from home")
   end subroutine numbers_in_place

   subroutine add_up(x, y, code)
      integer, intent(in) :: x(:)
      integer, intent(out) :: y, code
      call work_on(x(1), code)
      y = sum(x)
   end subroutine add_up

   subroutine outer_product(x, y, code)
      integer, intent(in) :: x(:)
      integer, intent(out) :: y(:, :), code
      call work_on(x(1), code)
      y = spread(x, 2, 3)*spread([1, 2, 3], 1, 2)
   end subroutine outer_product

   subroutine add_up_rows(x, y, code)
      integer, intent(in) :: x(:, :)
      integer, intent(out) :: y(:), code
      call work_on(x(1, 1), code)
      y = sum(x, 2)
   end subroutine add_up_rows

   subroutine halve(x, y, code)
      integer, intent(in) :: x
      real(real64), intent(out) :: y
      integer, intent(out) :: code
      call work_on(x, code)
      y = 0.5_real64*x
   end subroutine halve

   subroutine numbers_to_results()
      integer :: columns(2, n), sums(n), products(n, 2, 3), i
      real(real64) :: halves(n)

      columns = reshape([(mark(i), 7, i=1, n)], [2, n])
      call dole_balance(d, add_up, columns, sums)
      call check(all(sums == columns(1, :) + 7), "a number for each column")
      call dole_balance(d, outer_product, transpose(columns), products, dim=1)
      call check(all(products(:, :, 3) == 3*transpose(columns)), "a matrix for each row")
      sums = 0
      call dole_balance_range(d, add_up_rows, transpose(columns), results=sums, dim=1)
      call check(all(sums == columns(1, :) + 7), "ranges")
      call dole_balance(d, halve, sums - 7, halves)
      call check(all(nint(2*halves) == columns(1, :)), "another type")
   end subroutine numbers_to_results

   subroutine heat(c, code)
      type(cell), intent(inout) :: c
      integer, intent(out) :: code
      call work_on(c%tracer%label, code)
      c%temperature = c%temperature + c%tracer%label
   end subroutine heat

   subroutine heat_many(count, c, code)
      integer(int64), intent(in) :: count
      type(cell), intent(inout) :: c(count)
      integer, intent(out) :: code
      integer(int64) :: i
      do i = 1, count
         call heat(c(i), code)
      end do
   end subroutine heat_many

   subroutine take_tracer(c, p, code)
      type(cell), intent(in) :: c
      type(particle), intent(out) :: p
      integer, intent(out) :: code
      call work_on(c%tracer%label, code)
      p = c%tracer
   end subroutine take_tracer

   subroutine describe(c, y, code)
      type(cell), intent(in) :: c
      integer, intent(out) :: y(2), code
      call work_on(c%tracer%label, code)
      y = [c%tracer%label, nint(c%density)]
   end subroutine describe

   subroutine describe_many(count, c, y, code)
      integer(int64), intent(in) :: count
      type(cell), intent(in) :: c(count)
      integer, intent(out) :: y(count, 2), code
      call work_on(c(1)%tracer%label, code)
      y(:, 1) = c%tracer%label
      y(:, 2) = nint(c%density)
   end subroutine describe_many

   function new_cells() result(cells)
      type(cell) :: cells(n)
      integer :: i
      cells = [(cell(5, 0, particle(0, 0, mark(i))), i=1, n)]
   end function new_cells

   subroutine records()
      type(cell), allocatable :: cells(:)
      type(particle) :: tracers(n)
      integer :: columns(2, n), rows(n, 2)

      allocate (cells(0:n - 1))
      cells(:) = new_cells()
      call dole_balance(d, heat, cells)
      call dole_balance_range(d, heat_many, records=cells)
      call check(all(nint(cells%temperature) == 2*cells%tracer%label), "in place")
      call dole_balance(d, take_tracer, new_cells(), tracers)
      call check(all(tracers%label == cells%tracer%label), "to another type")
      call dole_balance(d, describe, records=cells, results=columns)
      call check(all(columns(1, :) == tracers%label .and. columns(2, :) == 5), "to numbers")
      call dole_balance_range(d, describe_many, records=cells, results=rows, dim=1)
      call check(all(rows == transpose(columns)), "ranges, to rows")
   end subroutine records

   subroutine sections()
      type(cell) :: cells(n)
      integer :: table(3, n), i

      cells = new_cells()
      call dole_balance(d, heat, cells(n:1:-2))
      call check(all([(nint(cells(i)%temperature) == merge(0, mark(i), btest(n - i, 0)), i=1, n)]), &
                 "every other cell")
      table = reshape([(1, mark(i), 3, i=1, n)], [3, n])
      call dole_balance(d, negate, table(2, :))
      call check(all([table] == [(1, -mark(i), 3, i=1, n)]), "a row")

      cells = new_cells()
      call dole_balance(d, negate, cells%tracer%label, stat=stat, errmsg=errmsg)
      if (stat == DOLE_OK) then
         call check(all(cells%tracer%label == -mark([(i, i=1, n)])), "a component")
      else
         call expect(DOLE_ERR_ARGUMENT, "gfortran cannot pass a component")
      end if
      call check(all(nint(cells%density) == 5), "is right or refused")
   end subroutine sections

   subroutine fail_at_3(x, code)
      integer, intent(inout) :: x
      integer, intent(out) :: code
      call work_on(x, code)
      if (x == 3) code = 33
      if (x == 3) call dole_loop_set_message(d, "too hot")
      x = -x
   end subroutine fail_at_3

   subroutine index_fails_at_3(i, code)
      integer(int64), intent(in) :: i
      integer, intent(out) :: code
      code = merge(1, 0, i == 3)
   end subroutine index_fails_at_3

   subroutine failures()
      type(dole_failure), allocatable :: failed(:)
      integer :: list(n), i

      list = mark([(i, i=1, n)])
      call dole_balance(d, fail_at_3, list, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_TASK, "too hot")
      allocate (failed, source=dole_loop_failures(d))
      call check(size(failed) == merge(1, 0, rank == 0), "the owner lists the failure")
      call check(all(failed%first == 3 .and. failed%last == 3 .and. failed%code == 33), "from 1")
      call check(all(list(4:) < 0), "the rest is delivered")
      call dole_for(d, 1, 5, index_fails_at_3, stat)
      failed = dole_loop_failures(d)
      call check(size(failed) == 1 .and. all(failed%first == 3), "a later loop's index is its own")
   end subroutine failures

   subroutine bad_arguments()
      integer :: rows(5, 2), sums(5)
      rows = 0
      call dole_balance(d, add_up, rows, sums, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "there are 2 items, but results has room for 5")
      call dole_balance(d, add_up, rows, sums, merge(3, 1, rank == ranks - 1), stat, errmsg)
      call expect(DOLE_ERR_ARGUMENT, "dim is 3, but items has rank 2")
      if (ranks == 1) return
      call dole_balance(d, add_up, rows(:, :merge(1, 2, rank == 0)), sums, 1, stat, errmsg)
      call expect(DOLE_ERR_ARGUMENT, "")
   end subroutine bad_arguments
end module owned_cases
