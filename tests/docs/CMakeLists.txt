add_test(NAME docs/links COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/links.sh" "${PROJECT_SOURCE_DIR}")

if(TARGET Dole::fortran)
  add_test(NAME docs/snippets COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/snippets.sh"
    "${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}" ${DOLE_TEST_MPI}
    "${MPI_C_COMPILER}" "${MPI_CXX_COMPILER}" "${MPI_Fortran_COMPILER}")
endif()
