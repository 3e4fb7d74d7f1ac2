! dole_for and dole_for_range.
module callback_cases
   use checks
   implicit none
   private
   public :: run_callback_cases

   integer :: calls

contains

   subroutine run_callback_cases()
      call run("no results", no_results)
      call run("results", results_of_each_type)
      call run("results in sections", results_in_sections)
      call run("results on one rank", results_on_one_rank)
      call run("failures", failures, "on_error=continue, retries=1")
      call run("OpenMP", openmp, "schedule=dynamic, chunk=50")
      call run("nested distributors", nested_distributors)
   end subroutine run_callback_cases

   subroutine add_index(i, code)
      integer(int64), intent(in) :: i
      integer, intent(out) :: code
      calls = calls + int(i)
      code = 0
   end subroutine add_index

   subroutine add_range(first, last, code)
      integer(int64), intent(in) :: first, last
      integer, intent(out) :: code
      calls = calls + int((first + last)*(last - first + 1)/2)
      code = 0
   end subroutine add_range

   subroutine no_results()
      calls = 0
      errmsg = "untouched"
      stat = -7
      call dole_for(d, -3, 100_int64, add_index, stat, errmsg)
      call check(stat == DOLE_OK .and. errmsg == "untouched", "success sets stat alone")
      call check(total(calls) == 5044, "both bounds are included")
      calls = 0
      call dole_for_range(d, -3_int64, 100, add_range)
      call dole_for(d, 9, 8, add_index)
      call check(total(calls) == 5044, "in ranges too")
   end subroutine no_results

   subroutine scalar_real32(i, y, code)
      integer(int64), intent(in) :: i
      real(real32), intent(out) :: y
      integer, intent(out) :: code
      y = real(i, real32)
      code = 0
   end subroutine scalar_real32

   subroutine column_real64(i, y, code)
      integer(int64), intent(in) :: i
      real(real64), intent(out) :: y(:)
      integer, intent(out) :: code
      integer :: j
      y = [(real(100*i + j, real64), j=1, size(y))]
      code = 0
   end subroutine column_real64

   subroutine matrix_complex32(i, y, code)
      integer(int64), intent(in) :: i
      complex(real32), intent(out) :: y(:, :)
      integer, intent(out) :: code
      y = 0
      y(2, 1) = cmplx(i, -i, real32)
      code = merge(0, 1, all(shape(y) == [2, 3]))
   end subroutine matrix_complex32

   subroutine range_complex64(first, last, y, code)
      integer(int64), intent(in) :: first, last
      complex(real64), intent(out) :: y(:, first:)
      integer, intent(out) :: code
      integer(int64) :: i
      do i = first, last
         y(:, i) = [cmplx(i, 0, real64), cmplx(0, i, real64)]
      end do
      code = merge(0, 1, ubound(y, 2) == last)
   end subroutine range_complex64

   subroutine rank_14_int32(i, y, code)
      integer(int64), intent(in) :: i
      integer(int32), intent(out) :: y(:, :, :, :, :, :, :, :, :, :, :, :, :, :)
      integer, intent(out) :: code
      y = int(i, int32)*size(y, 1) + size(y, 14)
      code = 0
   end subroutine rank_14_int32

   subroutine squares(first, last, y, code)
      integer(int64), intent(in) :: first, last
      integer(int64), intent(out) :: y(first:)
      integer, intent(out) :: code
      integer(int64) :: i
      !$omp parallel do num_threads(2)
      do i = first, last
         y(i) = i*i
      end do
      code = 0
   end subroutine squares

   subroutine results_of_each_type()
      real(real32) :: a(-4:30)
      real(real64) :: b(3, 30)
      complex(real32) :: c(2, 3, 30)
      complex(real64) :: e(2, 30)
      integer(int32) :: f(3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 30)
      integer :: i, j

      call dole_for(d, -4, 30, scalar_real32, a)
      call check(all(nint(a) == [(i, i=-4, 30)]), "real32")
      call dole_for(d, 1, 30, column_real64, results=b)
      call check(all(nint([b]) == [((100*i + j, j=1, 3), i=1, 30)]), "real64")
      call dole_for(d, 1, 30, matrix_complex32, c)
      call check(all(nint(aimag([c])) == [([0, -i, 0, 0, 0, 0], i=1, 30)]), "complex32")
      call dole_for_range(d, 11, 40, range_complex64, e)
      call check(all(nint(aimag([e])) == [([0, i], i=11, 40)]), "complex64")
      call dole_for(d, 1, 30, rank_14_int32, f)
      call check(all([f] == [((3*i + 2, j=1, 6), i=1, 30)]), "int32, rank 15")
      call dole_for(d, 1, 0, column_real64, b(:, 1:0))
      call dole_for(d, 1, 30, column_real64, b(1:0, :))
   end subroutine results_of_each_type

   subroutine results_in_sections()
      real(real64) :: y(4, 20)
      type(particle) :: swarm(10)
      integer :: i, j
      y = -1
      call dole_for(d, 1, 10, column_real64, y(::3, 2::2))
      call check(all(nint([y(::3, 2::2)]) == [((100*i + j, j=1, 2), i=1, 10)]), "a section")
      call check(count(y < 0) == 60, "nothing outside it")
      swarm%mass = 2
      call dole_for_range(d, 1, 10, labels, swarm%label)
      call check(all(swarm%label == [(i, i=1, 10)] .and. nint(swarm%mass) == 2), "a component")
   end subroutine results_in_sections

   subroutine labels(first, last, y, code)
      integer(int64), intent(in) :: first, last
      integer, intent(out) :: y(:)
      integer, intent(out) :: code
      integer :: i
      y = [(i, i=int(first), int(last))]
      code = 0
   end subroutine labels

   subroutine results_on_one_rank()
      real(real64), allocatable :: y(:, :)
      integer :: i
      allocate (y(2, merge(50, 1, rank == ranks - 1)), source=-1.0_real64)
      call dole_for(d, 1, 50, column_real64, y, receive=rank == ranks - 1)
      if (rank == ranks - 1) then
         call check(all(nint(y(2, :)) == [(100*i + 2, i=1, 50)]), "the rank that receives")
      else
         call check(all(y < 0), "the others' arrays are left alone")
      end if
   end subroutine results_on_one_rank

   subroutine fail_at_7_and_20(i, y, code)
      integer(int64), intent(in) :: i
      integer, intent(out) :: y, code
      calls = calls + 1
      y = int(i)
      code = merge(100 + y, 0, i == 7 .or. i == 20)
      if (i == 7) call dole_loop_set_message(d, "100% unlucky")
   end subroutine fail_at_7_and_20

   subroutine failures()
      type(dole_failure), allocatable :: failed(:)
      integer :: y(20), i
      character(len=5) :: short

      calls = 0
      call dole_for(d, 1, 20, fail_at_7_and_20, y, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_TASK, "100% unlucky")
      call check(total(calls) == 22, "each failure is retried once")
      allocate (failed, source=dole_loop_failures(d))
      call check(size(failed) == 2, "two failures")
      call check(all(failed%first == [7, 20] .and. failed%last == [7, 20]), "inclusive bounds")
      call check(all(failed%code == [107, 120]), "their codes")
      call check(all(y(8:19) == [(i, i=8, 19)]), "the rest is delivered")

      short = ""
      call dole_for(d, 1, 20, fail_at_7_and_20, y, stat=stat, errmsg=short)
      call check(stat == DOLE_ERR_TASK .and. short /= "", "a short errmsg is filled")
      call dole_for(d, 1, 6, fail_at_7_and_20, y(:6))
      call check(size(dole_loop_failures(d)) == 0, "no failures after a good loop")
   end subroutine failures

   subroutine openmp()
      integer(int64) :: y(300), i
      call dole_for_range(d, 1, 300, squares, y)
      call check(all(y == [(i*i, i=1, 300)]), "threads share a range")
   end subroutine openmp

   subroutine inner_loop(i, y, code)
      integer(int64), intent(in) :: i
      integer, intent(out) :: y, code
      type(dole_distributor) :: inner
      integer :: parts(i)
      call dole_create(inner, MPI_COMM_SELF)
      call dole_for_range(inner, 1, i, labels, parts, stat=code)
      call dole_destroy(inner)
      y = sum(parts)
   end subroutine inner_loop

   subroutine nested_distributors()
      integer :: y(4)
      call dole_for(d, 1, 4, inner_loop, y)
      call check(all(y == [1, 3, 6, 10]), "a callback runs a loop of its own")
   end subroutine nested_distributors
end module callback_cases
