! Arrays of types that the module cannot name, and callbacks that take them by address.
!
! gfortran passes a component such as cells%tracer to a class(*) array, or to a pointer, with the
! address of `cells`. Only the descriptor gives that away, so it is read, and such an array is
! refused. Arrays of numbers have typed procedures wherever they can, and are spared this.
module dole_impl_records
   use, intrinsic :: iso_fortran_env, only: compiler_version, int64
   use dole_impl_c_functions
   use dole_impl_errors
   use dole_impl_arguments
   use dole_impl_callbacks
   implicit none
   private
   public :: by_address, gnu_descriptor, copy_descriptor, check_span, check_numbers, check_record

   logical, parameter, public :: is_gfortran = index(compiler_version(), "GCC") > 0

   ! How an array's descriptor begins, since gfortran 8.
   type, bind(c) :: gnu_descriptor
      integer(c_intptr_t) :: address = 0, offset = 0, element_size = 0
      integer(c_int32_t) :: version = 0
      integer(c_int8_t) :: rank = 0, type_code = 0, attribute(2) = 0
      integer(c_intptr_t) :: span = 0
   end type gnu_descriptor

   integer, parameter :: gnu_derived_type = 5   ! numbers and logicals have lower codes

   type, extends(callbacks) :: by_address
      procedure(), pointer, nopass :: body
   contains
      procedure :: invoke
   end type by_address

contains

   ! gfortran 16 gives a class(*) array no span, but leaves it the element size of `cells`. That size
   ! may be too small for a polymorphic array, and means nothing for one that was class(*) already.
   subroutine check_span(descriptor, array, trouble)
      type(gnu_descriptor), intent(in) :: descriptor
      type(layout), intent(in) :: array
      type(problem), intent(inout) :: trouble
      logical :: of_larger_type
      if (.not. is_gfortran .or. bytes_in(array) == 0) return
      of_larger_type = descriptor%type_code == gnu_derived_type &
                       .and. descriptor%element_size > array%element_size
      if (of_larger_type .or. descriptor%span /= array%element_size) &
         call bad_argument(trouble, "gfortran cannot pass a component of an array, such as " &
                           //"cells%mass, to this call; pass the whole cells, or a copy")
   end subroutine check_span

   subroutine copy_descriptor(from, to)
      type(gnu_descriptor), intent(in) :: from
      type(gnu_descriptor), intent(out) :: to
      to = from
   end subroutine copy_descriptor

   ! Numbers keep their span as class(*). But gfortran 16 passes a component of them as a copy, which
   ! it never copies back. Its one mark is that it counts from 0, as a whole y(0:n) does too.
   subroutine check_numbers(descriptor, array, written_from_zero, trouble)
      type(gnu_descriptor), intent(in) :: descriptor
      type(layout), intent(in) :: array
      logical, intent(in) :: written_from_zero
      type(problem), intent(inout) :: trouble
      if (descriptor%type_code >= gnu_derived_type .or. bytes_in(array) == 0) return
      call check_span(descriptor, array, trouble)
      if (.not. written_from_zero) return
      if (loses_writes()) call bad_argument(trouble, "gfortran cannot pass a component of an " &
         //"array, such as cells%mass, to this call, and an array that counts from 0 looks like " &
         //"one; pass a copy of a component, and y(0:n) as the section y(:)")
   end subroutine check_numbers

   logical function loses_writes()
      type :: pair
         integer :: left, right
      end type pair
      type(pair), target :: pairs(2)
      pairs = pair(0, 0)
      call set_first(pairs%right)
      loses_writes = pairs(1)%left == 0 .and. pairs(1)%right == 0
   end function loses_writes

   subroutine set_first(x)
      class(*), target, intent(inout) :: x(:)
      type(first_byte), pointer :: start
      call c_f_pointer(address_of(x(1)), start)
      start%byte = 1
   end subroutine set_first

   subroutine check_record(record, trouble)
      class(*), intent(in) :: record
      type(problem), intent(inout) :: trouble
      select type (record)
      type is (character(len=*))
         call bad_argument(trouble, "a callback would not know the length of a string; " &
                           //"put the string in a derived type")
      end select
   end subroutine check_record

   recursive subroutine invoke(self)
      class(by_address), intent(inout) :: self
      type(first_byte), pointer :: data, from
      call c_f_pointer(self%data, data)
      select case (self%next_call)
      case (call_index)
         call self%body(self%first, data, self%code)
      case (call_range)
         call self%body(self%first, self%last, data, self%code)
      case (call_item)
         call self%body(data, self%code)
      case (call_items)
         call self%body(self%last, data, self%code)
      case (call_pair)
         call c_f_pointer(self%from, from)
         call self%body(from, data, self%code)
      case (call_pairs)
         call c_f_pointer(self%from, from)
         call self%body(self%last, from, data, self%code)
      end select
   end subroutine invoke
end module dole_impl_records
