/* Index loops, beside equal blocks, a shared counter, OpenMP and MPI_Allgather. */
#include "loop_methods.h"
#include "memory.h"

#include <omp.h>

static const workload EMPTY = {5000000, 0, NULL, spin};
static const workload ONE_US = {200000, 1e-6, NULL, spin};
static const workload TEN_US = {20000, 1e-5, NULL, spin};
static const workload SKEWED = {400, 1e-3, skewed, spin};
static const workload FALLING = {1000, 2.5e-4, falling, spin};
static const workload CLUMP = {1000000, 1e-3, clump, spin};

static void compare(const workload *usual, bool everywhere, bool with_counter) {
    loop l = open_loop(at_run_size(usual));
    l.everywhere = everywhere;
    loop shortened = l;
    contender field[] = {{"dole", dole_loop, &l, 0},
                         {"static", static_loop, &l, 0},
                         {"counter", counter_loop, &shortened, 0}};
    if (with_counter)
        shorten_for(&field[2], &shortened.load);
    race(field, 2 + with_counter);
    double rate = report_method(&field[0], &l.load);
    figure(rate / report_method(&field[1], &l.load), "dole/static");
    if (with_counter)
        figure(rate / report_method(&field[2], &shortened.load), "dole/counter");
    close_loop(&l);
}

static void beside_both(const void *usual) { compare(usual, false, true); }
static void beside_static(const void *usual) { compare(usual, false, false); }
static void to_every_rank(const void *usual) { compare(usual, true, false); }

static void growth(const void *usual) {
    double seconds[2];
    for (int tenfold = 0; tenfold < 2; tenfold++) {
        workload load = at_run_size(usual);
        load.count *= tenfold ? 10 : 1;
        loop l = {load, store_only, allocate(load.count, sizeof(uint64_t)), true, NULL};
        double before = reset_peak();
        l.d = create(NULL);
        seconds[tenfold] = best_time(dole_loop, &l);
        figure(peak_growth(before), "%s.bytes", tenfold ? "tenfold" : "usual");
        close_loop(&l);
    }
    figure(seconds[1] / seconds[0], "time_ratio");
}

typedef struct {
    const loop *l;
    const cpu_set_t *cores; /* of each rank */
    omp_sched_t schedule;
    int chunk;
} threaded_loop;

/* Rank 0 runs a thread on each rank's core, while the other ranks sleep. */
static double openmp_loop(const void *problem) {
    const threaded_loop *t = problem;
    const loop *l = t->l;
    double seconds = 0;
    if (bench.rank == 0) {
#pragma omp parallel num_threads(bench.ranks)
        sched_setaffinity(0, sizeof *t->cores, &t->cores[omp_get_thread_num()]);
        omp_set_schedule(t->schedule, t->chunk);
        double start = now();
#pragma omp parallel for schedule(runtime) num_threads(bench.ranks)
        for (int64_t i = 0; i < l->load.count; i++)
            l->body(i, &l->results[i], (void *)&l->load);
        seconds = now() - start;
        check_answers(l->results, l->load.count);
        /* Idle threads spin for a while, and would take that time from the next method. */
        omp_pause_resource_all(omp_pause_soft);
    }
    rest_until_all_arrive();
    return over_ranks(MPI_MAX, seconds);
}

static void beside_openmp(const void *usual) {
    loop l = open_loop(at_run_size(usual));
    cpu_set_t mine, cores[bench.ranks];
    require(sched_getaffinity(0, sizeof mine, &mine) == 0, "cannot read the affinity");
    MPI_Gather(&mine, sizeof mine, MPI_BYTE, cores, sizeof mine, MPI_BYTE, 0, MPI_COMM_WORLD);
    contender field[] = {
        {"dole", dole_loop, &l, 0},
        {"static", openmp_loop, &(threaded_loop){&l, cores, omp_sched_static, 0}, 0},
        {"dynamic", openmp_loop, &(threaded_loop){&l, cores, omp_sched_dynamic, 64}, 0},
        {"guided", openmp_loop, &(threaded_loop){&l, cores, omp_sched_guided, 1}, 0}};
    race(field, COUNT_OF(field));
    double best_rate = 0;
    for (int i = 1; i < COUNT_OF(field); i++)
        best_rate = fmax(best_rate, report_method(&field[i], &l.load));
    figure(report_method(&field[0], &l.load) / best_rate, "dole/best");
    close_loop(&l);
}

static double repeat_dole(const void *problem) {
    double start = start_clock();
    for (int64_t step = 0; step < sized(5000); step++)
        ok(call_dole_for(problem));
    return finish_loop(problem, start) / (double)sized(5000);
}

/* The gather alone: its results are computed before the clock starts. */
static double repeat_allgather(const void *problem) {
    const loop *l = problem;
    int each = (int)l->load.count / bench.ranks;
    uint64_t mine[each];
    run_block(l, bench.rank * each, (bench.rank + 1) * each, mine);
    double start = start_clock();
    for (int64_t step = 0; step < sized(5000); step++)
        MPI_Allgather(mine, each, MPI_UINT64_T, l->results, each, MPI_UINT64_T, MPI_COMM_WORLD);
    return finish_loop(l, start) / (double)sized(5000);
}

static void repeated(const void *unused) {
    (void)unused;
    loop l =
        open_loop((workload){(100 + bench.ranks - 1) / bench.ranks * bench.ranks, 0, NULL, spin});
    l.everywhere = true;
    contender field[] = {{"dole", repeat_dole, &l, 0}, {"allgather", repeat_allgather, &l, 0}};
    race(field, COUNT_OF(field));
    figure(field[0].best, "dole.seconds");
    figure(field[1].best, "allgather.seconds");
    figure(field[0].best / fmax(4 * field[1].best, 10e-6), "dole/allowance");
    close_loop(&l);
}

int main(int argc, char **argv) {
    const bench_case cases[] = {
        {"growth", growth, &EMPTY}, /* first, while the heap is fresh */
        {"empty", beside_both, &EMPTY},     {"everywhere", to_every_rank, &EMPTY},
        {"1us", beside_both, &ONE_US},      {"10us", beside_both, &TEN_US},
        {"skewed", beside_both, &SKEWED},   {"falling", beside_both, &FALLING},
        {"clump", beside_static, &CLUMP},   {"repeated", repeated, NULL},
        {"openmp", beside_openmp, &ONE_US},
    };
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
