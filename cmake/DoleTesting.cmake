# How the tests, examples and benchmarks of this project are built and launched.

set(DOLE_LAUNCH "${PROJECT_SOURCE_DIR}/scripts/launch")
set(DOLE_TEST_TIMEOUT 120)
string(TOLOWER "${DOLE_MPI_FAMILY}" DOLE_TEST_MPI)
string(REPLACE " " "" DOLE_TEST_MPI "${DOLE_TEST_MPI}") # openmpi or mpich

# CTest reads this first, so every test's launch uses the mpiexec of the MPI that was found.
file(CONFIGURE OUTPUT launcher.cmake CONTENT "set(ENV{MPIEXEC} [[@MPIEXEC_EXECUTABLE@]])" @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${PROJECT_BINARY_DIR}/launcher.cmake")

# dole_add_program(NAME SOURCES file... [LIBRARIES target...])
#
# A program linked to Dole, with warnings as errors. One with Fortran sources is left out where
# there is no Fortran compiler, or the MPI lacks a module that it uses.
function(dole_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  set(dole Dole::dole)
  if(arg_SOURCES MATCHES "\\.[fF](90)?(;|$)")
    set(dole Dole::fortran)
  endif()
  if(NOT TARGET ${dole})
    return()
  endif()
  foreach(source IN LISTS arg_SOURCES)
    if(source MATCHES "\\.f90$")
      file(STRINGS "${source}" uses REGEX "^ *use mpi")
      if((uses MATCHES "mpi_f08" AND NOT MPI_Fortran_HAVE_F08_MODULE)
          OR (uses AND NOT MPI_Fortran_HAVE_F90_MODULE))
        message(STATUS "${name} is left out: it uses a Fortran module that this MPI lacks")
        return()
      endif()
    endif()
  endforeach()

  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} ${dole} m)
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}/tests/support")
  set_target_properties(${name} PROPERTIES
    C_STANDARD 11
    CXX_STANDARD 17
    CXX_EXTENSIONS OFF
    Fortran_MODULE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${name}.modules")
  dole_warnings_as_errors(${name})
endfunction()

function(dole_warnings_as_errors target)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Werror>"
    "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-std=f2008;-fimplicit-none;-Wall;-Werror>")
endfunction()

# dole_add_test(NAME SOURCES file... LAYOUTS layout... [ARGS arg...] [LIBRARIES target...]
#               [TIMEOUT seconds])
#
# Such a program, and a test called NAME/LAYOUT for each layout of scripts/launch.
function(dole_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TIMEOUT" "SOURCES;LAYOUTS;ARGS;LIBRARIES")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_LAYOUTS)
    message(FATAL_ERROR "dole_add_test(${name}) takes SOURCES, LAYOUTS, ARGS, LIBRARIES, TIMEOUT")
  endif()
  if(NOT arg_TIMEOUT)
    set(arg_TIMEOUT ${DOLE_TEST_TIMEOUT})
  endif()
  dole_add_program(${name} SOURCES ${arg_SOURCES} LIBRARIES ${arg_LIBRARIES})
  if(NOT TARGET ${name})
    return()
  endif()

  foreach(layout IN LISTS arg_LAYOUTS)
    # A folder each, so that tests that write files can run side by side.
    string(REPLACE ":" "-" folder "${name}.${layout}")
    file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${folder}")
    add_test(NAME ${name}/${layout}
      COMMAND "${DOLE_LAUNCH}" ${DOLE_TEST_MPI} ${layout} $<TARGET_FILE:${name}> ${arg_ARGS}
      WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${folder}")
    set_tests_properties(${name}/${layout} PROPERTIES ENVIRONMENT DOLE_TIMEOUT=${arg_TIMEOUT})
  endforeach()
endfunction()
