/* What the simulated link charges for, measured on two ranks of one host. */
#include "harness.h"

static double seconds_each(void (*once)(void), int64_t count) {
    double start = start_clock();
    for (int64_t n = 0; n < count; n++)
        once();
    return stop_clock(start) / (double)count;
}

static const double NAP_SECONDS = 20e-6;

static void sleep_briefly(void) { nap(NAP_SECONDS); }

static void probe(void) {
    MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
}

static void swap_letters(void) {
    char out[64] = {0}, in[sizeof out];
    MPI_Sendrecv(out, sizeof out, MPI_BYTE, bench.rank ^ 1, 0, in, sizeof in, MPI_BYTE,
                 bench.rank ^ 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static int do_nothing(int64_t index, void *result, void *user) {
    (void)index, (void)result, (void)user;
    return 0;
}

/* Each index is then a step of its own, and no two ranks contend for one. */
static double step(void) {
    int64_t each = sized(1000000);
    dole_distributor *d = create("schedule=static, chunk=1");
    double start = start_clock();
    ok(dole_for(d, 0, each * bench.ranks, do_nothing, NULL, 0, NULL));
    double seconds = stop_clock(start);
    ok(dole_destroy(&d));
    return seconds / (double)each;
}

static int split(dole_task *task, const void *input, size_t size, void *kind) {
    int64_t below = *(const int64_t *)input - 1;
    for (int n = 0; n < 2 && below > 0; n++)
        ok(dole_task_spawn(task, *(dole_kind *)kind, &below, size, NULL, 0, NULL));
    return dole_task_set_result(task, &below, size);
}

static double spawned_task(void) {
    int64_t depth = bench.smoke ? 8 : 18;
    dole_distributor *d = create(NULL);
    dole_kind kind;
    ok(dole_register(d, "split", split, &kind, &kind));
    double start = start_clock();
    if (dole_is_manager(d))
        ok(dole_insert(d, kind, &depth, sizeof depth, NULL));
    ok(dole_finish(d));
    double seconds = stop_clock(start);
    ok(dole_destroy(&d));
    return seconds * bench.ranks / (double)((1 << depth) - 1);
}

static void costs(const void *unused) {
    (void)unused;
    require(bench.ranks == 2, "the costs are measured on two ranks");
    figure(step(), "step.seconds");
    figure(spawned_task(), "spawned.seconds");
    figure(seconds_each(swap_letters, sized(100000)) / 2, "letter.seconds");
    figure(seconds_each(probe, sized(100000)), "probe.seconds");
    figure(seconds_each(sleep_briefly, sized(1000)) - NAP_SECONDS, "waking.seconds");
}

int main(int argc, char **argv) {
    const bench_case cases[] = {{"each", costs, NULL}};
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
