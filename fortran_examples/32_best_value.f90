! A branch and bound for the shortest Golomb ruler: marks whose distances all differ. A length that
! one rank finds prunes the search on all. With 9 marks the shortest is 44 (OEIS A003022).
!
!    mpif90 -O2 32_best_value.f90 $(pkg-config --cflags --libs dole) -o best_value
!    mpiexec -n 4 ./best_value
module rulers
   use, intrinsic :: iso_fortran_env, only: int64
   use dole
   implicit none
   integer, parameter :: marks = 9, longest = 63
   type(dole_distributor) :: d
contains
   ! Bit k of `behind` is a mark k before the last, and of `used`, a distance that is taken.
   recursive subroutine extend(placed, length, behind, used)
      integer, intent(in) :: placed, length
      integer(int64), intent(in) :: behind, used
      integer :: left, gap
      left = marks - placed
      if (left == 0) call dole_best_offer(d, length)
      do gap = 1, merge(longest, 0, left > 0)
         if (length + gap + left*(left - 1)/2 >= dole_best(d)) exit
         if (iand(shiftl(behind, gap), used) == 0) call extend(placed + 1, length + gap, &
            ibset(shiftl(behind, gap), 0), ior(used, shiftl(behind, gap)))
      end do
   end subroutine extend

   subroutine search(second_mark, code)
      integer(int64), intent(in) :: second_mark
      integer, intent(out) :: code
      call extend(2, int(second_mark), ibset(1_int64, second_mark), ibset(0_int64, second_mark))
      code = 0
   end subroutine search
end module rulers

program best_value
   use mpi
   use rulers
   implicit none
   integer :: shortest, ierror

   call MPI_Init(ierror)
   call dole_create(d, MPI_COMM_WORLD)
   call dole_best_reset(d, longest + 1)
   call dole_for(d, 1, longest, search)
   shortest = nint(dole_best(d))
   if (dole_is_manager(d)) print "(a, i0)", "the shortest ruler has length ", shortest
   call dole_destroy(d)
   call MPI_Finalize(ierror)
   if (shortest /= 44) error stop "wrong length"
end program best_value
