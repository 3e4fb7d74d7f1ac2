! The reductions that op= names, for complex(wp).
   use dole_impl_operations
   implicit none
   private
   public :: wp, fill_with_identity, apply

contains

   subroutine fill_with_identity(op, x, known)
      type(dole_op), intent(in) :: op
      complex(wp), intent(inout) :: x(:)
      logical, intent(out) :: known
      if (op == DOLE_SUM) x = 0
      if (op == DOLE_PRODUCT) x = 1
      known = any(op == [DOLE_SUM, DOLE_PRODUCT])
   end subroutine fill_with_identity

   pure subroutine apply(op, x, y)
      type(dole_op), intent(in) :: op
      complex(wp), contiguous, intent(inout) :: x(:)
      complex(wp), contiguous, intent(in) :: y(:)
      if (op == DOLE_SUM) x = x + y
      if (op == DOLE_PRODUCT) x = x*y
   end subroutine apply
