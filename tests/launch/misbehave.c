/* With no argument, rank 1 fails after MPI_Finalize. With a file, every rank writes its process id
 * there and hangs, deaf to SIGTERM. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc > 1) {
        signal(SIGTERM, SIG_IGN);
        FILE *ids = fopen(argv[1], "a");
        if (!ids || fprintf(ids, "%d\n", (int)getpid()) < 0 || fclose(ids))
            return 1;
        for (;;)
            pause();
    }

    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return rank == 1 ? 3 : 0;
}
