! Turns Fortran arguments into what C takes: numbers of any kind, ranges, and data of any type.
module dole_impl_arguments
   use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
   use dole_impl_c_functions
   use dole_impl_errors
   implicit none
   private
   public :: read_integer, read_real, is_number, read_range, read_dim, check_one_per_index
   public :: layout, layout_of, scalar_at, bytes_in, slice_size, slice_count, copy_bytes
   public :: first_byte, address_of, as_number, as_address

   integer, parameter, public :: max_rank = 15
   real(c_double), parameter, public :: infinity = transfer(shiftl(2047_int64, 52), 1.0_c_double)

   ! Where a scalar or an array lies, and its shape. Sizes and strides are in bytes.
   type :: layout
      type(c_ptr) :: address
      integer(int64) :: element_size
      integer :: rank
      integer(int64) :: extents(max_rank) = 1, strides(max_rank) = 0
   end type layout

   ! An unlimited polymorphic object may be the target of a pointer to a bind(c) type, which is
   ! Fortran 2008's one way to its address.
   type, bind(c) :: first_byte
      integer(c_int8_t) :: byte
   end type first_byte

contains

   subroutine read_integer(name, argument, number, trouble)
      character(len=*), intent(in) :: name
      class(*), intent(in) :: argument
      integer(int64), intent(out) :: number
      type(problem), intent(inout) :: trouble
      select type (argument)
      type is (integer(int32))
         number = argument
      type is (integer(int64))
         number = argument
      type is (integer(int16))
         number = argument
      type is (integer(int8))
         number = argument
      class default
         number = 0
         call bad_argument(trouble, name//" must be an integer of at most 64 bits")
      end select
   end subroutine read_integer

   subroutine read_real(name, argument, number, trouble)
      character(len=*), intent(in) :: name
      class(*), intent(in) :: argument
      real(c_double), intent(out) :: number
      type(problem), intent(inout) :: trouble
      integer(int64) :: whole
      select type (argument)
      type is (real(real32))
         number = argument
      type is (real(real64))
         number = argument
      class default
         call read_integer(name//", unless a real of 32 or 64 bits,", argument, whole, trouble)
         number = real(whole, c_double)
      end select
   end subroutine read_real

   ! Whether it is of a numeric type for which the calls that take arrays have typed procedures.
   pure logical function is_number(x)
      class(*), intent(in) :: x
      select type (x)
      type is (real(real32))
      type is (real(real64))
      type is (complex(real32))
      type is (complex(real64))
      type is (integer(int32))
      type is (integer(int64))
      class default
         is_number = .false.
         return
      end select
      is_number = .true.
   end function is_number

   ! Inclusive bounds become [begin, end), so an index is the same number in every message.
   subroutine read_range(first, last, begin, end, trouble)
      class(*), intent(in) :: first, last
      integer(int64), intent(out) :: begin, end
      type(problem), intent(inout) :: trouble
      call read_integer("first", first, begin, trouble)
      call read_integer("last", last, end, trouble)
      if (end < huge(end)) then
         end = end + 1
      else
         call bad_argument(trouble, "last must be less than huge(1_int64)")
      end if
   end subroutine read_range

   ! The dimension of `array` that holds the index: `dim`, or else the last.
   subroutine read_dim(name, array, dim, along, trouble)
      character(len=*), intent(in) :: name
      type(layout), intent(in) :: array
      integer, intent(in), optional :: dim
      integer, intent(out) :: along
      type(problem), intent(inout) :: trouble
      along = array%rank
      if (.not. present(dim)) return
      if (dim >= 1 .and. dim <= array%rank) then
         along = dim
      else
         call bad_argument(trouble, "dim is "//decimal(int(dim, int64))//", but "//name &
                           //" has rank "//decimal(int(array%rank, int64)))
      end if
   end subroutine read_dim

   subroutine check_one_per_index(name, array, along, begin, end, trouble)
      character(len=*), intent(in) :: name
      type(layout), intent(in) :: array
      integer, intent(in) :: along
      integer(int64), intent(in) :: begin, end
      type(problem), intent(inout) :: trouble
      character(len=80) :: cure
      integer :: k

      if (spans(array%extents(along), begin, end)) return
      cure = "pass the section that the loop fills, and dim= if its index is not the last"
      do k = array%rank, 1, -1
         if (spans(array%extents(k), begin, end)) &
            cure = "if the loop's index is the one of that extent, pass dim="//decimal(int(k, int64))
      end do
      call bad_argument(trouble, "dimension "//decimal(int(along, int64))//" of "//name &
                        //" has extent "//decimal(array%extents(along))//", but the loop runs from " &
                        //decimal(begin)//" to "//decimal(end - 1)//"; "//trim(cure))
   end subroutine check_one_per_index

   pure logical function spans(extent, begin, end)
      integer(int64), intent(in) :: extent, begin, end
      spans = .false.
      if (end <= begin) then
         spans = extent == 0
      else if (begin <= huge(begin) - extent) then
         spans = begin + extent == end
      end if
   end function spans

   ! Of a contiguous array.
   pure type(layout) function layout_of(address, element_bits, rank, extents)
      type(c_ptr), value :: address
      integer(int64), value :: element_bits
      integer, value :: rank
      integer(int64), intent(in) :: extents(rank)
      integer(int64) :: stride
      integer :: k
      layout_of = layout(address, element_bits/8, rank)
      stride = layout_of%element_size
      do k = 1, rank
         layout_of%extents(k) = extents(k)
         layout_of%strides(k) = stride
         stride = stride*extents(k)
      end do
   end function layout_of

   function address_of(scalar)
      class(*), target :: scalar
      type(c_ptr) :: address_of
      type(first_byte), pointer :: start
      start => scalar
      address_of = c_loc(start)
   end function address_of

   function scalar_at(scalar)
      class(*), intent(in), target, optional :: scalar
      type(layout) :: scalar_at
      scalar_at = layout(c_null_ptr, 0, 0)
      if (.not. present(scalar)) return
      scalar_at%address = address_of(scalar)
      select type (scalar)
      type is (character(len=*))
         ! gfortran's storage_size of a polymorphic string is that of one character.
         scalar_at%element_size = len(scalar, int64)
      class default
         scalar_at%element_size = storage_size(scalar, int64)/8
      end select
   end function scalar_at

   pure integer(c_size_t) function bytes_in(data)
      type(layout), intent(in) :: data
      bytes_in = int(data%element_size*product(data%extents(:data%rank)), c_size_t)
   end function bytes_in

   ! An array's slices along its last dimension are what belongs to one index, or to one task.
   pure integer(c_size_t) function slice_size(array)
      type(layout), intent(in) :: array
      slice_size = int(array%element_size*product(array%extents(:array%rank - 1)), c_size_t)
   end function slice_size

   pure integer(int64) function slice_count(array)
      type(layout), intent(in) :: array
      slice_count = array%extents(array%rank)
   end function slice_count

   pure integer(c_intptr_t) function as_number(address)
      type(c_ptr), intent(in) :: address
      as_number = transfer(address, as_number)
   end function as_number

   pure type(c_ptr) function as_address(number)
      integer(c_intptr_t), intent(in) :: number
      as_address = transfer(number, c_null_ptr)
   end function as_address

   subroutine copy_bytes(to, from, size)
      type(c_ptr), intent(in) :: to, from
      integer(int64), intent(in) :: size
      type(c_ptr) :: same_as_to
      if (size > 0) same_as_to = c_memcpy(to, from, int(size, c_size_t))
   end subroutine copy_bytes
end module dole_impl_arguments
