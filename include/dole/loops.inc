! Loops that call back: dole_for, dole_for_range and dole_reduce, whatever the type of their data.
! What is on the way to a callback is recursive, since the callback may use another distributor.
module dole_impl_loops
   use, intrinsic :: iso_fortran_env, only: int64
   use dole_impl_c_functions
   use dole_impl_errors
   use dole_impl_arguments
   use dole_impl_contexts
   use dole_impl_sections
   use dole_impl_operations
   use dole_impl_distributor
   use dole_impl_callbacks
   implicit none
   private
   public :: dole_for, dole_for_range, dole_index_body, dole_range_body
   public :: dole_loop_set_message, dole_failure, dole_loop_failures
   public :: run_for, run_reduce

   type :: dole_failure
      integer(int64) :: first, last
      integer :: code
   end type dole_failure

   type, extends(callbacks) :: without_results
      procedure(dole_index_body), pointer, nopass :: index
      procedure(dole_range_body), pointer, nopass :: range
   contains
      procedure :: invoke => invoke_without_results
   end type without_results

   ! What C carries to the callbacks of one loop.
   type :: running_loop
      class(callbacks), pointer :: user
      type(context_ticket) :: ticket
      type(c_ptr) :: handle
      integer :: body_call
      type(operand) :: results
      type(dole_op) :: op
      procedure(operation), pointer, nopass :: operate => null()
   end type running_loop

   abstract interface
      subroutine dole_index_body(i, code)
         import :: int64
         integer(int64), intent(in) :: i
         integer, intent(out) :: code
      end subroutine

      subroutine dole_range_body(first, last, code)
         import :: int64
         integer(int64), intent(in) :: first, last
         integer, intent(out) :: code
      end subroutine
   end interface

   interface dole_for
      module procedure for_without_results
   end interface

   interface dole_for_range
      module procedure for_range_without_results
   end interface

