# Builds the Rust crate with the MPI that FindMPI found.

set(DOLE_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH
  "Where cargo builds, in a folder per MPI; builds of one source tree may share it")

function(dole_find_rust)
  file(STRINGS "${PROJECT_SOURCE_DIR}/Cargo.toml" needed REGEX "^rust-version = ")
  string(REGEX MATCH "[0-9.]+" needed "${needed}")
  set(cure "Install it from https://rustup.rs (no root needed), or pass -DDOLE_CARGO=/path/to/cargo.")

  find_program(DOLE_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
  execute_process(COMMAND "${DOLE_CARGO}" --version OUTPUT_VARIABLE answer ERROR_QUIET)
  if(NOT answer MATCHES "^cargo ([0-9.]+)")
    message(FATAL_ERROR "Dole needs Rust ${needed} or later, and found no cargo that runs. ${cure}")
  elseif(CMAKE_MATCH_1 VERSION_LESS needed)
    message(FATAL_ERROR
      "Dole needs Rust ${needed} or later, but ${DOLE_CARGO} is ${CMAKE_MATCH_1}. ${cure}")
  endif()
endfunction()

# The mpi crate reads mpi.h with libclang. Sets `out` to the folder that holds it.
function(dole_find_libclang out)
  if(DEFINED ENV{LIBCLANG_PATH})
    set(folders "$ENV{LIBCLANG_PATH}")
  else()
    execute_process(COMMAND llvm-config --libdir
      OUTPUT_VARIABLE folders OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    string(REPLACE ":" ";" loaded "$ENV{LD_LIBRARY_PATH}")
    list(APPEND folders ${loaded} ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES} /usr/lib*/llvm*/lib*)
  endif()
  foreach(folder IN LISTS folders)
    file(GLOB libraries "${folder}" "${folder}/libclang*" LIST_DIRECTORIES false)
    list(FILTER libraries INCLUDE REGEX "/libclang(-[0-9]+)?\\.so[.0-9]*$")
    if(libraries)
      list(GET libraries -1 library)
      cmake_path(GET library PARENT_PATH folder)
      set(${out} "${folder}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  message(FATAL_ERROR "Dole needs libclang to build, and found none. Load an LLVM module, install "
    "it (Debian: libclang-dev; Red Hat: clang-devel), or set LIBCLANG_PATH to its folder.")
endfunction()

# Describes the MPI to the mpi crate in dole-mpi.pc. The crate does not notice a change of MPI, so
# each has a folder of its own, which `out` is set to.
function(dole_describe_mpi out)
  get_target_property(includes MPI::MPI_C INTERFACE_INCLUDE_DIRECTORIES)
  # Where the compiler is itself MPI's wrapper, as on a Cray, the header is among its own.
  find_file(header mpi.h PATHS ${includes} ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES}
    NO_DEFAULT_PATH NO_CACHE REQUIRED)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
  cmake_path(GET header PARENT_PATH header_folder)

  set(flags "-I\"${header_folder}\"")
  if(includes)
    list(JOIN includes "\" -I\"" others)
    string(APPEND flags " -I\"${others}\"")
  endif()
  file(SHA1 "${header}" contents)
  string(SHA1 hash "${contents} ${flags}")
  string(SUBSTRING ${hash} 0 12 hash)

  set(folder "${DOLE_CARGO_TARGET_DIR}/mpi-${hash}")
  file(CONFIGURE OUTPUT "${folder}/dole-mpi.pc" @ONLY CONTENT
    "Name: MPI\nDescription: The MPI that CMake found\nVersion: 1\nCflags: @flags@\n")
  set(${out} "${folder}" PARENT_SCOPE)
endfunction()

# Adds `target`, which makes `object`: the whole crate in one object file, from which both
# libraries are made. Only the functions of dole.h stay global in it, so that not even the static
# library can clash with a program's names, or with another Rust library.
function(dole_add_rust_object target object)
  dole_find_rust()
  dole_find_libclang(libclang)
  dole_describe_mpi(folder)
  find_package(PkgConfig REQUIRED)
  find_program(DOLE_LD NAMES ld.bfd ld REQUIRED)
  find_program(DOLE_OBJCOPY objcopy REQUIRED)

  set(header "${PROJECT_SOURCE_DIR}/include/dole.h")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
  file(STRINGS "${header}" declarations REGEX "^[A-Za-z].*dole_[a-z0-9_]+\\(")
  string(REGEX MATCHALL "dole_[a-z0-9_]+\\(" functions "${declarations}")
  string(REPLACE "(" "" functions "${functions}")
  list(TRANSFORM functions PREPEND --require-defined= OUTPUT_VARIABLE roots)
  list(TRANSFORM functions PREPEND --keep-global-symbol= OUTPUT_VARIABLE edits)

  # A static Dole must link even where these are missing, for dole_create to name the wrong MPI.
  # Weak references would take nothing from a static MPI, though.
  get_target_property(mpi_libraries MPI::MPI_C INTERFACE_LINK_LIBRARIES)
  if(mpi_libraries MATCHES "/libmpi[^/;]*\\.so")
    list(APPEND edits --wildcard "--weaken-symbol=ompi_*" "--weaken-symbol=MPI_*_[cf]2[cf]")
  endif()

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/*")
  add_custom_command(OUTPUT "${object}"
    COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS
      "LIBCLANG_PATH=${libclang}" "PKG_CONFIG=${PKG_CONFIG_EXECUTABLE}"
      "PKG_CONFIG_PATH=${folder}" MPI_PKG_CONFIG=dole-mpi
      "${DOLE_CARGO}" rustc --locked --release --lib --crate-type staticlib --target-dir "${folder}"
    COMMAND "${DOLE_LD}" --relocatable --gc-sections --force-group-allocation ${roots}
      "${folder}/release/libdole.a" -o "${object}.all"
    COMMAND "${DOLE_OBJCOPY}" ${edits} --remove-section=.llvmbc --remove-section=.llvmcmd
      "${object}.all" "${object}"
    BYPRODUCTS "${object}.all"
    DEPENDS ${sources} Cargo.toml Cargo.lock build.rs "${header}" "${folder}/dole-mpi.pc"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    COMMENT "Building Dole with cargo, for ${DOLE_MPI_FAMILY}"
    USES_TERMINAL VERBATIM)
  add_custom_target(${target} DEPENDS "${object}")
endfunction()
