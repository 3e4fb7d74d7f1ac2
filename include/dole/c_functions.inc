! The functions and structs of dole.h that the module calls, and a few other C functions.
module dole_impl_c_functions
   use, intrinsic :: iso_c_binding
   implicit none

   type, bind(c) :: c_rule
      integer(c_int32_t) :: type = 0
      integer(c_int64_t) :: value = 0
   end type c_rule

   type, bind(c) :: c_result
      integer(c_int64_t) :: id
      integer(c_int32_t) :: kind, status, code, rank
      type(c_ptr) :: bytes
      integer(c_size_t) :: size
      type(c_ptr) :: message
   end type c_result

   interface
      integer(c_int) function c_create_fortran(comm, options, d) bind(c, name="dole_create_fortran")
         import
         integer(c_int), value :: comm
         character(kind=c_char), intent(in) :: options(*)
         type(c_ptr), intent(inout) :: d
      end function

      integer(c_int) function c_set_options(d, options) bind(c, name="dole_set_options")
         import
         type(c_ptr), value :: d
         character(kind=c_char), intent(in) :: options(*)
      end function

      integer(c_int) function c_set_key(d, bytes, size) bind(c, name="dole_set_key")
         import
         type(c_ptr), value :: d, bytes
         integer(c_size_t), value :: size
      end function

      integer(c_int) function c_destroy(d) bind(c, name="dole_destroy")
         import
         type(c_ptr), intent(inout) :: d
      end function

      pure logical(c_bool) function c_is_manager(d) bind(c, name="dole_is_manager")
         import
         type(c_ptr), value :: d
      end function

      type(c_ptr) function c_last_error() bind(c, name="dole_last_error")
         import
      end function

      integer(c_int) function c_refuse(d, status, message) bind(c, name="dole_refuse")
         import
         type(c_ptr), value :: d
         integer(c_int), value :: status
         character(kind=c_char), intent(in) :: message(*)
      end function

      subroutine c_abort_fortran(name, status, message) bind(c, name="dole_abort_fortran")
         import
         character(kind=c_char), intent(in) :: name(*), message(*)
         integer(c_int), value :: status
      end subroutine

      integer(c_int) function c_for(d, begin, end, body, user, size, results) &
         bind(c, name="dole_for")
         import
         type(c_ptr), value :: d, user, results
         integer(c_int64_t), value :: begin, end
         type(c_funptr), value :: body
         integer(c_size_t), value :: size
      end function

      integer(c_int) function c_for_range(d, begin, end, body, user, size, results) &
         bind(c, name="dole_for_range")
         import
         type(c_ptr), value :: d, user, results
         integer(c_int64_t), value :: begin, end
         type(c_funptr), value :: body
         integer(c_size_t), value :: size
      end function

      integer(c_int) function c_reduce(d, begin, end, grain, body, combine, user, size, value) &
         bind(c, name="dole_reduce")
         import
         type(c_ptr), value :: d, user, value
         integer(c_int64_t), value :: begin, end, grain
         type(c_funptr), value :: body, combine
         integer(c_size_t), value :: size
      end function

      integer(c_int) function c_balance(d, count, inputs, input_size, body, user, size, results) &
         bind(c, name="dole_balance")
         import
         type(c_ptr), value :: d, inputs, user, results
         integer(c_int64_t), value :: count
         integer(c_size_t), value :: input_size, size
         type(c_funptr), value :: body
      end function

      integer(c_int) function c_balance_range(d, count, inputs, input_size, body, user, size, results) &
         bind(c, name="dole_balance_range")
         import
         type(c_ptr), value :: d, inputs, user, results
         integer(c_int64_t), value :: count
         integer(c_size_t), value :: input_size, size
         type(c_funptr), value :: body
      end function

      integer(c_int) function c_best_reset(d, value) bind(c, name="dole_best_reset")
         import
         type(c_ptr), value :: d
         real(c_double), value :: value
      end function

      subroutine c_best_offer(d, value) bind(c, name="dole_best_offer")
         import
         type(c_ptr), value :: d
         real(c_double), value :: value
      end subroutine

      real(c_double) function c_best(d) bind(c, name="dole_best")
         import
         type(c_ptr), value :: d
      end function

      subroutine c_stop(d) bind(c, name="dole_stop")
         import
         type(c_ptr), value :: d
      end subroutine

      integer(c_int) function c_loop_gather_strided(d, size, count, stride, array) &
         bind(c, name="dole_loop_gather_strided")
         import
         type(c_ptr), value :: d, array
         integer(c_size_t), value :: size, count, stride
      end function

      integer(c_int) function c_loop_combine(d, size, value, combine, user) &
         bind(c, name="dole_loop_combine")
         import
         type(c_ptr), value :: d, value, user
         integer(c_size_t), value :: size
         type(c_funptr), value :: combine
      end function

      integer(c_int) function c_loop_begin_gather(d, begin, end) &
         bind(c, name="dole_loop_begin_gather")
         import
         type(c_ptr), value :: d
         integer(c_int64_t), value :: begin, end
      end function

      logical(c_bool) function c_loop_next(d, begin, end) bind(c, name="dole_loop_next")
         import
         type(c_ptr), value :: d
         integer(c_int64_t), intent(inout) :: begin, end
      end function

      integer(c_int) function c_loop_end(d, code) bind(c, name="dole_loop_end")
         import
         type(c_ptr), value :: d
         integer(c_int), value :: code
      end function

      integer(c_int) function c_loop_end_gather(d, code, size, results) &
         bind(c, name="dole_loop_end_gather")
         import
         type(c_ptr), value :: d, results
         integer(c_int), value :: code
         integer(c_size_t), value :: size
      end function

      integer(c_int) function c_loop_set_message(d, message) bind(c, name="dole_loop_set_message")
         import
         type(c_ptr), value :: d
         character(kind=c_char), intent(in) :: message(*)
      end function

      logical(c_bool) function c_loop_failure(d, n, begin, end, code) &
         bind(c, name="dole_loop_failure")
         import
         type(c_ptr), value :: d
         integer(c_size_t), value :: n
         integer(c_int64_t), intent(inout) :: begin, end
         integer(c_int), intent(out) :: code
      end function

      integer(c_int) function c_register(d, name, run, user, kind) bind(c, name="dole_register")
         import
         type(c_ptr), value :: d, user
         character(kind=c_char), intent(in) :: name(*)
         type(c_funptr), value :: run
         integer(c_int32_t), intent(inout) :: kind
      end function

      integer(c_int) function c_finish(d) bind(c, name="dole_finish")
         import
         type(c_ptr), value :: d
      end function

      integer(c_int) function c_insert_with(d, kind, input, size, rules, count, id) &
         bind(c, name="dole_insert_with")
         import
         type(c_ptr), value :: d, input
         integer(c_int32_t), value :: kind
         integer(c_size_t), value :: size, count
         type(c_rule), intent(in) :: rules(*)
         integer(c_int64_t), intent(inout) :: id
      end function

      integer(c_int) function c_insert_many(d, kind, inputs, size, count, first) &
         bind(c, name="dole_insert_many")
         import
         type(c_ptr), value :: d, inputs
         integer(c_int32_t), value :: kind
         integer(c_size_t), value :: size
         integer(c_int64_t), value :: count
         integer(c_int64_t), intent(inout) :: first
      end function

      integer(c_int) function c_run(d, count, seconds) bind(c, name="dole_run")
         import
         type(c_ptr), value :: d
         integer(c_int64_t), value :: count
         real(c_double), value :: seconds
      end function

      integer(c_int) function c_cancel(d, id) bind(c, name="dole_cancel")
         import
         type(c_ptr), value :: d
         integer(c_int64_t), value :: id
      end function

      type(c_ptr) function c_next_result(d) bind(c, name="dole_next_result")
         import
         type(c_ptr), value :: d
      end function

      pure integer(c_int64_t) function c_outstanding(d) bind(c, name="dole_outstanding")
         import
         type(c_ptr), value :: d
      end function

      integer(c_int) function c_task_set_result(task, bytes, size) &
         bind(c, name="dole_task_set_result")
         import
         type(c_ptr), value :: task, bytes
         integer(c_size_t), value :: size
      end function

      integer(c_int) function c_task_set_message(task, message) &
         bind(c, name="dole_task_set_message")
         import
         type(c_ptr), value :: task
         character(kind=c_char), intent(in) :: message(*)
      end function

      logical(c_bool) function c_task_cancelled(task) bind(c, name="dole_task_cancelled")
         import
         type(c_ptr), value :: task
      end function

      pure integer(c_size_t) function c_task_input_count(task) bind(c, name="dole_task_input_count")
         import
         type(c_ptr), value :: task
      end function

      integer(c_int) function c_task_input(task, n, bytes, size) bind(c, name="dole_task_input")
         import
         type(c_ptr), value :: task
         integer(c_size_t), value :: n
         type(c_ptr), intent(inout) :: bytes
         integer(c_size_t), intent(inout) :: size
      end function

      integer(c_int) function c_task_comm_fortran(task) bind(c, name="dole_task_comm_fortran")
         import
         type(c_ptr), value :: task
      end function

      integer(c_int) function c_task_spawn(task, kind, input, size, rules, count, id) &
         bind(c, name="dole_task_spawn")
         import
         type(c_ptr), value :: task, input
         integer(c_int32_t), value :: kind
         integer(c_size_t), value :: size, count
         type(c_rule), intent(in) :: rules(*)
         integer(c_int64_t), intent(inout) :: id
      end function

      integer(c_int) function c_task_drop(task) bind(c, name="dole_task_drop")
         import
         type(c_ptr), value :: task
      end function

      pure integer(c_int64_t) function c_task_index(task) bind(c, name="dole_task_index")
         import
         type(c_ptr), value :: task
      end function

      pure integer(c_int) function c_task_error(task) bind(c, name="dole_task_error")
         import
         type(c_ptr), value :: task
      end function

      integer(c_int) function c_serializer_create(d, places, out) &
         bind(c, name="dole_serializer_create")
         import
         type(c_ptr), value :: d
         integer(c_int64_t), value :: places
         integer(c_int64_t), intent(inout) :: out
      end function

      integer(c_int) function c_then(d, kinds, count, out) bind(c, name="dole_then")
         import
         type(c_ptr), value :: d
         integer(c_int32_t), intent(in) :: kinds(*)
         integer(c_size_t), value :: count
         integer(c_int32_t), intent(inout) :: out
      end function

      integer(c_int) function c_when_all(d, kinds, count, out) bind(c, name="dole_when_all")
         import
         type(c_ptr), value :: d
         integer(c_int32_t), intent(in) :: kinds(*)
         integer(c_size_t), value :: count
         integer(c_int32_t), intent(inout) :: out
      end function

      integer(c_int) function c_when_any(d, kinds, count, out) bind(c, name="dole_when_any")
         import
         type(c_ptr), value :: d
         integer(c_int32_t), intent(in) :: kinds(*)
         integer(c_size_t), value :: count
         integer(c_int32_t), intent(inout) :: out
      end function

      integer(c_int) function c_bulk(d, part, count, out) bind(c, name="dole_bulk")
         import
         type(c_ptr), value :: d
         integer(c_int32_t), value :: part
         integer(c_int64_t), value :: count
         integer(c_int32_t), intent(inout) :: out
      end function

      integer(c_int) function c_upon_error(d, body, handler, out) bind(c, name="dole_upon_error")
         import
         type(c_ptr), value :: d
         integer(c_int32_t), value :: body, handler
         integer(c_int32_t), intent(inout) :: out
      end function

      integer(c_int) function c_constrain(d, body, rules, count, out) bind(c, name="dole_constrain")
         import
         type(c_ptr), value :: d
         integer(c_int32_t), value :: body
         type(c_rule), intent(in) :: rules(*)
         integer(c_size_t), value :: count
         integer(c_int32_t), intent(inout) :: out
      end function

      integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
         import
         type(c_ptr), value :: text
      end function

      type(c_ptr) function c_memcpy(to, from, size) bind(c, name="memcpy")
         import
         type(c_ptr), value :: to, from
         integer(c_size_t), value :: size
      end function

      integer(c_int) function c_memcmp(a, b, size) bind(c, name="memcmp")
         import
         type(c_ptr), value :: a, b
         integer(c_size_t), value :: size
      end function

      ! Naming a C function of MPI also makes the program's own libmpi a direct dependency. Otherwise
      ! a libdole built for another MPI loads that one first, and MPI_Init crashes before
      ! dole_create can explain.
      integer(c_int) function c_mpi_finalized(flag) bind(c, name="MPI_Finalized")
         import
         integer(c_int), intent(out) :: flag
      end function
   end interface
end module dole_impl_c_functions
