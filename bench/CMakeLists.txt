# scripts/bench measures with these programs. As tests they run at a tiny size, and check answers.
# cluster.c needs SimGrid, so scripts/simulate builds it.
find_package(OpenMP REQUIRED COMPONENTS C)

function(dole_add_benchmark name)
  dole_add_test(bench_${name} SOURCES ${name}.c ${ARGN} LAYOUTS 2 ARGS --smoke)
  target_include_directories(bench_${name} PRIVATE "${PROJECT_SOURCE_DIR}/c_examples")
endfunction()

dole_add_benchmark(loops LIBRARIES OpenMP::OpenMP_C)
foreach(name tasks allocations graphs cholesky computations uts records)
  dole_add_benchmark(${name})
endforeach()

if(TARGET Dole::fortran)
  dole_add_benchmark(languages languages.cpp languages.f90)
  target_compile_definitions(bench_languages PRIVATE WITH_FORTRAN)
else()
  dole_add_benchmark(languages languages.cpp)
endif()
