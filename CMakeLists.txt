cmake_minimum_required(VERSION 3.21)

file(STRINGS "${CMAKE_CURRENT_LIST_DIR}/Cargo.toml" version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(Dole VERSION ${version} LANGUAGES C
  DESCRIPTION "Balances loops and tasks across the ranks of an MPI program")

option(DOLE_FORTRAN "Build the Fortran module, if there is a Fortran compiler" ON)
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests, examples and benchmarks" ON)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
  endif()
  if(BUILD_TESTING)
    enable_language(CXX)
  endif()
  if(DOLE_FORTRAN)
    include(CheckLanguage)
    check_language(Fortran)
    if(CMAKE_Fortran_COMPILER)
      enable_language(Fortran)
    endif()
  endif()
endif()

# Red Hat and SUSE would say lib64. Outside the system's own tree, one set of steps should serve all.
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_INSTALL_PREFIX MATCHES "^/(usr/?)?$")
  set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries go, under the prefix")
endif()
include(GNUInstallDirs)
include(cmake/DoleMPI.cmake)
include(cmake/DoleFortran.cmake)
include(cmake/fortran/Generate.cmake)
include(cmake/DoleCargo.cmake)

if(PROJECT_IS_TOP_LEVEL)
  dole_forget_previous_mpi()
endif()
dole_find_mpi("")
if(NOT "C" IN_LIST DOLE_MPI_LANGUAGES)
  message(FATAL_ERROR "Dole needs MPI, and found none that works. Load your MPI's module, install "
    "one (Debian: libopenmpi-dev or libmpich-dev), or pass -DMPI_C_COMPILER=/path/to/mpicc.")
endif()
dole_identify_mpi(C DOLE_MPI_FAMILY)
dole_check_mpi("${DOLE_MPI_FAMILY}" "${MPI_C_COMPILER}" mismatch)
if(mismatch)
  message(FATAL_ERROR "${mismatch}")
endif()
string(COMPARE EQUAL "${DOLE_MPI_FAMILY}" "Open MPI" is_open_mpi)
string(COMPARE EQUAL "${DOLE_MPI_FAMILY}" "MPICH" is_mpich)
configure_file(cmake/dole_mpi.h.in include/dole_mpi.h @ONLY)
dole_generate_fortran()

dole_add_rust_object(dole_object "${PROJECT_BINARY_DIR}/dole.o")
add_library(dole SHARED "${PROJECT_BINARY_DIR}/dole.o")
add_library(dole_static STATIC "${PROJECT_BINARY_DIR}/dole.o")
add_library(Dole::dole ALIAS dole)
add_library(Dole::static ALIAS dole_static)

set(DOLE_SYSTEM_LIBRARIES pthread dl rt m) # for Rust's standard library
foreach(library dole dole_static)
  add_dependencies(${library} dole_object)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME dole LINKER_LANGUAGE C)
  target_include_directories(${library} INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${PROJECT_BINARY_DIR}/include>"
    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  target_link_libraries(${library} PRIVATE ${DOLE_SYSTEM_LIBRARIES}
    PUBLIC $<BUILD_INTERFACE:MPI::MPI_C>)
  if("CXX" IN_LIST DOLE_MPI_LANGUAGES)
    target_link_libraries(${library} INTERFACE $<BUILD_INTERFACE:MPI::MPI_CXX>)
    target_compile_features(${library} INTERFACE $<BUILD_INTERFACE:cxx_std_17>)
  endif()
endforeach()
set_target_properties(dole_static PROPERTIES EXPORT_NAME static)
set_target_properties(dole PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}
  INSTALL_RPATH_USE_LINK_PATH ON)
target_link_options(dole PRIVATE LINKER:--gc-sections LINKER:--no-undefined)

if(DOLE_FORTRAN AND "Fortran" IN_LIST DOLE_MPI_LANGUAGES)
  dole_add_fortran_module("${PROJECT_SOURCE_DIR}/include")
  target_include_directories(dole_fortran PRIVATE "${PROJECT_BINARY_DIR}/include")
  dole_add_fortran_targets(dole_fortran)
elseif(DOLE_FORTRAN AND CMAKE_Fortran_COMPILER_LOADED)
  message(WARNING "Dole's Fortran module is left out, since ${CMAKE_Fortran_COMPILER} does not "
    "work with this MPI. Pass the compiler that built the MPI, or its mpif90, as "
    "-DCMAKE_Fortran_COMPILER=... in a new build folder; or pass -DDOLE_FORTRAN=OFF.")
endif()

include(cmake/DoleInstall.cmake)

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  include(cmake/DoleTesting.cmake)
  foreach(folder tests c_examples fortran_examples bench)
    add_subdirectory(${folder})
  endforeach()
endif()
