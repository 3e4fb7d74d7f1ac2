/* Indices that fail: run the rest, keep their results, and list the failures. Newton's method
 * for atan(x) = 0 converges only from starts within about 1.39 of the root.
 *
 *     mpicc 05_failing_indices.c $(pkg-config --cflags --libs dole) -lm -o failing_indices
 *     mpiexec -n 4 ./failing_indices
 */
#include <dole.h>
#include <math.h>
#include <stdio.h>

enum { STARTS = 31, DIVERGED = 1 };

static double start(int64_t i) { return -1.5 + 0.1 * (double)i; }

static int solve(int64_t i, void *root, void *d) {
    double x = start(i);
    for (int step = 0; step < 50 && fabs(x) < 1e6; step++)
        x -= atan(x) * (1 + x * x);
    if (fabs(x) > 1e-12) {
        dole_loop_set_message(d, "Newton's method diverged");
        return DIVERGED;
    }
    *(double *)root = x;
    return 0;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    if (dole_create(MPI_COMM_WORLD, "on_error=continue", &d) != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }

    double roots[STARTS];
    int status = dole_for(d, 0, STARTS, solve, d, sizeof *roots, roots);
    if (status != DOLE_OK && dole_is_manager(d))
        printf("%s\n", dole_last_error());

    int64_t begin, end, failed = 0;
    int code;
    for (size_t n = 0; dole_loop_failure(d, n, &begin, &end, &code); n++) {
        if (dole_is_manager(d))
            printf("no root from %+.1f: code %d\n", start(begin), code);
        failed += end - begin;
    }

    dole_destroy(&d);
    MPI_Finalize();
    return !(status == DOLE_ERR_TASK && failed == 4 && fabs(roots[2]) <= 1e-12);
}
