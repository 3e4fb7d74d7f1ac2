! A job that outlasts its time limit: each pass below stands for one job in the queue. It stops at
! its deadline, and the next resumes from the journal. Remove resume_journal/ to start afresh.
!
!    mpif90 -O2 40_resume.f90 $(pkg-config --cflags --libs dole) -o resume
!    mpiexec -n 4 ./resume
module slow_work
   use, intrinsic :: iso_fortran_env, only: int64, real64
   implicit none
contains
   ! Sums the first million terms of the series for zeta(i).
   subroutine zeta(i, y, code)
      integer(int64), intent(in) :: i
      real(real64), intent(out) :: y
      integer, intent(out) :: code
      integer :: k
      y = 0
      do k = 1000000, 1, -1
         y = y + real(k, real64)**(-real(i, real64))
      end do
      code = 0
   end subroutine zeta
end module slow_work

program resume
   use mpi_f08
   use dole
   use slow_work
   implicit none
   type(dole_distributor) :: d
   real(real64) :: y(2:40)
   character(len=500) :: message
   character(len=40) :: deadline
   integer :: job, stat

   call MPI_Init()
   do job = 1, 100
      write (deadline, "(a, f6.2)") "deadline=", 0.1*job
      call dole_create(d, MPI_COMM_WORLD, "journal=resume_journal, "//deadline)
      call dole_for(d, 2, 40, zeta, y, stat=stat, errmsg=message)
      if (stat == DOLE_OK) message = "finished"
      if (dole_is_manager(d)) print "(a, i0, 2a)", "job ", job, ": ", trim(message)
      call dole_destroy(d)
      if (stat /= DOLE_ERR_DEADLINE) exit
   end do
   call MPI_Finalize()

   ! zeta(2) - 1, zeta(3) - 1, ... add up to 1. What is cut off is about 1e-6.
   if (stat /= DOLE_OK) error stop "the job did not finish"
   if (abs(sum(y - 1) - 1) > 2e-6_real64) error stop "wrong sum"
end program resume
