! dole_loop_gather and dole_loop_combine. This file is compiled with -O3, under which a compiler
! that is not told of Dole's writes keeps old values in registers.
module output_cases
   use checks
   implicit none
   private
   public :: run_output_cases

   integer, parameter :: n = 37

contains

   subroutine run_output_cases()
      call run("gathered numbers", gathered_numbers)
      call run("gathered sections", gathered_sections)
      call run("other gathered types", other_types)
      call run("each op", each_op)
      call run("the bits of sums", bits_of_sums)
      call run("a large tally", large_tally)
      call run("rows of a square", rows_of_a_square)
      call run("rows of a square, dealt out", rows_of_a_square, "schedule=static, chunk=3")
      call run("bad outputs", bad_outputs)
      call run("outputs with gaps", gaps)
   end subroutine run_output_cases

   subroutine gathered_numbers()
      real(real32), target :: a(-3:n - 4)
      real(real64), allocatable, target :: rows(:, :)
      complex(real64), target :: middle(2, n, 3)
      integer, target :: square(n, n), none(0, n)
      integer(int64), pointer :: deep(:, :, :, :, :, :, :)
      integer :: first, last, i, j, step

      allocate (rows(n, 3), deep(1, 2, 1, 1, n, 1, 2))
      do step = 1, 3
         call dole_loop_gather(d, a)
         call dole_loop_gather(d, rows, dim=1)
         call dole_loop_gather(d, middle, 2)
         call dole_loop_gather(d, square)
         call dole_loop_gather(d, none)
         call dole_loop_gather(d, deep, dim=5)
         call dole_loop_begin(d, 11, n + 10)
         do while (dole_loop_next(d, first, last))
            do i = first - 10, last - 10
               a(i - 4) = real(step*i, real32)
               rows(i, :) = step*i*[1, 2, 3]
               middle(:, i, :) = (0, 1)*reshape(step*i + [1, 2, 3, 4, 5, 6], [2, 3])
               square(:, i) = [(step*i - 100*j, j=1, n)]
               deep(1, :, 1, 1, i, 1, :) = reshape(step*i*[1, 2, 3, 4], [2, 2])
            end do
         end do
         call dole_loop_end(d)
         call check(all(nint(a) == [(step*i, i=1, n)]), "rank 1")
         call check(all(nint([rows]) == [((step*i*j, i=1, n), j=1, 3)]), "dim=1")
         call check(all(nint(aimag([(middle(:, i, :), i=1, n)])) == [((step*i + j, j=1, 6), i=1, n)]), &
                    "dim=2")
         call check(all([square] == [((step*i - 100*j, j=1, n), i=1, n)]), "a square's columns")
         call check(all([(deep(:, :, :, :, i, :, :), i=1, n)] == [((step*i*j, j=1, 4), i=1, n)]), "rank 7")
      end do
      deallocate (deep)

      call dole_loop_gather(d, rows(1:0, :), dim=1)
      call dole_loop_begin(d, 1, 0)
      call check(.not. dole_loop_next(d, first, last), "an empty loop")
      call dole_loop_end(d)
   end subroutine gathered_numbers

   ! As in a code whose arrays are declared for the largest case.
   subroutine gathered_sections()
      integer, target :: force(0:2*n, 6), columns(3, 2*n), i, j
      force = -1
      columns = -1
      call fill(force(1:n, ::2), columns(:, 2:n + 1))
      call check(all([force(1:n, ::2)] == [((i*j, i=1, n), j=1, 3)]), "a section of rows")
      call check(all([columns(:, 2:n + 1)] == [((i*j, j=1, 3), i=1, n)]), "a section of columns")
      call check(count(force >= 0) + count(columns >= 0) == 6*n, "nothing outside them")
   end subroutine gathered_sections

   subroutine fill(rows, columns)
      integer, target, intent(inout) :: rows(:, :), columns(:, :)
      integer :: first, last, i
      call dole_loop_gather(d, rows, dim=1)
      call dole_loop_gather(d, columns)
      call dole_loop_begin(d, 1, n)
      do while (dole_loop_next(d, first, last))
         do i = first, last
            rows(i, :) = i*[1, 2, 3]
            columns(:, i) = rows(i, :)
         end do
      end do
      call dole_loop_end(d)
   end subroutine fill

   subroutine other_types()
      logical, target :: odd(n), bits(n, 2)
      type(particle), target :: swarm(n), rows(n + 2, 2)
      type(cell), allocatable, target :: pairs(:, :)
      character(len=5), target :: names(n)
      integer(int8), target :: small(n)
      integer :: first, last, i

      allocate (pairs(2, n))
      call dole_loop_gather(d, odd)
      call dole_loop_gather(d, bits, dim=1)
      call dole_loop_gather(d, swarm)
      call dole_loop_gather(d, rows(:n, :), dim=1)
      call dole_loop_gather(d, pairs)
      call dole_loop_gather(d, names)
      call dole_loop_gather(d, small)
      call dole_loop_begin(d, 1, n)
      do while (dole_loop_next(d, first, last))
         do i = first, last
            odd(i) = btest(i, 0)
            bits(i, :) = btest(i, [1, 2])
            swarm(i) = particle(0, 1, i)
            rows(i, :)%label = [i, -i]
            pairs(:, i)%tracer%label = [2*i, 3*i]
            names(i) = repeat(achar(64 + i), 5)
            small(i) = int(i, int8)
         end do
      end do
      call dole_loop_end(d)
      call check(all(odd .eqv. [(btest(i, 0), i=1, n)]), "logicals")
      call check(all(bits(:, 2) .eqv. [(btest(i, 2), i=1, n)]), "rows of logicals")
      call check(all(swarm%label == [(i, i=1, n)] .and. nint(swarm%mass) == 1), "a derived type")
      call check(all(rows(:n, 2)%label == -swarm%label), "its rows")
      call check(all(pairs(2, :)%tracer%label == 3*swarm%label), "its columns")
      call check(all([(names(i) == repeat(achar(64 + i), 5), i=1, n)]), "strings")
      call check(all(small == swarm%label), "bytes")
   end subroutine other_types

   subroutine each_op()
      type(cell), target :: totals
      real(real32), target :: lowest(2)
      complex(real64), target :: turned
      integer(int64), target :: highest, histogram(2, 3)
      logical, target :: all_small(2), any_seven(2)
      integer :: first, last, i

      totals%density = 99
      highest = 99
      call dole_loop_combine(d, totals%density)
      call dole_loop_combine(d, lowest, DOLE_MIN)
      call dole_loop_combine(d, turned, op=DOLE_PRODUCT)
      call dole_loop_combine(d, highest, op=DOLE_MAX)
      call dole_loop_combine(d, histogram)
      call dole_loop_combine(d, all_small, DOLE_AND)
      call dole_loop_combine(d, any_seven, DOLE_OR)
      call dole_loop_begin(d, 1, 30)
      do while (dole_loop_next(d, first, last))
         do i = first, last
            totals%density = totals%density + i
            lowest = min(lowest, real([i, 100 - i]))
            turned = turned*(0, 1)
            highest = max(highest, -5_int64 - i)
            histogram(1 + mod(i, 2), 1 + mod(i, 3)) = histogram(1 + mod(i, 2), 1 + mod(i, 3)) + 1
            all_small = all_small .and. i <= [30, 29]
            any_seven = any_seven .or. i == [7, 77]
         end do
      end do
      call dole_loop_end(d)
      call check(nint(totals%density) == 465, "a sum starts from 0")
      call check(all(nint(lowest) == [1, 70]) .and. highest == -6, "the least and the greatest")
      call check(abs(turned + 1) < 1e-15, "a product")
      call check(all(histogram == 5), "an array")
      call check(all([all_small, any_seven] .eqv. [.true., .false., .true., .false.]), "logicals")
   end subroutine each_op

   ! Terms of very different sizes, so that another order of addition gives other bits.
   subroutine tally(on, histories, mesh, energy, chunks)
      type(dole_distributor), intent(inout) :: on
      integer, intent(in) :: histories
      real(real64), target, intent(out) :: mesh(:), energy
      integer, intent(out) :: chunks
      integer :: first, last, i, place

      chunks = 0
      call dole_loop_combine(on, mesh)
      call dole_loop_combine(on, energy)
      call dole_loop_begin(on, 1, histories)
      do while (dole_loop_next(on, first, last))
         chunks = chunks + 1
         do i = first, last
            place = 1 + mod(i*7919, size(mesh))
            mesh(place) = mesh(place) + 1.0_real64/i
            energy = energy + (-1.1_real64)**mod(i, 300)/i
         end do
      end do
      call dole_loop_end(on)
   end subroutine tally

   subroutine expect_bits_of_one_rank(histories, cells, chunks)
      integer, intent(in) :: histories, cells
      integer, intent(out) :: chunks
      type(dole_distributor) :: alone
      real(real64), allocatable :: sums(:, :)
      integer :: i

      allocate (sums(0:cells, 2))
      call tally(d, histories, sums(1:, 1), sums(0, 1), chunks)
      call dole_create(alone, MPI_COMM_SELF)
      call tally(alone, histories, sums(1:, 2), sums(0, 2), chunks)
      call dole_destroy(alone)
      call check(all(transfer(sums(:, 1), [0_int64]) == transfer(sums(:, 2), [0_int64])), &
                 "all ranks give the bits of one")
      call check(abs(sum(sums(1:, 1)) - sum([(1.0_real64/i, i=1, histories)])) < 1e-10, "the sum")
   end subroutine expect_bits_of_one_rank

   subroutine bits_of_sums()
      integer :: chunks
      call expect_bits_of_one_rank(20000, 7, chunks)
      call check(chunks > 100, "small sums have blocks enough to balance")
   end subroutine bits_of_sums

   subroutine large_tally()
      integer :: chunks
      call expect_bits_of_one_rank(200000, 2**17, chunks)
      call check(chunks <= 512, "a megabyte is not joined thousands of times")
   end subroutine large_tally

   subroutine rows_of_a_square()
      integer, target :: y(n, n)
      type(particle), target :: two_arrays(2*n)
      integer :: first, last, i, attempt

      do attempt = 1, 2
         y = 0
         if (attempt == 1) call dole_loop_gather(d, y)
         if (attempt == 2) call dole_loop_gather(d, y, dim=1)
         call dole_loop_begin(d, 1, n)
         do while (dole_loop_next(d, first, last))
            do i = first, last
               y(i, :i) = i
            end do
         end do
         call dole_loop_end(d, stat=stat, errmsg=errmsg)
         if (attempt == 1 .and. stat /= DOLE_OK) then
            call expect(DOLE_ERR_ARGUMENT, "dim=1 for y(i, :)")
         else
            call check(stat == DOLE_OK .and. sum(y) == n*(n + 1)*(2*n + 1)/6, "right, or refused")
         end if
      end do

      two_arrays%label = 0
      call dole_loop_gather(d, two_arrays(:n))
      call dole_loop_gather(d, two_arrays(n + 1:))
      call dole_loop_begin(d, 1, n)
      do while (dole_loop_next(d, first, last))
         two_arrays(first:last)%label = 1
         two_arrays(n + first:n + last)%label = 2
      end do
      call dole_loop_end(d, stat=stat, errmsg=errmsg)
      call check(stat == DOLE_ERR_ARGUMENT .or. sum(two_arrays%label) == 3*n, "arrays end to end")
   end subroutine rows_of_a_square

   ! The loop is refused on every rank, and the next has no outputs.
   subroutine expect_refusal(words, length)
      character(len=*), intent(in) :: words
      integer, intent(in) :: length
      integer :: first, last
      call dole_loop_begin(d, 1, length, stat, errmsg)
      call expect(DOLE_ERR_ARGUMENT, words)
      call dole_loop_begin(d, 1, 1000)
      do while (dole_loop_next(d, first, last))
      end do
      call dole_loop_end(d)
   end subroutine expect_refusal

   subroutine bad_outputs()
      real, target :: y(n, 3), x
      complex, target :: z
      logical, target :: flag
      type(particle), target :: swarm(n + 1)
      type(dole_distributor) :: never_created
      logical :: odd

      odd = rank == ranks - 1
      call dole_loop_combine(d, x)
      if (odd) call dole_loop_gather(d, y)
      if (.not. odd) call dole_loop_gather(d, y, dim=1)
      call expect_refusal("pass dim=1", n)
      call dole_loop_gather(d, y, dim=3)
      call expect_refusal("dim is 3", n)
      call dole_loop_gather(d, swarm)
      call expect_refusal("38 elements in a row", n)
      call dole_loop_combine(d, z, DOLE_MAX)
      call expect_refusal("not complex", n)
      call dole_loop_combine(d, flag)
      call expect_refusal("DOLE_AND or DOLE_OR", n)
      if (ranks > 1) then
         if (odd) call dole_loop_combine(d, x)
         call expect_refusal("output", n)
      end if

      call dole_loop_begin(d, 1, 0)
      if (odd) call dole_loop_combine(d, x)
      call dole_loop_end(d, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "before dole_loop_begin")
      call dole_loop_combine(never_created, x, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "dole_create")
   end subroutine bad_outputs

   subroutine gaps()
      real(real64), target :: y(4, 2*n)
      type(cell), target :: cells(n)
      integer :: first, last

      call dole_loop_gather(d, y(:2, :n))
      call expect_refusal("has gaps", n)
      call dole_loop_gather(d, y(:, ::2))
      call expect_refusal("has gaps", n)
      call dole_loop_gather(d, y(:, n:1:-1))
      call expect_refusal("reversed", n)
      call dole_loop_gather(d, y(:, 3:1:-1), dim=1)
      call expect_refusal("reversed", 4)
      call dole_loop_combine(d, y(1, :))
      call expect_refusal("not contiguous", n)
      call dole_loop_gather(d, cells%temperature)
      call expect_refusal("", n)
      call dole_loop_combine(d, cells%temperature)
      call expect_refusal("", n)
      call dole_loop_gather(d, cells%tracer)
      call expect_refusal("contiguous section", n)

      ! One element has no stride that would give a component away.
      cells = cell(5, 6, particle(0, 0, 0))
      call dole_loop_combine(d, cells(1:1)%temperature)
      call dole_loop_begin(d, 1, 9, stat)
      if (stat == DOLE_OK) then
         do while (dole_loop_next(d, first, last))
            cells(1)%temperature = cells(1)%temperature + (last - first + 1)
         end do
         call dole_loop_end(d)
         call check(nint(cells(1)%temperature) == 9, "a component of one element")
      end if
      call check(nint(cells(1)%density) == 5, "is right or refused")
   end subroutine gaps
end module output_cases
