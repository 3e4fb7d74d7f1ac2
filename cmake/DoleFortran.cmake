# The Fortran targets. Used by Dole's own build and, once installed, by find_package(Dole).

# Adds dole_fortran, the module compiled from the source in `folder`.
function(dole_add_fortran_module folder)
  set(modules "${CMAKE_CURRENT_BINARY_DIR}/dole_modules")
  add_library(dole_fortran STATIC "${folder}/dole.f90")
  set_target_properties(dole_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY "${modules}"
    POSITION_INDEPENDENT_CODE ON)
  target_include_directories(dole_fortran INTERFACE "${modules}")
  target_link_libraries(dole_fortran PRIVATE MPI::MPI_Fortran)
endfunction()

# Joins a compiled module to the shared library as Dole::fortran, and to the static one.
function(dole_add_fortran_targets module)
  add_library(dole_fortran_shared INTERFACE)
  add_library(dole_fortran_static INTERFACE)
  target_link_libraries(dole_fortran_shared INTERFACE ${module} Dole::dole MPI::MPI_Fortran)
  target_link_libraries(dole_fortran_static INTERFACE ${module} Dole::static MPI::MPI_Fortran)
  add_library(Dole::fortran ALIAS dole_fortran_shared)
  add_library(Dole::fortran_static ALIAS dole_fortran_static)
endfunction()
