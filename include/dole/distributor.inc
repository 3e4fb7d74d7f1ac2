! The distributor, and the loop whose body stays in the caller, whose bounds it remembers.
module dole_impl_distributor
   use, intrinsic :: iso_fortran_env, only: int32, int64
   use dole_impl_c_functions
   use dole_impl_errors
   use dole_impl_arguments
   use dole_impl_sections
   use dole_impl_outputs
   implicit none
   private
   public :: dole_distributor, dole_set_options, dole_destroy, dole_is_manager
   public :: dole_loop_begin, dole_loop_next, dole_loop_end
   public :: dole_set_key, dole_stop
   public :: create, set_key, handle_of, check_alive, owned, keep_until_destroyed
   public :: next_outputs, end_loop, count_failures_from, failures_base

   ! Something that the library points to for as long as the distributor lives.
   type, abstract :: owned
      class(owned), pointer, private :: next => null()
   end type owned

   type :: open_loop
      logical :: begun = .false., bounds_too_narrow = .false.
      integer(int64) :: begin = 0, end = 0
   end type open_loop

   ! What changes in calls that take the distributor as intent(in).
   type :: notes
      type(output_list) :: outputs
      integer :: failures_base = 0
   end type notes

   type :: dole_distributor
      private
      type(c_ptr) :: handle = c_null_ptr
      type(open_loop) :: loop
      type(notes), pointer :: notes => null()
      class(owned), pointer :: belongings => null()
   end type dole_distributor

   interface dole_set_key
      module procedure set_scalar_key
   end interface

   interface dole_loop_next
      module procedure next_32_32, next_32_64, next_64_32, next_64_64
   end interface

   interface dole_loop_end
      module procedure end_plain
   end interface

