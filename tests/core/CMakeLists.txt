add_compile_options(-O1) # More takes longer to compile than it saves.

foreach(name core_common core_suites)
  add_library(${name} OBJECT)
  target_link_libraries(${name} PUBLIC Dole::dole)
  target_include_directories(${name} PUBLIC ../support)
  dole_warnings_as_errors(${name})
endforeach()
target_sources(core_common PRIVATE core.c forms.c refusals.c)
target_sources(core_suites PRIVATE suites.c)

set_source_files_properties(outputs.c PROPERTIES COMPILE_OPTIONS -O3) # The bits must survive it.
dole_add_test(core_contract
  SOURCES conventions.c communicators.c options.c loops.c schedules.c reductions.c iterators.c
    outputs.c loop_failures.c owned.c tasks.c task_failures.c payloads.c best.c retries.c
    stopping.c idleness.c misuse.c leaving.c
  LIBRARIES core_common core_suites LAYOUTS 1 3 2x2:messages 2x2:rma 3x1:messages TIMEOUT 300)
dole_add_test(core_sharing SOURCES bands.c long_items.c batching.c
  LIBRARIES core_common core_suites LAYOUTS 4 2x2:messages 4x1:messages 4x1:rma)
dole_add_test(core_growth SOURCES growth.c LIBRARIES core_common core_suites LAYOUTS 2 2x1)
dole_add_test(core_skipped_finish SOURCES skipped_finish.c LIBRARIES core_common LAYOUTS 3 2x1)
dole_add_test(core_lifetime SOURCES lifetime.c LIBRARIES core_common LAYOUTS 2)
include(CheckSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_C)
check_symbol_exists(MPI_Session_init mpi.h DOLE_MPI_HAS_SESSIONS)
if(DOLE_MPI_HAS_SESSIONS)
  dole_add_test(core_session SOURCES session.c LAYOUTS 3 2x2)
endif()
dole_add_test(core_memory SOURCES memory.c LIBRARIES core_common LAYOUTS 3 TIMEOUT 300)
dole_add_test(core_leaks SOURCES leaks.c census.c LIBRARIES core_common LAYOUTS 2 2x1:rma)

find_package(OpenMP REQUIRED COMPONENTS C)
dole_add_test(core_threads SOURCES threads.c LIBRARIES core_common OpenMP::OpenMP_C LAYOUTS 2)

dole_add_program(core_small_shm SOURCES small_shm.c LIBRARIES core_common)
add_test(NAME core_small_shm/3
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/small-shm"
    "${DOLE_LAUNCH}" ${DOLE_TEST_MPI} 3 $<TARGET_FILE:core_small_shm>)
set_tests_properties(core_small_shm/3 PROPERTIES SKIP_RETURN_CODE 77)
