! Carries a Fortran object through the `void *user` of a C callback. Flang warns of c_f_pointer on a
! type that is not bind(c), so C gets the address of a ticket, which holds the bits of a pointer.
module dole_impl_contexts
   use, intrinsic :: iso_c_binding, only: c_f_pointer, c_intptr_t, c_ptr
   implicit none
   private
   public :: context_ticket, ticket_for, context_at

   type :: reference
      class(*), pointer :: context => null()
   end type reference

   integer, parameter :: words = storage_size(reference())/storage_size(0_c_intptr_t)

   type, bind(c) :: context_ticket
      integer(c_intptr_t) :: bits(words)
   end type context_ticket

contains

   type(context_ticket) function ticket_for(context)
      class(*), target :: context
      type(reference) :: held
      held%context => context
      ticket_for = transfer(held, ticket_for)
   end function ticket_for

   function context_at(address) result(context)
      type(c_ptr), intent(in) :: address
      class(*), pointer :: context
      type(context_ticket), pointer :: ticket
      type(reference) :: held
      call c_f_pointer(address, ticket)
      held = transfer(ticket, held)
      context => held%context
   end function context_at
end module dole_impl_contexts
