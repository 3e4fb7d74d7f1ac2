/* Cells that ranks own. Each rank has one piece of a tube, and a flame moves from piece to piece.
 * Chemistry near it is stiff, so one rank has nearly all the work. dole_balance replaces the loop
 * over a rank's cells: idle ranks take some, and each cell comes back to its place.
 *
 *     mpicc 09_owned_cells.c $(pkg-config --cflags --libs dole) -lm -o owned_cells
 *     mpiexec -n 4 ./owned_cells
 */
#include <dole.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { CELLS = 400, STEPS = 6 };

typedef struct {
    double kelvin, fuel;
} cell;

static void require(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

/* Integrates d(fuel)/dt = -rate * fuel^2. Explicit steps must shrink as the rate grows. */
static void burn(cell *c, double dt) {
    double rate = 3e5 * exp(-8000 / c->kelvin);
    int steps = 10 + (int)(20 * rate * dt);
    for (int step = 0; step < steps; step++)
        c->fuel -= dt / steps * rate * c->fuel * c->fuel;
}

/* The cell may be another rank's. In place, `input` and `result` are the same. */
static int react(const void *input, void *result, void *dt) {
    (void)input;
    burn(result, *(double *)dt);
    return 0;
}

static void heat(cell *cells, int rank, double flame) {
    for (int i = 0; i < CELLS; i++) {
        double from_flame = (rank + (double)i / CELLS - flame) / 0.1;
        cells[i].kelvin = 600 + 1500 * exp(-from_flame * from_flame);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    dole_distributor *d;
    require(dole_create(MPI_COMM_WORLD, NULL, &d));

    static cell cells[CELLS], at_home[CELLS];
    for (int i = 0; i < CELLS; i++)
        cells[i].fuel = at_home[i].fuel = 1;
    double dt = 0.5, seconds[2] = {0, 0};
    for (int step = 0; step < STEPS; step++) {
        double flame = ranks * (step + 0.5) / STEPS;
        heat(at_home, rank, flame);
        heat(cells, rank, flame);

        double start = MPI_Wtime();
        for (int i = 0; i < CELLS; i++)
            burn(&at_home[i], dt);
        MPI_Barrier(MPI_COMM_WORLD); /* A solver would wait here for its neighbours. */
        double middle = MPI_Wtime();
        require(dole_balance(d, CELLS, cells, sizeof(cell), react, &dt, sizeof(cell), cells));
        seconds[0] += middle - start;
        seconds[1] += MPI_Wtime() - middle;
    }

    if (rank == 0)
        printf("each rank alone %.3f s\nwith Dole       %.3f s\n", seconds[0], seconds[1]);
    require(dole_destroy(&d));
    MPI_Finalize();
    return memcmp(cells, at_home, sizeof cells) != 0;
}