contains

   subroutine create(d, comm, options, stat, errmsg)
      type(dole_distributor), intent(out) :: d
      integer(c_int), intent(in) :: comm
      character(len=*), intent(in), optional :: options
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      integer(c_int) :: status
      if (present(options)) then
         status = c_create_fortran(comm, c_string(options), d%handle)
      else
         status = c_create_fortran(comm, c_string(""), d%handle)
      end if
      if (status == DOLE_OK) allocate (d%notes)
      call report("dole_create", status, stat, errmsg)
   end subroutine create

   subroutine dole_set_options(d, options, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      character(len=*), intent(in) :: options
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call report("dole_set_options", c_set_options(d%handle, c_string(options)), stat, errmsg)
   end subroutine dole_set_options

   subroutine set_key(d, key, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      type(layout), intent(in) :: key
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call report("dole_set_key", c_set_key(d%handle, key%address, bytes_in(key)), stat, errmsg)
   end subroutine set_key

   subroutine set_scalar_key(d, key, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      class(*), target, intent(in) :: key
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(layout) :: bytes
      bytes = scalar_at(key)
      select type (key)
      type is (character(len=*))
         bytes%element_size = len_trim(key, int64)
      end select
      call set_key(d, bytes, stat, errmsg)
   end subroutine set_scalar_key

   subroutine dole_destroy(d, stat, errmsg)
      type(dole_distributor), intent(inout) :: d
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      class(owned), pointer :: item
      integer(c_int) :: status

      status = c_destroy(d%handle)
      ! A stale copy of a destroyed distributor is a bad argument, and its belongings are gone.
      if (.not. c_associated(d%handle) .and. status /= DOLE_ERR_ARGUMENT) then
         do while (associated(d%belongings))
            item => d%belongings
            d%belongings => item%next
            deallocate (item)
         end do
         if (associated(d%notes)) then
            call d%notes%outputs%forget()
            deallocate (d%notes)
         end if
      end if
      if (.not. c_associated(d%handle)) d = dole_distributor(loop=open_loop())
      call report("dole_destroy", status, stat, errmsg)
   end subroutine dole_destroy

   pure logical function dole_is_manager(d)
      type(dole_distributor), intent(in) :: d
      dole_is_manager = c_is_manager(d%handle)
   end function dole_is_manager

   recursive subroutine dole_stop(d)
      type(dole_distributor), intent(in) :: d
      call c_stop(d%handle)
   end subroutine dole_stop

   ! A copy of a destroyed distributor has notes that are gone. Outside a loop dole_loop_set_message
   ! does nothing, and refuses such a handle as an argument.
   subroutine check_alive(d, trouble)
      type(dole_distributor), intent(in) :: d
      type(problem), intent(inout) :: trouble
      integer(c_int) :: status
      if (d%loop%begun) return
      status = c_loop_set_message(d%handle, c_null_char)
      if (status == DOLE_ERR_ARGUMENT) call trouble%note_library_error(status)
   end subroutine check_alive

   ! Null for a distributor that was never created.
   function next_outputs(d) result(outputs)
      type(dole_distributor), intent(in) :: d
      type(output_list), pointer :: outputs
      outputs => null()
      if (.not. associated(d%notes)) return
      outputs => d%notes%outputs
      if (d%loop%begun) call bad_argument(outputs%trouble, "an output was named in an open loop; " &
         //"call dole_loop_gather and dole_loop_combine before dole_loop_begin")
   end function next_outputs

   ! After a loop that ended in `status`: what to add to the indices of its failures. C counts the
   ! items of dole_balance from 0.
   subroutine count_failures_from(d, base, status)
      type(dole_distributor), intent(in) :: d
      integer, intent(in) :: base
      integer(c_int), intent(in) :: status
      if (status /= DOLE_ERR_ARGUMENT .and. status /= DOLE_ERR_STATE) d%notes%failures_base = base
   end subroutine count_failures_from

   pure integer function failures_base(d)
      type(dole_distributor), intent(in) :: d
      failures_base = d%notes%failures_base
   end function failures_base

   pure type(c_ptr) function handle_of(d)
      type(dole_distributor), intent(in) :: d
      handle_of = d%handle
   end function handle_of

   subroutine keep_until_destroyed(d, item)
      type(dole_distributor), intent(inout) :: d
      class(owned), pointer, intent(in) :: item
      item%next => d%belongings
      d%belongings => item
   end subroutine keep_until_destroyed

   subroutine dole_loop_begin(d, first, last, stat, errmsg)
      type(dole_distributor), intent(inout) :: d
      class(*), intent(in) :: first, last
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(problem) :: trouble
      integer(int64) :: begin, end
      integer(c_int) :: status
      logical :: opening

      call check_alive(d, trouble)
      opening = .not. (d%loop%begun .or. trouble%found())
      call read_range(first, last, begin, end, trouble)
      if (opening .and. .not. trouble%found()) then
         call d%notes%outputs%announce(d%handle, begin, end)
         trouble = d%notes%outputs%trouble
      end if
      if (trouble%found()) then
         status = refuse(d%handle, trouble)
      else
         ! Whether there is anything to gather is not known until dole_loop_end.
         status = c_loop_begin_gather(d%handle, begin, end)
      end if
      if (status == DOLE_OK) d%loop = open_loop(begun=.true., begin=begin, end=end)
      if (status /= DOLE_OK .and. opening) call d%notes%outputs%forget()
      call report("dole_loop_begin", status, stat, errmsg)
   end subroutine dole_loop_begin

   logical function next_64_64(d, first, last) result(more)
      type(dole_distributor), intent(inout) :: d
      integer(int64), intent(out) :: first, last
      integer(c_int64_t) :: begin, end
      first = 1
      last = 0
      more = .false.
      if (d%loop%begun) then
         call d%notes%outputs%end_chunk()
         if (d%notes%outputs%trouble%found()) return
      end if
      more = c_loop_next(d%handle, begin, end)
      if (.not. more) return
      if (d%loop%begun) call d%notes%outputs%start_chunk(begin, end)
      first = begin
      last = end - 1
   end function next_64_64

   ! The whole range must fit 32 bits, not just this chunk, so that no timing decides the outcome.
   logical function next_32_32(d, first, last) result(more)
      type(dole_distributor), intent(inout) :: d
      integer(int32), intent(out) :: first, last
      integer(int64), parameter :: widest = huge(1_int32)
      integer(int64) :: wide_first, wide_last

      if (d%loop%begin < d%loop%end .and. (d%loop%begin < -widest - 1 .or. d%loop%end > widest + 1)) then
         d%loop%bounds_too_narrow = .true.
         more = .false.
         first = 1
         last = 0
      else
         more = next_64_64(d, wide_first, wide_last)
         first = int(wide_first, int32)
         last = int(wide_last, int32)
      end if
   end function next_32_32

   logical function next_32_64(d, first, last) result(more)
      type(dole_distributor), intent(inout) :: d
      integer(int32), intent(out) :: first
      integer(int64), intent(out) :: last
      integer(int32) :: narrow_last
      more = next_32_32(d, first, narrow_last)
      last = narrow_last
   end function next_32_64

   logical function next_64_32(d, first, last) result(more)
      type(dole_distributor), intent(inout) :: d
      integer(int64), intent(out) :: first
      integer(int32), intent(out) :: last
      integer(int32) :: narrow_first
      more = next_32_32(d, narrow_first, last)
      first = narrow_first
   end function next_64_32

   subroutine end_plain(d, code, stat, errmsg)
      type(dole_distributor), intent(inout) :: d
      integer, intent(in), optional :: code
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call end_loop(d, code=code, stat=stat, errmsg=errmsg)
   end subroutine end_plain

   subroutine end_loop(d, gather, dim, code, stat, errmsg)
      type(dole_distributor), intent(inout) :: d
      type(layout), intent(in), optional :: gather
      integer, intent(in), optional :: dim, code
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(problem) :: trouble
      type(staging), target :: stage
      integer(c_int) :: own_code, status
      integer :: along

      own_code = 0
      if (present(code)) own_code = int(code, c_int)
      if (d%loop%begun) trouble = d%notes%outputs%trouble
      if (d%loop%bounds_too_narrow) call bad_argument(trouble, "the loop runs from " &
         //decimal(d%loop%begin)//" to "//decimal(d%loop%end - 1)//", beyond 32-bit integers; " &
         //"give dole_loop_next two variables of type integer(int64)")
      if (present(gather)) then
         if (.not. d%loop%begun) call trouble%note(DOLE_ERR_STATE, "no loop is open; " &
            //"call dole_loop_begin first, with the same distributor variable")
         call read_dim("gather", gather, dim, along, trouble)
         call check_one_per_index("gather", gather, along, d%loop%begin, d%loop%end, trouble)
         call stage%open(moved(gather, along, gather%rank), trouble)
      end if

      if (trouble%found()) then
         status = refuse(d%handle, trouble)
      else if (present(gather)) then
         status = c_loop_end_gather(d%handle, own_code, slice_size(stage%packed), &
                                    stage%packed%address)
         call stage%write_back()
      else
         status = c_loop_end(d%handle, own_code)
      end if
      if (d%loop%begun) then
         d%notes%failures_base = 0
         call d%notes%outputs%forget()
         d%loop = open_loop()
      end if
      call report("dole_loop_end", status, stat, errmsg)
   end subroutine end_loop
end module dole_impl_distributor
