# Every example checks its own answer, so each is a test.
file(GLOB examples CONFIGURE_DEPENDS [0-9][0-9]_*.c [0-9][0-9]_*.cpp)
foreach(source IN LISTS examples)
  get_filename_component(name ${source} NAME_WE)
  dole_add_test(${name} SOURCES ${source} LAYOUTS 3 2x1 LIBRARIES m)
  if(name MATCHES "^(53|6)") # These take far longer to optimise than to run.
    target_compile_options(${name} PRIVATE -O0)
  endif()
endforeach()

find_package(OpenMP REQUIRED COMPONENTS C)
target_link_libraries(08_openmp PRIVATE OpenMP::OpenMP_C)
