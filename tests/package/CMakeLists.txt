# Users' projects, built outside the checkout in every way that Dole can reach them.
if(NOT TARGET Dole::fortran)
  message(STATUS "The package's tests are left out: they need a Fortran compiler")
  return()
endif()

# How the sources are found and built does not depend on the MPI, so one MPI's suite is enough.
set(from_sources readme components subdirectory missing_tools)
if(EXISTS "${PROJECT_SOURCE_DIR}/.git")
  list(APPEND from_sources git tarball)
endif()
set(cases install make)

set(other_mpi openmpi mpich)
list(REMOVE_ITEM other_mpi ${DOLE_TEST_MPI})
# One that lies elsewhere may not link with these compilers.
get_filename_component(wrapper "${MPI_C_COMPILER}" PROGRAM)
cmake_path(GET wrapper PARENT_PATH wrappers)
find_program(DOLE_OTHER_MPICC mpicc.${other_mpi} PATHS "${wrappers}" NO_DEFAULT_PATH
  DOC "An MPI of the other family, for the tests")
if(DOLE_OTHER_MPICC)
  list(APPEND cases wrong_mpi_at_configure wrong_mpi_at_compile_and_run)
  list(APPEND from_sources change_of_mpi)
endif()

dole_describe_mpi(cargo_mpi_dir)
file(CONFIGURE OUTPUT settings.sh @ONLY CONTENT [[
source_dir='@PROJECT_SOURCE_DIR@' build_dir='@PROJECT_BINARY_DIR@' libdir='@CMAKE_INSTALL_LIBDIR@'
cargo_mpi_dir='@cargo_mpi_dir@' mpi='@DOLE_TEST_MPI@' other_mpi='@other_mpi@'
mpicc='@MPI_C_COMPILER@' mpicxx='@MPI_CXX_COMPILER@' mpifc='@MPI_Fortran_COMPILER@'
]])
foreach(case IN LISTS cases from_sources)
  add_test(NAME package/${case}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run.sh" "${CMAKE_CURRENT_BINARY_DIR}/settings.sh" ${case})
  set_tests_properties(package/${case} PROPERTIES TIMEOUT 900 COST 30)
  if(case IN_LIST from_sources)
    set_tests_properties(package/${case} PROPERTIES LABELS any_mpi)
  endif()
endforeach()
