! Registering a task's callback, and all that the callback may do.
module dole_impl_running_task
   use, intrinsic :: iso_fortran_env, only: int64
   use dole_impl_c_functions
   use dole_impl_errors
   use dole_impl_arguments
   use dole_impl_contexts
   use dole_impl_distributor
   use dole_impl_definitions
   use dole_impl_payloads
   implicit none
   private
   public :: dole_task, dole_task_body, dole_register, dole_task_context, dole_task_set_result
   public :: dole_task_set_message, dole_task_cancelled, dole_task_input_count
   public :: dole_task_spawn, dole_task_drop, dole_task_index, dole_task_error
   public :: set_result, spawn, read_comm

   type, extends(payload) :: dole_task
      private
      type(c_ptr) :: handle = c_null_ptr, input = c_null_ptr
      integer(int64) :: input_size = 0
      integer(c_int) :: no_comm = 0
      class(*), pointer :: context => null()
   contains
      procedure :: locate_bytes => locate_input
   end type dole_task

   abstract interface
      subroutine dole_task_body(task, code)
         import :: dole_task
         type(dole_task), intent(in) :: task
         integer, intent(out) :: code
      end subroutine
   end interface

   type, extends(owned) :: registration
      procedure(dole_task_body), pointer, nopass :: body => null()
      class(*), pointer :: context => null()
      type(context_ticket) :: ticket
      integer :: code = 0
      integer(c_int) :: no_comm = 0   ! MPI_COMM_NULL
   end type registration

   interface dole_task_set_result
      module procedure set_scalar_result
   end interface

   interface dole_task_spawn
      module procedure spawn_scalar
   end interface

