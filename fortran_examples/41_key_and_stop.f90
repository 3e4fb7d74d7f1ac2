! A code with restart files of its own, which also resumes inside a time step. The key tells the
! journal which step a loop belongs to, wherever the job started. Each pass below stands for one job:
! the first calls dole_stop, as a signal handler might. Remove key_journal/ to start afresh.
!
!    mpif90 -O2 41_key_and_stop.f90 $(pkg-config --cflags --libs dole) -o key_and_stop
!    mpiexec -n 4 ./key_and_stop
program key_and_stop
   use, intrinsic :: iso_fortran_env, only: real64
   use mpi
   use dole
   implicit none
   integer, parameter :: n = 500, steps = 6
   real(real64), parameter :: dt = 0.25_real64
   type(dole_distributor) :: d
   real(real64), target :: next(n)
   real(real64) :: u(n)   ! With `done`, this stands for the restart file.
   integer :: done, job, step, first, last, i, stat, ierror

   call MPI_Init(ierror)
   u = 0
   done = 0
   do job = 1, 2
      call dole_create(d, MPI_COMM_WORLD, "journal=key_journal")
      do step = done + 1, steps
         call dole_set_key(d, [real(step, real64), dt])
         call dole_loop_gather(d, next)
         call dole_loop_begin(d, 1, n, stat)
         if (stat /= DOLE_OK) exit
         do while (dole_loop_next(d, first, last))
            next(first:last) = u(first:last) + dt*[(i, i=first, last)]
            if (job == 1 .and. step == 4) call dole_stop(d)
         end do
         call dole_loop_end(d, stat=stat)
         if (stat /= DOLE_OK) exit
         u = next
         done = step
      end do
      if (dole_is_manager(d)) print "(2(a, i0))", "job ", job, " ended after step ", done
      call dole_destroy(d)
      if (stat /= DOLE_ERR_DEADLINE) exit
   end do
   call MPI_Finalize(ierror)
   if (stat /= DOLE_OK .or. any(abs(u - steps*dt*[(i, i=1, n)]) > 1e-9_real64)) error stop "wrong state"
end program key_and_stop
