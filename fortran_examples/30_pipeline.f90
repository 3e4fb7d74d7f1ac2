! Kinds made of kinds: a stream that filters numbers, and keeps a running total of the primes.
!
!    mpif90 -O2 30_pipeline.f90 $(pkg-config --cflags --libs dole) -o pipeline
!    mpiexec -n 4 ./pipeline
module stages
   use dole
   implicit none
contains
   subroutine keep_primes(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      integer :: n, k
      call dole_get(task, n)
      if (any([(modulo(n, k) == 0, k=2, n - 1)])) then
         call dole_task_drop(task)
      else
         call dole_task_set_result(task, n)
      end if
      code = 0
   end subroutine keep_primes

   ! Its state is its context, so it must run on one rank.
   subroutine add_to_total(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      class(*), pointer :: total
      integer :: prime
      call dole_get(task, prime)
      total => dole_task_context(task)
      select type (total)
      type is (integer)
         total = total + prime
         call dole_task_set_result(task, total)
      end select
      code = 0
   end subroutine add_to_total
end module stages

program pipeline
   use mpi_f08
   use stages
   implicit none
   type(dole_distributor) :: d
   type(dole_kind) :: filter, add, scan, steps, stream
   type(dole_serializer) :: turns, in_flight
   type(dole_result) :: r
   integer, target :: total = 0
   integer :: totals(10), found, n

   call MPI_Init()
   call dole_create(d, MPI_COMM_WORLD, "order=insertion")
   call dole_register(d, "keep_primes", keep_primes, filter)
   call dole_register(d, "add_to_total", add_to_total, add, context=total)
   call dole_serializer_create(d, 1, turns)
   call dole_serializer_create(d, 8, in_flight)
   call dole_constrain(d, add, [dole_rule_in_order(turns), dole_rule_on_rank(0)], scan)
   call dole_then(d, [filter, scan], steps)
   call dole_constrain(d, steps, [dole_rule_shared(in_flight)], stream)
   if (dole_is_manager(d)) call dole_insert_many(d, stream, [(n, n=2, 30)])
   call dole_finish(d)

   if (dole_is_manager(d)) then
      totals = 0
      found = 0
      do while (dole_next_result(d, r))
         if (r%status == DOLE_DROPPED) cycle
         found = found + 1
         call dole_get(r, totals(found))
      end do
      print "(a, *(1x, i0))", "running totals of the primes:", totals
      if (any(totals /= [2, 5, 10, 17, 28, 41, 58, 77, 100, 129])) error stop "wrong totals"
   end if
   call dole_destroy(d)
   call MPI_Finalize()
end program pipeline
