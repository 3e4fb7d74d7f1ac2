# real.sh needs root and takes minutes, so tests/long runs it.
add_test(NAME slurm_mock
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/mock.sh" ${DOLE_TEST_MPI} $<TARGET_FILE:jobs_job>)
