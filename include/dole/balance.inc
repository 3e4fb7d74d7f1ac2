! dole_balance and dole_balance_range, whatever the type of their data.
module dole_impl_balance
   use, intrinsic :: iso_fortran_env, only: int64
   use dole_impl_c_functions
   use dole_impl_errors
   use dole_impl_arguments
   use dole_impl_contexts
   use dole_impl_sections
   use dole_impl_distributor
   use dole_impl_callbacks
   implicit none
   private
   public :: run_balance

   ! What C carries to the callbacks. In place, the results are the items.
   type :: running_balance
      class(callbacks), pointer :: user
      type(context_ticket) :: ticket
      type(c_ptr) :: handle
      type(operand) :: items, results
   end type running_balance

contains

   recursive subroutine run_balance(d, user, body_call, items, results, dim, stat, errmsg, earlier)
      type(dole_distributor), intent(in) :: d
      class(callbacks), target, intent(inout) :: user
      integer, intent(in) :: body_call
      type(layout), intent(in) :: items
      type(layout), intent(in), optional :: results
      integer, intent(in), optional :: dim
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(problem), intent(in), optional :: earlier
      type(running_balance), target :: job
      type(staging), target :: input, output
      type(problem) :: trouble
      type(c_ptr) :: from, to
      integer(int64) :: count
      integer(c_int) :: status
      logical :: ranged

      if (present(earlier)) trouble = earlier
      if (present(results)) then
         call stage("items", items, results%rank, dim, job%items, input, trouble)
         call stage("results", results, items%rank, dim, job%results, output, trouble)
         from = input%packed%address
      else
         call stage("items", items, items%rank, dim, job%items, output, trouble)
         job%results = job%items
         from = output%packed%address
      end if
      to = output%packed%address
      count = slice_count(job%items%index_last)
      if (slice_count(job%results%index_last) /= count) call bad_argument(trouble, "there are " &
         //decimal(count)//" items, but results has room for " &
         //decimal(slice_count(job%results%index_last))//"; if an item's number is not the last " &
         //"index of both, pass dim=")
      if (count == 0) from = c_null_ptr
      if (count == 0) to = c_null_ptr

      job%user => user
      job%ticket = ticket_for(job)
      job%handle = handle_of(d)
      user%next_call = body_call
      user%extents = job%results%index_last%extents
      user%from_extents = job%items%index_last%extents
      ranged = body_call == call_items .or. body_call == call_pairs
      if (trouble%found()) then
         status = refuse(job%handle, trouble)
      else if (ranged) then
         status = c_balance_range(job%handle, count, from, slice_size(job%items%index_last), &
                                  c_funloc(on_items), c_loc(job%ticket), &
                                  slice_size(job%results%index_last), to)
      else
         status = c_balance(job%handle, count, from, slice_size(job%items%index_last), &
                            c_funloc(on_item), c_loc(job%ticket), &
                            slice_size(job%results%index_last), to)
      end if
      call output%write_back()
      call count_failures_from(d, 1, status)
      call report(merge("dole_balance_range", "dole_balance      ", ranged), status, stat, errmsg)
   end subroutine run_balance

   ! Beside an array of higher rank, one of rank 1 has no choice of dimension.
   subroutine stage(name, array, other_rank, dim, described, staged, trouble)
      character(len=*), intent(in) :: name
      type(layout), intent(in) :: array
      integer, intent(in) :: other_rank
      integer, intent(in), optional :: dim
      type(operand), intent(out) :: described
      type(staging), target, intent(out) :: staged
      type(problem), intent(inout) :: trouble
      integer :: along
      along = 1
      if (array%rank > 1 .or. other_rank == 1) call read_dim(name, array, dim, along, trouble)
      described = operand_of(array, along)
      call staged%open(moved(array, along, array%rank), trouble)
   end subroutine stage

   recursive integer(c_int) function on_item(input, result, address) bind(c, name="")
      type(c_ptr), value :: input, result, address
      on_item = on_items(1_c_int64_t, input, result, address)
   end function on_item

   recursive integer(c_int) function on_items(count, inputs, results, address) bind(c, name="")
      integer(c_int64_t), value :: count
      type(c_ptr), value :: inputs, results, address
      class(*), pointer :: job
      on_items = 0
      job => context_at(address)
      select type (job)
      type is (running_balance)
         job%user%last = count
         job%user%code = 0
         job%user%from = inputs
         job%user%data = results
         select case (job%user%next_call)
         case (call_items)
            call job%user%invoke_on_slices(job%handle, count, job%results)
         case (call_pairs)
            call job%user%invoke_on_slices(job%handle, count, job%results, job%items)
         case default
            call job%user%invoke()
         end select
         on_items = int(job%user%code, c_int)
      end select
   end function on_items
end module dole_impl_balance
