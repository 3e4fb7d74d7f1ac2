/* A larger graph, with priorities: the tiled Cholesky factorisation of kernels/cholesky.h, where
 * cholesky_insert builds the graph. The residual checks the factor.
 *
 *     mpicc -O2 21_cholesky.c $(pkg-config --cflags --libs dole) -lm -o cholesky
 *     mpiexec -n 4 ./cholesky
 */
#include "kernels/cholesky.h"

#include <stdio.h>

static void must(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    must(dole_create(MPI_COMM_WORLD, NULL, &d));
    cholesky matrix = {.tiles = 8, .side = 48};
    dole_kind kind;
    must(dole_register(d, "tile", cholesky_task, &matrix, &kind));

    double *factor = dole_is_manager(d) ? cholesky_allocate(&matrix) : NULL;
    must(cholesky_factorise(d, kind, &matrix, factor));

    int wrong = 0;
    if (dole_is_manager(d)) {
        double residual = cholesky_residual(&matrix, factor);
        printf("order %d, relative residual %.1e\n", matrix.tiles * matrix.side, residual);
        wrong = !(residual < 1e-14);
    }
    free(factor);
    dole_destroy(&d);
    MPI_Finalize();
    return wrong;
}
