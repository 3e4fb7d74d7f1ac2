! Flang does not compile a gathered array that lacks `target`. gfortran does, so Dole must refuse it.
program no_target
   use mpi
   use dole
   implicit none
   type(dole_distributor) :: d
   character(len=200) :: errmsg
   real :: y(3, 10)
   integer :: stat, ierror

   call MPI_Init(ierror)
   call dole_create(d, MPI_COMM_WORLD)
   call dole_loop_gather(d, y)
   call dole_loop_begin(d, 1, 10, stat, errmsg)
   if (stat /= DOLE_ERR_ARGUMENT) error stop "the loop was not refused"
   if (index(errmsg, "target attribute") == 0) error stop "the message does not give the cure"
   call dole_destroy(d)
   call MPI_Finalize(ierror)
end program no_target
