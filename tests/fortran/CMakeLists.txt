if(NOT TARGET Dole::fortran)
  return()
endif()

# The module names nothing of MPI's, so one MPI's build is enough for this.
if(DOLE_TEST_MPI STREQUAL openmpi AND CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
  add_test(NAME fortran_compilers
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/compilers.sh" "${PROJECT_BINARY_DIR}"
      "${CMAKE_Fortran_COMPILER}")
endif()

dole_add_test(fortran_handles SOURCES handles.f90 LAYOUTS 2)

# mpif.h is no standard Fortran, and has much that a program does not use.
dole_add_test(fortran_legacy SOURCES legacy.f LAYOUTS 3)
target_compile_options(fortran_legacy PRIVATE
  "$<$<Fortran_COMPILER_ID:GNU>:-std=legacy;-Wno-unused-parameter>")

if(NOT MPI_Fortran_HAVE_F90_MODULE)
  return()
endif()

find_package(OpenMP REQUIRED COMPONENTS Fortran)
dole_add_test(fortran_suite
  SOURCES checks.f90 chunks.f90 callbacks.f90 arrays.f90 reductions.f90 outputs.f90 owned.f90
    steering.f90 payloads.f90 tasks.f90 computations.f90 jobs.f90 misuse.f90 suite.f90
  LIBRARIES OpenMP::OpenMP_Fortran
  LAYOUTS 1 3 2x2:messages 2x2:rma)
# The examples are optimised; here run-time checks matter more.
target_compile_options(fortran_suite PRIVATE "$<$<Fortran_COMPILER_ID:GNU>:-O0;-fcheck=bounds>")
set_source_files_properties(outputs.f90 resumes.f90 PROPERTIES
  COMPILE_OPTIONS "-O3;$<$<Fortran_COMPILER_ID:GNU>:-fcheck=no-bounds>")

dole_add_program(fortran_resumes SOURCES resumes.f90)
add_test(NAME fortran_resumes
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/resumes.sh" "${DOLE_LAUNCH}" ${DOLE_TEST_MPI}
    $<TARGET_FILE:fortran_resumes>)

dole_add_program(fortran_aborts SOURCES aborts.f90)
add_test(NAME fortran_aborts
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/aborts.sh" "${DOLE_LAUNCH}" ${DOLE_TEST_MPI}
    $<TARGET_FILE:fortran_aborts> ${CMAKE_Fortran_COMPILER_ID})

if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
  dole_add_test(fortran_no_target SOURCES no_target.f90 LAYOUTS 2)
  target_compile_options(fortran_no_target PRIVATE -O3)
  add_test(NAME fortran_rejected
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/rejected.sh" "${CMAKE_Fortran_COMPILER}"
      "-I$<TARGET_PROPERTY:dole_fortran,Fortran_MODULE_DIRECTORY>")
endif()