contains

   recursive subroutine for_without_results(d, first, last, body, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      class(*), intent(in) :: first, last
      procedure(dole_index_body) :: body
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(without_results) :: user
      user%index => body
      call run_for(d, first, last, user, call_index, .false., layout(c_null_ptr, 0, 1), &
                   stat=stat, errmsg=errmsg)
   end subroutine for_without_results

   recursive subroutine for_range_without_results(d, first, last, body, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      class(*), intent(in) :: first, last
      procedure(dole_range_body) :: body
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(without_results) :: user
      user%range => body
      call run_for(d, first, last, user, call_range, .false., layout(c_null_ptr, 0, 1), &
                   stat=stat, errmsg=errmsg)
   end subroutine for_range_without_results

   recursive subroutine invoke_without_results(self)
      class(without_results), intent(inout) :: self
      if (self%next_call == call_index) then
         call self%index(self%first, self%code)
      else
         call self%range(self%first, self%last, self%code)
      end if
   end subroutine invoke_without_results

   recursive subroutine run_for(d, first, last, user, body_call, receive, results, dim, stat, errmsg, &
                                earlier)
      type(dole_distributor), intent(in) :: d
      class(*), intent(in) :: first, last
      class(callbacks), target, intent(inout) :: user
      integer, intent(in) :: body_call
      logical, intent(in), optional :: receive
      type(layout), intent(in) :: results
      integer, intent(in), optional :: dim
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(problem), intent(in), optional :: earlier
      type(running_loop), target :: loop
      type(problem) :: trouble
      type(staging), target :: stage
      type(c_ptr) :: destination
      integer :: along
      integer(int64) :: begin, end
      integer(c_int) :: status
      logical :: wanted

      if (present(earlier)) trouble = earlier
      call read_range(first, last, begin, end, trouble)
      wanted = .true.
      if (present(receive)) wanted = receive
      call read_dim("results", results, dim, along, trouble)
      call prepare(loop, d, user, body_call, operand_of(results, along))
      destination = c_null_ptr
      if (wanted) then
         call check_one_per_index("results", results, along, begin, end, trouble)
         call stage%open(moved(results, along, results%rank), trouble)
         destination = stage%packed%address
      end if

      if (trouble%found()) then
         status = refuse(handle_of(d), trouble)
      else if (body_call == call_range) then
         status = c_for_range(handle_of(d), begin, end, c_funloc(on_range), c_loc(loop%ticket), &
                              slice_size(loop%results%index_last), destination)
      else
         status = c_for(handle_of(d), begin, end, c_funloc(on_index), c_loc(loop%ticket), &
                        slice_size(loop%results%index_last), destination)
      end if
      call stage%write_back()
      call count_failures_from(d, 0, status)
      call report(merge("dole_for_range", "dole_for      ", body_call == call_range), status, &
                  stat, errmsg)
   end subroutine run_for

   recursive subroutine run_reduce(d, first, last, user, op, own_combine, set_identity, operate, &
                                   grain, value, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      class(*), intent(in) :: first, last
      class(callbacks), target, intent(inout) :: user
      type(dole_op), intent(in), optional :: op
      logical, intent(in) :: own_combine
      procedure(identity) :: set_identity
      procedure(operation) :: operate
      class(*), intent(in), optional :: grain
      type(layout), intent(in) :: value
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(running_loop), target :: loop
      type(problem) :: trouble
      integer(int64) :: begin, end, block_length
      integer(c_int) :: status
      logical :: known

      call read_range(first, last, begin, end, trouble)
      block_length = 0
      if (present(grain)) call read_integer("grain", grain, block_length, trouble)
      if (own_combine .and. present(op)) call bad_argument(trouble, "give op or combine, not both")
      call prepare(loop, d, user, call_accumulate, operand_of(value, value%rank))
      if (.not. (own_combine .or. trouble%found())) then
         loop%op = DOLE_SUM
         if (present(op)) loop%op = op
         loop%operate => operate
         call set_identity(loop%op, product(value%extents), value%address, known)
         if (.not. known) call bad_argument(trouble, unknown_op)
      end if

      if (trouble%found()) then
         status = refuse(handle_of(d), trouble)
      else
         status = c_reduce(handle_of(d), begin, end, block_length, c_funloc(on_range), &
                           c_funloc(on_combine), c_loc(loop%ticket), bytes_in(value), value%address)
      end if
      call count_failures_from(d, 0, status)
      call report("dole_reduce", status, stat, errmsg)
   end subroutine run_reduce

   subroutine prepare(loop, d, user, body_call, results)
      type(running_loop), target, intent(out) :: loop
      type(dole_distributor), intent(in) :: d
      class(callbacks), target, intent(inout) :: user
      integer, intent(in) :: body_call
      type(operand), intent(in) :: results
      loop%ticket = ticket_for(loop)
      loop%user => user
      loop%body_call = body_call
      loop%handle = handle_of(d)
      loop%results = results
      user%extents = results%index_last%extents
   end subroutine prepare

   function loop_at(address) result(loop)
      type(c_ptr), intent(in) :: address
      type(running_loop), pointer :: loop
      class(*), pointer :: context
      loop => null()
      context => context_at(address)
      select type (context)
      type is (running_loop)
         loop => context
      end select
   end function loop_at

   recursive integer(c_int) function on_index(index, result, context) bind(c, name="")
      integer(c_int64_t), value :: index
      type(c_ptr), value :: result, context
      on_index = on_range(index, index + 1, result, context)
   end function on_index

   recursive integer(c_int) function on_range(begin, end, results, context) bind(c, name="")
      integer(c_int64_t), value :: begin, end
      type(c_ptr), value :: results, context
      type(running_loop), pointer :: loop
      loop => loop_at(context)
      loop%user%next_call = loop%body_call
      loop%user%first = begin
      loop%user%last = end - 1
      loop%user%code = 0
      loop%user%data = results
      if (loop%body_call == call_range) then
         call loop%user%invoke_on_slices(loop%handle, end - begin, loop%results)
      else
         call loop%user%invoke()
      end if
      on_range = int(loop%user%code, c_int)
   end function on_range

   recursive subroutine on_combine(into, from, context) bind(c, name="")
      type(c_ptr), value :: into, from, context
      type(running_loop), pointer :: loop
      loop => loop_at(context)
      if (associated(loop%operate)) then
         call loop%operate(loop%op, product(loop%user%extents), into, from)
      else
         loop%user%next_call = call_combine
         loop%user%data = into
         loop%user%from = from
         call loop%user%invoke()
      end if
   end subroutine on_combine

   subroutine dole_loop_set_message(d, message, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      character(len=*), intent(in) :: message
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call report("dole_loop_set_message", c_loop_set_message(handle_of(d), c_string(message)), &
                  stat, errmsg)
   end subroutine dole_loop_set_message

   function dole_loop_failures(d) result(failures)
      type(dole_distributor), intent(in) :: d
      type(dole_failure), allocatable :: failures(:)
      integer(c_int64_t) :: begin, end
      integer(c_size_t) :: count, n
      integer(c_int) :: code

      count = 0
      do while (c_loop_failure(handle_of(d), count, begin, end, code))
         count = count + 1
      end do
      allocate (failures(count))
      do n = 1, count
         if (c_loop_failure(handle_of(d), n - 1, begin, end, code)) &
            failures(n) = dole_failure(begin + failures_base(d), end - 1 + failures_base(d), code)
      end do
   end function dole_loop_failures
end module dole_impl_loops
