! With manager=all, each rank inserts tasks for its own data and takes their results, and idle ranks
! help. Unlike dole_balance, this allows items of any size: here, cells with few or many particles.
!
!    mpif90 -O2 12_every_rank_inserts.f90 $(pkg-config --cflags --libs dole) -o every_rank_inserts
!    mpiexec -n 4 ./every_rank_inserts
module collisions
   use dole
   implicit none
contains
   ! Counts the pairs of a cell's particles that are at the same site.
   subroutine count_pairs(task, code)
      type(dole_task), intent(in) :: task
      integer, intent(out) :: code
      integer, allocatable :: sites(:)
      integer :: pairs, i
      allocate (sites(dole_count(task, mold=0)))
      call dole_get(task, sites)
      pairs = sum([(count(sites(:i - 1) == sites(i)), i=1, size(sites))])
      call dole_task_set_result(task, pairs)
      code = 0
   end subroutine count_pairs
end module collisions

program every_rank_inserts
   use mpi
   use collisions
   implicit none
   integer, parameter :: cells = 40
   type(dole_distributor) :: d
   type(dole_kind) :: kind
   type(dole_result) :: r
   integer :: per_site(cells), pairs(cells), rank, cell, i, ierror

   call MPI_Init(ierror)
   call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
   per_site = [(merge(10*cell, 2, rank == 0), cell=1, cells)]   ! Rank 0 has the dense cells.
   pairs = -1

   call dole_create(d, MPI_COMM_WORLD, "manager=all")
   call dole_register(d, "count_pairs", count_pairs, kind)
   do cell = 1, cells
      call dole_insert(d, kind, [(mod(i, 10), i=1, 10*per_site(cell))])
   end do
   call dole_finish(d)
   do while (dole_next_result(d, r))
      call dole_get(r, pairs(r%id + 1))
   end do
   call dole_destroy(d)
   call MPI_Finalize(ierror)

   print "(2(a, i0), a)", "rank ", rank, " has ", sum(pairs), " pairs"
   if (any(pairs /= 5*per_site*(per_site - 1))) error stop "wrong pairs"
end program every_rank_inserts
