! The ways to combine partial values that op= names. Each type's are in its *_operations.inc.
module dole_impl_operations
   use, intrinsic :: iso_c_binding, only: c_ptr
   use, intrinsic :: iso_fortran_env, only: int64
   implicit none
   private
   public :: dole_op, operator(==), operation, identity

   type :: dole_op
      integer, private :: number = 0
   end type dole_op

   type(dole_op), parameter, public :: DOLE_SUM = dole_op(1), DOLE_PRODUCT = dole_op(2), &
      DOLE_MIN = dole_op(3), DOLE_MAX = dole_op(4), DOLE_AND = dole_op(5), DOLE_OR = dole_op(6)

   character(len=*), parameter, public :: unknown_op = "op must be DOLE_SUM or DOLE_PRODUCT or, " &
      //"if value is not complex, DOLE_MIN or DOLE_MAX; a logical takes DOLE_AND or DOLE_OR"

   abstract interface
      subroutine operation(op, count, into, from)
         import :: dole_op, int64, c_ptr
         type(dole_op), intent(in) :: op
         integer(int64), intent(in) :: count
         type(c_ptr), intent(in) :: into, from
      end subroutine

      ! Fills `count` elements with the identity of `op`, if their type has that operation.
      subroutine identity(op, count, into, known)
         import :: dole_op, int64, c_ptr
         type(dole_op), intent(in) :: op
         integer(int64), intent(in) :: count
         type(c_ptr), intent(in) :: into
         logical, intent(out) :: known
      end subroutine
   end interface

   interface operator(==)
      module procedure same_op
   end interface

contains

   elemental logical function same_op(a, b)
      type(dole_op), intent(in) :: a, b
      same_op = a%number == b%number
   end function same_op
end module dole_impl_operations
