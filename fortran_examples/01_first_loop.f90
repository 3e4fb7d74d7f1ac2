! A first loop: its body stays where it is, and every rank gets all that it makes. The sums have the
! same bits on any number of ranks. With DOLE_OPTIONS="journal=run1", a job that is cut short resumes.
!
!    mpif90 -O2 01_first_loop.f90 $(pkg-config --cflags --libs dole) -o first_loop
!    mpiexec -n 4 ./first_loop
program first_loop
   use, intrinsic :: iso_fortran_env, only: real64
   use mpi
   use dole
   implicit none
   integer, parameter :: n = 1000
   integer :: first, last, i, ierror
   type(dole_distributor) :: d
   real(real64), target :: force(n, 3), energy

   call MPI_Init(ierror)
   call dole_create(d, MPI_COMM_WORLD)        ! optional: options=, stat=, errmsg=
   call dole_loop_gather(d, force, dim=1)     ! i is its first index
   call dole_loop_combine(d, energy)          ! a sum, unless op= says otherwise
   call dole_loop_begin(d, 1, n)
   do while (dole_loop_next(d, first, last))
      do i = first, last
         force(i, :) = force_on(i)
         energy = energy + energy_of(i)
      end do
   end do
   call dole_loop_end(d)                      ! every rank has both
   if (dole_is_manager(d)) print "(a, f0.9)", "the energy is ", energy
   call dole_destroy(d)
   call MPI_Finalize(ierror)

   if (abs(energy - sum([(energy_of(i), i=1, n)])) > 1e-9_real64) error stop "wrong energy"
   if (any(abs(sum(force, dim=1)) > 1e-9_real64)) error stop "the forces do not cancel"

contains

   ! Unit masses on a helix, which attract each other.
   pure function position(i)
      integer, intent(in) :: i
      real(real64) :: position(3)
      position = [cos(0.5_real64*i), sin(0.5_real64*i), 0.1_real64*i]
   end function position

   pure function force_on(i) result(pull)
      integer, intent(in) :: i
      real(real64) :: pull(3), r(3)
      integer :: j
      pull = 0
      do j = 1, n
         r = position(j) - position(i)
         if (j /= i) pull = pull + r/norm2(r)**3
      end do
   end function force_on

   pure real(real64) function energy_of(i)
      integer, intent(in) :: i
      integer :: j
      energy_of = -sum([(1/norm2(position(j) - position(i)), j=1, i - 1)])
   end function energy_of
end program first_loop
