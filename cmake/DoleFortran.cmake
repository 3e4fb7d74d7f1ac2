# The Fortran targets. Used by Dole's own build and, once installed, by find_package(Dole).

# Sets `out` to all that a compiled module must share with its users: the compiler, and the size of
# the default integer, which stat= and code have.
function(dole_describe_fortran out)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/DoleFortran")
  file(WRITE "${folder}/probe.f90"
    "subroutine probe\ninteger(merge(kind(0), -1, bit_size(0) == 64)) :: i\nend subroutine\n")
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  try_compile(DOLE_PROBE_COMPILES "${folder}" "${folder}/probe.f90")
  set(bits 32)
  if(DOLE_PROBE_COMPILES)
    set(bits 64)
  endif()
  set(${out} "${CMAKE_Fortran_COMPILER_ID} ${CMAKE_Fortran_COMPILER_VERSION}, ${bits}-bit integers"
    PARENT_SCOPE)
endfunction()

# Adds dole_fortran, the module compiled from the source in `folder`.
function(dole_add_fortran_module folder)
  set(modules "${CMAKE_CURRENT_BINARY_DIR}/dole_modules")

  # The specifics only pass arguments on, and optimising them would triple the time of the build.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/dole.f90")
  file(READ "${folder}/dole.f90" source)
  string(FIND "${source}" "! The specifics." cut)
  string(SUBSTRING "${source}" 0 ${cut} core)
  string(SUBSTRING "${source}" ${cut} -1 specifics)
  set(half "${CMAKE_CURRENT_BINARY_DIR}/dole_fortran_source")
  file(CONFIGURE OUTPUT "${half}/core.f90" CONTENT "@core@" @ONLY)
  file(CONFIGURE OUTPUT "${half}/specifics.f90" CONTENT "@specifics@" @ONLY)
  set_source_files_properties("${half}/specifics.f90" PROPERTIES
    COMPILE_OPTIONS "$<$<Fortran_COMPILER_ID:GNU>:-Og>")

  add_library(dole_fortran STATIC "${half}/core.f90" "${half}/specifics.f90")
  set_target_properties(dole_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY "${modules}"
    POSITION_INDEPENDENT_CODE ON)
  # The new modules come first, since `folder` may hold those of another compiler.
  target_include_directories(dole_fortran PUBLIC "${modules}" PRIVATE "${folder}")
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
