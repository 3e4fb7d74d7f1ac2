! What dole_loop_gather and dole_loop_combine have named for the next loop. C hears of it only when
! that loop begins, since its bounds decide whether an array fits.
module dole_impl_outputs
   use, intrinsic :: iso_fortran_env, only: int64
   use dole_impl_c_functions
   use dole_impl_errors
   use dole_impl_arguments
   use dole_impl_contexts
   use dole_impl_sections
   use dole_impl_operations
   use dole_impl_neighbours
   implicit none
   private
   public :: output_list

   integer, parameter :: no_dim = -huge(1)

   type :: output
      type(layout) :: array
      integer :: dim = no_dim
      logical :: by_elements = .false.   ! a run of elements, whose shape is not known
      type(neighbours) :: guard
      type(dole_op) :: op
      procedure(identity), pointer, nopass :: set_identity => null()
      procedure(operation), pointer, nopass :: operate => null()
      type(context_ticket) :: ticket
      type(output), pointer :: next => null()
   end type output

   type :: output_list
      type(output), pointer, private :: first => null(), last => null()
      integer(int64), private :: begin = 0
      type(problem) :: trouble   ! kept for the next collective, which tells all ranks
   contains
      procedure, non_overridable :: add_array, add_element, add_value
      procedure, non_overridable :: announce, start_chunk, end_chunk, forget
   end type output_list

