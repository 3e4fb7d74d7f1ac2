! What the cases share: a distributor, a stat and an errmsg to pass, and ways to check them.
module checks
   use, intrinsic :: iso_fortran_env, only: error_unit, output_unit
   use, intrinsic :: iso_fortran_env, only: int8, int16, int32, int64, real32, real64
   use, intrinsic :: iso_c_binding, only: c_int
   use mpi
   use dole
   implicit none

   type(dole_distributor) :: d
   integer :: rank = 0, ranks = 1, stat = 0, ierror
   character(len=1000) :: errmsg = ""
   character(len=40), private :: current = "start"

   type :: particle
      real(real64) :: position(3), mass
      integer :: label
   end type particle

   type :: cell
      real(real64) :: density, temperature
      type(particle) :: tracer
   end type cell

   interface
      integer(c_int) function usleep(microseconds) bind(c)
         import :: c_int
         integer(c_int), value :: microseconds
      end function
   end interface

contains

   ! Gives a case a new distributor.
   subroutine run(name, case, options)
      character(len=*), intent(in) :: name
      interface
         subroutine case()
         end subroutine
      end interface
      character(len=*), intent(in), optional :: options
      current = name
      if (rank == 0) print "(a)", name
      flush (output_unit)
      call dole_create(d, MPI_COMM_WORLD, options)
      call case()
      call dole_destroy(d)
   end subroutine run

   subroutine check(holds, what)
      logical, intent(in) :: holds
      character(len=*), intent(in) :: what
      logical :: started, ended
      if (holds) return
      write (error_unit, "(a, i0, 4a)") "rank ", rank, ", ", trim(current), ": failed: ", what
      flush (error_unit)
      call MPI_Initialized(started, ierror)
      call MPI_Finalized(ended, ierror)
      if (started .and. .not. ended) call MPI_Abort(MPI_COMM_WORLD, 1, ierror)
      error stop 1
   end subroutine check

   ! Checks what the last call left in stat and errmsg, and spoils both for the next.
   subroutine expect(status, words)
      integer, intent(in) :: status
      character(len=*), intent(in) :: words
      character(len=40) :: statuses
      write (statuses, "(a, i0, a, i0)") "status ", status, " but got ", stat
      call check(stat == status .and. len_trim(errmsg) > 0 .and. index(errmsg, words) > 0, &
                 "'"//words//"' with "//trim(statuses)//": "//trim(errmsg))
      stat = DOLE_OK
      errmsg = ""
   end subroutine expect

   integer function total(count)
      integer, intent(in) :: count
      call MPI_Allreduce(count, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
   end function total

   subroutine nap(milliseconds)
      integer, intent(in) :: milliseconds
      integer(c_int) :: interrupted
      interrupted = usleep(1000*milliseconds)
   end subroutine nap

   function next_result() result(r)
      type(dole_result) :: r
      call check(dole_next_result(d, r), "there is a result")
   end function next_result

   ! The next result is a success, and holds these default integers.
   subroutine expect_integers(values, what)
      integer, intent(in) :: values(:)
      character(len=*), intent(in) :: what
      type(dole_result) :: r
      integer :: got(size(values))
      r = next_result()
      call check(r%status == DOLE_OK, what//" succeeds: "//r%message)
      call check(dole_count(r, 0) == size(values), what//" has the right size")
      call dole_get(r, got)
      call check(all(got == values), what)
   end subroutine expect_integers

   subroutine expect_outcome(status, what)
      integer, intent(in) :: status
      character(len=*), intent(in) :: what
      type(dole_result) :: r
      r = next_result()
      call check(r%status == status, what//": "//r%message)
   end subroutine expect_outcome
end module checks
