! A serializer in place of a lock: tasks on any rank append to one file, one at a time.
!
!    mpif90 -O2 21_serializer.f90 $(pkg-config --cflags --libs dole) -o serializer
!    mpiexec -n 4 ./serializer
module logbook
   use dole
   implicit none
   character(len=*), parameter :: path = "serializer_example.log"
contains
   subroutine append_line(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      integer :: number, unit
      call dole_get(task, number)
      open (newunit=unit, file=path, position="append", iostat=code)
      if (code /= 0) return
      write (unit, *) number
      close (unit, iostat=code)
   end subroutine append_line
end module logbook

program serializer
   use mpi_f08
   use logbook
   implicit none
   integer, parameter :: n = 50
   type(dole_distributor) :: d
   type(dole_kind) :: append
   type(dole_serializer) :: file
   integer :: numbers(n), unit, i

   call MPI_Init()
   call dole_create(d, MPI_COMM_WORLD)
   call dole_register(d, "append", append_line, append)
   call dole_serializer_create(d, 1, file)
   if (dole_is_manager(d)) then
      open (newunit=unit, file=path, status="replace")
      close (unit)
      do i = 1, n
         call dole_insert(d, append, i, rules=[dole_rule_in_order(file)])
      end do
   end if
   call dole_finish(d)

   if (dole_is_manager(d)) then
      open (newunit=unit, file=path)
      read (unit, *) numbers
      close (unit, status="delete")
      if (any(numbers /= [(i, i=1, n)])) error stop "lines are missing or out of order"
      print "(i0, a)", n, " lines, in order"
   end if
   call dole_destroy(d)
   call MPI_Finalize()
end program serializer
