/* A tiled Cholesky factorisation whose tiles take about 1 ms, beside the same steps on one core. */
#include "harness.h"

#include "kernels/cholesky.h"

typedef struct {
    cholesky shape;
    double *expected, *factor;
    dole_distributor *d;
    dole_kind kind;
} factorisation;

/* Of the latest run on this rank, and of the fastest run on all. */
static struct { double busy, tasks, wall; } latest, fastest = {0, 0, INFINITY};

static int timed_task(dole_task *task, const void *input, size_t size, void *shape) {
    double start = now();
    int status = cholesky_task(task, input, size, shape);
    latest.busy += now() - start;
    latest.tasks++;
    return status;
}

static double serially(const void *problem) {
    const factorisation *f = problem;
    double start = start_clock();
    if (bench.rank == 0)
        cholesky_serially(&f->shape, f->expected);
    return stop_clock(start);
}

static double with_dole(const void *problem) {
    const factorisation *f = problem;
    int tiles = f->shape.tiles * (f->shape.tiles + 1) / 2;
    size_t bytes = (size_t)tiles * cholesky_tile_bytes(&f->shape);
    memset(f->factor, 0, bytes);
    latest.busy = latest.tasks = 0;
    double start = start_clock();
    ok(cholesky_factorise(f->d, f->kind, &f->shape, f->factor));
    latest.wall = stop_clock(start);
    for (size_t i = 0; i < bytes / sizeof(double) && bench.rank == 0; i++)
        require(fabs(f->factor[i] - f->expected[i]) < 1e-12, "the factor is not the serial one");
    latest.busy = over_ranks(MPI_SUM, latest.busy);
    latest.tasks = over_ranks(MPI_SUM, latest.tasks);
    if (latest.wall < fastest.wall)
        fastest = latest;
    return latest.wall;
}

static void compare(const void *unused) {
    (void)unused;
    cholesky shape = bench.smoke ? (cholesky){4, 16} : (cholesky){12, 160};
    factorisation f = {shape, cholesky_allocate(&shape), cholesky_allocate(&shape), create(NULL),
                       0};
    ok(dole_register(f.d, "step", timed_task, &shape, &f.kind));
    contender field[] = {{"serial", serially, &f, 0}, {"dole", with_dole, &f, 0}};
    race(field, COUNT_OF(field));
    require(bench.rank != 0 || cholesky_residual(&shape, f.factor) < 1e-13, "a large residual");
    figure(efficiency(fastest.busy, fastest.wall), "efficiency");
    figure(fastest.busy / fastest.tasks, "task_seconds");
    figure(field[0].best / field[1].best, "speedup");
    ok(dole_destroy(&f.d));
    free(f.expected);
    free(f.factor);
}

int main(int argc, char **argv) {
    const bench_case cases[] = {{"cholesky", compare, NULL}};
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
