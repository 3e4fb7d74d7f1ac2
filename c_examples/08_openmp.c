/* MPI and OpenMP together, in two ways, on the rows of the Mandelbrot set: threads that share each
 * range, and threads that each claim their own.
 *
 *     mpicc -fopenmp 08_openmp.c $(pkg-config --cflags --libs dole) -o hybrid
 *     OMP_NUM_THREADS=8 mpiexec -n 4 --bind-to none ./hybrid
 */
#include <dole.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 300, COLUMNS = 300, MOST_STEPS = 300 };

static void require(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static int count_inside(int64_t row) {
    int inside = 0;
    for (int column = 0; column < COLUMNS; column++) {
        double a = -2 + 2.5 * (column + 0.5) / COLUMNS, b = 1.25 * (row + 0.5) / ROWS, x = 0, y = 0;
        int step = 0;
        for (; step < MOST_STEPS && x * x + y * y <= 4; step++) {
            double next = x * x - y * y + a;
            y = 2 * x * y + b;
            x = next;
        }
        inside += step == MOST_STEPS;
    }
    return inside;
}

/* Only the main thread calls Dole, so MPI_THREAD_FUNNELED would do. Dole lengthens the ranges for
 * as long as that makes a row cheaper. */
static int share_rows(int64_t begin, int64_t end, void *results, void *user) {
    (void)user;
    int *inside = results;
#pragma omp parallel for schedule(dynamic)
    for (int64_t row = begin; row < end; row++)
        inside[row - begin] = count_inside(row);
    return 0;
}

/* No thread waits for another at the end of a range. They take turns to call Dole, which needs
 * MPI_THREAD_SERIALIZED. */
static void claim_rows(dole_distributor *d, int *inside) {
    require(dole_loop_begin_gather(d, 0, ROWS));
#pragma omp parallel
    for (bool more = true; more;) {
        int64_t begin, end;
#pragma omp critical(dole)
        more = dole_loop_next(d, &begin, &end);
        if (more)
            for (int64_t row = begin; row < end; row++)
                inside[row] = count_inside(row);
    }
    require(dole_loop_end_gather(d, 0, sizeof *inside, inside));
}

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    if (level < MPI_THREAD_SERIALIZED) {
        fprintf(stderr, "this MPI does not let threads take turns\n");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    dole_distributor *d;
    require(dole_create(MPI_COMM_WORLD, NULL, &d));

    static int shared[ROWS], claimed[ROWS];
    require(dole_for_range(d, 0, ROWS, share_rows, NULL, sizeof *shared, shared));
    claim_rows(d, claimed);

    double area = 0;
    for (int row = 0; row < ROWS; row++)
        area += 2 * shared[row] * (2.5 / COLUMNS) * (1.25 / ROWS);
    if (dole_is_manager(d))
        printf("the set's area is about %.3f\n", area);
    require(dole_destroy(&d));
    MPI_Finalize();
    return memcmp(shared, claimed, sizeof shared) != 0 || area < 1.5 || area > 1.55;
}
