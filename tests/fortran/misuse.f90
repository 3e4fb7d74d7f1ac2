! Every call, used wrongly. What the compiler must refuse is in rejected.sh.
module misuse_cases
   use checks
   implicit none
   private
   public :: run_misuse_cases, calls_outside_mpi, every_call_fails

   type(dole_task) :: escaped
   type(dole_kind) :: probe

contains

   subroutine run_misuse_cases()
      call run("bad handles", bad_handles)
      call run("bad creation", bad_creation)
      call run("one rank's bad loop", bad_loops_on_one_rank)
      call run("one rank's bad gather", bad_gathers_on_one_rank)
      call run("ranks that disagree", disagreement)
      call run("bad task arguments", bad_task_arguments)
      call run("inside a task", inside_a_task)
   end subroutine run_misuse_cases

   subroutine one_value(i, y, code)
      integer(int64), intent(in) :: i
      integer(int64), intent(out) :: y
      integer, intent(out) :: code
      y = i
      code = 0
   end subroutine one_value

   subroutine no_values(first, last, code)
      integer(int64), intent(in) :: first, last
      integer, intent(out) :: code
      code = merge(0, 1, first <= last)
   end subroutine no_values

   subroutine count_up(first, last, partial, code)
      integer(int64), intent(in) :: first, last
      complex, intent(inout) :: partial
      integer, intent(out) :: code
      partial = partial + real(last - first + 1)
      code = 0
   end subroutine count_up

   subroutine add(into, from)
      complex, intent(inout) :: into
      complex, intent(in) :: from
      into = into + from
   end subroutine add

   subroutine calls_outside_mpi(words)
      character(len=*), intent(in) :: words
      type(dole_distributor) :: never
      call dole_create(never, MPI_COMM_WORLD, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_STATE, words)
      call every_task_call_fails(escaped)
   end subroutine calls_outside_mpi

   ! All that takes a distributor and has a status, but dole_destroy and dole_loop_set_message.
   recursive subroutine every_call_fails(bad, status, words)
      type(dole_distributor), intent(inout) :: bad
      integer, intent(in) :: status
      character(len=*), intent(in) :: words
      type(dole_kind) :: kind
      type(dole_serializer) :: serializer
      type(dole_result) :: r
      integer(int64) :: y(3), id
      integer :: which, first, last
      complex :: z

      do which = 1, 24
         select case (which)
         case (1); call dole_set_options(bad, "chunk=2", stat, errmsg)
         case (2); call dole_for(bad, 1, 3, one_value, y, stat=stat, errmsg=errmsg)
         case (3); call dole_for(bad, 1, 4, one_value, y, stat=stat, errmsg=errmsg)
         case (4); call dole_for_range(bad, 1, 3, no_values, stat, errmsg)
         case (5); call dole_reduce(bad, 1, 3, count_up, z, stat=stat, errmsg=errmsg)
         case (6); call dole_loop_begin(bad, 1, 3, stat, errmsg)
         case (7); call dole_loop_end(bad, stat=stat, errmsg=errmsg)
         case (8); call dole_loop_end(bad, y, stat=stat, errmsg=errmsg)
         case (9); call dole_register(bad, "late", probe_task, kind, stat=stat, errmsg=errmsg)
         case (10); call dole_insert(bad, probe, id=id, stat=stat, errmsg=errmsg)
         case (11); call dole_insert_many(bad, probe, [1, 2], stat=stat, errmsg=errmsg)
         case (12); call dole_run(bad, stat=stat, errmsg=errmsg)
         case (13); call dole_cancel(bad, 0, stat, errmsg)
         case (14); call dole_finish(bad, stat, errmsg)
         case (15); call dole_serializer_create(bad, 1, serializer, stat, errmsg)
         case (16); call dole_then(bad, [probe], kind, stat, errmsg)
         case (17); call dole_when_all(bad, [probe], kind, stat, errmsg)
         case (18); call dole_when_any(bad, [probe], kind, stat, errmsg)
         case (19); call dole_bulk(bad, probe, 2, kind, stat, errmsg)
         case (20); call dole_upon_error(bad, probe, probe, kind, stat, errmsg)
         case (21); call dole_constrain(bad, probe, [dole_rule_priority(1)], kind, stat, errmsg)
         case (22); call dole_set_key(bad, 1, stat, errmsg)
         case (23); call dole_balance(bad, one_value, y, stat=stat, errmsg=errmsg)
         case (24); call dole_best_reset(bad, 1, stat, errmsg)
         end select
         call expect(status, words)
      end do
      call check(id == -1, "a refused insertion has no id")
      call check(.not. dole_loop_next(bad, first, last), "no chunk")
      call check(.not. dole_next_result(bad, r), "no result")
      call check(size(dole_loop_failures(bad)) == 0, "no failures")
   end subroutine every_call_fails

   subroutine bad_handles()
      type(dole_distributor) :: never_created, stale
      type(dole_task) :: never_run
      real, target :: x

      call every_call_fails(never_created, DOLE_ERR_ARGUMENT, "dole_create")
      call dole_loop_set_message(never_created, "text", stat, errmsg)
      call expect(DOLE_ERR_ARGUMENT, "dole_create")
      call dole_destroy(never_created)
      call every_task_call_fails(never_run)

      call dole_register(d, "probe", probe_task, probe)
      stale = d
      call dole_destroy(d)
      call dole_create(d, MPI_COMM_WORLD)
      call every_call_fails(stale, DOLE_ERR_ARGUMENT, "destroy")
      call check(.not. dole_is_manager(stale) .and. dole_outstanding(stale) == 0, "stale queries")
      call dole_loop_combine(stale, x, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "destroy")
      call dole_destroy(stale, stat, errmsg)
      call expect(DOLE_ERR_ARGUMENT, "destroy")
   end subroutine bad_handles

   subroutine every_task_call_fails(task)
      type(dole_task), intent(in) :: task
      integer(int64) :: comm
      integer :: which, x
      do which = 1, 7
         select case (which)
         case (1); call dole_get(task, x, stat=stat, errmsg=errmsg)
         case (2); call dole_task_set_result(task, 1, stat, errmsg)
         case (3); call dole_task_set_message(task, "text", stat, errmsg)
         case (4); call dole_task_spawn(task, probe, stat=stat, errmsg=errmsg)
         case (5); call dole_task_drop(task, stat, errmsg)
         case (6); call dole_task_comm(task, comm, stat, errmsg)
         case (7); call dole_task_comm(task, x, stat, errmsg)
         end select
         call expect(DOLE_ERR_ARGUMENT, "callback")
      end do
      call check(.not. dole_task_cancelled(task), "not cancelled")
      call check(dole_count(task, 0) == 0, "no bytes")
      call check(dole_task_input_count(task) == 0 .and. dole_task_error(task) == 0, "no inputs")
      call check(dole_task_index(task) == 0, "no place")
      call check(.not. associated(dole_task_context(task)), "no context")
   end subroutine every_task_call_fails

   subroutine bad_creation()
      type(dole_distributor) :: other
      call dole_create(other, MPI_COMM_NULL, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "MPI_COMM_NULL")
      call dole_create(other, MPI_COMM_WORLD, "shedule=static    ", stat, errmsg)
      call expect(DOLE_ERR_ARGUMENT, "schedule")
      call dole_set_options(d, "task_slots=4", stat, errmsg)
      call expect(DOLE_ERR_STATE, "task_slots")
      call dole_loop_set_message(d, "no loop", stat, errmsg)
      call expect(DOLE_ERR_STATE, "loop")
   end subroutine bad_creation

   ! Only the last rank is at fault, and every rank must hear of it.
   subroutine bad_loops_on_one_rank()
      type(dole_op) :: undefined
      integer(int64) :: y(5)
      complex :: z
      logical :: odd

      odd = rank == ranks - 1
      y = 0
      call dole_for(d, 1, 5, one_value, y(:merge(4, 5, odd)), stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "results has extent 4, but the loop runs from 1 to 5")
      call dole_for(d, -huge(y), huge(y) - 1, one_value, y, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "has extent 5")
      call check(all(y == 0), "nothing ran")
      if (odd) call dole_for_range(d, 1.0, 5, no_values, stat, errmsg)
      if (.not. odd) call dole_for_range(d, 1, 5, no_values, stat, errmsg)
      call expect(DOLE_ERR_ARGUMENT, "first must be an integer")
      call dole_loop_begin(d, 1, merge(huge(y), 5_int64, odd), stat, errmsg)
      call expect(DOLE_ERR_ARGUMENT, "last must be less than")
      call dole_reduce(d, 1, 5, count_up, z, merge(DOLE_MAX, DOLE_SUM, odd), stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "not complex")
      call dole_reduce(d, 1, 5, count_up, z, undefined, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "op must be")
      call dole_reduce(d, 1, 5, count_up, z, DOLE_SUM, add, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "not both")
      call dole_reduce(d, 1, 5, count_up, z, grain="2", stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "grain must be an integer")
      call dole_reduce(d, 1, 5, count_up, z, grain=-1, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "grain")
      call dole_for(d, 1, 5, one_value, y)
      call check(all(y == [1, 2, 3, 4, 5]), "the distributor lives on")
   end subroutine bad_loops_on_one_rank

   subroutine drain(first_index, last_index)
      integer(int64), intent(in) :: first_index, last_index
      integer(int64) :: first, last
      call dole_loop_begin(d, first_index, last_index)
      do while (dole_loop_next(d, first, last))
      end do
   end subroutine drain

   subroutine bad_gathers_on_one_rank()
      real :: y(2, 6)
      integer :: first, last

      y = 0
      call dole_loop_end(d, y, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_STATE, "dole_loop_begin")
      call drain(1_int64, 5_int64)
      call dole_loop_begin(d, 1, 6, stat, errmsg)
      call expect(DOLE_ERR_STATE, "dole_loop_end")
      call dole_loop_end(d, y(:, :merge(6, 5, rank == ranks - 1)), stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "gather has extent 6, but the loop runs from 1 to 5")

      call dole_loop_begin(d, huge(first) - 1, huge(first) + 1_int64)
      call check(.not. dole_loop_next(d, first, last), "no chunk is cut to 32 bits")
      call dole_loop_end(d, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "integer(int64)")
      call drain(1_int64, 6_int64)
      call dole_loop_end(d, y)
   end subroutine bad_gathers_on_one_rank

   subroutine disagreement()
      real :: y(2, 5)
      if (ranks == 1) return
      y = 0
      call dole_for_range(d, 1, 5 + rank, no_values, stat, errmsg)
      call expect(DOLE_ERR_ARGUMENT, "")
      if (rank == 0) call dole_finish(d, stat, errmsg)
      if (rank /= 0) call dole_loop_begin(d, 1, 5, stat, errmsg)
      call expect(DOLE_ERR_STATE, "dole_finish")
      call drain(1_int64, 5_int64)
      call dole_loop_end(d, y(:merge(1, 2, rank == 0), :), stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "")
   end subroutine disagreement

   subroutine bad_task_arguments()
      type(dole_kind) :: undefined, kind, none(0)
      type(dole_serializer) :: serializer
      type(dole_rule) :: blank
      type(dole_result) :: empty
      integer :: which, x

      call dole_register(d, "probe", probe_task, probe)
      if (.not. dole_is_manager(d)) then
         call dole_insert(d, probe, stat=stat, errmsg=errmsg)
         call expect(DOLE_ERR_STATE, "manager")
         call dole_run(d, stat=stat, errmsg=errmsg)
         call expect(DOLE_ERR_STATE, "manager")
         return
      end if
      do which = 1, 18
         select case (which)
         case (1); call dole_insert(d, undefined, stat=stat, errmsg=errmsg)
         case (2); call dole_insert(d, probe, 1, [blank], stat=stat, errmsg=errmsg)
         case (3); call dole_insert(d, probe, 1, [dole_rule_after(9)], stat=stat, errmsg=errmsg)
         case (4); call dole_insert(d, probe, 1, [dole_rule_on_rank(ranks)], stat=stat, errmsg=errmsg)
         case (5); call dole_insert(d, probe, 1, [dole_rule_ranks(0)], stat=stat, errmsg=errmsg)
         case (6); call dole_insert(d, probe, 1, [dole_rule_shared(serializer)], stat=stat, errmsg=errmsg)
         case (7); call dole_insert_many(d, undefined, .true., stat=stat, errmsg=errmsg)
         case (8); call dole_insert_many(d, probe, 1.0, stat=stat, errmsg=errmsg)
         case (9); call dole_run(d, count=1.5, stat=stat, errmsg=errmsg)
         case (10); call dole_run(d, seconds="1", stat=stat, errmsg=errmsg)
         case (11); call dole_cancel(d, probe, stat, errmsg)
         case (12); call dole_cancel(d, 99, stat, errmsg)
         case (13); call dole_serializer_create(d, 0, serializer, stat, errmsg)
         case (14); call dole_serializer_create(d, .true., serializer, stat, errmsg)
         case (15); call dole_then(d, none, kind, stat, errmsg)
         case (16); call dole_bulk(d, probe, 2.0, kind, stat, errmsg)
         case (17); call dole_upon_error(d, probe, undefined, kind, stat, errmsg)
         case (18); call dole_get(empty, x, stat=stat, errmsg=errmsg)
         end select
         call expect(DOLE_ERR_ARGUMENT, "")
      end do
      call check(dole_outstanding(d) == 0, "nothing was inserted")
   end subroutine bad_task_arguments

   ! The first of two tasks leaves a copy of itself behind, which the second must not accept.
   recursive subroutine probe_task(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      integer(int64) :: wide
      integer :: x(2)

      code = 0
      call dole_get(task, x(1))
      if (x(1) == 2) then
         call every_task_call_fails(escaped)
         return
      end if
      escaped = task
      call every_call_fails(d, DOLE_ERR_STATE, "callback")
      call dole_destroy(d, stat, errmsg)
      call expect(DOLE_ERR_STATE, "callback")
      call dole_get(task, wide, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "4 bytes were sent, but the variable takes 8")
      call dole_get(task, x, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "4 bytes were sent, but the variable takes 8")
      call dole_get(task, x, 0, stat, errmsg)
      call expect(DOLE_ERR_ARGUMENT, "count from 1")
      call dole_get(task, x, 1, stat, errmsg)
      call expect(DOLE_ERR_ARGUMENT, "this task has 0")
   end subroutine probe_task

   subroutine inside_a_task()
      integer :: x
      call dole_register(d, "probe", probe_task, probe)
      if (dole_is_manager(d)) then
         call dole_insert(d, probe, 1, [dole_rule_on_rank(ranks - 1)])
         call dole_insert(d, probe, 2, [dole_rule_on_rank(ranks - 1), dole_rule_after(0)])
      end if
      call dole_finish(d)
      call every_task_call_fails(escaped)
      if (.not. dole_is_manager(d)) return
      call dole_get(next_result(), x, input=1, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "a result has no inputs")
   end subroutine inside_a_task
end module misuse_cases
