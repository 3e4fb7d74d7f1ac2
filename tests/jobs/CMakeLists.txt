add_library(jobs_support STATIC workloads.c cases.c)
target_link_libraries(jobs_support PUBLIC Dole::dole)
target_include_directories(jobs_support PRIVATE ../support)
target_compile_definitions(jobs_support PUBLIC FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
dole_warnings_as_errors(jobs_support)

dole_add_test(jobs_resume SOURCES resume.c LIBRARIES jobs_support LAYOUTS 2 2x1:rma)
dole_add_test(jobs_deadline SOURCES deadline.c LIBRARIES jobs_support LAYOUTS 1 2 2x2:messages)
dole_add_test(jobs_clocks SOURCES clocks.c LIBRARIES jobs_support LAYOUTS 2x1:rma 3x1:messages)
dole_add_test(jobs_files SOURCES files.c LIBRARIES jobs_support LAYOUTS 2x1:messages)

dole_add_program(jobs_job SOURCES job.c LIBRARIES jobs_support rt)
foreach(script kills outputs)
  add_test(NAME jobs_${script}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh" ${DOLE_TEST_MPI} $<TARGET_FILE:jobs_job>)
endforeach()
dole_add_program(jobs_history SOURCES history.c LIBRARIES jobs_support)
add_test(NAME jobs_histories
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/histories.sh" ${DOLE_TEST_MPI} $<TARGET_FILE:jobs_history>)
add_test(NAME jobs_whole_job
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/whole_job.sh" ${DOLE_TEST_MPI} $<TARGET_FILE:jobs_job>
          $<TARGET_FILE:jobs_history>)
dole_add_program(jobs_observed SOURCES observed.c)
add_test(NAME jobs_remarks
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/remarks.sh" ${DOLE_TEST_MPI} $<TARGET_FILE:jobs_observed>)
# They run several jobs at once.
set_tests_properties(jobs_kills jobs_histories jobs_whole_job jobs_remarks PROPERTIES RUN_SERIAL ON)
