! C takes an index's data in one piece, and the indices end to end. An array that has gaps, or its
! index in another dimension than the last, goes through a copy.
module dole_impl_sections
   use, intrinsic :: iso_fortran_env, only: int8, int64
   use dole_impl_c_functions
   use dole_impl_errors
   use dole_impl_arguments
   implicit none
   private
   public :: moved, packed_at, is_packed, staging, corner, note_corner

   ! An array without gaps: the array itself if it has none, and else a copy. Give it `target`.
   type :: staging
      type(layout) :: packed = layout(c_null_ptr, 0, 0)
      type(layout), private :: original
      integer(int8), allocatable, private :: copy(:)
   contains
      procedure, non_overridable :: open, write_back
   end type staging

contains

   ! The same elements, with dimension `from` taken out and put in place `to`.
   pure type(layout) function moved(array, from, to)
      type(layout), intent(in) :: array
      integer, intent(in) :: from, to
      integer :: low, high, turn
      moved = array
      if (from == to) return
      low = min(from, to)
      high = max(from, to)
      turn = sign(1, to - from)
      moved%extents(low:high) = cshift(array%extents(low:high), turn)
      moved%strides(low:high) = cshift(array%strides(low:high), turn)
   end function moved

   ! An array of the same shape and elements, without gaps.
   pure type(layout) function packed_at(address, array)
      type(c_ptr), intent(in) :: address
      type(layout), intent(in) :: array
      packed_at = layout_of(address, 8*array%element_size, array%rank, array%extents)
   end function packed_at

   ! An array that may have gaps is measured by the addresses of its corners: corner 0 is its first
   ! element, and corner k the next along dimension k, if there is one.
   pure function corner(lower_bounds, array, k)
      integer(int64), intent(in) :: lower_bounds(:)
      type(layout), intent(in) :: array
      integer, intent(in) :: k
      integer(int64) :: corner(size(lower_bounds))
      corner = lower_bounds
      if (k > 0) corner(k) = corner(k) + merge(1, 0, array%extents(k) > 1)
   end function corner

   pure subroutine note_corner(array, k, address)
      type(layout), intent(inout) :: array
      integer, intent(in) :: k
      type(c_ptr), intent(in) :: address
      if (k == 0) array%address = address
      if (k > 0) array%strides(k) = as_number(address) - as_number(array%address)
   end subroutine note_corner

   pure logical function is_packed(array)
      type(layout), intent(in) :: array
      is_packed = bytes_in(array) == 0 .or. packed_dimensions(array) == array%rank
   end function is_packed

   ! How many leading dimensions have no gaps.
   pure integer function packed_dimensions(array) result(count)
      type(layout), intent(in) :: array
      integer(int64) :: run
      run = array%element_size
      do count = 0, array%rank - 1
         if (array%extents(count + 1) > 1 .and. array%strides(count + 1) /= run) return
         run = run*array%extents(count + 1)
      end do
   end function packed_dimensions

   ! Does nothing once there is trouble.
   subroutine open(self, array, trouble)
      class(staging), target, intent(out) :: self
      type(layout), intent(in) :: array
      type(problem), intent(inout) :: trouble
      integer :: failed

      self%packed = array
      if (trouble%found() .or. is_packed(array)) return
      allocate (self%copy(bytes_in(array)), stat=failed)
      if (failed /= 0) then
         call trouble%note(DOLE_ERR_MEMORY, "there is no memory for a copy of " &
                           //decimal(int(bytes_in(array), int64))//" bytes; an array needs none if " &
                           //"it is contiguous and has the index last")
         return
      end if
      self%original = array
      self%packed = packed_at(c_loc(self%copy(1)), array)
      call copy_elements(self%packed, array)
   end subroutine open

   subroutine write_back(self)
      class(staging), intent(in) :: self
      if (allocated(self%copy)) call copy_elements(self%original, self%packed)
   end subroutine write_back

   subroutine copy_elements(to, from)
      type(layout), intent(in) :: to, from
      integer(int64) :: run, place(max_rank)
      integer(c_intptr_t) :: into, out_of
      integer :: inner, k

      inner = min(packed_dimensions(to), packed_dimensions(from))
      run = from%element_size*product(from%extents(:inner))
      into = as_number(to%address)
      out_of = as_number(from%address)
      place = 0
      runs: do
         call copy_bytes(as_address(into), as_address(out_of), run)
         do k = inner + 1, from%rank
            place(k) = place(k) + 1
            into = into + to%strides(k)
            out_of = out_of + from%strides(k)
            if (place(k) < from%extents(k)) cycle runs
            into = into - place(k)*to%strides(k)
            out_of = out_of - place(k)*from%strides(k)
            place(k) = 0
         end do
         exit
      end do runs
   end subroutine copy_elements
end module dole_impl_sections
