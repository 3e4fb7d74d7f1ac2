! From equal blocks to Dole: stiff chemistry in each cell of a slab with a hot layer.
! Hot cells react faster and take many more steps, so the rank that owns them keeps the others
! waiting. Compare advance_in_blocks with advance_with_dole. Use no more ranks than cores.
!
!    mpif90 -O2 05_blocks_to_dole.f90 $(pkg-config --cflags --libs dole) -o blocks_to_dole
!    mpiexec -n 2 ./blocks_to_dole
module chemistry
   use, intrinsic :: iso_fortran_env, only: real64
   implicit none
   private
   public :: react

   ! The Oregonator, Field and Noyes's model of the Belousov-Zhabotinsky reaction.
   real(real64), parameter :: s = 77.27_real64, q = 8.375e-6_real64, w = 0.161_real64
contains
   pure function rates(y)
      real(real64), intent(in) :: y(3)
      real(real64) :: rates(3)
      rates = [s*(y(2) + y(1)*(1 - q*y(1) - y(2))), (y(3) - (1 + y(1))*y(2))/s, w*(y(1) - y(3))]
   end function rates

   ! Solves (1 - g J) x = b, where J is the Jacobian at y.
   pure function solve(y, g, b) result(x)
      real(real64), intent(in) :: y(3), g, b(3)
      real(real64) :: x(3), a11, a12, a21, a22, b2
      a11 = 1 - g*s*(1 - 2*q*y(1) - y(2))
      a12 = -g*s*(1 - y(1))
      a21 = g*y(2)/s - g*g*w/(s*(1 + g*w))
      a22 = 1 + g*(1 + y(1))/s
      b2 = b(2) + g*b(3)/(s*(1 + g*w))
      x(1:2) = [b(1)*a22 - a12*b2, a11*b2 - a21*b(1)]/(a11*a22 - a12*a21)
      x(3) = (b(3) + g*w*x(1))/(1 + g*w)
   end function solve

   ! One time step of a cell, by a second-order Rosenbrock method that chooses its own substeps.
   pure subroutine react(y, temperature)
      real(real64), intent(inout) :: y(3)
      real(real64), intent(in) :: temperature
      real(real64), parameter :: gamma = 1 + sqrt(0.5_real64), tolerance = 1e-3_real64
      real(real64) :: time_left, h, k1(3), k2(3), error

      time_left = exp(7000*(1/300.0_real64 - 1/temperature))
      h = 1e-4_real64
      do while (time_left > 0)
         h = min(h, time_left)
         k1 = solve(y, gamma*h, rates(y))
         k2 = solve(y, gamma*h, rates(y + h*k1) - 2*k1)
         error = maxval(abs(h*(k1 + k2)/2)/(tolerance*(1 + abs(y))))
         if (error <= 1) then
            y = y + h*(3*k1 + k2)/2
            time_left = time_left - h
         end if
         h = h*max(0.2_real64, 0.9_real64/sqrt(max(error, 0.1_real64)))
      end do
   end subroutine react
end module chemistry

program blocks_to_dole
   use, intrinsic :: iso_fortran_env, only: real64
   use mpi_f08
   use dole
   use chemistry
   implicit none
   integer, parameter :: cells = 1500
   type(dole_distributor) :: d
   real(real64) :: temperature(cells), by_blocks(3, cells), by_dole(3, cells), clock(3)
   integer :: cell

   call MPI_Init()
   call dole_create(d, MPI_COMM_WORLD)
   temperature = [(280 + 160*exp(-((cell - 0.2_real64*cells)/(0.1_real64*cells))**2), cell=1, cells)]
   by_blocks = spread([1, 2, 3], 2, cells)
   by_dole = by_blocks

   call MPI_Barrier(MPI_COMM_WORLD)
   clock(1) = MPI_Wtime()
   call advance_in_blocks(by_blocks)
   clock(2) = MPI_Wtime()
   call advance_with_dole(by_dole)
   clock(3) = MPI_Wtime()

   if (dole_is_manager(d)) print "(a, f7.3, a)", "equal blocks", clock(2) - clock(1), " s", &
                                                 "Dole        ", clock(3) - clock(2), " s"
   call dole_destroy(d)
   call MPI_Finalize()
   if (.not. all(abs(by_dole - by_blocks) < 1e-6_real64*by_blocks)) error stop "the answers differ"

contains

   subroutine advance_in_blocks(y)
      real(real64), intent(inout) :: y(3, cells)
      integer, allocatable :: starts(:)
      integer :: rank, ranks, i
      call MPI_Comm_rank(MPI_COMM_WORLD, rank)
      call MPI_Comm_size(MPI_COMM_WORLD, ranks)
      allocate (starts(0:ranks), source=[(i*cells/ranks, i=0, ranks)])
      do i = starts(rank) + 1, starts(rank + 1)
         call react(y(:, i), temperature(i))
      end do
      call MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_REAL8, y, 3*(starts(1:) - starts(:ranks - 1)), &
                          3*starts, MPI_REAL8, MPI_COMM_WORLD)
   end subroutine advance_in_blocks

   subroutine advance_with_dole(y)
      real(real64), target, intent(inout) :: y(3, cells)
      integer :: first, last, i
      call dole_loop_gather(d, y)
      call dole_loop_begin(d, 1, cells)
      do while (dole_loop_next(d, first, last))
         do i = first, last
            call react(y(:, i), temperature(i))
         end do
      end do
      call dole_loop_end(d)
   end subroutine advance_with_dole
end program blocks_to_dole
