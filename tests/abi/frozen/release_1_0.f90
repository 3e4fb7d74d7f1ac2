! A user's program, written against Dole 1.0. It is never edited. Run it on two ranks or more.
module frozen_callbacks
   use, intrinsic :: iso_fortran_env, only: int64, real64
   use mpi_f08
   use dole
   implicit none
   type(dole_kind) :: square, total, reject, rescue, place, discard, twice, members
contains
   subroutine expect(holds, what)
      logical, intent(in) :: holds
      character(len=*), intent(in) :: what
      if (holds) return
      print '("failed: ", a)', what
      call MPI_Abort(MPI_COMM_WORLD, 1)
   end subroutine

   subroutine halve(i, y, code)
      integer(int64), intent(in) :: i
      real(real64), intent(out) :: y
      integer, intent(out) :: code
      y = 0.5_real64*i
      code = 0
   end subroutine

   subroutine negate(first, last, y, code)
      integer(int64), intent(in) :: first, last
      integer(int64), intent(out) :: y(:)
      integer, intent(out) :: code
      integer(int64) :: i
      y = [(-i, i=first, last)]
      code = 0
   end subroutine

   subroutine add_up(first, last, partial, code)
      integer(int64), intent(in) :: first, last
      integer(int64), intent(inout) :: partial
      integer, intent(out) :: code
      partial = partial + (first + last)*(last - first + 1)/2
      code = 0
   end subroutine

   subroutine fail_at_seven(i, code)
      integer(int64), intent(in) :: i
      integer, intent(out) :: code
      code = merge(42, 0, i == 7)
   end subroutine

   ! Every kind's callback. Its context is the kind's name.
   subroutine run(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      class(*), pointer :: context
      type(MPI_Comm) :: comm
      integer :: x, part, n
      code = 0
      call expect(.not. dole_task_cancelled(task), "not cancelled")
      context => dole_task_context(task)
      select type (context)
      type is (character(len=*))
         select case (context)
         case ("square")
            call dole_get(task, x)
            call dole_task_set_result(task, x*x)
         case ("total")
            x = 0
            do n = 1, dole_task_input_count(task)
               call dole_get(task, part, input=n)
               x = x + part
            end do
            call dole_task_set_result(task, x)
         case ("reject")
            call dole_task_set_message(task, "rejected")
            code = 17
         case ("rescue")
            call dole_task_set_result(task, dole_task_error(task))
         case ("place")
            call dole_task_set_result(task, int(dole_task_index(task)))
         case ("discard")
            call dole_task_drop(task)
         case ("twice")
            call dole_task_spawn(task, square, 4)
            call dole_task_spawn(task, square, 5)
         case ("members")
            call dole_task_comm(task, comm)
            call MPI_Comm_size(comm, x)
            call dole_task_set_result(task, x)
         end select
      end select
   end subroutine
end module frozen_callbacks

program frozen
   use frozen_callbacks
   implicit none
   character(len=7), target :: names(8) = [character(len=7) :: &
      "square", "total", "reject", "rescue", "place", "discard", "twice", "members"]
   type(dole_distributor) :: d
   type(dole_result) :: r
   character(len=500) :: message
   integer :: status

   call MPI_Init()
   call dole_create(d, MPI_COMM_WORLD%MPI_VAL, "shedule=static", stat=status, errmsg=message)
   call expect(status == DOLE_ERR_ARGUMENT .and. index(message, "schedule") > 0, "bad option")
   call dole_create(d, MPI_COMM_WORLD, options="manager=1, order=insertion")
   call loops()

   call dole_set_options(d, "on_error=continue")
   call dole_register(d, names(1), run, square, context=names(1))
   call dole_register(d, names(2), run, total, context=names(2))
   call dole_register(d, names(3), run, reject, context=names(3))
   call dole_register(d, names(4), run, rescue, context=names(4))
   call dole_register(d, names(5), run, place, context=names(5))
   call dole_register(d, names(6), run, discard, context=names(6))
   call dole_register(d, names(7), run, twice, context=names(7))
   call dole_register(d, names(8), run, members, context=names(8))
   call tasks()
   call computations()
   call dole_destroy(d)
   call MPI_Finalize()

contains

   subroutine loops()
      real(real64) :: halves(50)
      integer(int64) :: negatives(50), whole
      integer :: table(2, 50), first, last, i
      type(dole_failure), allocatable :: failures(:)

      call dole_for(d, 1, 50_int64, halve, halves)
      call expect(nint(2*sum(halves)) == 1275, "dole_for")
      call dole_for_range(d, 1, 50, negate, negatives)
      call expect(all(negatives == [(-i, i=1, 50)]), "dole_for_range")
      whole = 0
      call dole_reduce(d, 1, 1000, add_up, whole, op=DOLE_SUM, grain=10)
      call expect(whole == 500500, "dole_reduce")

      call dole_loop_begin(d, 1, 50)
      do while (dole_loop_next(d, first, last))
         do i = first, last
            table(:, i) = [i, 3*i]
         end do
      end do
      call dole_loop_end(d, gather=table)
      call expect(all(table(2, :) == [(3*i, i=1, 50)]), "gather")

      call dole_for(d, 1, 50, fail_at_seven, stat=status)
      allocate (failures, source=dole_loop_failures(d))
      call expect(status == DOLE_ERR_TASK .and. size(failures) == 1, "a loop that fails")
      call expect(failures(1)%first == 7 .and. failures(1)%last == 7, "the failed index")
      call expect(failures(1)%code == 42, "its code")
   end subroutine

   subroutine expect_values(values)
      integer, intent(in) :: values(:)
      integer :: got(size(values))
      call expect_status(DOLE_OK)
      call expect(dole_count(r, 0) == size(values), "a result's size")
      call dole_get(r, got)
      call expect(all(got == values), "a result's values")
   end subroutine

   subroutine expect_status(expected)
      integer, intent(in) :: expected
      call expect(dole_next_result(d, r), "a result")
      call expect(r%status == expected, "a result's status: "//r%message)
   end subroutine

   subroutine tasks()
      type(dole_serializer) :: mutex, lock, turns
      integer(int64) :: first, id

      call dole_serializer_create(d, 1, mutex)
      call dole_serializer_create(d, DOLE_UNLIMITED, lock)
      call dole_serializer_create(d, 1, turns)
      if (dole_is_manager(d)) then
         call dole_insert_many(d, square, [2, 3, 4], first=first)
         call dole_insert(d, total, 0, rules=[dole_rule_input(first), dole_rule_input(first + 2), &
            dole_rule_not_with(first + 1), dole_rule_exclusive(mutex), dole_rule_shared(lock), &
            dole_rule_in_order(turns), dole_rule_priority(5), dole_rule_on_rank(0)])
         call dole_insert(d, reject, 0, id=id)
         call dole_insert(d, square, 1, rules=[dole_rule_after(id)], id=id)
         call dole_cancel(d, id)
         call expect(dole_outstanding(d) == 6, "dole_outstanding")
         call dole_run(d, count=1)
         call expect_values([4])
         call expect(r%kind == square .and. r%id == first, "a result's kind and id")
      end if
      call dole_finish(d, stat=status)
      call expect(status == DOLE_ERR_TASK, "a task that fails")
      if (dole_is_manager(d)) then
         call expect_values([9])
         call expect_values([16])
         call expect_values([20])
         call expect(r%rank == 0, "a pinned task")
         call expect_status(DOLE_ERR_TASK)
         call expect(r%code == 17 .and. index(r%message, "rejected") > 0, "its code and message")
         call expect_status(DOLE_ERR_CANCELLED)
      end if
      call expect(.not. dole_next_result(d, r), "no more results")
   end subroutine

   subroutine computations()
      type(dole_kind) :: both, kinds(7)
      integer :: i

      call dole_when_all(d, [square, square], both)
      call dole_then(d, [both, total], kinds(1))
      call dole_when_any(d, [square], kinds(2))
      call dole_bulk(d, place, 3, kinds(3))
      call dole_upon_error(d, reject, rescue, kinds(4))
      call dole_constrain(d, members, [dole_rule_ranks(2)], kinds(5))
      kinds(6:) = [twice, discard]
      do i = 1, size(kinds)
         if (dole_is_manager(d)) call dole_insert(d, kinds(i), 3)
      end do
      call dole_finish(d)
      if (dole_is_manager(d)) then
         call expect_values([18])
         call expect_values([9])
         call expect_values([1, 2, 3])
         call expect_values([17])
         call expect_values([2])
         call expect_values([16, 25])
         call expect_status(DOLE_DROPPED)
      end if
   end subroutine
end program frozen
