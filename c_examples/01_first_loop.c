/* A first loop: any rank may run any index, and every rank gets all the results.
 *
 *     mpicc 01_first_loop.c $(pkg-config --cflags --libs dole) -o first_loop
 *     mpiexec -n 4 ./first_loop
 */
#include <dole.h>
#include <stdio.h>

static int square(int64_t i, void *result, void *user) {
    (void)user;
    *(double *)result = (double)i * i;
    return 0;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    double y[1000];
    if (dole_create(MPI_COMM_WORLD, NULL, &d) || dole_for(d, 0, 1000, square, NULL, sizeof *y, y)) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    if (dole_is_manager(d))
        printf("y[999] = %.0f\n", y[999]);
    dole_destroy(&d);
    MPI_Finalize();
    return y[999] != 998001;
}
