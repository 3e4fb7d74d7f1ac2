! One job of several on a journal; resumes.sh judges what it prints. The scene is its argument.
! What changes between jobs comes from the file `input`, which the journal cannot see:
! milliseconds that an index takes, the time step, and seconds after which the job kills itself.
module scenes
   use, intrinsic :: iso_c_binding, only: c_int
   use, intrinsic :: iso_fortran_env, only: int64, real64
   use mpi
   use dole
   implicit none

   integer, parameter :: cells = 12, steps = 8
   type(dole_distributor) :: d
   real(real64) :: u(cells) = 0, dt, lifetime, born
   integer :: milliseconds, rank, computed = 0, stat = DOLE_OK

   interface
      subroutine usleep(microseconds) bind(c)
         import :: c_int
         integer(c_int), value :: microseconds
      end subroutine
      subroutine raise(signal) bind(c)
         import :: c_int
         integer(c_int), value :: signal
      end subroutine
   end interface

contains

   subroutine take_time()
      computed = computed + 1
      if (milliseconds > 0) call usleep(1000*milliseconds)
      if (MPI_Wtime() - born > lifetime) call raise(9)
   end subroutine take_time

   ! The README's loop.
   subroutine sums(answer)
      real(real64), allocatable, intent(out) :: answer(:)
      integer, parameter :: n = 300
      real(real64), target :: force(n, 3), spectrum(5), total
      integer :: first, last, i, k

      call dole_loop_gather(d, force, dim=1)
      call dole_loop_combine(d, spectrum)
      call dole_loop_combine(d, total)
      call dole_loop_begin(d, 1, n, stat)
      if (stat /= DOLE_OK) return
      do while (dole_loop_next(d, first, last))
         do i = first, last
            call take_time()
            force(i, :) = dt/(i + [1, 2, 3])
            k = 1 + mod(i, 5)
            spectrum(k) = spectrum(k) + dt/i
            total = total + (-1.3_real64)**mod(i, 50)*dt
         end do
      end do
      call dole_loop_end(d, stat=stat)
      answer = [force, spectrum, total]
   end subroutine sums

   subroutine advance(i, y, code)
      integer(int64), intent(in) :: i
      real(real64), intent(out) :: y
      integer, intent(out) :: code
      call take_time()
      y = u(i) + dt*i
      code = 0
   end subroutine advance

   ! Time steps, with a restart file after every third, or else a distributor for each.
   subroutine march(scene, answer)
      character(len=*), intent(in) :: scene
      real(real64), allocatable, intent(out) :: answer(:)
      real(real64) :: next(cells)
      integer :: step, done, unit, missing

      done = 0
      open (newunit=unit, file="restart", form="unformatted", status="old", iostat=missing)
      if (missing == 0) read (unit) done, u
      if (missing == 0) close (unit)
      do step = done + 1, steps
         if (scene == "phases") call dole_destroy(d)
         if (scene == "phases") call dole_create(d, MPI_COMM_WORLD)
         if (scene == "keyed") call dole_set_key(d, [real(step, real64), dt])
         call dole_for(d, 1, cells, advance, next, stat=stat)
         if (stat /= DOLE_OK) return
         u = next
         if (rank /= 0 .or. mod(step, 3) /= 0 .or. scene == "phases" .or. scene == "edited") cycle
         open (newunit=unit, file="restart", form="unformatted", status="replace")
         write (unit) step, u
         close (unit)
      end do
      answer = u
   end subroutine march
end module scenes

program resumes
   use scenes
   implicit none
   real(real64), allocatable :: answer(:)
   character(len=10) :: scene
   integer(int64) :: digest
   integer :: unit, everyone, ierror, i

   call MPI_Init(ierror)
   call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
   call get_command_argument(1, scene)
   open (newunit=unit, file="input", action="read")
   read (unit, *) milliseconds, dt, lifetime
   close (unit)

   call dole_create(d, MPI_COMM_WORLD)
   born = MPI_Wtime()
   if (scene == "sums") call sums(answer)
   if (scene /= "sums") call march(scene, answer)
   call MPI_Allreduce(computed, everyone, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
   call dole_destroy(d)
   if (rank == 0 .and. stat == DOLE_OK) then
      digest = 0
      do i = 1, size(answer)
         digest = ieor(ishftc(digest, 7), transfer(answer(i), digest))
      end do
      print "(a, z16.16, a, i0)", "answer ", digest, " computed ", everyone
   else if (rank == 0) then
      print "(a, i0)", "status ", stat
   end if
   call MPI_Finalize(ierror)
end program resumes
