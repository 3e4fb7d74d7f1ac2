! Dole for Fortran 2008: `use dole`. The reference is docs/fortran.md.
!
! Compile this one file with the compiler and the flags of your program, and link with libdole:
!
!    mpif90 -O2 -c dole.f90
!
! The modules named dole_impl_* are its parts, and are no part of the interface.

include "dole/c_functions.inc"
include "dole/errors.inc"
include "dole/arguments.inc"
include "dole/contexts.inc"
include "dole/sections.inc"
include "dole/operations.inc"
include "dole/neighbours.inc"
include "dole/outputs.inc"
include "dole/distributor.inc"
include "dole/callbacks.inc"
include "dole/loops.inc"
include "dole/balance.inc"
include "dole/best.inc"
include "dole/definitions.inc"
include "dole/payloads.inc"
include "dole/running_task.inc"
include "dole/tasks.inc"
include "dole/records.inc"
include "dole/naming.inc"

module dole_impl_real32_operations
   use, intrinsic :: iso_fortran_env, only: wp => real32
   include "dole/real_operations.inc"
end module dole_impl_real32_operations

module dole_impl_real64_operations
   use, intrinsic :: iso_fortran_env, only: wp => real64
   include "dole/real_operations.inc"
end module dole_impl_real64_operations

module dole_impl_complex32_operations
   use, intrinsic :: iso_fortran_env, only: wp => real32
   include "dole/complex_operations.inc"
end module dole_impl_complex32_operations

module dole_impl_complex64_operations
   use, intrinsic :: iso_fortran_env, only: wp => real64
   include "dole/complex_operations.inc"
end module dole_impl_complex64_operations

module dole_impl_integer32_operations
   use, intrinsic :: iso_fortran_env, only: wp => int32
   include "dole/integer_operations.inc"
end module dole_impl_integer32_operations

module dole_impl_integer64_operations
   use, intrinsic :: iso_fortran_env, only: wp => int64
   include "dole/integer_operations.inc"
end module dole_impl_integer64_operations

module dole_impl_logical_operations
   include "dole/logical_operations.inc"
end module dole_impl_logical_operations

! The specifics. Fortran 2008 has no assumed rank, so the calls that take arrays exist once per type
! and rank. CMake compiles this file in two halves, and cuts it at the start of this comment.

include "dole/generated_records.inc"

module dole_impl_handle32
   use, intrinsic :: iso_c_binding, only: wp => c_int32_t
   include "dole/communicators.inc"
end module dole_impl_handle32

module dole_impl_handle64
   use, intrinsic :: iso_c_binding, only: wp => c_int64_t
   include "dole/communicators.inc"
end module dole_impl_handle64

module dole_impl_real32
   use dole_impl_real32_operations
   include "dole/generated_real.inc"
end module dole_impl_real32

module dole_impl_real64
   use dole_impl_real64_operations
   include "dole/generated_real.inc"
end module dole_impl_real64

module dole_impl_complex32
   use dole_impl_complex32_operations
   include "dole/generated_complex.inc"
end module dole_impl_complex32

module dole_impl_complex64
   use dole_impl_complex64_operations
   include "dole/generated_complex.inc"
end module dole_impl_complex64

module dole_impl_integer32
   use dole_impl_integer32_operations
   include "dole/generated_integer.inc"
end module dole_impl_integer32

module dole_impl_integer64
   use dole_impl_integer64_operations
   include "dole/generated_integer.inc"
end module dole_impl_integer64

module dole_impl_logical
   use dole_impl_logical_operations
   include "dole/generated_logical.inc"
end module dole_impl_logical

module dole
   use dole_impl_errors
   use dole_impl_operations
   use dole_impl_distributor
   use dole_impl_loops
   use dole_impl_naming
   use dole_impl_best
   use dole_impl_definitions
   use dole_impl_payloads
   use dole_impl_running_task
   use dole_impl_tasks
   use dole_impl_record_calls
   use dole_impl_handle32
   use dole_impl_handle64
   use dole_impl_real32
   use dole_impl_real64
   use dole_impl_complex32
   use dole_impl_complex64
   use dole_impl_integer32
   use dole_impl_integer64
   use dole_impl_logical
   implicit none
   private

   ! Statuses
   public :: DOLE_OK, DOLE_ERR_ARGUMENT, DOLE_ERR_STATE, DOLE_ERR_TASK, DOLE_ERR_CANCELLED
   public :: DOLE_ERR_DEADLINE, DOLE_ERR_DEADLOCK, DOLE_ERR_MEMORY, DOLE_ERR_IO, DOLE_ERR_MPI
   public :: DOLE_ERR_INTERNAL, DOLE_DROPPED

   ! Distributors
   public :: dole_distributor, dole_create, dole_set_options, dole_destroy, dole_is_manager
   public :: dole_set_key, dole_stop

   ! Loops
   public :: dole_loop_begin, dole_loop_next, dole_loop_end, dole_loop_gather, dole_loop_combine
   public :: dole_for, dole_for_range, dole_index_body, dole_range_body
   public :: dole_reduce, dole_op, DOLE_SUM, DOLE_PRODUCT, DOLE_MIN, DOLE_MAX, DOLE_AND, DOLE_OR
   public :: dole_loop_set_message, dole_failure, dole_loop_failures

   ! Items that ranks own, and the best value
   public :: dole_balance, dole_balance_range, dole_best_reset, dole_best_offer, dole_best

   ! Tasks
   public :: dole_kind, operator(==), operator(/=), dole_task_body, dole_register
   public :: dole_insert, dole_insert_many, dole_run, dole_cancel, dole_finish
   public :: dole_result, dole_next_result, dole_outstanding, dole_get, dole_count

   ! Inside a task
   public :: dole_task, dole_task_context, dole_task_set_result, dole_task_set_message
   public :: dole_task_cancelled, dole_task_input_count, dole_task_comm
   public :: dole_task_spawn, dole_task_drop, dole_task_index, dole_task_error

   ! Constraints
   public :: dole_serializer, dole_serializer_create, DOLE_UNLIMITED
   public :: dole_rule, dole_rule_after, dole_rule_input, dole_rule_not_with
   public :: dole_rule_shared, dole_rule_exclusive, dole_rule_in_order
   public :: dole_rule_priority, dole_rule_on_rank, dole_rule_ranks

   ! Computations
   public :: dole_then, dole_when_all, dole_when_any, dole_bulk, dole_upon_error, dole_constrain
end module dole
