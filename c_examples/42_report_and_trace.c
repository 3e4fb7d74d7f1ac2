/* Progress, a report and a trace of an uneven loop. Open trace.json at https://ui.perfetto.dev,
 * then compare it with equal blocks, which need no rebuild. The indices sleep, so that many ranks
 * can be tried on few cores.
 *
 *     mpicc 42_report_and_trace.c $(pkg-config --cflags --libs dole) -o report_and_trace
 *     mpiexec -n 8 ./report_and_trace
 *     DOLE_OPTIONS=schedule=static mpiexec -n 8 ./report_and_trace
 */
#define _POSIX_C_SOURCE 200809L
#include <dole.h>
#include <stdio.h>
#include <time.h>

enum { CELLS = 240, FRONT = 80 };

/* Like chemistry across a flame: cells near the front cost far more than the rest. */
static int64_t microseconds_of(int64_t cell) {
    return 2000 + 6000000 / (200 + (cell - FRONT) * (cell - FRONT) / 3);
}

static int react(int64_t cell, void *result, void *user) {
    (void)user;
    *(int64_t *)result = microseconds_of(cell);
    return nanosleep(&(struct timespec){.tv_nsec = 1000 * microseconds_of(cell)}, NULL);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    int64_t cost[CELLS];
    /* The report and the trace are written by dole_destroy, which fails if they cannot be. */
    if (dole_create(MPI_COMM_WORLD, "progress=yes, report=yes, trace=trace.json", &d) ||
        dole_for(d, 0, CELLS, react, NULL, sizeof *cost, cost) || dole_destroy(&d)) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    int wrong = 0;
    for (int cell = 0; cell < CELLS; cell++)
        wrong += cost[cell] != microseconds_of(cell);
    MPI_Finalize();
    return wrong != 0;
}
