# Every other test trusts the launcher to report a failure, and to end a job that hangs.
dole_add_program(launch_misbehave SOURCES misbehave.c)
foreach(layout 2 2x1)
  add_test(NAME launch/${layout} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run.sh"
    "${DOLE_LAUNCH}" ${DOLE_TEST_MPI} ${layout} $<TARGET_FILE:launch_misbehave>)
endforeach()
