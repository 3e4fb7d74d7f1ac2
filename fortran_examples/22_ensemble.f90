! Tasks of several ranks: an ensemble of small MPI solvers, each on a communicator of its own.
!
!    mpif90 -O2 22_ensemble.f90 $(pkg-config --cflags --libs dole) -o ensemble
!    mpiexec -n 4 ./ensemble
module solver
   use, intrinsic :: iso_fortran_env, only: real64
   use mpi_f08
   use dole
   implicit none
   integer, parameter :: panels = 100000
contains
   ! Integrates x**power over [0, 1], with the panels shared among the members.
   subroutine solve(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      type(MPI_Comm) :: comm
      real(real64) :: part, whole
      integer :: power, member, members, i

      call dole_get(task, power)
      call dole_task_comm(task, comm)
      call MPI_Comm_rank(comm, member)
      call MPI_Comm_size(comm, members)
      part = 0
      do i = member + 1, panels, members
         part = part + ((i - 0.5_real64)/panels)**power/panels
      end do
      call MPI_Allreduce(part, whole, 1, MPI_REAL8, MPI_SUM, comm)
      call dole_task_set_result(task, whole)
      code = 0
   end subroutine solve
end module solver

program ensemble
   use solver
   implicit none
   type(dole_distributor) :: d
   type(dole_kind) :: kind
   type(dole_result) :: r
   real(real64) :: integral
   integer :: ranks, power

   call MPI_Init()
   call MPI_Comm_size(MPI_COMM_WORLD, ranks)
   call dole_create(d, MPI_COMM_WORLD, "order=insertion")
   call dole_register(d, "solve", solve, kind)
   if (dole_is_manager(d)) then
      do power = 1, 8
         call dole_insert(d, kind, power, [dole_rule_ranks(min((power + 1)/2, ranks))])
      end do
   end if
   call dole_finish(d)

   if (dole_is_manager(d)) then
      do power = 1, 8
         if (.not. dole_next_result(d, r)) error stop "a result is missing"
         call dole_get(r, integral)
         print "(a, i0, a, f10.8)", "the integral of x**", power, " is ", integral
         if (abs(integral*(power + 1) - 1) > 1e-8_real64) error stop "wrong integral"
      end do
   end if
   call dole_destroy(d)
   call MPI_Finalize()
end program ensemble
