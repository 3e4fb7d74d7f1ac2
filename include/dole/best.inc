! The lowest value that any rank has offered.
module dole_impl_best
   use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
   use dole_impl_c_functions
   use dole_impl_errors
   use dole_impl_arguments
   use dole_impl_distributor
   implicit none
   private
   public :: dole_best_reset, dole_best_offer, dole_best

   interface dole_best_offer
      module procedure offer_real32, offer_real64, offer_int32, offer_int64
   end interface

contains

   subroutine dole_best_reset(d, value, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      class(*), intent(in), optional :: value
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(problem) :: trouble
      real(c_double) :: start
      integer(c_int) :: status

      start = infinity
      if (present(value)) call read_real("value", value, start, trouble)
      if (trouble%found()) then
         status = refuse(handle_of(d), trouble)
      else
         status = c_best_reset(handle_of(d), start)
      end if
      call report("dole_best_reset", status, stat, errmsg)
   end subroutine dole_best_reset

   real(real64) function dole_best(d)
      type(dole_distributor), intent(in) :: d
      dole_best = c_best(handle_of(d))
   end function dole_best

   subroutine offer_real32(d, value)
      type(dole_distributor), intent(in) :: d
      real(real32), intent(in) :: value
      call c_best_offer(handle_of(d), real(value, c_double))
   end subroutine offer_real32

   subroutine offer_real64(d, value)
      type(dole_distributor), intent(in) :: d
      real(real64), intent(in) :: value
      call c_best_offer(handle_of(d), value)
   end subroutine offer_real64

   subroutine offer_int32(d, value)
      type(dole_distributor), intent(in) :: d
      integer(int32), intent(in) :: value
      call c_best_offer(handle_of(d), real(value, c_double))
   end subroutine offer_int32

   subroutine offer_int64(d, value)
      type(dole_distributor), intent(in) :: d
      integer(int64), intent(in) :: value
      call c_best_offer(handle_of(d), real(value, c_double))
   end subroutine offer_int64
end module dole_impl_best
