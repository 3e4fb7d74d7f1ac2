! A user's program, written against Dole 1.1. It is never edited. Run it on two ranks or more.
module frozen_callbacks
   use, intrinsic :: iso_fortran_env, only: int64, real64
   use mpi
   use dole
   implicit none
   type(dole_distributor) :: d

   type :: cell
      real(real64) :: heat
      integer :: label
   end type
contains
   subroutine expect(holds, what)
      logical, intent(in) :: holds
      character(len=*), intent(in) :: what
      integer :: ierror
      if (holds) return
      print '("failed: ", a)', what
      call MPI_Abort(MPI_COMM_WORLD, 1, ierror)
   end subroutine

   subroutine multiples(i, y, code)
      integer(int64), intent(in) :: i
      integer, intent(out) :: y(:), code
      y = int(i)*[1, 2]
      call dole_best_offer(d, 100 - i)
      code = 0
   end subroutine

   subroutine is_odd(i, y, code)
      integer(int64), intent(in) :: i
      logical, intent(out) :: y
      integer, intent(out) :: code
      y = btest(i, 0)
      code = 0
   end subroutine

   subroutine new_cell(i, c, code)
      integer(int64), intent(in) :: i
      type(cell), intent(out) :: c
      integer, intent(out) :: code
      c = cell(0, int(i))
      code = 0
   end subroutine

   subroutine warm(c, code)
      type(cell), intent(inout) :: c
      integer, intent(out) :: code
      c%heat = c%heat + c%label
      code = 0
   end subroutine

   subroutine warm_many(count, c, code)
      integer(int64), intent(in) :: count
      type(cell), intent(inout) :: c(count)
      integer, intent(out) :: code
      c%heat = c%heat + c%label
      code = 0
   end subroutine

   subroutine swap(y, code)
      integer, intent(inout) :: y(:)
      integer, intent(out) :: code
      y = y(2:1:-1)
      code = 0
   end subroutine

   subroutine negate_many(y, code)
      integer, intent(inout) :: y(:, :)
      integer, intent(out) :: code
      y = -y
      code = 0
   end subroutine

   subroutine add_up(y, total, code)
      integer, intent(in) :: y(:)
      integer, intent(out) :: total, code
      total = sum(y)
      code = 0
   end subroutine

   subroutine square(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      integer :: x
      call dole_get(task, x)
      call dole_task_set_result(task, x*x)
      code = 0
   end subroutine

   subroutine never_ends(i, code)
      integer(int64), intent(in) :: i
      integer, intent(out) :: code
      if (i > 0) call dole_stop(d)
      code = 0
   end subroutine
end module frozen_callbacks

program frozen
   use frozen_callbacks
   implicit none
   integer, parameter :: n = 30
   integer, target :: rows(n, 2), highest
   real(real64), target :: total
   logical, target :: odd(n), any_seven
   type(cell), target :: cells(n)
   type(dole_kind) :: kind
   type(dole_result) :: r
   integer :: sums(n), rank, first, last, i, status, ierror

   call MPI_Init(ierror)
   call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
   call dole_create(d, MPI_COMM_WORLD)
   call dole_set_key(d, 7)
   call dole_set_key(d, "spin-up")
   call dole_set_key(d, [1.5_real64, 2.5_real64])

   call dole_best_reset(d, 1000)
   call dole_for(d, 1, n, multiples, rows, dim=1)
   call expect(all(rows(:, 2) == [(2*i, i=1, n)]), "dim=")
   call expect(nint(dole_best(d)) == 100 - n, "the best value")
   call dole_for(d, 1, n, is_odd, odd)
   call expect(count(odd(::2)) == n/2, "logical results")
   call dole_for(d, 1, n, new_cell, records=cells)
   call expect(all(cells%label == rows(:, 1)), "records=")

   call dole_loop_gather(d, rows, dim=1)
   call dole_loop_gather(d, odd)
   call dole_loop_gather(d, cells)
   call dole_loop_combine(d, total)
   call dole_loop_combine(d, highest, op=DOLE_MAX)
   call dole_loop_combine(d, any_seven, op=DOLE_OR)
   call dole_loop_begin(d, 1, n)
   do while (dole_loop_next(d, first, last))
      do i = first, last
         rows(i, :) = [i, 3*i]
         odd(i) = .true.
         cells(i) = cell(1, -i)
         total = total + i
         highest = max(highest, i)
         any_seven = any_seven .or. i == 7
      end do
   end do
   call dole_loop_end(d)
   call expect(all(rows(:, 2) == -3*cells%label .and. odd), "gathered arrays")
   call expect(nint(total) == 465 .and. highest == n .and. any_seven, "combined values")

   cells%label = cells%label + rank
   call dole_balance(d, warm, cells)
   call dole_balance_range(d, warm_many, records=cells)
   call expect(all(nint(cells%heat) == 1 + 2*cells%label), "owned records")
   call dole_balance(d, swap, rows, dim=1)
   call dole_balance_range(d, negate_many, rows, dim=1)
   call expect(all(rows(:, 1) == [(-3*i, i=1, n)]), "owned rows")
   call dole_balance(d, add_up, transpose(rows), sums)
   call expect(all(sums == [(-4*i, i=1, n)]), "owned items' results")

   call dole_for(d, 1, huge(1_int64) - 1, never_ends, stat=status)
   call expect(status == DOLE_ERR_DEADLINE, "dole_stop")
   call dole_destroy(d)

   call dole_create(d, MPI_COMM_WORLD, "manager=all")
   call dole_register(d, "square", square, kind)
   call dole_insert(d, kind, rank + 2)
   call dole_finish(d)
   call expect(dole_next_result(d, r), "a result on every rank")
   call dole_get(r, i)
   call expect(i == (rank + 2)**2 .and. r%id == 0, "a rank's own result")
   call dole_destroy(d)
   call MPI_Finalize(ierror)
end program frozen
