! Loops that call back: dole_for, dole_for_range and dole_reduce, whatever the type of their data.
! What is on the way to a callback is recursive, since the callback may use another distributor.
module dole_impl_loops
   use, intrinsic :: iso_fortran_env, only: int64
   use dole_impl_c_functions
   use dole_impl_errors
   use dole_impl_arguments
   use dole_impl_distributor
   implicit none
   private
   public :: dole_for, dole_for_range, dole_index_body, dole_range_body
   public :: dole_loop_set_message, dole_failure, dole_loop_failures, dole_op, operator(==)
   public :: callbacks, run_for, run_reduce

   type :: dole_op
      integer, private :: number = 0
   end type dole_op

   type(dole_op), parameter, public :: DOLE_SUM = dole_op(1), DOLE_PRODUCT = dole_op(2), &
      DOLE_MIN = dole_op(3), DOLE_MAX = dole_op(4)

   type :: dole_failure
      integer(int64) :: first, last
      integer :: code
   end type dole_failure

   integer, parameter, public :: call_index = 1, call_range = 2, call_accumulate = 3, &
      call_combine = 4

   ! The user's procedures, in an extension that knows their interfaces, and their next arguments.
   ! Defaults here would be compiled again for every type and rank.
   type, abstract :: callbacks
      integer :: next_call, code
      integer(int64) :: first, last
      type(c_ptr) :: data, from
      integer(int64) :: extents(max_rank)
   contains
      procedure(invocation), deferred :: invoke
   end type callbacks

   type, extends(callbacks) :: without_results
      procedure(dole_index_body), pointer, nopass :: index
      procedure(dole_range_body), pointer, nopass :: range
   contains
      procedure :: invoke => invoke_without_results
   end type without_results

   ! What C carries to the callbacks of one loop.
   type :: running_loop
      class(callbacks), pointer :: user
      integer :: body_call, rank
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

      subroutine invocation(self)
         import :: callbacks
         class(callbacks), intent(inout) :: self
      end subroutine

      subroutine operation(op, count, into, from)
         import :: dole_op, int64, c_ptr
         type(dole_op), intent(in) :: op
         integer(int64), intent(in) :: count
         type(c_ptr), intent(in) :: into, from
      end subroutine

      ! Fills `count` elements with the identity of `op`, if their type has that operation.
      subroutine identity(op, count, into, known)
         import :: dole_op, int64, c_ptr
         type(dole_op), intent(in) :: op
         integer(int64), intent(in) :: count
         type(c_ptr), intent(in) :: into
         logical, intent(out) :: known
      end subroutine
   end interface

   interface dole_for
      module procedure for_without_results
   end interface

   interface dole_for_range
      module procedure for_range_without_results
   end interface

   interface operator(==)
      module procedure same_op
   end interface

contains

   elemental logical function same_op(a, b)
      type(dole_op), intent(in) :: a, b
      same_op = a%number == b%number
   end function same_op

   recursive subroutine for_without_results(d, first, last, body, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      class(*), intent(in) :: first, last
      procedure(dole_index_body) :: body
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(without_results) :: user
      user%index => body
      call run_for(d, first, last, user, call_index, .false., layout(c_null_ptr, 0, 1), &
                   stat, errmsg)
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
                   stat, errmsg)
   end subroutine for_range_without_results

   recursive subroutine invoke_without_results(self)
      class(without_results), intent(inout) :: self
      if (self%next_call == call_index) then
         call self%index(self%first, self%code)
      else
         call self%range(self%first, self%last, self%code)
      end if
   end subroutine invoke_without_results

   recursive subroutine run_for(d, first, last, user, body_call, receive, results, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      class(*), intent(in) :: first, last
      class(callbacks), target, intent(inout) :: user
      integer, intent(in) :: body_call
      logical, intent(in), optional :: receive
      type(layout), intent(in) :: results
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(running_loop), target :: loop
      type(problem) :: trouble
      type(c_ptr) :: destination
      integer(int64) :: begin, end
      integer(c_int) :: status
      logical :: wanted

      call read_range(first, last, begin, end, trouble)
      wanted = .true.
      if (present(receive)) wanted = receive
      if (wanted) call check_one_per_index("results", results, begin, end, trouble)
      destination = merge(results%address, c_null_ptr, wanted)
      call prepare(loop, user, body_call, results)

      if (trouble%found()) then
         status = refuse(handle_of(d), trouble)
      else if (body_call == call_range) then
         status = c_for_range(handle_of(d), begin, end, c_funloc(on_range), c_loc(loop), &
                              slice_size(results), destination)
      else
         status = c_for(handle_of(d), begin, end, c_funloc(on_index), c_loc(loop), &
                        slice_size(results), destination)
      end if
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
      call prepare(loop, user, call_accumulate, value)
      if (.not. (own_combine .or. trouble%found())) then
         loop%op = DOLE_SUM
         if (present(op)) loop%op = op
         loop%operate => operate
         call set_identity(loop%op, product(value%extents), value%address, known)
         if (.not. known) call bad_argument(trouble, "op must be DOLE_SUM or DOLE_PRODUCT or, " &
                                            //"if value is not complex, DOLE_MIN or DOLE_MAX")
      end if

      if (trouble%found()) then
         status = refuse(handle_of(d), trouble)
      else
         status = c_reduce(handle_of(d), begin, end, block_length, c_funloc(on_range), &
                           c_funloc(on_combine), c_loc(loop), bytes_in(value), value%address)
      end if
      call report("dole_reduce", status, stat, errmsg)
   end subroutine run_reduce

   subroutine prepare(loop, user, body_call, data)
      type(running_loop), intent(out) :: loop
      class(callbacks), target, intent(inout) :: user
      integer, intent(in) :: body_call
      type(layout), intent(in) :: data
      loop%user => user
      loop%body_call = body_call
      loop%rank = data%rank
      user%extents = data%extents
   end subroutine prepare

   recursive integer(c_int) function on_index(index, result, context) bind(c, name="")
      integer(c_int64_t), value :: index
      type(c_ptr), value :: result, context
      on_index = on_range(index, index + 1, result, context)
   end function on_index

   recursive integer(c_int) function on_range(begin, end, results, context) bind(c, name="")
      integer(c_int64_t), value :: begin, end
      type(c_ptr), value :: results, context
      type(running_loop), pointer :: loop
      call c_f_pointer(context, loop)
      loop%user%next_call = loop%body_call
      loop%user%first = begin
      loop%user%last = end - 1
      loop%user%code = 0
      loop%user%data = results
      if (loop%body_call == call_range) loop%user%extents(loop%rank) = end - begin
      call loop%user%invoke()
      on_range = int(loop%user%code, c_int)
   end function on_range

   recursive subroutine on_combine(into, from, context) bind(c, name="")
      type(c_ptr), value :: into, from, context
      type(running_loop), pointer :: loop
      call c_f_pointer(context, loop)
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
            failures(n) = dole_failure(begin, end - 1, code)
      end do
   end function dole_loop_failures
end module dole_impl_loops
