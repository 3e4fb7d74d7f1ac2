# scripts/bench measures with these programs. As tests they run at a tiny size, and check answers.
find_package(OpenMP REQUIRED COMPONENTS C)

function(dole_add_benchmark name)
  dole_add_test(bench_${name} SOURCES ${name}.c ${ARGN} LAYOUTS 2 ARGS --smoke)
  target_include_directories(bench_${name} PRIVATE "${PROJECT_SOURCE_DIR}/c_examples")
endfunction()

dole_add_benchmark(loops LIBRARIES OpenMP::OpenMP_C)
dole_add_benchmark(threads LIBRARIES OpenMP::OpenMP_C)
foreach(name tasks allocations graphs cholesky computations uts records band stall owned tally
    cluster costs)
  dole_add_benchmark(${name})
endforeach()

if(TARGET Dole::fortran)
  # Apart, since FindMPI would give MPICH's Fortran flags to the C files too.
  add_library(bench_fortran STATIC languages.f90)
  target_link_libraries(bench_fortran PRIVATE Dole::fortran)
  dole_warnings_as_errors(bench_fortran)
  dole_add_benchmark(languages languages.cpp LIBRARIES bench_fortran)
  target_compile_definitions(bench_languages PRIVATE WITH_FORTRAN)
else()
  dole_add_benchmark(languages languages.cpp)
endif()
