/* An application written top-down, with a branch, a fork and join, a loop and a recovery. It solves
 * Kepler's equation, angle - eccentricity * sin(angle) = mean:
 *
 *     solve  = if the orbit is a circle, answer; otherwise newton, and upon an error bisect
 *     newton = when_all(keep, residual, slope), then improve; which repeats newton until done
 *
 *     mpicc -O2 34_top_down.c $(pkg-config --cflags --libs dole) -lm -o top_down
 *     mpiexec -n 4 ./top_down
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

enum { ORBITS = 40, DIVERGED = 100 };

typedef struct {
    double eccentricity, mean, angle;
    int bisected;
} orbit;

static dole_kind newton, newton_or_bisect;

static double residual_of(const orbit *o) {
    return o->angle - o->eccentricity * sin(o->angle) - o->mean;
}

/* A lone child of a task with no result takes its place: that is a branch, or a loop. */
static int solve(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    if (((const orbit *)input)->eccentricity == 0)
        return dole_task_set_result(task, input, size);
    return dole_task_spawn(task, newton_or_bisect, input, size, NULL, 0, NULL);
}

static int keep(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    return dole_task_set_result(task, input, size);
}

static int residual(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    return dole_task_set_result(task, &(double){residual_of(input)}, sizeof(double));
}

static int slope(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    const orbit *o = input;
    return dole_task_set_result(task, &(double){1 - o->eccentricity * cos(o->angle)},
                                sizeof(double));
}

static int improve(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)user;
    const void *parts[3];
    for (size_t n = 0; n < 3; n++)
        must(dole_task_input(task, n, &parts[n], &size));
    orbit o = *(const orbit *)parts[0];
    double step = *(const double *)parts[1] / *(const double *)parts[2];
    o.angle -= step;
    if (o.angle < 0 || o.angle > acos(-1))
        return DIVERGED;
    if (fabs(step) < 1e-12)
        return dole_task_set_result(task, &o, sizeof o);
    return dole_task_spawn(task, newton, &o, sizeof o, NULL, 0, NULL);
}

static int bisect(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    if (dole_task_error(task) != DIVERGED)
        return 1;
    orbit o = *(const orbit *)input;
    o.bisected = 1;
    o.angle = acos(-1) / 2;
    for (double step = o.angle / 2; step > 1e-15; step /= 2)
        o.angle += residual_of(&o) < 0 ? step : -step;
    return dole_task_set_result(task, &o, size);
}

static dole_kind named(dole_distributor *d, const char *name, dole_task_fn run) {
    dole_kind kind;
    must(dole_register(d, name, run, NULL, &kind));
    return kind;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    must(dole_create(MPI_COMM_WORLD, NULL, &d));

    /* Tasks name these kinds, so every rank defines them. */
    dole_kind parts[3], steps[2];
    parts[0] = named(d, "keep", keep);
    parts[1] = named(d, "residual", residual);
    parts[2] = named(d, "slope", slope);
    must(dole_when_all(d, parts, 3, &steps[0]));
    steps[1] = named(d, "improve", improve);
    must(dole_then(d, steps, 2, &newton));
    must(dole_upon_error(d, newton, named(d, "bisect", bisect), &newton_or_bisect));
    dole_kind application = named(d, "solve", solve);

    for (int n = 0; n < ORBITS && dole_is_manager(d); n++) {
        double mean = 0.1 + 0.3 * (n / 4);
        orbit o = {.eccentricity = 0.33 * (n % 4), .mean = mean, .angle = mean};
        must(dole_insert(d, application, &o, sizeof o, NULL));
    }
    must(dole_finish(d));

    int right = 0, bisected = 0, wrong = 0;
    for (const dole_result *r; (r = dole_next_result(d));) {
        right += fabs(residual_of(r->bytes)) < 1e-12;
        bisected += ((const orbit *)r->bytes)->bisected;
    }
    if (dole_is_manager(d)) {
        printf("%d of %d orbits solved, %d of them by bisection\n", right, ORBITS, bisected);
        wrong = right != ORBITS || bisected == 0;
    }
    dole_destroy(&d);
    MPI_Finalize();
    return wrong;
}
