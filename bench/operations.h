/* Counts the sends and one-sided operations that this rank aims at rank 0, by standing in front of
 * MPI through its profiling interface. Dole's communicator numbers ranks as the program's does. */
#pragma once
#include <mpi.h>

static double operations_at_manager;

int MPI_Isend(const void *from, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
              MPI_Request *request) {
    operations_at_manager += rank == 0;
    return PMPI_Isend(from, count, type, rank, tag, comm, request);
}

int MPI_Issend(const void *from, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
               MPI_Request *request) {
    operations_at_manager += rank == 0;
    return PMPI_Issend(from, count, type, rank, tag, comm, request);
}

/* Dole flushes each one-sided operation. */
int MPI_Win_flush(int rank, MPI_Win window) {
    operations_at_manager += rank == 0;
    return PMPI_Win_flush(rank, window);
}
