! The module defines type(MPI_Comm) for itself. It must be one type with that of the MPI's mpi_f08.
module members
   use mpi_f08
   use dole
   implicit none
contains
   subroutine count_members(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      type(MPI_Comm) :: comm
      integer :: handle, count
      call dole_task_comm(task, comm)
      call dole_task_comm(task, handle)
      call MPI_Comm_size(comm, count)
      call dole_task_set_result(task, count)
      code = merge(0, 1, handle == comm%MPI_VAL)
   end subroutine count_members
end module members

program handles
   use members
   implicit none
   type(dole_distributor) :: d
   type(dole_kind) :: kind
   type(dole_result) :: r
   integer :: count, stat

   call MPI_Init()
   call dole_create(d, MPI_COMM_NULL, stat=stat)
   if (stat /= DOLE_ERR_ARGUMENT) error stop "the null communicator was accepted"
   call dole_create(d, MPI_COMM_SELF)
   if (.not. dole_is_manager(d)) error stop "a rank alone is no manager"
   call dole_destroy(d)

   call dole_create(d, MPI_COMM_WORLD)
   call dole_register(d, "count_members", count_members, kind)
   if (dole_is_manager(d)) call dole_insert(d, kind, rules=[dole_rule_ranks(2)])
   call dole_finish(d)
   count = merge(0, 2, dole_is_manager(d))
   if (dole_next_result(d, r)) call dole_get(r, count)
   if (count /= 2) error stop "the task's communicator has the wrong size"
   call dole_destroy(d)
   call MPI_Finalize()
end program handles
