program sum_of_squares
   use mpi
   use dole
   implicit none
   type(dole_distributor) :: d
   integer :: squares(0:99), first, last, i, ranks, status, ierror
   character(500) :: message

   call MPI_Init(ierror)
   call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
   call dole_create(d, MPI_COMM_WORLD, stat=status, errmsg=message)
   if (status == 0) then
      call dole_loop_begin(d, 0, 99)
      do while (dole_loop_next(d, first, last))
         squares(first:last) = [(i*i, i=first, last)]
      end do
      call dole_loop_end(d, gather=squares)
      call dole_destroy(d)
      print '("sum ", i0, " on ", i0, " ranks")', sum(squares), ranks
   else
      print '("status ", i0, ": ", a)', status, trim(message)
   end if
   call MPI_Finalize(ierror)
end program sum_of_squares
