! dole_loop_gather and dole_loop_combine, whatever the type of their data.
!
! Dole uses these variables after the call, so they need `target`. The typed procedures demand it by
! taking pointers. No such procedure can take a derived type: gfortran refuses it for a class(*)
! pointer, and passes a class(*) array the address of a copy. So the rest come an element at a time.
module dole_impl_naming
   use dole_impl_errors
   use dole_impl_arguments
   use dole_impl_operations
   use dole_impl_outputs
   use dole_impl_distributor
   use dole_impl_records
   implicit none
   private
   public :: dole_loop_gather, name_array, name_value

   interface dole_loop_gather
      module procedure gather_element
   end interface

contains

   subroutine name_array(d, array, descriptor, dim, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      type(layout), intent(in) :: array
      type(gnu_descriptor), intent(in) :: descriptor
      integer, intent(in), optional :: dim
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(output_list), pointer :: outputs
      call admit("dole_loop_gather", d, array, descriptor, outputs, stat, errmsg)
      if (associated(outputs)) call outputs%add_array(array, dim)
   end subroutine name_array

   subroutine name_value(d, value, descriptor, op, set_identity, operate, stat, errmsg)
      type(dole_distributor), intent(in) :: d
      type(layout), intent(in) :: value
      type(gnu_descriptor), intent(in) :: descriptor
      type(dole_op), intent(in), optional :: op
      procedure(identity) :: set_identity
      procedure(operation) :: operate
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(output_list), pointer :: outputs
      type(dole_op) :: chosen
      chosen = DOLE_SUM
      if (present(op)) chosen = op
      call admit("dole_loop_combine", d, value, descriptor, outputs, stat, errmsg)
      if (associated(outputs)) call outputs%add_value(value, chosen, set_identity, operate)
   end subroutine name_value

   ! A live distributor keeps any trouble for its next collective, so that every rank hears of it.
   subroutine admit(name, d, array, descriptor, outputs, stat, errmsg)
      character(len=*), intent(in) :: name
      type(dole_distributor), intent(in) :: d
      type(layout), intent(in) :: array
      type(gnu_descriptor), intent(in) :: descriptor
      type(output_list), pointer, intent(out) :: outputs
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(problem) :: trouble

      outputs => null()
      call check_alive(d, trouble)
      if (trouble%found()) then
         call report_problem(name, trouble, stat, errmsg)
         return
      end if
      outputs => next_outputs(d)
      if (array%rank > 0) call check_span(descriptor, array, outputs%trouble)
      if (present(stat)) call report_problem(name, outputs%trouble, stat, errmsg)
   end subroutine admit

   impure elemental subroutine gather_element(d, array, dim)
      type(dole_distributor), intent(in) :: d
      class(*), target, intent(inout) :: array
      integer, intent(in), optional :: dim
      type(output_list), pointer :: outputs

      ! Of a distributor that is not alive, dole_loop_begin tells.
      outputs => next_outputs(d)
      if (.not. associated(outputs)) return
      if (outputs%trouble%found()) return
      if (is_number(array) .or. is_logical(array)) then
         call bad_argument(outputs%trouble, "dole_loop_gather needs an array of rank 1 to 7 with " &
                           //"the target attribute; declare it as in `real, target :: y(3, n)`")
      else
         call outputs%add_element(scalar_at(array), dim)
      end if
   end subroutine gather_element

   pure logical function is_logical(x)
      class(*), intent(in) :: x
      is_logical = .false.
      select type (x)
      type is (logical)
         is_logical = .true.
      end select
   end function is_logical
end module dole_impl_naming
