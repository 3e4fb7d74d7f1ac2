! The manager's side of tasks: inserting them, running them and taking their results.
module dole_impl_tasks
   use, intrinsic :: iso_fortran_env, only: int8, int64
   use dole_impl_c_functions
   use dole_impl_errors
   use dole_impl_arguments
   use dole_impl_distributor
   use dole_impl_definitions
   use dole_impl_payloads
   implicit none
   private
   public :: dole_insert, dole_insert_many, dole_run, dole_cancel, dole_finish
   public :: dole_result, dole_next_result, dole_outstanding
   public :: insert, insert_many

   ! Holds a copy of the bytes, so that it can be assigned and kept like any Fortran value.
   type, extends(payload) :: dole_result
      integer(int64) :: id = no_id
      type(dole_kind) :: kind
      integer :: status = DOLE_OK, code = 0, rank = -1
      character(len=:), allocatable :: message
      integer(int8), allocatable, private :: bytes(:)
   contains
      procedure :: locate_bytes => locate_value
   end type dole_result

   interface dole_insert
      module procedure insert_scalar
   end interface

   interface dole_insert_many
      module procedure insert_each
   end interface

contains

   subroutine insert(d, kind, input, rules, id, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      type(dole_kind), intent(in) :: kind
      type(layout), intent(in) :: input
      type(dole_rule), intent(in), optional :: rules(:)
      integer(int64), intent(out), optional :: id
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call report("dole_insert", submit(c_insert_with, handle_of(d), kind, input, rules, id), &
                  stat, errmsg)
   end subroutine insert

   subroutine insert_scalar(d, kind, input, rules, id, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      type(dole_kind), intent(in) :: kind
      class(*), target, intent(in), optional :: input
      type(dole_rule), intent(in), optional :: rules(:)
      integer(int64), intent(out), optional :: id
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call insert(d, kind, scalar_at(input), rules, id, stat, errmsg)
   end subroutine insert_scalar

   subroutine insert_many(d, kind, inputs, first, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      type(dole_kind), intent(in) :: kind
      type(layout), intent(in) :: inputs
      integer(int64), intent(out), optional :: first
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      integer(c_int64_t) :: first_id
      first_id = no_id
      call report("dole_insert_many", c_insert_many(handle_of(d), number_of(kind), inputs%address, &
                  slice_size(inputs), slice_count(inputs), first_id), stat, errmsg)
      if (present(first)) first = first_id
   end subroutine insert_many

   ! Takes the arrays that have no typed procedure, in array element order.
   impure elemental subroutine insert_each(d, kind, inputs, id, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      type(dole_kind), intent(in) :: kind
      class(*), target, intent(in) :: inputs
      integer(int64), intent(out), optional :: id
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(problem) :: trouble

      ! Numbers go by slices, so a task for each element would be a surprise.
      if (is_number(inputs)) then
         if (present(id)) id = no_id
         call bad_argument(trouble, "numbers must come as an array of rank 1 to 7, with first=, " &
                           //"stat= and errmsg= scalars; for one task, call dole_insert")
         call report_problem("dole_insert_many", trouble, stat, errmsg)
      else
         call report("dole_insert_many", submit(c_insert_with, handle_of(d), kind, &
                     scalar_at(inputs), id=id), stat, errmsg)
      end if
   end subroutine insert_each

   recursive subroutine dole_run(d, count, seconds, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      class(*), intent(in), optional :: count, seconds
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(problem) :: trouble
      integer(int64) :: results
      real(c_double) :: limit

      results = 1
      limit = infinity
      if (present(count)) call read_integer("count", count, results, trouble)
      if (present(seconds)) call read_real("seconds", seconds, limit, trouble)
      if (.not. trouble%found()) call trouble%note_library_error( &
         c_run(handle_of(d), results, limit))
      call report_problem("dole_run", trouble, stat, errmsg)
   end subroutine dole_run

   subroutine dole_cancel(d, id, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      class(*), intent(in) :: id
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(problem) :: trouble
      integer(int64) :: number
      call read_integer("id", id, number, trouble)
      if (.not. trouble%found()) call trouble%note_library_error(c_cancel(handle_of(d), number))
      call report_problem("dole_cancel", trouble, stat, errmsg)
   end subroutine dole_cancel

   recursive subroutine dole_finish(d, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call report("dole_finish", c_finish(handle_of(d)), stat, errmsg)
   end subroutine dole_finish

   pure integer(int64) function dole_outstanding(d)
      type(dole_distributor), intent(in) :: d
      dole_outstanding = c_outstanding(handle_of(d))
   end function dole_outstanding

   ! `result` is intent(inout) so that a loop reuses its allocations.
   logical function dole_next_result(d, result) result(found)
      type(dole_distributor), intent(in) :: d
      type(dole_result), target, intent(inout) :: result
      type(c_result), pointer :: next
      type(c_ptr) :: address

      address = c_next_result(handle_of(d))
      found = c_associated(address)
      if (.not. found) return
      call c_f_pointer(address, next)
      result%id = next%id
      result%kind = kind_numbered(next%kind)
      result%status = next%status
      result%code = next%code
      result%rank = next%rank
      call read_c_string(next%message, result%message)
      call keep_bytes(result, next%bytes, int(next%size, int64))
   end function dole_next_result

   ! One spare byte gives c_loc something to name. With no memory, dole_get reports the error.
   subroutine keep_bytes(result, address, size)
      type(dole_result), target, intent(inout) :: result
      type(c_ptr), intent(in) :: address
      integer(int64), intent(in) :: size
      integer :: failed
      if (allocated(result%bytes)) then
         if (ubound(result%bytes, 1, int64) /= size) deallocate (result%bytes)
      end if
      if (.not. allocated(result%bytes)) allocate (result%bytes(0:size), stat=failed)
      if (allocated(result%bytes)) call copy_bytes(c_loc(result%bytes(0)), address, size)
   end subroutine keep_bytes

   subroutine locate_value(self, input, address, size, trouble)
      class(dole_result), target, intent(in) :: self
      integer, intent(in), optional :: input
      type(c_ptr), intent(out) :: address
      integer(int64), intent(out) :: size
      type(problem), intent(inout) :: trouble

      address = c_null_ptr
      size = 0
      if (present(input)) then
         call bad_argument(trouble, "a result has no inputs; leave out input=")
      else if (.not. allocated(self%message)) then
         call bad_argument(trouble, "this result is empty; fill it with dole_next_result first")
      else if (self%status /= DOLE_OK) then
         call trouble%note(DOLE_ERR_STATE, "task "//decimal(self%id)//" gave no value, so test " &
            //"result%status first. It is "//decimal(int(self%status, int64))//": "//self%message)
      else if (.not. allocated(self%bytes)) then
         call trouble%note(DOLE_ERR_MEMORY, "there was no memory for a copy of the value of task " &
                           //decimal(self%id)//"; use smaller results")
      else
         address = c_loc(self%bytes(0))
         size = ubound(self%bytes, 1, int64)
      end if
   end subroutine locate_value
end module dole_impl_tasks
