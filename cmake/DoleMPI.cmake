# Finds one MPI for all of a project's languages, and tells MPIs apart. Used by Dole's own build
# and, once installed, by find_package(Dole).

# Finds MPI for the enabled languages, and lists those it works for in DOLE_MPI_LANGUAGES.
#
# FindMPI looks for each language's wrapper separately, and so mixes MPIs where several are
# installed. It is pointed at the siblings of a wrapper already chosen, or else of `fallback`.
function(dole_find_mpi fallback)
  set(wrappers ${MPI_C_COMPILER} ${MPI_CXX_COMPILER} ${MPI_Fortran_COMPILER} ${fallback})
  list(FILTER wrappers INCLUDE REGEX "(^|/)mpi[^/]*$")
  if(wrappers AND NOT MPI_HOME AND NOT DEFINED ENV{MPI_HOME} AND NOT MPI_EXECUTABLE_SUFFIX)
    list(GET wrappers 0 wrapper)
    get_filename_component(wrapper "${wrapper}" PROGRAM)
    if(wrapper MATCHES "^(.*)/[^/]+/mpi[^./]*([^/]*)$")
      set(MPI_HOME "${CMAKE_MATCH_1}")
      set(MPI_EXECUTABLE_SUFFIX "${CMAKE_MATCH_2}")
    endif()
  endif()

  set(enabled "")
  foreach(language C CXX Fortran)
    if(CMAKE_${language}_COMPILER_LOADED)
      list(APPEND enabled ${language})
    endif()
  endforeach()
  find_package(MPI COMPONENTS ${enabled})

  set(found "")
  foreach(language IN LISTS enabled)
    if(MPI_${language}_FOUND)
      list(APPEND found ${language})
    endif()
  endforeach()
  set(DOLE_MPI_LANGUAGES "${found}" PARENT_SCOPE)
  foreach(variable MPI_Fortran_HAVE_F90_MODULE MPI_Fortran_HAVE_F08_MODULE)
    set(${variable} "${${variable}}" PARENT_SCOPE)
  endforeach()
endfunction()

# FindMPI keeps the libraries it found even when MPI_C_COMPILER changes. This makes it start over.
function(dole_forget_previous_mpi)
  if(DOLE_PREVIOUS_MPI AND NOT DOLE_PREVIOUS_MPI STREQUAL MPI_C_COMPILER)
    get_cmake_property(stale CACHE_VARIABLES)
    list(FILTER stale INCLUDE REGEX "^MPI(EXEC_EXECUTABLE|_(C|CXX|Fortran|RESULT)_.*|_.*_LIBRARY)$")
    list(REMOVE_ITEM stale MPI_C_COMPILER)
    foreach(variable IN LISTS stale)
      unset(${variable} CACHE)
    endforeach()
  endif()
  cmake_language(DEFER CALL set DOLE_PREVIOUS_MPI "${MPI_C_COMPILER}" CACHE INTERNAL "")
endfunction()

# Sets `out` to "Open MPI" or "MPICH", for these and the MPIs that share their binary interface,
# or else to "another MPI". Nothing is run, since login nodes often cannot.
function(dole_identify_mpi language out)
  set(families "Open MPI" MPICH)
  if(language STREQUAL Fortran)
    set(probe probe.f90)
    # A condition that is false, or names what mpif.h lacks, makes no valid kind.
    set(conditions "OMPI_MAJOR_VERSION > 0" "MPI_COMM_WORLD == 1140850688")
    set(text "subroutine probe\nimplicit none\ninclude 'mpif.h'
      integer(merge(kind(0), -1, @condition@)) :: i\nend subroutine\n")
  else()
    string(TOLOWER probe.${language} probe)
    set(conditions OPEN_MPI MPICH_VERSION)
    set(text "#include <mpi.h>\n#ifndef @condition@\n#error\n#endif\n")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/DoleMPI")
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  set(${out} "another MPI" PARENT_SCOPE)
  foreach(family condition IN ZIP_LISTS families conditions)
    file(CONFIGURE OUTPUT "${folder}/${probe}" CONTENT "${text}" @ONLY)
    try_compile(DOLE_PROBE_COMPILES "${folder}" "${folder}/${probe}"
      LINK_LIBRARIES MPI::MPI_${language})
    if(DOLE_PROBE_COMPILES)
      set(${out} "${family}" PARENT_SCOPE)
      break()
    endif()
  endforeach()
endfunction()

# Sets `out` to a message if some language's MPI is not of Dole's family, and else to nothing.
function(dole_check_mpi dole_family dole_wrapper out)
  set(${out} "" PARENT_SCOPE)
  foreach(language IN LISTS DOLE_MPI_LANGUAGES)
    dole_identify_mpi(${language} family)
    if(NOT family STREQUAL dole_family)
      string(CONCAT message
        "Dole was built with ${dole_family} (${dole_wrapper}), but this project's ${language} uses "
        "${family} (${MPI_${language}_COMPILER}). Choose the same MPI for both, with "
        "-DMPI_${language}_COMPILER=... in a new build folder.")
      set(${out} "${message}" PARENT_SCOPE)
      break()
    endif()
  endforeach()
endfunction()

# Sets `out` to the reason why Dole cannot be used from `language`, or to nothing if it can.
function(dole_why_not_for language out)
  if(language IN_LIST DOLE_MPI_LANGUAGES)
    set(reason "")
  elseif(NOT language MATCHES "^(C|CXX|Fortran)$")
    set(reason "the components are C, CXX and Fortran.")
  elseif(NOT CMAKE_${language}_COMPILER_LOADED)
    set(reason "this project has not enabled ${language}. Name it in project(), or call \
enable_language(${language}) before find_package(Dole).")
  else()
    set(reason "no MPI was found that works with ${CMAKE_${language}_COMPILER}. Pass the compiler \
that built the MPI, or its wrapper, as -DCMAKE_${language}_COMPILER=... in a new build folder.")
  endif()
  set(${out} "${reason}" PARENT_SCOPE)
endfunction()
