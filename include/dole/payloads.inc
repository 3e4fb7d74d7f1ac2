! Reading what a task was given, or what it gave, into Fortran variables.
module dole_impl_payloads
   use, intrinsic :: iso_fortran_env, only: int64
   use dole_impl_c_functions
   use dole_impl_errors
   use dole_impl_arguments
   implicit none
   private
   public :: dole_get, dole_count, payload, get

   ! A running task or a result.
   type, abstract :: payload
   contains
      procedure(locator), deferred :: locate_bytes
   end type payload

   abstract interface
      subroutine locator(self, input, address, size, trouble)
         import :: payload, c_ptr, int64, problem
         class(payload), target, intent(in) :: self
         integer, intent(in), optional :: input
         type(c_ptr), intent(out) :: address
         integer(int64), intent(out) :: size
         type(problem), intent(inout) :: trouble
      end subroutine
   end interface

   interface dole_get
      module procedure get_scalar
   end interface

contains

   ! Gives 0 where it cannot tell, and leaves the error to the dole_get that follows.
   integer(int64) function dole_count(from, mold, input)
      class(payload), target, intent(in) :: from
      class(*), intent(in) :: mold
      integer, intent(in), optional :: input
      type(problem) :: trouble
      type(layout) :: one
      type(c_ptr) :: address
      integer(int64) :: size
      call from%locate_bytes(input, address, size, trouble)
      one = scalar_at(mold)
      dole_count = 0
      if (.not. trouble%found() .and. one%element_size > 0) dole_count = size/one%element_size
   end function dole_count

   subroutine get_scalar(from, value, input, stat, errmsg)
      class(payload), target, intent(in) :: from
      class(*), target, intent(inout) :: value
      integer, intent(in), optional :: input
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(layout) :: data
      integer(int64) :: letters

      data = scalar_at(value)
      select type (value)
      type is (character(len=*))
         letters = dole_count(from, " ", input)
         data%element_size = min(data%element_size, letters)
         call get(from, data, input, stat, errmsg)
         if (present(stat)) then
            if (stat /= DOLE_OK) return
         end if
         value(letters + 1:) = ""
      class default
         call get(from, data, input, stat, errmsg)
      end select
   end subroutine get_scalar

   subroutine get(from, data, input, stat, errmsg)
      class(payload), target, intent(in) :: from
      type(layout), intent(in) :: data
      integer, intent(in), optional :: input
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(problem) :: trouble
      type(c_ptr) :: address
      integer(int64) :: size

      call from%locate_bytes(input, address, size, trouble)
      if (size /= bytes_in(data)) call bad_argument(trouble, decimal(size)//" bytes were sent, " &
         //"but the variable takes "//decimal(int(bytes_in(data), int64))//"; give it the type, " &
         //"kind and size of what was sent (dole_count tells the size)")
      if (.not. trouble%found()) call copy_bytes(data%address, address, size)
      call report_problem("dole_get", trouble, stat, errmsg)
   end subroutine get
end module dole_impl_payloads
