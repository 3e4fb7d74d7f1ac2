! Makes the error that its argument names, without stat=. aborts.sh checks how the job ends.
program aborts
   use mpi
   use dole
   implicit none
   type(dole_distributor) :: d
   type(dole_kind) :: undefined
   character(len=20) :: error
   character(len=200) :: errmsg
   integer :: ierror, rank, first, last
   real :: y(4), columns(2, 4)
   external :: explicit_shape

   call get_command_argument(1, error)
   if (error == "early") call dole_create(d, MPI_COMM_WORLD)
   call MPI_Init(ierror)
   call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
   call dole_create(d, MPI_COMM_WORLD)

   if (error == "local" .and. rank == 1) call dole_insert(d, undefined, errmsg=errmsg)
   if (error == "external") call dole_for(d, 1, 4, explicit_shape, columns)
   y = 0
   call dole_loop_begin(d, 1, 4)
   do while (dole_loop_next(d, first, last))
   end do
   call dole_loop_end(d, gather=y(:merge(3, 4, error == "collective" .and. rank == 1)))

   call dole_destroy(d)
   print "(a)", "reached the end"
   call MPI_Finalize(ierror)
end program aborts

subroutine explicit_shape(i, y, code)
   use, intrinsic :: iso_fortran_env, only: int64
   implicit none
   integer(int64), intent(in) :: i
   real, intent(out) :: y(2)
   integer, intent(out) :: code
   y = real(i)
   code = 0
end subroutine explicit_shape
