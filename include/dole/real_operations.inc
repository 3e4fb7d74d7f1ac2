! The reductions that op= names, for real(wp).
   use dole_impl_operations
   implicit none
   private
   public :: wp, fill_with_identity, apply

contains

   subroutine fill_with_identity(op, x, known)
      use, intrinsic :: ieee_arithmetic, only: ieee_value, ieee_negative_inf, ieee_positive_inf
      type(dole_op), intent(in) :: op
      real(wp), intent(inout) :: x(:)
      logical, intent(out) :: known
      if (op == DOLE_SUM) x = 0
      if (op == DOLE_PRODUCT) x = 1
      if (op == DOLE_MIN) x = ieee_value(1.0_wp, ieee_positive_inf)
      if (op == DOLE_MAX) x = ieee_value(1.0_wp, ieee_negative_inf)
      known = any(op == [DOLE_SUM, DOLE_PRODUCT, DOLE_MIN, DOLE_MAX])
   end subroutine fill_with_identity

   pure subroutine apply(op, x, y)
      type(dole_op), intent(in) :: op
      real(wp), contiguous, intent(inout) :: x(:)
      real(wp), contiguous, intent(in) :: y(:)
      if (op == DOLE_SUM) x = x + y
      if (op == DOLE_PRODUCT) x = x*y
      if (op == DOLE_MIN) x = min(x, y)
      if (op == DOLE_MAX) x = max(x, y)
   end subroutine apply
