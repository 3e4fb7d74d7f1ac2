find_package(OpenMP COMPONENTS CXX)

dole_add_test(cxx_layer
  SOURCES main.cpp loops.cpp outputs.cpp owned.cpp lifetime.cpp tasks.cpp computations.cpp
  LIBRARIES $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>
  LAYOUTS 1 3 2x2:messages 2x2:rma)
# Compiling takes longer than all of the runs, so it is done in one piece and not optimised.
# main.cpp stays apart, to show that the headers link from two files.
target_compile_options(cxx_layer PRIVATE -O0 -Wpedantic -Wshadow)
set_target_properties(cxx_layer PROPERTIES UNITY_BUILD ON)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

set(includes "$<TARGET_PROPERTY:cxx_layer,INCLUDE_DIRECTORIES>")
set(syntax_only -std=c++17 -fsyntax-only "-I$<JOIN:${includes},;-I>")
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  set(every_error -ferror-limit=0)
endif()
add_test(NAME cxx_refused
  COMMAND ${CMAKE_COMMAND} "-DCOMMAND=${CMAKE_CXX_COMPILER};${syntax_only};${every_error}"
    -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/refused.cpp
    -P ${CMAKE_CURRENT_SOURCE_DIR}/check_refused.cmake)

# Building the library needs libclang, so clang++ is often there to give a second opinion.
find_program(DOLE_CLANGXX clang++)
if(DOLE_CLANGXX)
  add_test(NAME cxx_clang
    COMMAND ${DOLE_CLANGXX} "${syntax_only}" -Wall -Wextra -Wpedantic -Wshadow -Werror
      -include loops.cpp -include outputs.cpp -include owned.cpp -include tasks.cpp computations.cpp
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_EXPAND_LISTS)
endif()
