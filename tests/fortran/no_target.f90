! Flang does not compile a gathered array that lacks `target`. gfortran does, so Dole must refuse it.
! It cannot tell that of a derived type, which must then come out right, however it is optimised.
program no_target
   use mpi
   use dole
   implicit none
   type(dole_distributor) :: d
   character(len=200) :: errmsg
   real :: y(3, 10)
   type :: cell
      integer :: label
   end type cell
   type(cell) :: cells(1000)
   integer :: stat, ierror

   call MPI_Init(ierror)
   call dole_create(d, MPI_COMM_WORLD)
   call dole_loop_gather(d, y)
   call dole_loop_begin(d, 1, 10, stat, errmsg)
   if (stat /= DOLE_ERR_ARGUMENT) error stop "the loop was not refused"
   if (index(errmsg, "target attribute") == 0) error stop "the message does not give the cure"
   call label(cells)
   call dole_destroy(d)
   call MPI_Finalize(ierror)

contains

   subroutine label(cells)
      type(cell), intent(out) :: cells(1000)
      integer :: first, last, i
      cells = cell(0)
      call dole_loop_gather(d, cells)
      call dole_loop_begin(d, 1, size(cells))
      do while (dole_loop_next(d, first, last))
         cells(first:last) = [(cell(i), i=first, last)]
      end do
      call dole_loop_end(d)
      if (any(cells%label /= [(i, i=1, size(cells))])) error stop "a derived type was not gathered"
   end subroutine label
end program no_target
