! The calls that take a communicator, for handles that are integer(wp).
   use, intrinsic :: iso_c_binding, only: c_int
   use dole_impl_distributor
   use dole_impl_running_task
   use dole_impl_record_calls, only: bypass_lost_strides
   implicit none
   private
   public :: dole_create, dole_task_comm

   ! As the MPI standard defines it. Two bind(c) types with the same name and components are one
   ! type, so this is that of mpi_f08 where there is one, and no module of the MPI is needed.
   type, bind(c) :: MPI_Comm
      integer(wp) :: MPI_VAL
   end type MPI_Comm

   interface dole_create
      module procedure create_from_integer, create_from_type
   end interface

   interface dole_task_comm
      module procedure comm_as_integer, comm_as_type
   end interface

contains

   subroutine create_from_integer(d, comm, options, stat, errmsg)
      type(dole_distributor), intent(out) :: d
      integer(wp), intent(in) :: comm
      character(len=*), intent(in), optional :: options
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call bypass_lost_strides()
      call create(d, int(comm, c_int), options, stat, errmsg)
   end subroutine create_from_integer

   subroutine create_from_type(d, comm, options, stat, errmsg)
      type(dole_distributor), intent(out) :: d
      type(MPI_Comm), intent(in) :: comm
      character(len=*), intent(in), optional :: options
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call create_from_integer(d, comm%MPI_VAL, options, stat, errmsg)
   end subroutine create_from_type

   subroutine comm_as_integer(task, comm, stat, errmsg)
      type(dole_task), intent(in) :: task
      integer(wp), intent(out) :: comm
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      integer(c_int) :: handle
      call read_comm(task, handle, stat, errmsg)
      comm = handle
   end subroutine comm_as_integer

   subroutine comm_as_type(task, comm, stat, errmsg)
      type(dole_task), intent(in) :: task
      type(MPI_Comm), intent(out) :: comm
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call comm_as_integer(task, comm%MPI_VAL, stat, errmsg)
   end subroutine comm_as_type
