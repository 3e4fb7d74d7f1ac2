! The journal and the deadline, seen from Fortran.
module job_cases
   use checks
   implicit none
   private
   public :: run_job_cases

   integer :: calls
   logical :: broken

contains

   subroutine run_job_cases()
      if (rank == 0) call execute_command_line("rm -rf 'a journal'")
      broken = .true.
      call run("first run", journalled, "journal=a journal, on_error=continue, order=insertion")
      broken = .false.
      call run("second run", journalled, "journal=a journal, on_error=continue, order=insertion")
      call run("deadline", deadline)
      call run("journal errors", unwritable_journal)
   end subroutine run_job_cases

   ! Each callback fails on 3 in the first run, so that the second has only that to do.
   subroutine note_call(item, code)
      integer, intent(in) :: item
      integer, intent(out) :: code
      calls = calls + 1
      code = merge(1, 0, broken .and. item == 3)
   end subroutine note_call

   subroutine column(i, y, code)
      integer(int64), intent(in) :: i
      integer(int64), intent(out) :: y(:)
      integer, intent(out) :: code
      y = [i, -i]
      call note_call(int(i), code)
   end subroutine column

   subroutine add_up(first, last, partial, code)
      integer(int64), intent(in) :: first, last
      integer(int64), intent(inout) :: partial
      integer, intent(out) :: code
      partial = partial + first + last
      call note_call(0, code)
   end subroutine add_up

   subroutine negate(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      integer :: x
      call dole_get(task, x)
      call dole_task_set_result(task, -x)
      call note_call(x, code)
   end subroutine negate

   subroutine journalled()
      integer(int64) :: y(3, 8), sum
      type(dole_kind) :: kind
      type(dole_result) :: r
      integer :: i, x

      calls = 0
      y = 0
      call dole_for(d, 1, 8, column, y(::2, :), stat=stat)
      call check(stat == merge(DOLE_ERR_TASK, DOLE_OK, broken), "the loop's status")
      call dole_reduce(d, 1, 8, add_up, sum, grain=2)
      call check(sum == 36, "the reduction")
      call dole_register(d, "negate", negate, kind)
      if (dole_is_manager(d)) call dole_insert_many(d, kind, [1, 2, 3, 4])
      call dole_finish(d, stat)
      call check(stat == merge(DOLE_ERR_TASK, DOLE_OK, broken), "the tasks' status")
      call check(total(calls) == merge(8 + 4 + 4, 2 + 3, broken), "what failed, and a sample, run")
      if (broken) then
         ! Only a distributor that its deadline stopped is resumed by the next.
         call dole_set_options(d, "deadline=0s")
         call dole_for(d, 1, 8, column, y, stat=stat)
         call check(stat == DOLE_ERR_DEADLINE, "the first run is stopped")
         return
      end if

      call check(all([y] == [([i, 0, -i], i=1, 8)]), "restored and new results")
      do while (dole_next_result(d, r))
         call dole_get(r, x)
         call check(x == -(r%id + 1), "a restored value")
         call check((r%rank == -1) .neqv. (x == -3), "has rank -1")
      end do
   end subroutine journalled

   subroutine until_cancelled(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      do while (.not. dole_task_cancelled(task))
         call nap(2)
      end do
      code = 1
   end subroutine until_cancelled

   subroutine deadline()
      type(dole_kind) :: kind
      integer(int64) :: y(2, 8)
      integer :: i

      call dole_register(d, "until_cancelled", until_cancelled, kind)
      call dole_set_options(d, "deadline=0.2")
      if (dole_is_manager(d)) call dole_insert_many(d, kind, [(i, i=0, ranks)])
      call dole_finish(d, stat, errmsg)
      call expect(DOLE_ERR_DEADLINE, "deadline")
      do i = 0, merge(ranks, -1, dole_is_manager(d))
         call expect_outcome(DOLE_ERR_CANCELLED, "a task past the deadline")
      end do
      call dole_for(d, 1, 8, column, y, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_DEADLINE, "deadline")
   end subroutine deadline

   subroutine unwritable_journal()
      type(dole_distributor) :: other
      call dole_create(other, MPI_COMM_WORLD, "journal=/dev/null/journal", stat, errmsg)
      call expect(DOLE_ERR_IO, "/dev/null/journal")
   end subroutine unwritable_journal
end module job_cases
