! Runs every case of the Fortran layer in one launch, on any number of ranks.
program suite
   use checks
   use chunk_cases
   use callback_cases
   use array_cases
   use reduction_cases
   use output_cases
   use owned_cases
   use steering_cases
   use payload_cases
   use task_cases
   use computation_cases
   use job_cases
   use misuse_cases
   implicit none
   integer :: thread_level

   call calls_outside_mpi("MPI_Init")
   call MPI_Init_thread(MPI_THREAD_FUNNELED, thread_level, ierror)
   call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
   call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)

   call run_chunk_cases()
   call run_callback_cases()
   call run_array_cases()
   call run_reduction_cases()
   call run_output_cases()
   call run_owned_cases()
   call run_steering_cases()
   call run_payload_cases()
   call run_task_cases()
   call run_computation_cases()
   call run_job_cases()
   call run_misuse_cases()

   call dole_create(d, MPI_COMM_WORLD)
   call MPI_Finalize(ierror)
   call calls_outside_mpi("MPI_Finalize")
   call every_call_fails(d, DOLE_ERR_STATE, "MPI_Finalize")
   call dole_destroy(d, stat, errmsg)
   call expect(DOLE_ERR_STATE, "MPI_Finalize")
   call dole_destroy(d)
end program suite
