/* Balance where a few items hold all the work, beside round-robin. Items sleep, so any number of
 * ranks will do. Each form starts on a new distributor, since Dole learns from a loop's calls. */
#include "loop_methods.h"
#include "task_methods.h"

enum { LATER_CALLS = 3 };

static int64_t shift; /* how far the costly items have moved since the first call */

static int64_t costly(void) { return sized(50) * bench.ranks; }

static bool among(int64_t index, int64_t first, int64_t count) {
    return index >= first && index < first + count;
}

static double middle(const workload *load, int64_t index) {
    return among(index - shift, load->count * 35 / 100, costly());
}

static double at_start(const workload *load, int64_t index) {
    (void)load;
    return among(index - shift, 0, costly());
}

static double at_end(const workload *load, int64_t index) {
    return among(index + shift, load->count - costly(), costly());
}

static double scattered(const workload *load, int64_t index) {
    return uniform_at(index - shift) < (double)costly() / (double)load->count;
}

static double two_bands(const workload *load, int64_t index) {
    return among(index - shift, load->count * 15 / 100, costly() / 2) ||
           among(index - shift, load->count * 70 / 100, costly() / 2);
}

static workload shaped(double (*shape)(const workload *, int64_t)) {
    shift = 0;
    return (workload){sized(30000), 5e-3, shape, nap};
}

/* Runs `count` calls of one loop, with the costly items a tenth of their number further each time.
 */
static void call_loop(workload load, double (*run)(const void *), int count, double *efficiencies) {
    loop l = open_loop(load);
    l.everywhere = true;
    for (int call = 0; call < count; call++) {
        shift = call * costly() / 10;
        efficiencies[call] = efficiency(total_cost(&load), run(&l));
    }
    shift = 0;
    close_loop(&l);
}

static double run_tasks(workload load, int owner, const char *options) {
    batch b = open_batch_on(owner, load, sizeof(record));
    attach(&b, options);
    double reached = efficiency(total_cost(&load), dole_tasks(&b));
    ok(dole_destroy(&b.d));
    close_batch(&b);
    return reached;
}

/* Measured once for a run of cases that have the same shape. */
static double round_robin(workload load) {
    static workload measured;
    static double reached;
    if (measured.shape != load.shape)
        call_loop(measured = load, round_robin_loop, 1, &reached);
    figure(reached, "round_robin.efficiency");
    return reached;
}

static void report(const char *name, double reached, double baseline) {
    figure(reached, "%s.efficiency", name);
    figure(reached / baseline, "%s/round_robin", name);
}

typedef struct {
    double (*run)(const void *);
} form;

static void band_as_loop(const void *argument) {
    double baseline = round_robin(shaped(middle)), calls[1 + LATER_CALLS], later = 0;
    call_loop(shaped(middle), ((const form *)argument)->run, COUNT_OF(calls), calls);
    for (int call = 1; call <= LATER_CALLS; call++)
        later += calls[call] / LATER_CALLS;
    report("first", calls[0], baseline);
    report("later", later, baseline);
}

static void band_as_tasks(const void *unused) {
    (void)unused;
    double baseline = round_robin(shaped(middle));
    report("first", run_tasks(shaped(middle), 0, NULL), baseline);
}

static void band_from_last_rank(const void *unused) {
    (void)unused;
    double one = run_tasks(shaped(middle), 0, NULL);
    double all = run_tasks(shaped(middle), bench.ranks - 1, "manager=all");
    figure(all, "all.efficiency");
    figure(all / one, "all/one");
}

static void other_shape(const void *usual) {
    workload load = shaped(((const workload *)usual)->shape);
    double baseline = round_robin(load), calls[2];
    call_loop(load, dole_loop, COUNT_OF(calls), calls);
    report("first", calls[0], baseline);
    report("later", calls[1], baseline);
    report("tasks", run_tasks(load, 0, NULL), baseline);
}

/* The time for one or two long items a rank, over the ideal. A loop's is the worse of two calls. */
static void few(const void *unused) {
    (void)unused;
    for (int each = 1; each <= 2; each++) {
        workload load = {each * bench.ranks, bench.smoke ? 1e-3 : 0.1, NULL, nap};
        double calls[2];
        call_loop(load, dole_loop, COUNT_OF(calls), calls);
        figure(1 / fmin(calls[0], calls[1]), "loop%d/ideal", each);
        figure(1 / run_tasks(load, 0, NULL), "tasks%d/ideal", each);
        figure(1 / run_tasks(load, bench.ranks - 1, "manager=all"), "all%d/ideal", each);
    }
}

int main(int argc, char **argv) {
    const bench_case cases[] = {
        {"for", band_as_loop, &(form){dole_loop}},
        {"range", band_as_loop, &(form){dole_range_loop}},
        {"reduce", band_as_loop, &(form){dole_summed_loop}},
        {"in_place", band_as_loop, &(form){dole_loop_in_place}},
        {"tasks", band_as_tasks, NULL},
        {"all", band_from_last_rank, NULL},
        {"start", other_shape, &(workload){.shape = at_start}},
        {"end", other_shape, &(workload){.shape = at_end}},
        {"scattered", other_shape, &(workload){.shape = scattered}},
        {"two", other_shape, &(workload){.shape = two_bands}},
        {"few", few, NULL},
    };
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
