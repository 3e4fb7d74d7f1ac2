! Running tasks: outcomes, contexts, cancelling, rules, and tasks of several ranks.
module task_cases
   use checks
   implicit none
   private
   public :: run_task_cases

contains

   subroutine run_task_cases()
      call run("outcomes", outcomes, "order=insertion, on_error=continue")
      call run("run and cancel", run_and_cancel, "order=insertion")
      call run("graph", graph, "order=insertion")
      call run("priorities", priorities)
      call run("serializers", serializers, "order=insertion")
      call run("groups", groups, "order=insertion")
   end subroutine run_task_cases

   ! Multiplies by its context, if it has one, and fails on a negative input.
   subroutine scale_by_context(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      class(*), pointer :: context
      integer :: x
      call dole_get(task, x)
      code = max(-x, 0)
      if (x < 0) call dole_task_set_message(task, "negative %s   ")
      context => dole_task_context(task)
      if (associated(context)) then
         select type (context)
         type is (particle)
            x = x*context%label
         end select
      end if
      call dole_task_set_result(task, x)
   end subroutine scale_by_context

   subroutine outcomes()
      type(particle), target :: factor
      type(dole_kind) :: plain, triple
      type(dole_result) :: r
      character(len=20) :: name
      integer(int64) :: id

      name = "plain"
      call dole_register(d, name, scale_by_context, plain)
      call dole_register(d, "triple", scale_by_context, triple, context=factor)
      factor%label = 3
      if (dole_is_manager(d)) then
         call dole_insert(d, plain, 5)
         call dole_insert(d, triple, 5)
         call dole_insert(d, plain, -42, [dole_rule_on_rank(ranks - 1)], id)
      end if
      call dole_finish(d, stat, errmsg)
      call check(index(errmsg, "plain   ") == 0, "a name loses its padding")
      call expect(DOLE_ERR_TASK, "negative %s")
      if (dole_is_manager(d)) then
         call expect_integers([5], "no context")
         call expect_integers([15], "a context is a reference")
         r = next_result()
         call check(r%id == id .and. id == 2, "id")
         call check(r%kind == plain .and. r%kind /= triple, "kind")
         call check(r%status == DOLE_ERR_TASK .and. r%code == 42, "status and code")
         call check(r%rank == ranks - 1, "rank")
         call check(r%message == "negative %s" .and. len(r%message) == 11, "message")
         call dole_get(r, id, stat=stat, errmsg=errmsg)
         call expect(DOLE_ERR_STATE, "negative %s")
      end if
      call check(.not. dole_next_result(d, r), "no more results")
   end subroutine outcomes

   subroutine run_and_cancel()
      type(dole_kind) :: plain
      integer(int64) :: id, later

      call dole_register(d, "plain", scale_by_context, plain)
      if (dole_is_manager(d)) then
         call dole_insert_many(d, plain, [1, 2, 3])
         call check(dole_outstanding(d) == 3, "outstanding")
         call dole_run(d, seconds=0)
         call dole_run(d, seconds=0.0)
         call dole_run(d)
         call expect_integers([1], "one result by default")
         call dole_run(d, 2_int64, 600.0_real64)
         call expect_integers([2], "two results")
         call expect_integers([3], "two results")
         call dole_insert(d, plain, 4, [dole_rule_on_rank(rank)], id)
         call dole_insert(d, plain, 5, [dole_rule_after(id)], later)
         call dole_cancel(d, int(id))
         call dole_cancel(d, later)
      end if
      call dole_finish(d)
      if (.not. dole_is_manager(d)) return
      call expect_outcome(DOLE_ERR_CANCELLED, "cancelled before it started")
      call expect_outcome(DOLE_ERR_CANCELLED, "and its successor")
   end subroutine run_and_cancel

   ! Its own input, then those of its predecessors.
   subroutine list_inputs(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      integer, allocatable :: list(:), more(:)
      integer :: n
      allocate (list(1))
      call dole_get(task, list)
      do n = 1, dole_task_input_count(task)
         allocate (more(dole_count(task, 0, input=n)))
         call dole_get(task, more, input=n)
         list = [list, more]
         deallocate (more)
      end do
      call dole_task_set_result(task, list, code)
   end subroutine list_inputs

   subroutine graph()
      type(dole_kind) :: list
      integer(int64) :: ids(3)
      call dole_register(d, "list", list_inputs, list)
      if (dole_is_manager(d)) then
         call dole_insert(d, list, 1, id=ids(1))
         call dole_insert(d, list, 2, [dole_rule_input(0)], ids(2))
         call dole_insert(d, list, 3, [dole_rule_after(1), dole_rule_not_with(0)], ids(3))
         call dole_insert(d, list, 4, rules=dole_rule_input(ids(3:1:-1)))
         call dole_insert(d, list, 5, rules=[dole_rule_not_with(ids), dole_rule_after(ids)])
      end if
      call dole_finish(d)
      if (.not. dole_is_manager(d)) return
      call expect_integers([1], "a source")
      call expect_integers([2, 1], "one input")
      call expect_integers([3], "no input from other rules")
      call expect_integers([4, 3, 2, 1, 1], "inputs in the order of the rules")
      call expect_integers([5], "arrays of rules")
   end subroutine graph

   subroutine priorities()
      type(dole_kind) :: plain
      call dole_register(d, "plain", scale_by_context, plain)
      if (dole_is_manager(d)) then
         call dole_insert(d, plain, 1, [dole_rule_on_rank(rank)])
         call dole_insert(d, plain, 2, [dole_rule_on_rank(rank), dole_rule_after(0)])
         call dole_insert(d, plain, 3, [dole_rule_on_rank(rank), dole_rule_after(0), &
                                        dole_rule_priority(1)])
         call dole_insert(d, plain, 4, [dole_rule_on_rank(rank), dole_rule_after(0), &
                                        dole_rule_priority(2_int64**40)])
      end if
      call dole_finish(d)
      if (.not. dole_is_manager(d)) return
      call expect_integers([1], "the gate")
      call expect_integers([4], "the highest")
      call expect_integers([3], "the next")
      call expect_integers([2], "the default")
   end subroutine priorities

   ! All ranks are on one machine, so they share this clock.
   subroutine time_a_nap(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      integer(int64) :: span(2)
      call system_clock(span(1))
      call nap(3)
      call system_clock(span(2))
      call dole_task_set_result(task, span, code)
   end subroutine time_a_nap

   subroutine serializers()
      integer, parameter :: n = 6
      type(dole_kind) :: timed
      type(dole_serializer) :: mutex, table, turns
      integer(int64) :: spans(2, n, 3)
      integer :: i, j, group

      call dole_register(d, "timed", time_a_nap, timed)
      call dole_serializer_create(d, 1, mutex)
      call dole_serializer_create(d, DOLE_UNLIMITED, table)
      call dole_serializer_create(d, 4_int64, turns)
      do i = 1, merge(n, 0, dole_is_manager(d))
         call dole_insert(d, timed, rules=[dole_rule_shared(mutex)])
         call dole_insert(d, timed, rules=[dole_rule_exclusive(table)])
         call dole_insert(d, timed, rules=[dole_rule_in_order(turns)])
      end do
      call dole_finish(d)
      if (.not. dole_is_manager(d)) return
      do i = 1, n
         do group = 1, 3
            call dole_get(next_result(), spans(:, i, group))
            do j = 1, i - 1
               call check(spans(1, i, group) >= spans(2, j, group) .or. &
                          spans(1, j, group) >= spans(2, i, group), "no overlap")
            end do
         end do
      end do
      call check(all(spans(1, 2:, 3) >= spans(2, :n - 1, 3)), "in order")
   end subroutine serializers

   subroutine count_members(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      integer :: comm, x, sum
      call dole_task_comm(task, comm)
      call dole_get(task, x)
      call MPI_Allreduce(x, sum, 1, MPI_INTEGER, MPI_SUM, comm, code)
      call dole_task_set_result(task, sum)
   end subroutine count_members

   subroutine groups()
      type(dole_kind) :: members
      integer :: size
      call dole_register(d, "members", count_members, members)
      if (dole_is_manager(d)) then
         call dole_insert(d, members, 7)
         do size = 1, ranks
            call dole_insert(d, members, 7, [dole_rule_ranks(size)])
         end do
      end if
      call dole_finish(d)
      if (.not. dole_is_manager(d)) return
      call expect_integers([7], "a plain task has one rank")
      do size = 1, ranks
         call expect_integers([7*size], "every member has the input")
      end do
   end subroutine groups
end module task_cases
