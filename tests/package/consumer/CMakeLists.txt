# A user's project. For each of LANGUAGES it builds one program on the shared library and one on
# the static. Dole comes from DOLE_FOLDER, from DOLE_URL, or else from an installed package.
cmake_minimum_required(VERSION 3.21)
project(Consumer LANGUAGES ${LANGUAGES})

if(DOLE_FOLDER)
  add_subdirectory("${DOLE_FOLDER}" dole)
elseif(DOLE_URL)
  include(FetchContent)
  FetchContent_Declare(Dole GIT_REPOSITORY "${DOLE_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(Dole)
else()
  find_package(Dole 1.0 REQUIRED COMPONENTS ${LANGUAGES} ${COMPONENTS} OPTIONAL_COMPONENTS Cobol)
  find_package(Dole REQUIRED) # as a second part of a large project would
endif()

function(add_programs language source shared static)
  if(language IN_LIST LANGUAGES)
    foreach(linkage shared static)
      add_executable(${language}_${linkage} ${source})
      target_link_libraries(${language}_${linkage} PRIVATE ${${linkage}})
    endforeach()
  endif()
endfunction()

add_programs(C squares.c Dole::dole Dole::static)
add_programs(CXX squares.cpp Dole::dole Dole::static)
add_programs(Fortran squares.f90 Dole::fortran Dole::fortran_static)
