! Errors: with stat=, a failure on one rank comes back on all, and the job goes on.
!
!    mpif90 -O2 04_failing_indices.f90 $(pkg-config --cflags --libs dole) -o failing_indices
!    mpiexec -n 4 ./failing_indices
module sound
   use, intrinsic :: iso_fortran_env, only: int64, real64
   use dole
   implicit none
   type(dole_distributor) :: d
   real(real64) :: pressure(100)
contains
   subroutine sound_speed(i, speed, code)
      integer(int64), intent(in) :: i
      real(real64), intent(out) :: speed
      integer, intent(out) :: code
      if (pressure(i) < 0) then
         call dole_loop_set_message(d, "negative pressure")
         code = 1
      else
         speed = sqrt(1.4_real64*pressure(i))
         code = 0
      end if
   end subroutine sound_speed
end module sound

program failing_indices
   use mpi_f08
   use sound
   implicit none
   type(dole_failure), allocatable :: failures(:)
   real(real64) :: speeds(100)
   character(len=500) :: message
   integer :: stat, k

   call MPI_Init()
   pressure = 140
   pressure([17, 60]) = -1
   call dole_create(d, MPI_COMM_WORLD, options="on_error=continue")
   call dole_for(d, 1, 100, sound_speed, speeds, stat=stat, errmsg=message)
   if (stat == DOLE_ERR_TASK) then
      if (dole_is_manager(d)) print "(a)", trim(message)
      failures = dole_loop_failures(d)
      do k = 1, size(failures)
         speeds(failures(k)%first:failures(k)%last) = 0
      end do
   end if
   call dole_destroy(d)
   call MPI_Finalize()
   if (stat /= DOLE_ERR_TASK) error stop "the loop should have failed"
   if (any(abs(speeds - merge(14, 0, pressure > 0)) > 1e-12_real64)) error stop "wrong speeds"
end program failing_indices
