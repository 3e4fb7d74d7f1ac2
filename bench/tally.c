/* A Monte Carlo tally into a mesh of 1 MB, beside a local sum and MPI_Allreduce. Deposits are whole
 * numbers, so every method must give the same bits. */
#include "workloads.h"

enum { CELLS = 1 << 17, DEPOSITS = 100 };

typedef struct {
    int64_t histories;
    double *mesh, *expected;
    dole_distributor *d;
} tally;

/* Each deposit's place follows from the last, by Park and Miller's generator. */
static int follow(int64_t begin, int64_t end, void *mesh, void *user) {
    (void)user;
    for (int64_t history = begin; history < end; history++) {
        uint64_t state = (uint64_t)history + 1;
        for (int deposit = 1; deposit <= DEPOSITS; deposit++) {
            state = state * 48271 % 2147483647;
            ((double *)mesh)[state % CELLS] += deposit;
        }
    }
    return 0;
}

static void add_meshes(void *into, const void *from, void *user) {
    (void)user;
    for (int cell = 0; cell < CELLS; cell++)
        ((double *)into)[cell] += ((const double *)from)[cell];
}

static double start_tally(const tally *t) {
    memset(t->mesh, 0, CELLS * sizeof *t->mesh);
    return start_clock();
}

static double finish_tally(const tally *t, double start) {
    double seconds = stop_clock(start);
    require(memcmp(t->mesh, t->expected, CELLS * sizeof *t->mesh) == 0, "the tally is wrong");
    return seconds;
}

static double local_sum(const void *problem) {
    const tally *t = problem;
    double start = start_tally(t);
    follow(t->histories * bench.rank / bench.ranks, t->histories * (bench.rank + 1) / bench.ranks,
           t->mesh, NULL);
    allreduce(t->mesh, CELLS, MPI_DOUBLE, MPI_SUM);
    return finish_tally(t, start);
}

static double in_place(const void *problem) {
    const tally *t = problem;
    double start = start_tally(t);
    ok(dole_loop_combine(t->d, CELLS * sizeof *t->mesh, t->mesh, add_meshes, NULL));
    ok(dole_loop_begin(t->d, 0, t->histories));
    for (int64_t begin, end; dole_loop_next(t->d, &begin, &end);)
        follow(begin, end, t->mesh, NULL);
    ok(dole_loop_end(t->d, 0));
    return finish_tally(t, start);
}

static double reduce(const tally *t, int64_t grain) {
    double start = start_tally(t);
    ok(dole_reduce(t->d, 0, t->histories, grain, follow, add_meshes, NULL, CELLS * sizeof *t->mesh,
                   t->mesh));
    return finish_tally(t, start);
}

static double reduce_coarsely(const void *problem) { return reduce(problem, 4000); }

static void compare(const void *unused) {
    (void)unused;
    tally t = {sized(200000), allocate(CELLS, sizeof(double)), allocate(CELLS, sizeof(double)),
               create(NULL)};
    memset(t.expected, 0, CELLS * sizeof *t.expected);
    follow(0, t.histories, t.expected, NULL);
    contender field[] = {{"allreduce", local_sum, &t, 0},
                         {"in_place", in_place, &t, 0},
                         {"coarse", reduce_coarsely, &t, 0}};
    race(field, COUNT_OF(field));
    figure(field[0].best, "allreduce.seconds");
    for (int i = 1; i < COUNT_OF(field); i++)
        figure(field[i].best / field[0].best, "%s.time_ratio", field[i].name);
    figure(reduce(&t, 0) / field[0].best, "reduce.time_ratio"); /* too slow to repeat */
    ok(dole_destroy(&t.d));
    free(t.mesh);
    free(t.expected);
}

int main(int argc, char **argv) {
    const bench_case cases[] = {{"1MB", compare, NULL}};
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
