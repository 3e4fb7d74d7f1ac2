/* A parameter sweep as tasks: the manager inserts the cases, every rank runs them, and the
 * manager takes the results. Each case times a pendulum, which exact theory then checks.
 *
 *     mpicc 10_sweep.c $(pkg-config --cflags --libs dole) -lm -o sweep
 *     mpiexec -n 4 ./sweep
 */
#include <dole.h>
#include <math.h>
#include <stdio.h>

enum { CASES = 60 };

typedef struct {
    double length, amplitude;
} pendulum;

static int simulate(dole_task *task, const void *input, size_t size, void *gravity) {
    (void)size;
    const pendulum *p = input;
    double dt = 1e-5, angle = p->amplitude, speed = 0, period = 0;
    for (; angle > 0; period += 4 * dt) {
        speed -= dt * *(double *)gravity / p->length * sin(angle);
        angle += dt * speed;
    }
    return dole_task_set_result(task, &period, sizeof period);
}

/* By the arithmetic-geometric mean. */
static double exact_period(pendulum p, double gravity) {
    double a = 1, b = cos(p.amplitude / 2);
    for (int i = 0; i < 10; i++) {
        double mean = (a + b) / 2;
        b = sqrt(a * b);
        a = mean;
    }
    return 2 * acos(-1) * sqrt(p.length / gravity) / a;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    double gravity = 9.81, periods[CASES] = {0};
    pendulum cases[CASES];
    for (int i = 0; i < CASES; i++)
        cases[i] = (pendulum){.length = 1 + i / 10, .amplitude = 0.3 * (1 + i % 10)};

    dole_distributor *d;
    dole_kind kind;
    int status = dole_create(MPI_COMM_WORLD, NULL, &d);
    if (status == DOLE_OK)
        status = dole_register(d, "simulate", simulate, &gravity, &kind);
    if (status == DOLE_OK && dole_is_manager(d))
        status = dole_insert_many(d, kind, cases, sizeof *cases, CASES, NULL);
    if (status != DOLE_OK || dole_finish(d) != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    for (const dole_result *r; (r = dole_next_result(d));)
        periods[r->id] = *(const double *)r->bytes;

    int wrong = 0;
    if (dole_is_manager(d)) {
        for (int i = 0; i < CASES; i++)
            wrong += !(fabs(periods[i] - exact_period(cases[i], gravity)) < 1e-3);
        printf("%d of %d periods agree with theory\n", CASES - wrong, CASES);
    }
    dole_destroy(&d);
    MPI_Finalize();
    return wrong > 0;
}
