! Results decide the next insertions: an integral, whose intervals are halved where it is hard.
!
!    mpif90 -O2 11_adaptive.f90 $(pkg-config --cflags --libs dole) -o adaptive
!    mpiexec -n 4 ./adaptive
module simpson
   use, intrinsic :: iso_fortran_env, only: real64
   use dole
   implicit none

   type :: estimate
      real(real64) :: a, b, area, error
   end type estimate
contains
   pure real(real64) function rule(a, b)
      real(real64), intent(in) :: a, b
      rule = (b - a)*(sqrt(a) + 4*sqrt((a + b)/2) + sqrt(b))/6
   end function rule

   subroutine integrate(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      real(real64) :: x(2), area
      call dole_get(task, x)
      area = rule(x(1), sum(x)/2) + rule(sum(x)/2, x(2))
      call dole_task_set_result(task, estimate(x(1), x(2), area, abs(area - rule(x(1), x(2)))))
      code = 0
   end subroutine integrate
end module simpson

program adaptive
   use mpi_f08
   use simpson
   implicit none
   type(dole_distributor) :: d
   type(dole_kind) :: kind
   type(dole_result) :: r
   type(estimate) :: piece
   real(real64) :: total

   call MPI_Init()
   call dole_create(d, MPI_COMM_WORLD)
   call dole_register(d, "integrate", integrate, kind)
   total = 0
   if (dole_is_manager(d)) call dole_insert(d, kind, [0.0_real64, 1.0_real64])
   do while (dole_outstanding(d) > 0)
      call dole_run(d, count=1)
      do while (dole_next_result(d, r))
         call dole_get(r, piece)
         if (piece%error < 1e-11_real64) then
            total = total + piece%area
         else
            call dole_insert(d, kind, [piece%a, (piece%a + piece%b)/2])
            call dole_insert(d, kind, [(piece%a + piece%b)/2, piece%b])
         end if
      end do
   end do
   call dole_finish(d)

   if (dole_is_manager(d)) then
      print "(a, f11.9)", "the integral of sqrt(x) over [0, 1] is ", total
      if (abs(3*total - 2) > 1e-8_real64) error stop "wrong integral"
   end if
   call dole_destroy(d)
   call MPI_Finalize()
end program adaptive
