! The reductions that op= names, on the bits of default logicals.
   use dole_impl_operations
   implicit none
   private
   public :: wp, fill_with_identity, apply

   integer, parameter :: wp = kind(.true.)

contains

   subroutine fill_with_identity(op, x, known)
      type(dole_op), intent(in) :: op
      integer, intent(inout) :: x(:)
      logical, intent(out) :: known
      known = any(op == [DOLE_AND, DOLE_OR])
      if (known) x = transfer(op == DOLE_AND, 0)
   end subroutine fill_with_identity

   pure subroutine apply(op, x, y)
      type(dole_op), intent(in) :: op
      integer, contiguous, intent(inout) :: x(:)
      integer, contiguous, intent(in) :: y(:)
      if (op == DOLE_AND) x = iand(x, y)
      if (op == DOLE_OR) x = ior(x, y)
   end subroutine apply
