# real.sh needs root and Slurm, so it is run by hand before a release.
add_test(NAME slurm_mock
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/mock.sh" ${DOLE_TEST_MPI} $<TARGET_FILE:jobs_job>)
