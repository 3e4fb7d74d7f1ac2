! Statuses, and how they reach the caller: through stat= and errmsg=, or by aborting the job.
module dole_impl_errors
   use, intrinsic :: iso_fortran_env, only: error_unit, output_unit, int64
   use dole_impl_c_functions
   implicit none
   private
   public :: problem, bad_argument, report, report_problem, refuse, c_string, read_c_string, decimal

   integer, parameter, public :: DOLE_OK = 0, DOLE_ERR_ARGUMENT = 1, DOLE_ERR_STATE = 2, &
      DOLE_ERR_TASK = 3, DOLE_ERR_CANCELLED = 4, DOLE_ERR_DEADLINE = 5, DOLE_ERR_DEADLOCK = 6, &
      DOLE_ERR_MEMORY = 7, DOLE_ERR_IO = 8, DOLE_ERR_MPI = 9, DOLE_ERR_INTERNAL = 10, &
      DOLE_DROPPED = -1

   ! The first thing that this layer found wrong with a call, before the library saw it.
   type :: problem
      integer :: status = DOLE_OK
      character(len=:), allocatable :: message
   contains
      procedure, non_overridable :: found, note, note_library_error
   end type problem

contains

   pure logical function found(self)
      class(problem), intent(in) :: self
      found = self%status /= DOLE_OK
   end function found

   pure subroutine note(self, status, message)
      class(problem), intent(inout) :: self
      integer, intent(in) :: status
      character(len=*), intent(in) :: message
      if (self%found()) return
      self%status = status
      self%message = message
   end subroutine note

   subroutine note_library_error(self, status)
      class(problem), intent(inout) :: self
      integer(c_int), intent(in) :: status
      if (self%found() .or. status == DOLE_OK) return
      self%status = status
      call read_c_string(c_last_error(), self%message)
   end subroutine note_library_error

   pure subroutine bad_argument(trouble, message)
      type(problem), intent(inout) :: trouble
      character(len=*), intent(in) :: message
      call trouble%note(DOLE_ERR_ARGUMENT, message)
   end subroutine bad_argument

   ! Ends the call `name` with the status that the library has just returned.
   subroutine report(name, status, stat, errmsg)
      character(len=*), intent(in) :: name
      integer(c_int), intent(in) :: status
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(problem) :: trouble
      call trouble%note_library_error(status)
      call report_problem(name, trouble, stat, errmsg)
   end subroutine report

   ! Ends the local call `name`.
   subroutine report_problem(name, trouble, stat, errmsg)
      character(len=*), intent(in) :: name
      type(problem), intent(in) :: trouble
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      if (present(stat)) stat = trouble%status
      if (.not. trouble%found()) return
      if (present(errmsg)) errmsg = trouble%message
      if (.not. present(stat)) call abort_job(trim(name), trouble)
   end subroutine report_problem

   ! Stands in for a collective, so that the other ranks get this rank's problem and do not wait.
   integer(c_int) function refuse(handle, trouble)
      type(c_ptr), intent(in) :: handle
      type(problem), intent(in) :: trouble
      refuse = c_refuse(handle, int(trouble%status, c_int), c_string(trouble%message))
   end function refuse

   subroutine abort_job(name, trouble)
      character(len=*), intent(in) :: name
      type(problem), intent(in) :: trouble
      integer :: ignored
      flush (output_unit, iostat=ignored)
      flush (error_unit, iostat=ignored)
      call c_abort_fortran(c_string(name), int(trouble%status, c_int), c_string(trouble%message))
      error stop 1
   end subroutine abort_job

   pure function c_string(text)
      character(len=*), intent(in) :: text
      character(kind=c_char, len=len_trim(text) + 1) :: c_string
      c_string = trim(text)//c_null_char
   end function c_string

   subroutine read_c_string(address, text)
      type(c_ptr), intent(in) :: address
      character(len=:), allocatable, intent(inout) :: text
      character(kind=c_char), pointer :: letters(:)
      integer :: i
      call c_f_pointer(address, letters, [c_strlen(address)])
      text = repeat(" ", size(letters))
      do i = 1, size(letters)
         text(i:i) = letters(i)
      end do
   end subroutine read_c_string

   pure function padded_decimal(number) result(text)
      integer(int64), intent(in) :: number
      character(len=20) :: text
      write (text, "(i0)") number
   end function padded_decimal

   ! Not of deferred length: gfortran keeps such a length in a variable that threads share.
   pure function decimal(number)
      integer(int64), intent(in) :: number
      character(len=len_trim(padded_decimal(number))) :: decimal
      decimal = padded_decimal(number)
   end function decimal
end module dole_impl_errors
