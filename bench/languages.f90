! The Fortran functions that languages.h declares.
module languages
   use, intrinsic :: iso_c_binding, only: c_double, c_int64_t
   use mpi, only: MPI_COMM_WORLD
   use dole
   implicit none
   private
   public :: fortran_for, fortran_iterator

   interface
      integer(c_int64_t) function language_work(index) bind(c)
         import :: c_int64_t
         integer(c_int64_t), value :: index
      end function
      real(c_double) function language_start_clock() bind(c)
         import :: c_double
      end function
      real(c_double) function language_seconds_since(start) bind(c)
         import :: c_double
         real(c_double), value :: start
      end function
   end interface

contains

   subroutine body(i, y, code)
      integer(c_int64_t), intent(in) :: i
      integer(c_int64_t), intent(out) :: y
      integer, intent(out) :: code
      y = language_work(i - 1)
      code = 0
   end subroutine

   real(c_double) function fortran_for(count, results) bind(c)
      integer(c_int64_t), value :: count
      integer(c_int64_t), intent(out) :: results(count)
      type(dole_distributor) :: d
      real(c_double) :: start
      call dole_create(d, MPI_COMM_WORLD)
      start = language_start_clock()
      call dole_for(d, 1, count, body, results)
      fortran_for = language_seconds_since(start)
      call dole_destroy(d)
   end function

   real(c_double) function fortran_iterator(count, results) bind(c)
      integer(c_int64_t), value :: count
      integer(c_int64_t), intent(out) :: results(count)
      type(dole_distributor) :: d
      real(c_double) :: start
      integer(c_int64_t) :: first, last, i
      call dole_create(d, MPI_COMM_WORLD)
      start = language_start_clock()
      call dole_loop_begin(d, 1, count)
      do while (dole_loop_next(d, first, last))
         do i = first, last
            results(i) = language_work(i - 1)
         end do
      end do
      call dole_loop_end(d, gather=results)
      fortran_iterator = language_seconds_since(start)
      call dole_destroy(d)
   end function

end module
