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

static loop loop_with_mean(const void *mean) {
    workload load = with_mean(mean);
    return (loop){load, work_and_store, allocate(load.count, sizeof(uint64_t)), false, NULL};
}

static void measure_loop(dole_distributor *d, const void *mean) {
    loop l = loop_with_mean(mean);
    l.d = d;
    measure_dole("loop", dole_loop, &l);
    free(l.results);
}

static void measure_tasks(dole_distributor *d, const void *mean) {
    batch b = open_batch(with_mean(mean), sizeof(record));
    b.d = d;
    ok(dole_register(b.d, "work", run_task, &b, &b.kind));
    measure_dole("tasks", dole_tasks, &b);
    close_batch(&b);
}

static void baselines(const void *mean) {
    /* Past 256 ranks the counter sets the pace, so more indices would only slow the simulator. */
    loop l = loop_with_mean(mean);
    l.load.count = ITEMS_PER_RANK * (bench.ranks < 256 ? bench.ranks : 256);
    measure("counter", counter_loop, &l);
    free(l.results);
    batch b = open_batch(with_mean(mean), sizeof(record));
    if (bench.ranks > 1)
        measure("send_receive", send_receive_tasks, &b);
    close_batch(&b);
}

static void loop_alone(const void *mean) {
    dole_distributor *d = create(NULL);
    measure_loop(d, mean);
    ok(dole_destroy(&d));
}

static void tasks_alone(const void *mean) {
    dole_distributor *d = create(NULL);
    measure_tasks(d, mean);
    ok(dole_destroy(&d));
}

/* A distributor of a thousand ranks is slow to simulate into being, so one serves every length. */
static void sweep(const void *unused) {
    (void)unused;
    const char *names[] = {"10us", "100us", "1ms"};
    const double means[] = {1e-5, 1e-4, 1e-3};
    dole_distributor *d = create(NULL);
    for (int i = 0; i < COUNT_OF(means); i++) {
        bench.current_case = names[i];
        measure_loop(d, &means[i]);
        measure_tasks(d, &means[i]);
        if (bench.ranks <= 1024) /* past that, they take too long to simulate */
            baselines(&means[i]);
    }
    ok(dole_destroy(&d));
}

int main(int argc, char **argv) {
    const bench_case cases[] = {{"loop", loop_alone, &MEAN_OF_RANGE},
                                {"tasks", tasks_alone, &MEAN_OF_RANGE},
                                {"sweep", sweep, NULL}};
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
