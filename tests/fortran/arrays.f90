! Loops whose results are logicals or derived types, or have the index in another dimension.
module array_cases
   use checks
   implicit none
   private
   public :: run_array_cases

   integer, parameter :: n = 23

   type :: tag
      integer :: label = 0
   end type tag

   type, extends(tag) :: long_tag
      integer :: serial = 7
   end type long_tag

contains

   subroutine run_array_cases()
      call run("dim", index_in_any_dimension)
      call run("dim at a loop's end", dim_at_the_end, "schedule=static, chunk=2")
      call run("a wrong dim", wrong_dim)
      call run("logical results", logical_results)
      call run("records", records)
      call run("records in sections", records_in_sections)
      call run("components in every call", components)
      call run("polymorphic records", polymorphic_records)
      call run("components that are numbers", numeric_components)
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
         call right_or_refused(all(cells(:length)%tracer%label == [(i, i=1, length)]), "a component")
         call check(all(nint(cells%density) == 5), "is right or refused")
      end do
   end subroutine records_in_sections

   subroutine set_tag(i, t, code)
      integer(int64), intent(in) :: i
      type(tag), intent(out) :: t
      integer, intent(out) :: code
      t%label = int(i)
      code = 0
   end subroutine set_tag

   subroutine double_tag(t, code)
      type(tag), intent(inout) :: t
      integer, intent(out) :: code
      t%label = 2*t%label
      code = 0
   end subroutine double_tag

   subroutine copy_tag(from, to, code)
      type(tag), intent(in) :: from
      type(tag), intent(out) :: to
      integer, intent(out) :: code
      to = from
      code = 0
   end subroutine copy_tag

   subroutine right_or_refused(right, what)
      logical, intent(in) :: right
      character(len=*), intent(in) :: what
      if (stat == DOLE_OK) then
         call check(right, what)
      else
         call expect(DOLE_ERR_ARGUMENT, "gfortran cannot pass a component")
      end if
   end subroutine right_or_refused

   subroutine components()
      type(long_tag) :: long(n), table(n, 2)
      type(tag) :: short(n)
      integer :: labels(n), i

      labels = [(i, i=1, n)]
      call dole_for(d, 1, n, set_tag, records=long%tag, stat=stat, errmsg=errmsg)
      call right_or_refused(all(long%label == labels), "a parent component")
      long%label = labels
      call dole_balance(d, copy_tag, long%tag, short, stat=stat, errmsg=errmsg)
      call right_or_refused(all(short%label == labels), "items that are read")
      call dole_balance(d, double_tag, long%tag, stat=stat, errmsg=errmsg)
      call right_or_refused(all(long%label == 2*labels), "items in place")
      short%label = -labels
      call dole_balance(d, copy_tag, short, long%tag, stat=stat, errmsg=errmsg)
      call right_or_refused(all(long%label == -labels), "results")
      call dole_for(d, 1, n, set_tag, records=table(:, 2:)%tag, dim=1, stat=stat, errmsg=errmsg)
      call right_or_refused(all(table(:, 2)%label == labels), "rank 2")
      call check(all(long%serial == 7) .and. all(table%serial == 7), "nothing beside them")
   end subroutine components

   subroutine negate(x, code)
      integer, intent(inout) :: x
      integer, intent(out) :: code
      x = -x
      code = 0
   end subroutine negate

   subroutine negate_through(x)
      integer, pointer, intent(in) :: x(:)
      call dole_balance(d, negate, x, stat=stat, errmsg=errmsg)
   end subroutine negate_through

   subroutine numeric_components()
      type(long_tag), target :: long(n)
      integer, pointer :: serials(:)
      integer, allocatable :: grown(:)
      integer :: from_zero(0:n), i

      call dole_balance(d, negate, long%serial, stat=stat, errmsg=errmsg)
      call right_or_refused(all(long%serial == -7), "a component")
      long%serial = 7
      serials => long%serial
      call negate_through(serials)
      call right_or_refused(all(long%serial == -7), "a pointer to one")
      call check(all(long%label == 0), "nothing beside it")

      from_zero = 1
      call dole_balance(d, negate, from_zero(:))
      call check(all(from_zero == -1), "the section that the refusal advises")
      allocate (grown(1))
      grown = [(i, i=1, n)]
      call dole_balance(d, negate, grown)
      call check(all(grown == [(-i, i=1, n)]), "an array allocated by assignment")
   end subroutine numeric_components

   subroutine set_long_tag(i, t, code)
      integer(int64), intent(in) :: i
      type(long_tag), intent(out) :: t
      integer, intent(out) :: code
      call set_tag(i, t%tag, code)
   end subroutine set_long_tag

   ! gfortran describes these with another element size than their own, yet they are no components.
   subroutine polymorphic_records()
      class(tag), allocatable :: extended(:)
      class(*), allocatable :: unlimited(:)
      integer :: i

      allocate (long_tag :: extended(n))
      call dole_for(d, 1, n, set_long_tag, records=extended)
      call check(all([(extended(i)%label == i, i=1, n)]), "of an extended type")
      allocate (tag :: unlimited(n))
      call dole_for(d, 1, n, set_tag, records=unlimited)
      select type (unlimited)
      type is (tag)
         call check(all(unlimited%label == [(i, i=1, n)]), "of any type")
      end select
   end subroutine polymorphic_records
end module array_cases
