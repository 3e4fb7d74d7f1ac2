! dole_loop_begin, dole_loop_next and dole_loop_end.
module chunk_cases
   use checks
   implicit none
   private
   public :: run_chunk_cases

   integer, parameter :: n = 57

contains

   subroutine run_chunk_cases()
      call run("chunk bounds", bounds_of_any_kind)
      call run("extreme bounds", extreme_bounds)
      call run("gather types", gather_types, "schedule=static, chunk=3")
      call run("gather sections", gather_sections, "schedule=static, chunk=3")
      call run("gather each step", gather_each_step, "schedule=static, chunk=3")
      call run("stopping early", stopping_early)
   end subroutine run_chunk_cases

   ! Takes chunks of 1..n, and says which indices they held.
   function take_chunks() result(mine)
      logical :: mine(n)
      integer :: first, last
      mine = .false.
      call dole_loop_begin(d, 1, n)
      do while (dole_loop_next(d, first, last))
         mine(first:last) = .true.
      end do
   end function take_chunks

   subroutine bounds_of_any_kind()
      integer(int32) :: first32, last32
      integer(int64) :: first64, last64
      integer :: visits(-5:20), everyone(-5:20)

      visits = 0
      call dole_loop_begin(d, -5_int32, 20_int64)
      do while (dole_loop_next(d, first32, last64))
         visits(first32:last64) = visits(first32:last64) + 1
      end do
      call dole_loop_end(d)
      call dole_loop_begin(d, -5_int64, 20_int32)
      do while (dole_loop_next(d, first64, last32))
         visits(first64:last32) = visits(first64:last32) + 10
      end do
      call dole_loop_end(d)
      call dole_loop_begin(d, -5_int8, 20_int16)
      do while (dole_loop_next(d, first64, last64))
         visits(first64:last64) = visits(first64:last64) + 100
      end do
      call dole_loop_end(d)
      call MPI_Allreduce(visits, everyone, size(visits), MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
      call check(all(everyone == 111), "each index once in each loop")

      call dole_loop_begin(d, 5, -9)
      call check(.not. dole_loop_next(d, first32, last32), "an empty loop has no chunk")
      call check(last32 < first32, "and gives empty bounds")
      call dole_loop_end(d, gather=visits(1:0))
   end subroutine bounds_of_any_kind

   subroutine extreme_bounds()
      integer(int64), parameter :: top = huge(top) - 1
      integer(int32) :: first, last
      integer(int64) :: wide_first, wide_last, i, y(3)
      integer :: count

      count = 0
      call dole_loop_begin(d, huge(first) - 9, huge(first))
      do while (dole_loop_next(d, first, last))
         count = count + (last - first + 1)
      end do
      call dole_loop_end(d)
      call check(total(count) == 10, "a loop up to huge(1_int32)")

      y = 0
      call dole_loop_begin(d, top - 2, top)
      do while (dole_loop_next(d, wide_first, wide_last))
         do i = wide_first, wide_last
            y(i - top + 3) = i
         end do
      end do
      call dole_loop_end(d, gather=y)
      call check(all(y == top - [2, 1, 0]), "a loop up to the limit")
   end subroutine extreme_bounds

   subroutine gather_types()
      real(real32) :: a(n)
      real(real64) :: b(3, n), none(0, n)
      complex(real32) :: c(2, 2, n)
      complex(real64) :: e(2, 1, 1, 3, n)
      integer(int32) :: f(2, 1, 1, 1, 1, 2, n)
      integer(int64) :: g(2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, n)
      integer :: i

      a = own_values(size(a))
      call dole_loop_end(d, gather=a)
      call check(all(nint(a) == [(i, i=1, size(a))]), "real32")
      b = reshape(own_values(size(b)), shape(b))
      call dole_loop_end(d, gather=b)
      call check(all(nint([b]) == [(i, i=1, size(b))]), "real64")
      c = (0, 1)*reshape(own_values(size(c)), shape(c))
      call dole_loop_end(d, gather=c)
      call check(all(nint(aimag([c])) == [(i, i=1, size(c))]), "complex32")
      e = (0, 1)*reshape(own_values(size(e)), shape(e))
      call dole_loop_end(d, gather=e)
      call check(all(nint(aimag([e])) == [(i, i=1, size(e))]), "complex64")
      f = reshape(own_values(size(f)), shape(f))
      call dole_loop_end(d, gather=f)
      call check(all([f] == [(i, i=1, size(f))]), "int32, rank 7")
      g = reshape(own_values(size(g)), shape(g))
      call dole_loop_end(d, gather=g)
      call check(all([g] == [(i, i=1, size(g))]), "int64, rank 15")
      none = reshape(own_values(0), shape(none))
      call dole_loop_end(d, gather=none)
   end subroutine gather_types

   ! Opens a loop. Gives 1, 2, ... count in this rank's slices, and -1 in the others.
   function own_values(count) result(values)
      integer, intent(in) :: count
      integer :: values(count), i
      logical :: mine(n)
      mine = take_chunks()
      values = [(merge(i, -1, mine((i - 1)/(count/n) + 1)), i=1, count)]
   end function own_values

   subroutine gather_sections()
      integer :: y(4, 0:2*n), i
      type(cell), target :: cells(n)
      real(real64), pointer :: densities(:)

      y = 7
      y(2:3, 2*n:2:-2) = reshape(own_values(2*n), [2, n])
      call dole_loop_end(d, gather=y(2:3, 2*n:2:-2))
      call check(all([y(2:3, 2*n:2:-2)] == [(i, i=1, 2*n)]), "a strided, reversed section")
      y(2:3, 2*n:2:-2) = 7
      call check(all(y == 7), "nothing outside it")

      cells%density = 5
      cells%temperature = own_values(n)
      call dole_loop_end(d, gather=cells%temperature)
      call check(all(nint(cells%temperature) == [(i, i=1, n)]), "a component")
      call check(all(nint(cells%density) == 5), "not its neighbour")

      densities => cells%density
      densities = own_values(n)
      call end_with_assumed_shape(densities)
      call check(all(nint(cells%density) == [(i, i=1, n)]), "a pointer, passed on")
   end subroutine gather_sections

   subroutine end_with_assumed_shape(y)
      real(real64), intent(inout) :: y(:)
      call dole_loop_end(d, gather=y)
   end subroutine end_with_assumed_shape

   ! Often enough that some rank sends its part while another still waits for the loop to end.
   subroutine gather_each_step()
      integer :: y(n), step, i
      do step = 1, 200
         y = step*own_values(n)
         call dole_loop_end(d, gather=y)
         call check(all(y == [(step*i, i=1, n)]), "every step is whole")
      end do
   end subroutine gather_each_step

   subroutine stopping_early()
      integer :: first, last, code

      code = 0
      call dole_loop_begin(d, 1, n)
      do while (dole_loop_next(d, first, last))
         if (first > 9 .or. last < 9) cycle
         code = 33
         call dole_loop_set_message(d, "cell 9 is negative   ")
         exit
      end do
      call dole_loop_end(d, code=code, stat=stat, errmsg=errmsg)
      call check(index(errmsg, "33") > 0, "the code reaches every rank")
      call expect(DOLE_ERR_TASK, "cell 9 is negative")

      call dole_loop_begin(d, 1, n)
      call dole_loop_end(d, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_CANCELLED, "")
      call check(total(count(take_chunks())) == n, "the next loop is whole")
      call dole_loop_end(d)
   end subroutine stopping_early
end module chunk_cases