contains

   subroutine dole_register(d, name, body, kind, context, stat, errmsg)
      type(dole_distributor), intent(inout) :: d
      character(len=*), intent(in) :: name
      procedure(dole_task_body) :: body
      type(dole_kind), intent(out) :: kind
      class(*), target, optional :: context
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(registration), pointer :: user
      class(owned), pointer :: belonging
      integer(c_int32_t) :: number
      integer(c_int) :: status

      allocate (user)
      user%ticket = ticket_for(user)
      user%body => body
      user%no_comm = c_task_comm_fortran(c_null_ptr)
      if (present(context)) user%context => context
      status = c_register(handle_of(d), c_string(name), c_funloc(on_task), c_loc(user%ticket), &
                          number)
      if (status == DOLE_OK) then
         kind = kind_numbered(number)
         belonging => user
         call keep_until_destroyed(d, belonging)
      else
         deallocate (user)
      end if
      call report("dole_register", status, stat, errmsg)
   end subroutine dole_register

   recursive integer(c_int) function on_task(handle, input, size, user) bind(c, name="")
      type(c_ptr), value :: handle, input, user
      integer(c_size_t), value :: size
      class(*), pointer :: registered
      type(dole_task) :: task
      on_task = 0
      registered => context_at(user)
      select type (registered)
      type is (registration)
         task%handle = handle
         task%input = input
         task%input_size = size
         task%no_comm = registered%no_comm
         task%context => registered%context
         registered%code = 0
         call registered%body(task, registered%code)
         on_task = int(registered%code, c_int)
      end select
   end function on_task

   subroutine locate_input(self, input, address, size, trouble)
      class(dole_task), target, intent(in) :: self
      integer, intent(in), optional :: input
      type(c_ptr), intent(out) :: address
      integer(int64), intent(out) :: size
      type(problem), intent(inout) :: trouble
      integer(c_size_t) :: input_size
      integer(int64) :: inputs

      address = self%input
      size = self%input_size
      call check_running(self, trouble)
      if (trouble%found() .or. .not. present(input)) return
      inputs = dole_task_input_count(self)
      if (input < 1 .or. input > inputs) then
         call bad_argument(trouble, "input is "//decimal(int(input, int64))//", but inputs count " &
            //"from 1 and this task has "//decimal(inputs))
         return
      end if
      call trouble%note_library_error( &
         c_task_input(self%handle, int(input - 1, c_size_t), address, input_size))
      if (.not. trouble%found()) size = input_size
   end subroutine locate_input

   ! A task has a communicator exactly while its callback runs.
   subroutine check_running(task, trouble)
      type(dole_task), intent(in) :: task
      type(problem), intent(inout) :: trouble
      integer(c_int) :: finalized, ignored
      logical :: over
      ignored = c_mpi_finalized(finalized)
      over = finalized /= 0 .or. .not. c_associated(task%handle)
      if (.not. over) over = c_task_comm_fortran(task%handle) == task%no_comm
      if (over) call bad_argument(trouble, "this task is not running; use the task that a " &
                                  //"callback is given, during that callback")
   end subroutine check_running

   function dole_task_context(task) result(context)
      type(dole_task), intent(in) :: task
      class(*), pointer :: context
      context => task%context
   end function dole_task_context

   subroutine set_result(task, value, stat, errmsg)
      type(dole_task), intent(in) :: task
      type(layout), intent(in) :: value
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call report("dole_task_set_result", &
                  c_task_set_result(task%handle, value%address, bytes_in(value)), stat, errmsg)
   end subroutine set_result

   subroutine set_scalar_result(task, value, stat, errmsg)
      type(dole_task), intent(in) :: task
      class(*), target, intent(in) :: value
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call set_result(task, scalar_at(value), stat, errmsg)
   end subroutine set_scalar_result

   subroutine spawn(task, kind, input, rules, id, stat, errmsg)
      type(dole_task), intent(in) :: task
      type(dole_kind), intent(in) :: kind
      type(layout), intent(in) :: input
      type(dole_rule), intent(in), optional :: rules(:)
      integer(int64), intent(out), optional :: id
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call report("dole_task_spawn", submit(c_task_spawn, task%handle, kind, input, rules, id), &
                  stat, errmsg)
   end subroutine spawn

   subroutine spawn_scalar(task, kind, input, rules, id, stat, errmsg)
      type(dole_task), intent(in) :: task
      type(dole_kind), intent(in) :: kind
      class(*), target, intent(in), optional :: input
      type(dole_rule), intent(in), optional :: rules(:)
      integer(int64), intent(out), optional :: id
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call spawn(task, kind, scalar_at(input), rules, id, stat, errmsg)
   end subroutine spawn_scalar

   subroutine dole_task_set_message(task, message, stat, errmsg)
      type(dole_task), intent(in) :: task
      character(len=*), intent(in) :: message
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call report("dole_task_set_message", c_task_set_message(task%handle, c_string(message)), &
                  stat, errmsg)
   end subroutine dole_task_set_message

   subroutine dole_task_drop(task, stat, errmsg)
      type(dole_task), intent(in) :: task
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      call report("dole_task_drop", c_task_drop(task%handle), stat, errmsg)
   end subroutine dole_task_drop

   logical function dole_task_cancelled(task)
      type(dole_task), intent(in) :: task
      dole_task_cancelled = c_task_cancelled(task%handle)
   end function dole_task_cancelled

   pure integer function dole_task_input_count(task)
      type(dole_task), intent(in) :: task
      dole_task_input_count = int(c_task_input_count(task%handle))
   end function dole_task_input_count

   pure integer(int64) function dole_task_index(task)
      type(dole_task), intent(in) :: task
      dole_task_index = c_task_index(task%handle) + 1
   end function dole_task_index

   pure integer function dole_task_error(task)
      type(dole_task), intent(in) :: task
      dole_task_error = c_task_error(task%handle)
   end function dole_task_error

   subroutine read_comm(task, comm, stat, errmsg)
      type(dole_task), intent(in) :: task
      integer(c_int), intent(out) :: comm
      integer, intent(out), optional :: stat
      character(len=*), intent(inout), optional :: errmsg
      type(problem) :: trouble
      comm = c_task_comm_fortran(task%handle)
      call check_running(task, trouble)
      call report_problem("dole_task_comm", trouble, stat, errmsg)
   end subroutine read_comm
end module dole_impl_running_task
