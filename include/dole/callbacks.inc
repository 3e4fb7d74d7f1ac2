! Calls a user's procedure on the bytes that C points to, as the arrays that it declares.
! What is on the way to a callback is recursive, since the callback may use another distributor.
module dole_impl_callbacks
   use, intrinsic :: iso_fortran_env, only: int64
   use dole_impl_c_functions
   use dole_impl_errors
   use dole_impl_arguments
   use dole_impl_sections
   implicit none
   private
   public :: callbacks, operand, operand_of, check_descriptor

   integer, parameter, public :: call_index = 1, call_range = 2, call_accumulate = 3, &
      call_combine = 4, call_item = 5, call_items = 6, call_pair = 7, call_pairs = 8

   ! The user's procedures, in an extension that knows their interfaces, and their next arguments.
   ! Defaults here would be compiled again for every type and rank.
   type, abstract :: callbacks
      integer :: next_call, code
      integer(int64) :: first, last   ! of a range; `last` is also the number of items
      type(c_ptr) :: data, from
      integer(int64) :: extents(max_rank), from_extents(max_rank)
   contains
      procedure(invocation), deferred :: invoke
      procedure, non_overridable :: invoke_on_slices
   end type callbacks

   ! The shape of an array as C has it, and the dimension in which the user has the index.
   type :: operand
      type(layout) :: index_last
      integer :: along
   end type operand

   abstract interface
      subroutine invocation(self)
         import :: callbacks
         class(callbacks), intent(inout) :: self
      end subroutine
   end interface

contains

   pure type(operand) function operand_of(array, along)
      type(layout), intent(in) :: array
      integer, intent(in) :: along
      operand_of = operand(packed_at(c_null_ptr, moved(array, along, array%rank)), along)
   end function operand_of

   ! Compilers let an EXTERNAL body pass for one of assumed shape. If it declares y(3) instead, it
   ! writes over the array's descriptor, and memory can no longer be trusted.
   subroutine check_descriptor(before, after)
      type(c_ptr), value :: before, after
      if (as_number(before) /= as_number(after)) call report_problem("a callback of Dole", &
         problem(DOLE_ERR_ARGUMENT, "it must take its array by assumed shape, as in y(:); " &
                 //"for one of explicit shape, as in y(3), pass the array as records="))
   end subroutine check_descriptor

   ! `data`, and `from` if it is given, point to `count` slices each.
   recursive subroutine invoke_on_slices(self, handle, count, data, from)
      class(callbacks), intent(inout) :: self
      type(c_ptr), intent(in) :: handle
      integer(int64), intent(in) :: count
      type(operand), intent(in) :: data
      type(operand), intent(in), optional :: from
      logical :: as_c_has_them

      as_c_has_them = data%along == data%index_last%rank
      self%extents(data%along) = count
      if (present(from)) then
         as_c_has_them = as_c_has_them .and. from%along == from%index_last%rank
         self%from_extents(from%along) = count
      end if
      if (as_c_has_them) then
         call self%invoke()
      else
         call invoke_on_copies(self, handle, count, data, from)
      end if
   end subroutine invoke_on_slices

   recursive subroutine invoke_on_copies(self, handle, count, data, from)
      class(callbacks), intent(inout) :: self
      type(c_ptr), intent(in) :: handle
      integer(int64), intent(in) :: count
      type(operand), intent(in) :: data
      type(operand), intent(in), optional :: from
      type(staging), target :: data_stage, from_stage
      type(problem) :: trouble
      integer(c_int) :: ignored

      call data_stage%open(slices_at(self%data, count, data), trouble)
      self%data = data_stage%packed%address
      self%extents = data_stage%packed%extents
      if (present(from)) then
         call from_stage%open(slices_at(self%from, count, from), trouble)
         self%from = from_stage%packed%address
         self%from_extents = from_stage%packed%extents
      end if
      if (trouble%found()) then
         ignored = c_loop_set_message(handle, c_string(trouble%message))
         self%code = trouble%status
      else
         call self%invoke()
         call data_stage%write_back()
      end if
   end subroutine invoke_on_copies

   ! With the index where the user has it.
   pure type(layout) function slices_at(address, count, array)
      type(c_ptr), intent(in) :: address
      integer(int64), intent(in) :: count
      type(operand), intent(in) :: array
      slices_at = array%index_last
      slices_at%address = address
      slices_at%extents(slices_at%rank) = count
      slices_at = moved(slices_at, slices_at%rank, array%along)
   end function slices_at
end module dole_impl_callbacks
