! The half of dole.f90 that does the work.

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
