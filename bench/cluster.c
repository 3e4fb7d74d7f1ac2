/* Loops and tasks on a simulated cluster: scripts/simulate HOSTS RANKS_PER_HOST bench/cluster.c.
 * A simulation repeats exactly, so each method runs once. */
#include "loop_methods.h"
#include "operations.h"
#include "task_methods.h"

#include <simgrid/engine.h>

enum { ITEMS_PER_RANK = 60 };
static const double CORE_FLOPS = 1e9;
static const double MEAN_OF_RANGE = 1.15e-3;

static double busy_seconds;

/* Counts the time that it really took, which on a slow host is more than was asked. */
static void execute(double seconds) {
    double start = simgrid_get_clock();
    smpi_execute_flops(seconds * CORE_FLOPS);
    busy_seconds += simgrid_get_clock() - start;
}

/* From 0.3 to 2 ms when the mean is MEAN_OF_RANGE. Half the spread is chance, and half a drift
 * that puts the longest last, where they are hardest to balance. */
static double drifting(const workload *load, int64_t index) {
    double place = (uniform_at(index) + (double)index / (double)load->count) / 2;
    return (0.3e-3 + 1.7e-3 * place) / MEAN_OF_RANGE;
}

static workload with_mean(const void *seconds) {
    return (workload){ITEMS_PER_RANK * bench.ranks, *(const double *)seconds, drifting, execute};
}

static void measure(const char *name, double (*run)(const void *), const void *problem) {
    busy_seconds = 0;
    double seconds = run(problem);
    figure(efficiency(over_ranks(MPI_SUM, busy_seconds), seconds), "%s.efficiency", name);
}

static void measure_dole(const char *name, double (*run)(const void *), const void *problem) {
    operations_at_manager = 0;
    measure(name, run, problem);
    double all = over_ranks(MPI_SUM, bench.rank == 0 ? 0 : operations_at_manager);
    figure(all, "%s.operations", name);
    figure(all / (ITEMS_PER_RANK * bench.ranks), "%s.operations_per_item", name);
}

static void loop_alone(const void *mean) {
    loop l = open_loop(with_mean(mean));
    measure_dole("loop", dole_loop, &l);
    close_loop(&l);
}

static void tasks_alone(const void *mean) {
    batch b = open_batch(with_mean(mean), sizeof(record));
    attach(&b, NULL);
    measure_dole("tasks", dole_tasks, &b);
    ok(dole_destroy(&b.d));
    close_batch(&b);
}

static void baselines(const void *mean) {
    /* Past 256 ranks the counter sets the pace, so more indices would only slow the simulator. */
    loop l = {with_mean(mean), work_and_store, NULL, false, NULL};
    l.load.count = ITEMS_PER_RANK * (bench.ranks < 256 ? bench.ranks : 256);
    l.results = allocate(l.load.count, sizeof *l.results);
    measure("counter", counter_loop, &l);
    free(l.results);
    batch b = open_batch(with_mean(mean), sizeof(record));
    if (bench.ranks > 1)
        measure("send_receive", send_receive_tasks, &b);
    close_batch(&b);
}

static void all_methods(const void *mean) {
    loop_alone(mean);
    tasks_alone(mean);
    baselines(mean);
}

int main(int argc, char **argv) {
    const bench_case cases[] = {
        {"loop", loop_alone, &MEAN_OF_RANGE},     {"tasks", tasks_alone, &MEAN_OF_RANGE},
        {"baselines", baselines, &MEAN_OF_RANGE}, {"10us", all_methods, &(double){1e-5}},
        {"100us", all_methods, &(double){1e-4}},  {"1ms", all_methods, &(double){1e-3}},
    };
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