contains

   subroutine append(self, array, dim)
      type(output_list), intent(inout) :: self
      type(layout), intent(in) :: array
      integer, intent(in), optional :: dim
      type(output), pointer :: new
      allocate (new)
      new%array = array
      if (present(dim)) new%dim = dim
      if (associated(self%last)) self%last%next => new
      if (.not. associated(self%first)) self%first => new
      self%last => new
   end subroutine append

   subroutine add_array(self, array, dim)
      class(output_list), intent(inout) :: self
      type(layout), intent(in) :: array
      integer, intent(in), optional :: dim
      call append(self, array, dim)
   end subroutine add_array

   ! Arrays that lie end to end in memory become one run, as do the columns of one array.
   subroutine add_element(self, element, dim)
      class(output_list), intent(inout) :: self
      type(layout), intent(in) :: element
      integer, intent(in), optional :: dim
      integer :: given
      given = no_dim
      if (present(dim)) given = dim
      if (associated(self%last)) then
         associate (run => self%last%array)
            if (self%last%by_elements .and. self%last%dim == given &
                .and. run%element_size == element%element_size &
                .and. as_number(run%address) + bytes_in(run) == as_number(element%address)) then
               run%extents(1) = run%extents(1) + 1
               return
            end if
         end associate
      end if
      call append(self, layout(element%address, element%element_size, 1), dim)
      self%last%by_elements = .true.
   end subroutine add_element

   subroutine add_value(self, value, op, set_identity, operate)
      class(output_list), intent(inout) :: self
      type(layout), intent(in) :: value
      type(dole_op), intent(in) :: op
      procedure(identity) :: set_identity
      procedure(operation) :: operate
      call append(self, value)
      self%last%op = op
      self%last%set_identity => set_identity
      self%last%operate => operate
   end subroutine add_value

   subroutine forget(self)
      class(output_list), intent(inout) :: self
      type(output), pointer :: old
      do while (associated(self%first))
         old => self%first
         self%first => old%next
         deallocate (old)
      end do
      self%last => null()
      self%trouble = problem()
   end subroutine forget

   ! Tells C of each output of the loop over [begin, end), up to the first trouble.
   subroutine announce(self, handle, begin, end)
      class(output_list), intent(inout) :: self
      type(c_ptr), intent(in) :: handle
      integer(int64), intent(in) :: begin, end
      type(output), pointer :: one
      self%begin = begin
      one => self%first
      do while (associated(one) .and. .not. self%trouble%found())
         if (associated(one%operate)) then
            call announce_value(one, handle, self%trouble)
         else
            call announce_array(one, handle, begin, end, self%trouble)
         end if
         one => one%next
      end do
   end subroutine announce

   subroutine announce_value(one, handle, trouble)
      type(output), target, intent(inout) :: one
      type(c_ptr), intent(in) :: handle
      type(problem), intent(inout) :: trouble
      logical :: known
      if (.not. is_packed(one%array)) call bad_argument(trouble, "the value of dole_loop_combine " &
         //"is not contiguous; combine the whole array, or a contiguous copy")
      if (trouble%found()) return
      call one%set_identity(one%op, product(one%array%extents), one%array%address, known)
      if (.not. known) call bad_argument(trouble, "dole_loop_combine: "//unknown_op)
      one%ticket = ticket_for(one)
      if (known) call trouble%note_library_error(c_loop_combine(handle, bytes_in(one%array), &
         one%array%address, c_funloc(on_combine), c_loc(one%ticket)))
   end subroutine announce_value

   recursive subroutine on_combine(into, from, address) bind(c, name="")
      type(c_ptr), value :: into, from, address
      class(*), pointer :: one
      one => context_at(address)
      select type (one)
      type is (output)
         call one%operate(one%op, product(one%array%extents), into, from)
      end select
   end subroutine on_combine

   subroutine announce_array(one, handle, begin, end, trouble)
      type(output), intent(inout) :: one
      type(c_ptr), intent(in) :: handle
      integer(int64), intent(in) :: begin, end
      type(problem), intent(inout) :: trouble
      character(len=*), parameter :: name = "the array of dole_loop_gather"
      integer(int64) :: size, count, stride, reach
      integer :: along

      if (one%by_elements) then
         call shape_run(one, begin, end, along, reach, trouble)
      else
         along = one%array%rank
         if (one%dim /= no_dim) call read_dim(name, one%array, one%dim, along, trouble)
         call check_one_per_index(name, one%array, along, begin, end, trouble)
         reach = 0
         if (one%dim == no_dim .and. any(one%array%extents(:along - 1) == slice_count(one%array))) &
            reach = 1
      end if
      if (trouble%found()) return
      if (.not. in_pieces(one%array, along, size, count, stride)) call bad_argument(trouble, name &
         //" has gaps, or is reversed; only dimensions after the loop's may be cut short or strided")
      if (reach > 0 .and. .not. trouble%found()) call one%guard%watch(one%array, reach, trouble)
      if (.not. trouble%found()) call trouble%note_library_error(c_loop_gather_strided(handle, &
         int(size, c_size_t), int(count, c_size_t), int(stride, c_size_t), one%array%address))
   end subroutine announce_array

   ! A run of k*n elements is read as (n, k) under dim=1, and else as (k, n). That is a guess, which
   ! two arrays end to end would belie, so then all of the run is watched.
   subroutine shape_run(one, begin, end, along, reach, trouble)
      type(output), intent(inout) :: one
      integer(int64), intent(in) :: begin, end
      integer, intent(out) :: along
      integer(int64), intent(out) :: reach
      type(problem), intent(inout) :: trouble
      integer(int64) :: elements, n, extents(2)

      elements = one%array%extents(1)
      n = 0
      if (begin < end .and. (begin >= 0 .or. end <= huge(end) + begin)) n = end - begin
      along = merge(1, 2, one%dim == 1)
      reach = 0
      if (one%dim < 1 .and. one%dim /= no_dim) then
         call bad_argument(trouble, "dim is "//decimal(int(one%dim, int64))//" in dole_loop_gather")
      else if (n == 0 .or. mod(elements, max(n, 1_int64)) /= 0) then
         call bad_argument(trouble, "an array of dole_loop_gather has "//decimal(elements) &
                           //" elements in a row, but the loop runs from "//decimal(begin)//" to " &
                           //decimal(end - 1)//"; pass the contiguous section that the loop fills")
      else
         extents = elements/n
         extents(along) = n
         one%array = layout_of(one%array%address, 8*one%array%element_size, 2, extents)
         if (along == 2) reach = merge(1_int64, n, elements == n)
      end if
   end subroutine shape_run

   ! Whether each index has `count` pieces of `size` bytes, `stride` apart, as C wants them.
   logical function in_pieces(array, along, size, count, stride)
      type(layout), intent(in) :: array
      integer, intent(in) :: along
      integer(int64), intent(out) :: size, count, stride
      type(layout) :: leading
      integer :: k

      leading = array
      leading%rank = along
      in_pieces = is_packed(leading)
      size = array%element_size*product(array%extents(:along - 1))
      count = 1
      stride = size*array%extents(along)
      do k = along + 1, array%rank
         if (array%extents(k) > 1) then
            if (count == 1) stride = array%strides(k)
            in_pieces = in_pieces .and. stride > 0 .and. array%strides(k) == count*stride
         end if
         count = count*array%extents(k)
      end do
      if (bytes_in(array) > 0) return
      in_pieces = .true.
      stride = size*array%extents(along)
   end function in_pieces

   subroutine start_chunk(self, begin, end)
      class(output_list), intent(inout) :: self
      integer(int64), intent(in) :: begin, end
      type(output), pointer :: one
      one => self%first
      do while (associated(one))
         call one%guard%remember(begin - self%begin, end - self%begin)
         one => one%next
      end do
   end subroutine start_chunk

   subroutine end_chunk(self)
      class(output_list), intent(inout) :: self
      type(output), pointer :: one
      one => self%first
      do while (associated(one))
         if (one%guard%changed()) call bad_argument(self%trouble, "the loop's body changed a " &
            //"gathered array outside its own chunk; if the loop's index is not the array's last, " &
            //"pass dim= to dole_loop_gather, as in dim=1 for y(i, :)")
         one => one%next
      end do
   end subroutine end_chunk
end module dole_impl_outputs
