! A solver whose ranks each own a strip of the grid: a wave of the Belousov-Zhabotinsky reaction
! crosses a dish. The chemistry is stiff only in the wave, so the rank that holds it keeps the others
! waiting. The program solves twice, and `advance` has all that Dole changes. Use no more ranks than
! cores.
!
!    mpif90 -O2 07_reaction_diffusion.f90 $(pkg-config --cflags --libs dole) -o reaction_diffusion
!    mpiexec -n 2 ./reaction_diffusion
module kinetics
   use, intrinsic :: iso_fortran_env, only: real64
   implicit none
   private
   public :: react

   ! Tyson and Fife's Oregonator: an activator u and a catalyst v, both `rest` ahead of the wave.
   real(real64), parameter :: epsilon = 0.01_real64, f = 2.5_real64, q = 0.002_real64
   real(real64), parameter, public :: dt = 0.01_real64
   real(real64), parameter, public :: rest = (1 - f - q + sqrt((1 - f - q)**2 + 4*q*(1 + f)))/2

contains

   pure function rates(y)
      real(real64), intent(in) :: y(2)
      real(real64) :: rates(2)
      associate (u => y(1), v => y(2))
         rates = [(u - u*u - f*v*(u - q)/(u + q))/epsilon, u - v]
      end associate
   end function rates

   ! Solves y = old + h rates(y) by Newton's method.
   pure subroutine backward_euler(old, h, y, converged)
      real(real64), intent(in) :: old(2), h
      real(real64), intent(out) :: y(2)
      logical, intent(out) :: converged
      real(real64) :: r(2), change(2), a, b
      integer :: iteration
      y = old
      do iteration = 1, 8
         r = old + h*rates(y) - y
         a = 1 - h*(1 - 2*y(1) - 2*f*q*y(2)/(y(1) + q)**2)/epsilon
         b = h*f*(y(1) - q)/((y(1) + q)*epsilon)
         change = [(1 + h)*r(1) - b*r(2), h*r(1) + a*r(2)]/(a*(1 + h) + b*h)
         y = y + change
         converged = all(abs(change) < 1e-10_real64) .and. all(y > 0)
         if (converged) return
      end do
   end subroutine backward_euler

   ! One time step of one cell, in as many substeps as its accuracy takes.
   pure subroutine react(y, code)
      real(real64), intent(inout) :: y(:)
      integer, intent(out) :: code
      real(real64), parameter :: tolerance = 3e-5_real64
      real(real64) :: time_left, h, old(2), new(2), error
      logical :: converged

      old = y
      time_left = dt
      h = dt
      do while (time_left > 0 .and. h > 1e-12_real64*dt)
         call backward_euler(old, min(h, time_left), new, converged)
         error = 100
         if (converged) error = min(h, time_left)*maxval(abs(rates(new) - rates(old))/new)/(2*tolerance)
         if (error <= 1) then
            old = new
            time_left = time_left - h
         end if
         h = h*0.9_real64/sqrt(min(max(error, 0.1_real64), 100.0_real64))
      end do
      y = old
      code = merge(0, 1, time_left <= 0)
   end subroutine react
end module kinetics

program reaction_diffusion
   use, intrinsic :: iso_fortran_env, only: int64, real64
   use mpi
   use dole
   use kinetics
   implicit none
   integer, parameter :: rows = 160, width = 16, steps = 260
   real(real64), parameter :: dx = 0.25_real64
   type(dole_distributor) :: d
   ! Cells 1 to n are this rank's, row by row. A row of each neighbour lies before and after them.
   real(real64), allocatable :: state(:, :), plain(:, :)
   real(real64) :: seconds(2)
   integer :: rank, ranks, first_row, n, ierror

   call MPI_Init(ierror)
   call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
   call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
   if (ranks > rows) error stop "there are more ranks than rows"
   call dole_create(d, MPI_COMM_WORLD)
   first_row = rank*rows/ranks
   n = width*((rank + 1)*rows/ranks - first_row)
   allocate (state(2, 1 - width:n + width), plain(2, n))

   call solve(.false., seconds(1))
   plain(:, :) = state(:, 1:n)
   call solve(.true., seconds(2))
   if (any(transfer(plain, [0_int64]) /= transfer(state(:, 1:n), [0_int64]))) error stop "the bits differ"
   if (rank == ranks - 1 .and. maxval(state(2, 1:n)) < 10*rest) error stop "the wave did not arrive"

   if (rank == 0) print "(2(a, f7.3, a, /), a, i3, a)", "own cells only", seconds(1), " s", &
      "with Dole     ", seconds(2), " s", &
      "time saved    ", nint(100*(1 - seconds(2)/seconds(1))), "%, and the same bits"
   call dole_destroy(d)
   call MPI_Finalize(ierror)

contains

   subroutine advance(with_dole)
      logical, intent(in) :: with_dole
      integer :: i, code
      call exchange_halos()
      call diffuse()
      if (with_dole) then
         call dole_balance(d, react, state(:, 1:n))
      else
         do i = 1, n
            call react(state(:, i), code)
            if (code /= 0) error stop "a cell did not converge"
         end do
      end if
   end subroutine advance

   subroutine solve(with_dole, seconds)
      logical, intent(in) :: with_dole
      real(real64), intent(out) :: seconds
      integer :: step, i
      state = rest
      do i = 1, n   ! A slanted spark at one end.
         if (first_row + (i - 1)/width <= mod(i - 1, width)/4) state(1, i) = 0.8_real64
      end do
      call MPI_Barrier(MPI_COMM_WORLD, ierror)
      seconds = MPI_Wtime()
      do step = 1, steps
         call advance(with_dole)
      end do
      call MPI_Barrier(MPI_COMM_WORLD, ierror)
      seconds = MPI_Wtime() - seconds
   end subroutine solve

   ! At a wall, the halo keeps a copy of the row beside it, so nothing flows out.
   subroutine exchange_halos()
      integer :: below, above
      below = merge(rank - 1, MPI_PROC_NULL, rank > 0)
      above = merge(rank + 1, MPI_PROC_NULL, rank < ranks - 1)
      state(:, :0) = state(:, 1:width)
      state(:, n + 1:) = state(:, n - width + 1:n)
      call MPI_Sendrecv(state(:, 1:width), 2*width, MPI_REAL8, below, 0, &
                        state(:, n + 1:), 2*width, MPI_REAL8, above, 0, &
                        MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
      call MPI_Sendrecv(state(:, n - width + 1:n), 2*width, MPI_REAL8, above, 0, &
                        state(:, :0), 2*width, MPI_REAL8, below, 0, &
                        MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierror)
   end subroutine exchange_halos

   ! Only the activator moves.
   subroutine diffuse()
      real(real64) :: u(1 - width:n + width)
      integer :: i, left, right
      u = state(1, :)
      do i = 1, n
         left = merge(i, i - 1, mod(i, width) == 1)
         right = merge(i, i + 1, mod(i, width) == 0)
         state(1, i) = u(i) + dt/dx**2*(u(left) + u(right) + u(i - width) + u(i + width) - 4*u(i))
      end do
   end subroutine diffuse
end program reaction_diffusion
