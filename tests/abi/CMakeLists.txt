# What was released still holds: the binary interface, and programs that were written against it.
add_test(NAME abi/record COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check.sh" "${MPI_C_COMPILER}"
  "${PROJECT_SOURCE_DIR}/include/dole.h" $<TARGET_FILE:dole> $<TARGET_FILE:dole_static>)
dole_add_test(frozen_1_1_f90 SOURCES frozen/release_1_1.f90 LAYOUTS 3 2x1)

foreach(suffix c cpp f90)
  dole_add_test(frozen_${suffix} SOURCES frozen/release_1_0.${suffix} LAYOUTS 3 2x1)
endforeach()
dole_add_test(frozen_1_1_cpp SOURCES frozen/release_1_1.cpp LAYOUTS 3 2x1)
dole_add_test(frozen_1_1_c SOURCES frozen/release_1_1.c LAYOUTS 3 2x1)
