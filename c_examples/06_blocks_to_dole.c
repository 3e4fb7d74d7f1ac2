/* From equal blocks to Dole, on stiff chemistry. Each cell of a tube integrates a reaction whose
 * rate grows steeply with temperature, so the cells near the flame cost far more than the rest.
 * Compare by_equal_blocks with by_dole: the kernel is the same.
 *
 *     mpicc 06_blocks_to_dole.c $(pkg-config --cflags --libs dole) -lm -o blocks_to_dole
 *     mpiexec -n 4 ./blocks_to_dole
 */
#include <dole.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CELLS = 2000 };

/* The fuel left in a cell after one second of d(fuel)/dt = -rate * fuel^2. */
static double burn(int64_t cell) {
    double from_flame = ((double)cell / CELLS - 0.2) / 0.12;
    double kelvin = 600 + 1500 * exp(-from_flame * from_flame);
    double rate = 3e5 * exp(-8000 / kelvin);
    int steps = 100 + (int)(20 * rate); /* Explicit steps must shrink as the rate grows. */
    double fuel = 1, dt = 1.0 / steps;
    for (int step = 0; step < steps; step++) {
        double half = fuel - 0.5 * dt * rate * fuel * fuel;
        fuel -= dt * rate * half * half;
    }
    return fuel;
}

static void by_equal_blocks(int rank, int ranks, double *fuel) {
    int *counts = malloc(ranks * sizeof *counts), *starts = malloc(ranks * sizeof *starts);
    for (int r = 0; r < ranks; r++) {
        starts[r] = CELLS * r / ranks;
        counts[r] = CELLS * (r + 1) / ranks - starts[r];
    }
    for (int cell = starts[rank]; cell < starts[rank] + counts[rank]; cell++)
        fuel[cell] = burn(cell);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DOUBLE, fuel, counts, starts, MPI_DOUBLE, MPI_COMM_WORLD);
    free(counts);
    free(starts);
}

static int by_dole(dole_distributor *d, double *fuel) {
    int status = dole_loop_begin_gather(d, 0, CELLS);
    for (int64_t begin, end; dole_loop_next(d, &begin, &end);)
        for (int64_t cell = begin; cell < end; cell++)
            fuel[cell] = burn(cell);
    return status ? status : dole_loop_end_gather(d, 0, sizeof *fuel, fuel);
}

static void require(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    dole_distributor *d;
    require(dole_create(MPI_COMM_WORLD, NULL, &d));

    static double before[CELLS], after[CELLS];
    double start = MPI_Wtime();
    by_equal_blocks(rank, ranks, before);
    double middle = MPI_Wtime();
    require(by_dole(d, after));
    double stop = MPI_Wtime();

    bool same = memcmp(before, after, sizeof before) == 0;
    if (rank == 0) {
        printf("Stiff chemistry in %d cells on %d ranks: %s results\n", CELLS, ranks,
               same ? "identical" : "DIFFERENT");
        printf("  equal blocks %.3f s\n  Dole         %.3f s\n", middle - start, stop - middle);
    }
    require(dole_destroy(&d));
    MPI_Finalize();
    return !same;
}
