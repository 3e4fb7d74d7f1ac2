! Kinds made of kinds, spawning and dropping.
module computation_cases
   use checks
   implicit none
   private
   public :: run_computation_cases

   type(dole_kind) :: double, add_up, place, only_even, reject, rescue, family

contains

   subroutine run_computation_cases()
      call run("combinators", combinators, "order=insertion")
      call run("spawning", spawning, "order=insertion")
      call run("deadlock", deadlock)
   end subroutine run_computation_cases

   subroutine register_all()
      character(len=9), target, save :: names(7) = [character(len=9) :: &
         "double", "add_up", "place", "only_even", "reject", "rescue", "family"]
      call dole_register(d, names(1), by_name, double, names(1))
      call dole_register(d, names(2), by_name, add_up, names(2))
      call dole_register(d, names(3), by_name, place, names(3))
      call dole_register(d, names(4), by_name, only_even, names(4))
      call dole_register(d, names(5), by_name, reject, names(5))
      call dole_register(d, names(6), by_name, rescue, names(6))
      call dole_register(d, names(7), by_name, family, names(7))
   end subroutine register_all

   subroutine by_name(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      class(*), pointer :: name
      integer, allocatable :: x(:)

      code = 0
      allocate (x(dole_count(task, 0)))
      call dole_get(task, x)
      name => dole_task_context(task)
      select type (name)
      type is (character(len=*))
         select case (name)
         case ("double")
            call dole_task_set_result(task, 2*x)
         case ("add_up")
            call dole_task_set_result(task, sum(x))
         case ("place")
            call dole_task_set_result(task, int(dole_task_index(task)))
         case ("only_even")
            if (modulo(x(1), 2) == 0) call dole_task_set_result(task, x)
            if (modulo(x(1), 2) /= 0) call dole_task_drop(task)
         case ("reject")
            code = 17
         case ("rescue")
            call dole_task_set_result(task, [dole_task_error(task), x])
         case ("family")
            call spawn_family(task, x(1))
         end select
      end select
   end subroutine by_name

   subroutine spawn_family(task, x)
      type(dole_task), intent(in) :: task
      integer, intent(in) :: x
      integer(int64) :: ids(4)
      call dole_task_set_result(task, -x)
      call dole_task_spawn(task, double, x, id=ids(1))
      call dole_task_spawn(task, add_up, reshape([x, x, x, x], [2, 2]), id=ids(2))
      call dole_task_spawn(task, double, [10, 20], dole_rule_after(ids(:2)), ids(3))
      call dole_task_spawn(task, add_up, id=ids(4))
      call check(all(ids == [0, 1, 2, 3]), "children count from 0")
   end subroutine spawn_family

   subroutine combinators()
      type(dole_kind) :: both, kinds(6)
      integer :: i

      call register_all()
      call dole_when_all(d, [double, only_even], both)
      call dole_then(d, [double, both, add_up], kinds(1))
      call dole_when_any(d, [reject, double], kinds(2))
      call dole_bulk(d, place, 3, kinds(3))
      call dole_upon_error(d, reject, rescue, kinds(4))
      call dole_constrain(d, place, [dole_rule_on_rank(ranks - 1)], kinds(5))
      call dole_then(d, [only_even, reject], kinds(6))
      do i = 1, merge(size(kinds), 0, dole_is_manager(d))
         call dole_insert(d, kinds(i), 5)
      end do
      call dole_finish(d)
      if (.not. dole_is_manager(d)) return
      call expect_integers([30], "then and when_all")
      call expect_integers([10], "when_any")
      call expect_integers([1, 2, 3], "places in a bulk count from 1")
      call expect_integers([17, 5], "upon_error")
      call expect_integers([0], "no place outside a bulk")
      call expect_outcome(DOLE_DROPPED, "a drop skips the rest")
   end subroutine combinators

   subroutine spawning()
      call register_all()
      if (dole_is_manager(d)) call dole_insert(d, family, 3)
      call dole_finish(d)
      if (dole_is_manager(d)) call expect_integers([-3, 6, 12, 20, 40, 0], "parent, then children")
   end subroutine spawning

   subroutine deadlock()
      type(dole_serializer) :: a, b
      type(dole_kind) :: needs_a, needs_b, steps(2)

      call register_all()
      call dole_serializer_create(d, 1, a)
      call dole_serializer_create(d, 1, b)
      call dole_constrain(d, double, [dole_rule_exclusive(a)], needs_a)
      call dole_constrain(d, double, [dole_rule_exclusive(b)], needs_b)
      call dole_then(d, [double, needs_b], steps(1))
      call dole_then(d, [double, needs_a], steps(2))
      if (dole_is_manager(d)) then
         call dole_insert(d, steps(1), 1, [dole_rule_exclusive(a)])
         call dole_insert(d, steps(2), 1, [dole_rule_exclusive(b)])
      end if
      call dole_finish(d, stat, errmsg)
      call expect(DOLE_ERR_DEADLOCK, "serializer")
   end subroutine deadlock
end module computation_cases
