! Dole for Fortran 2008: `use dole`. The reference is docs/fortran.md.
!
! Compile this one file with the compiler and the flags of your program, and link with libdole:
!
!    mpif90 -O2 -c dole.f90
!
! The modules named dole_impl_* are its parts, and are no part of the interface. The
! public names are listed at the end of dole/specifics.f90.

include "dole/core.f90"
include "dole/specifics.f90"
