! The best value, dole_stop, and tasks that every rank inserts.
module steering_cases
   use checks
   implicit none
   private
   public :: run_steering_cases

contains

   subroutine run_steering_cases()
      call run("the best value", best_value)
      call run("dole_stop", stopping)
      call run("every rank inserts", every_rank_inserts, "manager=all")
   end subroutine run_steering_cases

   subroutine offer(i, code)
      integer(int64), intent(in) :: i
      integer, intent(out) :: code
      call dole_best_offer(d, abs(i - 17) + 3)
      code = merge(0, 1, dole_best(d) <= abs(i - 17) + 3)
   end subroutine offer

   subroutine best_value()
      call check(dole_best(d) > huge(1.0_real64), "infinity at first")
      call dole_for(d, 1, 40, offer)
      call check(nint(dole_best(d)) == 3, "every rank has the lowest")
      call dole_best_reset(d, 100)
      call dole_best_offer(d, 200)
      call check(nint(dole_best(d)) == 100, "a higher offer is ignored")
      call MPI_Barrier(MPI_COMM_WORLD, ierror)
      if (rank == 0) call dole_best_offer(d, 2.5_real32)
      if (rank == ranks - 1) call dole_best_offer(d, 1.5_real64)
      call dole_finish(d)
      call check(nint(2*dole_best(d)) == 3, "reals")
      call dole_best_reset(d)
      call check(dole_best(d) > huge(1.0_real64), "infinity again")
      call dole_best_reset(d, "1", stat, errmsg)
      call expect(DOLE_ERR_ARGUMENT, "value, unless a real")
   end subroutine best_value

   subroutine stop_at_2(i, code)
      integer(int64), intent(in) :: i
      integer, intent(out) :: code
      if (i == 2) call dole_stop(d)
      call nap(1)
      code = 0
   end subroutine stop_at_2

   subroutine stopping()
      type(dole_distributor) :: never_created
      call dole_stop(never_created)
      call dole_for(d, 1, 1000000, stop_at_2, stat, errmsg)
      call expect(DOLE_ERR_DEADLINE, "")
   end subroutine stopping

   subroutine double(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      integer, allocatable :: x(:)
      allocate (x(dole_count(task, 0)))
      call dole_get(task, x)
      call dole_task_set_result(task, 2*x)
      code = 0
   end subroutine double

   subroutine every_rank_inserts()
      type(dole_kind) :: kind
      integer :: i
      call dole_set_options(d, "order=insertion")
      call dole_register(d, "double", double, kind)
      call check(dole_is_manager(d), "every rank is a manager")
      do i = 1, 5*rank + 2
         call dole_insert(d, kind, spread(rank, 1, i))
      end do
      call dole_finish(d)
      do i = 1, 5*rank + 2
         call expect_integers(spread(2*rank, 1, i), "a rank's own result")
      end do
      call check(dole_outstanding(d) == 0, "and no other")
   end subroutine every_rank_inserts
end module steering_cases
