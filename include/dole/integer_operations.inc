! The reductions that op= names, for integer(wp).
   use dole_impl_operations
   implicit none
   private
   public :: wp, fill_with_identity, apply

contains

   subroutine fill_with_identity(op, x, known)
      type(dole_op), intent(in) :: op
      integer(wp), intent(inout) :: x(:)
      logical, intent(out) :: known
      if (op == DOLE_SUM) x = 0
      if (op == DOLE_PRODUCT) x = 1
      if (op == DOLE_MIN) x = huge(x)
      if (op == DOLE_MAX) then
         x = huge(x)
         x = not(x)   ! below -huge(x), so no standard constant
      end if
      known = any(op == [DOLE_SUM, DOLE_PRODUCT, DOLE_MIN, DOLE_MAX])
   end subroutine fill_with_identity

   pure subroutine apply(op, x, y)
      type(dole_op), intent(in) :: op
      integer(wp), contiguous, intent(inout) :: x(:)
      integer(wp), contiguous, intent(in) :: y(:)
      if (op == DOLE_SUM) x = x + y
      if (op == DOLE_PRODUCT) x = x*y
      if (op == DOLE_MIN) x = min(x, y)
      if (op == DOLE_MAX) x = max(x, y)
   end subroutine apply
