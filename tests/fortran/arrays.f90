! Loops whose results are logicals or derived types, or have the index in another dimension.
module array_cases
   use checks
   implicit none
   private
   public :: run_array_cases

   integer, parameter :: n = 23

contains

   subroutine run_array_cases()
      call run("dim", index_in_any_dimension)
      call run("dim at a loop's end", dim_at_the_end, "schedule=static, chunk=2")
      call run("a wrong dim", wrong_dim)
      call run("logical results", logical_results)
      call run("records", records)
      call run("records in sections", records_in_sections)
   end subroutine run_array_cases

   subroutine row(i, y, code)
      integer(int64), intent(in) :: i
      integer, intent(out) :: y(:), code
      integer :: j
      y = [(100*int(i) + j, j=1, size(y))]
      code = 0
   end subroutine row

   subroutine plane(i, y, code)
      integer(int64), intent(in) :: i
      integer, intent(out) :: y(:, :), code
      y = reshape(100*int(i) + [1, 2, 3, 4, 5, 6], [2, 3])
      code = merge(0, 1, all(shape(y) == [2, 3]))
   end subroutine plane

   subroutine planes(first, last, y, code)
      integer(int64), intent(in) :: first, last
      integer, intent(out) :: y(:, first:, :), code
      integer(int64) :: i
      do i = first, last
         call plane(i, y(:, i, :), code)
      end do
      if (ubound(y, 2) /= last) code = 2
   end subroutine planes

   subroutine index_in_any_dimension()
      integer :: square(n, n), middle(2, n, 3), again(2, n, 3), shape_only(1, 2), i, j

      call dole_for(d, 1, n, row, square, dim=1)
      call check(all([square] == [((100*i + j, i=1, n), j=1, n)]), "rows of a square")
      call dole_for(d, 1, n, row, square, dim=2)
      call check(all([square] == [((100*i + j, j=1, n), i=1, n)]), "its columns")
      call dole_for(d, 1, n, plane, middle, dim=2)
      call check(all([(middle(:, i, :), i=1, n)] == [((100*i + j, j=1, 6), i=1, n)]), "the middle")
      call dole_for_range(d, 1, n, planes, again, dim=2)
      call check(all(again == middle), "a range's body has the index where the array has it")

      square = 0
      call dole_for(d, 1, 5, row, square(3:11:2, 4:5), dim=1)
      call check(all(square(3:11:2, 5) == [(100*i + 2, i=1, 5)]), "a section")
      call check(count(square /= 0) == 10, "nothing outside it")
      shape_only = -1
      if (rank == 0) call dole_for(d, 1, n, row, square(:, :2), dim=1)
      if (rank /= 0) call dole_for(d, 1, n, row, shape_only, receive=.false., dim=1)
      call check(all(shape_only == -1) .and. (rank /= 0 .or. square(n, 2) == 100*n + 2), "receive=")
      call dole_for(d, 1, 0, row, square(1:0, :), dim=1)
   end subroutine index_in_any_dimension

   subroutine dim_at_the_end()
      integer :: square(n, n), first, last, i, j
      logical :: odd(n)
      square = 0
      call dole_loop_begin(d, 1, n)
      do while (dole_loop_next(d, first, last))
         square(first:last, :) = reshape([((100*i + j, i=first, last), j=1, n)], [last - first + 1, n])
      end do
      call dole_loop_end(d, gather=square, dim=1)
      call check(all([square] == [((100*i + j, i=1, n), j=1, n)]), "rows")

      odd = .false.
      call dole_loop_begin(d, 1, n)
      do while (dole_loop_next(d, first, last))
         odd(first:last) = [(btest(i, 0), i=first, last)]
      end do
      call dole_loop_end(d, gather=odd)
      call check(all(odd .eqv. [(btest(i, 0), i=1, n)]), "logicals")
   end subroutine dim_at_the_end

   subroutine wrong_dim()
      integer :: y(n, 3)
      y = 0
      call dole_for(d, 1, n, row, y, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "pass dim=1")
      call dole_for(d, 1, 3, row, y, dim=1, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "pass dim=2")
      call dole_for(d, 1, n, row, y, dim=merge(3, 1, rank == ranks - 1), stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "dim is 3, but results has rank 2")
      call dole_for(d, 1, n, row, y, dim=0, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "dim is 0")
      call check(all(y == 0), "nothing ran")
   end subroutine wrong_dim

   subroutine is_odd(i, y, code)
      integer(int64), intent(in) :: i
      logical, intent(out) :: y
      integer, intent(out) :: code
      y = btest(i, 0)
      code = 0
   end subroutine is_odd

   subroutine bits(first, last, y, code)
      integer(int64), intent(in) :: first, last
      logical, intent(out) :: y(first:, 0:)
      integer, intent(out) :: code
      integer(int64) :: i
      do i = first, last
         y(i, :) = btest(i, [0, 1, 2])
      end do
      code = 0
   end subroutine bits

   subroutine logical_results()
      logical :: odd(n), table(n, 3)
      integer :: i, k
      call dole_for(d, 1, n, is_odd, odd)
      call check(all(odd .eqv. [(btest(i, 0), i=1, n)]), "one for each index")
      call dole_for_range(d, 1, n, bits, table, dim=1)
      call check(all([table] .eqv. [((btest(i, k), i=1, n), k=0, 2)]), "a row for each")
   end subroutine logical_results

   subroutine one_particle(i, p, code)
      integer(int64), intent(in) :: i
      type(particle), intent(out) :: p
      integer, intent(out) :: code
      p = particle(real(i, real64), 2, int(i))
      code = 0
   end subroutine one_particle

   subroutine two_particles(i, p, code)
      integer(int64), intent(in) :: i
      type(particle), intent(out) :: p(2)
      integer, intent(out) :: code
      call one_particle(i, p(1), code)
      call one_particle(-i, p(2), code)
   end subroutine two_particles

   subroutine many_particles(first, last, p, code)
      integer(int64), intent(in) :: first, last
      type(particle), intent(out) :: p(first:last, 2)
      integer, intent(out) :: code
      integer(int64) :: i
      do i = first, last
         call one_particle(i, p(i, 1), code)
         call one_particle(-i, p(i, 2), code)
      end do
   end subroutine many_particles

   subroutine records()
      type(particle) :: swarm(0:n - 1), rows(n, 2)
      type(particle), allocatable :: columns(:, :)
      character(len=4) :: words(n)
      integer :: i

      call dole_for(d, 1, n, one_particle, records=swarm)
      call check(all(swarm%label == [(i, i=1, n)] .and. nint(swarm%mass) == 2), "one for each index")
      allocate (columns(2, n))
      call dole_for(d, 1, n, two_particles, records=columns)
      call check(all([columns%label] == [(i, -i, i=1, n)]), "two for each")
      call dole_for_range(d, 1, n, many_particles, records=rows, dim=1)
      call check(all(rows%label == transpose(columns%label)), "ranges of rows")
      call dole_for(d, 1, 0, one_particle, records=swarm(1:0))
      call dole_for(d, 1, n, one_particle, records=words, stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "put the string in a derived type")
   end subroutine records

   subroutine records_in_sections()
      type(particle) :: swarm(2*n)
      type(cell) :: cells(n)
      integer :: i, length

      swarm%label = 0
      call dole_for(d, 1, n, one_particle, records=swarm(2*n:2:-2))
      call check(all(swarm%label == [(0, i, i=n, 1, -1)]), "a strided, reversed section")

      do length = 1, n, n - 1
         cells = cell(5, 6, particle(0, 0, 0))
         call dole_for(d, 1, length, one_particle, records=cells(:length)%tracer, stat=stat, &
                       errmsg=errmsg)
         if (stat == DOLE_OK) then
            call check(all(cells(:length)%tracer%label == [(i, i=1, length)]), "a component")
         else
            call expect(DOLE_ERR_ARGUMENT, "gfortran cannot pass a component")
         end if
         call check(all(nint(cells%density) == 5), "is right or refused")
      end do
   end subroutine records_in_sections
end module array_cases
