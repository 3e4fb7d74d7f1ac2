! What can travel to a task and back: scalars, strings, arrays and records.
module payload_cases
   use checks
   implicit none
   private
   public :: run_payload_cases

   type(dole_kind) :: echo

contains

   subroutine run_payload_cases()
      call run("scalars", scalars, "order=insertion")
      call run("arrays", arrays, "order=insertion")
      call run("records", records, "order=insertion")
      call run("many", many, "order=insertion")
   end subroutine run_payload_cases

   subroutine echo_bytes(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      character(len=:), allocatable :: bytes
      bytes = repeat(" ", dole_count(task, " "))
      call dole_get(task, bytes)
      call dole_task_set_result(task, bytes, stat=code)
   end subroutine echo_bytes

   subroutine scalars()
      type(particle) :: p
      complex(real64) :: z
      character(len=8) :: text
      character(len=:), allocatable :: exact
      type(dole_result) :: r

      call dole_register(d, "echo", echo_bytes, echo)
      if (dole_is_manager(d)) then
         call dole_insert(d, echo)
         call dole_insert(d, echo, particle([1, 2, 3], 4, 5))
         call dole_insert(d, echo, (1.0_real64, 2.0_real64))
         call dole_insert(d, echo, "hello")
         call dole_insert(d, echo, "")
      end if
      call dole_finish(d)
      if (.not. dole_is_manager(d)) return

      call check(dole_count(next_result(), 0_int8) == 0, "no input")
      call dole_get(next_result(), p)
      call check(all(nint(p%position) == [1, 2, 3]) .and. p%label == 5, "a derived type")
      call dole_get(next_result(), z)
      call check(abs(z - (1, 2)) < 1e-15, "a number")
      r = next_result()
      text = "########"
      call dole_get(r, text(:4), stat=stat, errmsg=errmsg)
      call expect(DOLE_ERR_ARGUMENT, "5 bytes were sent, but the variable takes 4")
      call check(text == "########", "a string is never cut short")
      call dole_get(r, text)
      call check(text == "hello", "a string is padded")
      exact = repeat(" ", dole_count(r, " "))
      call dole_get(r, exact)
      call check(len(exact) == 5 .and. exact == "hello", "a string of its own length")
      call dole_get(next_result(), text)
      call check(text == "", "an empty string")
   end subroutine scalars

   subroutine arrays()
      integer, parameter :: large = 200000
      real(real32) :: a(2, 3)
      complex(real32) :: c(2)
      complex(real64) :: e(1, 2, 1)
      integer(int64) :: g(1, 1, 2, 1, 1, 1, 2)
      real(real64), allocatable :: big(:)
      type(cell) :: cells(3)
      integer :: i

      call dole_register(d, "echo", echo_bytes, echo)
      a = reshape([1, 2, 3, 4, 5, 6], shape(a))
      cells%temperature = [7, 8, 9]
      cells%density = 0
      allocate (big(large))
      do i = 1, large
         big(i) = i
      end do
      if (dole_is_manager(d)) then
         call dole_insert(d, echo, a(2:1:-1, ::2))
         call dole_insert(d, echo, cells%temperature)
         call dole_insert(d, echo, [(1.0, 2.0), (3.0, 4.0)])
         call dole_insert(d, echo, reshape([complex(real64) :: (1, 2), (3, 4)], shape(e)))
         call dole_insert(d, echo, reshape([integer(int64) :: 1, 2, 3, 4], shape(g)))
         call dole_insert(d, echo, big)
         call dole_insert(d, echo, big(1:0))
      end if
      call dole_finish(d)
      if (.not. dole_is_manager(d)) return

      call dole_get(next_result(), a(:, 2:))
      call check(all(nint([a]) == [1, 2, 2, 1, 6, 5]), "a section")
      call dole_get(next_result(), cells%density)
      call check(all(nint(cells%density) == [7, 8, 9]), "a component")
      call dole_get(next_result(), c)
      call check(all(nint(aimag(c)) == [2, 4]), "complex32")
      call dole_get(next_result(), e)
      call check(all(nint(aimag([e])) == [2, 4]), "complex64")
      call dole_get(next_result(), g)
      call check(all([g] == [1, 2, 3, 4]), "int64, rank 7")
      call dole_get(next_result(), big(large:1:-1))
      call check(all(nint(big(:large - 1) - big(2:)) == 1), "more than a ring holds")
      call dole_get(next_result(), big(1:0))
   end subroutine arrays

   subroutine records()
      type(particle) :: swarm(0:5), p
      type(cell) :: cells(3)
      character(len=3) :: names(2), name
      integer, allocatable :: words(:)
      integer(int64) :: ids(3)
      integer :: i, stats(3)
      type(dole_result) :: r

      call dole_register(d, "echo", echo_bytes, echo)
      swarm = [(particle(0, 0, i), i=0, 5)]
      cells%tracer = swarm(3:)
      names = ["one", "two"]
      if (dole_is_manager(d)) then
         call dole_insert_many(d, echo, swarm(2:0:-1))
         call dole_insert_many(d, echo, cells%tracer, id=ids, stat=stats)
         call check(all(ids == [3, 4, 5] .and. stats == DOLE_OK), "an id and a status each")
         call dole_insert_many(d, echo, names)
         call dole_insert(d, echo, transfer(swarm, [0]))
      end if
      call dole_finish(d)
      if (.not. dole_is_manager(d)) return

      do i = 0, 5
         call dole_get(next_result(), p)
         call check(p%label == merge(2 - i, i, i < 3), "a section, then a component")
      end do
      do i = 1, 2
         call dole_get(next_result(), name)
         call check(name == names(i), "strings")
      end do
      swarm%label = -1
      r = next_result()
      allocate (words(dole_count(r, 0)))
      call dole_get(r, words)
      swarm = transfer(words, swarm)
      call check(all(swarm%label == [(i, i=0, 5)]), "an array of records as one input")
   end subroutine records

   subroutine many()
      type(particle) :: swarm(3)
      type(dole_result) :: kept(3)
      integer(int64) :: first
      integer :: i

      call dole_register(d, "echo", echo_bytes, echo)
      swarm = [(particle(0, 0, 10*i), i=1, 3)]
      if (dole_is_manager(d)) then
         call dole_insert_many(d, echo, swarm%label)
         call dole_insert_many(d, echo, reshape([1, 2, 3, 4, 5, 6], [3, 2]), first)
         call check(first == 3, "the first id")
         call dole_insert_many(d, echo, swarm(1:0)%label)
         call dole_insert_many(d, echo, swarm)
      end if
      call dole_finish(d)
      if (.not. dole_is_manager(d)) return

      do i = 1, 3
         call expect_integers([10*i], "an element each")
      end do
      call expect_integers([1, 2, 3], "a column each")
      call expect_integers([4, 5, 6], "a column each")
      do i = 1, 3
         kept(i) = next_result()
      end do
      call dole_destroy(d)
      do i = 1, 3
         call dole_get(kept(i), swarm(4 - i))
      end do
      call check(all(swarm%label == [30, 20, 10]), "results outlive their distributor")
   end subroutine many
end module payload_cases
