/* Tasks that are themselves MPI programs. Each solves -u'' = load on its own group of ranks, by
 * conjugate gradients; groups of all sizes run side by side. The exact solution checks them.
 *
 *     mpicc -O2 24_ensemble_of_solvers.c $(pkg-config --cflags --libs dole) -lm -o
 * ensemble_of_solvers mpiexec -n 4 ./ensemble_of_solvers
 */
#include <dole.h>
#include <math.h>
#include <stdio.h>

static void must(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

enum { MEMBERS = 6, POINTS = 15 };

static double dot(const double *a, const double *b) {
    double sum = 0;
    for (int i = 0; i < POINTS; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Each rank of the group computes its own rows of the product. */
static void multiply(MPI_Comm group, const double *x, double *product) {
    int rank, ranks;
    MPI_Comm_rank(group, &rank);
    MPI_Comm_size(group, &ranks);
    double mine[POINTS] = {0};
    for (int i = rank; i < POINTS; i += ranks)
        mine[i] = 2 * x[i] - (i > 0 ? x[i - 1] : 0) - (i + 1 < POINTS ? x[i + 1] : 0);
    MPI_Allreduce(mine, product, POINTS, MPI_DOUBLE, MPI_SUM, group);
}

/* Runs on every rank of the group, with the same input. Member 0's result counts. */
static int solve(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    MPI_Comm group = dole_task_comm(task);
    double u[POINTS] = {0}, residual[POINTS], direction[POINTS], product[POINTS];
    for (int i = 0; i < POINTS; i++)
        residual[i] = direction[i] = *(const double *)input / ((POINTS + 1) * (POINTS + 1));
    for (double norm = dot(residual, residual), previous; norm > 1e-24;) {
        multiply(group, direction, product);
        double step = norm / dot(direction, product);
        for (int i = 0; i < POINTS; i++) {
            u[i] += step * direction[i];
            residual[i] -= step * product[i];
        }
        previous = norm;
        norm = dot(residual, residual);
        for (int i = 0; i < POINTS; i++)
            direction[i] = residual[i] + norm / previous * direction[i];
    }
    return dole_task_set_result(task, &u[POINTS / 2], sizeof *u);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    must(dole_create(MPI_COMM_WORLD, NULL, &d));
    int ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    dole_kind kind;
    must(dole_register(d, "solve", solve, NULL, &kind));

    for (int member = 0; member < MEMBERS && dole_is_manager(d); member++) {
        double load = 1 + member;
        dole_rule group = {DOLE_RULE_RANKS, 1 + member % ranks};
        must(dole_insert_with(d, kind, &load, sizeof load, &group, 1, NULL));
    }
    must(dole_finish(d));

    int right = 0;
    for (const dole_result *r; (r = dole_next_result(d));) {
        double middle = *(const double *)r->bytes, exact = (double)(1 + r->id) / 8;
        printf("member %d: u(1/2) = %.6f, exactly %.6f\n", (int)r->id, middle, exact);
        right += fabs(middle - exact) < 1e-9;
    }
    int wrong = dole_is_manager(d) && right != MEMBERS;
    dole_destroy(&d);
    MPI_Finalize();
    return wrong;
}
