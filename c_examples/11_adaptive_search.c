/* Results decide the next insertions: adaptive quadrature, which searches out a narrow peak by
 * halving each interval whose error is too large.
 *
 *     mpicc 11_adaptive_search.c $(pkg-config --cflags --libs dole) -lm -o adaptive_search
 *     mpiexec -n 4 ./adaptive_search
 */
#include <dole.h>
#include <math.h>
#include <stdio.h>

static const double peak = 0.3, width = 1e-3, tolerance = 1e-8;

typedef struct {
    double left, right, area, error;
} interval;

static double f(double x) { return width / ((x - peak) * (x - peak) + width * width); }

static double simpson(double left, double right) {
    return (right - left) / 6 * (f(left) + 4 * f((left + right) / 2) + f(right));
}

static int measure(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    interval piece = *(const interval *)input;
    double middle = (piece.left + piece.right) / 2;
    piece.area = simpson(piece.left, middle) + simpson(middle, piece.right);
    piece.error = fabs(piece.area - simpson(piece.left, piece.right));
    return dole_task_set_result(task, &piece, sizeof piece);
}

static void require(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static void insert(dole_distributor *d, dole_kind kind, double left, double right) {
    interval piece = {.left = left, .right = right};
    require(dole_insert(d, kind, &piece, sizeof piece, NULL));
}

static double integrate(dole_distributor *d, dole_kind kind) {
    double area = 0;
    insert(d, kind, 0, 1);
    while (dole_outstanding(d) > 0) {
        require(dole_run(d, 1, INFINITY));
        const interval *piece = dole_next_result(d)->bytes;
        if (piece->error < tolerance * (piece->right - piece->left)) {
            area += piece->area;
        } else {
            insert(d, kind, piece->left, (piece->left + piece->right) / 2);
            insert(d, kind, (piece->left + piece->right) / 2, piece->right);
        }
    }
    return area;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    dole_kind kind;
    require(dole_create(MPI_COMM_WORLD, NULL, &d));
    require(dole_register(d, "measure", measure, NULL, &kind));

    bool right = true;
    if (dole_is_manager(d)) {
        double area = integrate(d, kind), exact = atan((1 - peak) / width) + atan(peak / width);
        printf("area %.9f, exactly %.9f\n", area, exact);
        right = fabs(area - exact) < tolerance;
    }
    require(dole_finish(d)); /* The other ranks have been here all along, running tasks. */

    require(dole_destroy(&d));
    MPI_Finalize();
    return !right;
}
