! Catches y(i, :) that is gathered as y(:, i), where the shape cannot tell them apart. A body that
! does so changes slices outside its own chunk, so those are compared before and after it.
module dole_impl_neighbours
   use, intrinsic :: iso_fortran_env, only: int8, int64
   use dole_impl_c_functions
   use dole_impl_errors
   use dole_impl_arguments
   implicit none
   private
   public :: neighbours

   type :: neighbours
      private
      type(layout) :: array
      integer(int64) :: reach = 0              ! slices on each side; 0 if nothing is watched
      integer(int64) :: starts(2) = 0, sizes(2) = 0   ! of each side, in bytes
      integer(int8), allocatable :: copies(:, :)
   contains
      procedure, non_overridable :: watch, remember, changed
   end type neighbours

contains

   ! `array` is contiguous, and has a slice for each index.
   subroutine watch(self, array, reach, trouble)
      class(neighbours), intent(out) :: self
      type(layout), intent(in) :: array
      integer(int64), intent(in) :: reach
      type(problem), intent(inout) :: trouble
      integer :: failed
      allocate (self%copies(reach*slice_size(array), 2), stat=failed)
      if (failed /= 0) then
         call trouble%note(DOLE_ERR_MEMORY, "there is no memory to check which dimension of a " &
                           //"gathered array the loop fills; pass dim=")
      else
         self%array = array
         self%reach = reach
      end if
   end subroutine watch

   ! The chunk is the slices [begin, end), counted from 0.
   subroutine remember(self, begin, end)
      class(neighbours), target, intent(inout) :: self
      integer(int64), intent(in) :: begin, end
      integer(int64) :: below, above
      integer :: side
      if (self%reach == 0) return
      below = min(self%reach, begin)
      above = min(self%reach, slice_count(self%array) - end)
      self%starts = [begin - below, end]*slice_size(self%array)
      self%sizes = [below, above]*slice_size(self%array)
      do side = 1, 2
         if (self%sizes(side) > 0) &
            call copy_bytes(c_loc(self%copies(1, side)), start_of(self, side), self%sizes(side))
      end do
   end subroutine remember

   ! Since `remember`, which this uses up.
   logical function changed(self)
      class(neighbours), target, intent(inout) :: self
      integer :: side
      changed = .false.
      do side = 1, 2
         if (changed .or. self%sizes(side) == 0) cycle
         changed = c_memcmp(c_loc(self%copies(1, side)), start_of(self, side), &
                            int(self%sizes(side), c_size_t)) /= 0
      end do
      self%sizes = 0
   end function changed

   pure type(c_ptr) function start_of(self, side)
      type(neighbours), intent(in) :: self
      integer, intent(in) :: side
      start_of = as_address(as_number(self%array%address) + self%starts(side))
   end function start_of
end module dole_impl_neighbours
