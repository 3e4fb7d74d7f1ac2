/* Task graphs: a Cholesky factorisation, a wavefront, a stencil, and many waiting tasks.
 * Inserting the graph is part of the time. */
#include "memory.h"
#include "workloads.h"

/* A task's result is one more than the sum of its inputs, so the last ones check the whole graph.
 */
static int add_inputs(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size;
    const workload *load = user;
    uint64_t sum = 1;
    for (size_t n = 0; n < dole_task_input_count(task); n++) {
        const void *bytes;
        size_t length;
        ok(dole_task_input(task, n, &bytes, &length));
        sum += *(const uint64_t *)bytes;
    }
    load->spend(load->typical);
    return dole_task_set_result(task, &sum, sizeof sum);
}

enum { MOST_INPUTS = 3 };

typedef struct graph graph;
struct graph {
    workload load;
    int64_t width;
    int (*inputs_of)(const graph *, int64_t task, int64_t inputs[MOST_INPUTS]);
    const char *options;
};

static int wavefront_inputs(const graph *g, int64_t task, int64_t inputs[MOST_INPUTS]) {
    int count = 0;
    if (task % g->width > 0)
        inputs[count++] = task - 1;
    if (task >= g->width)
        inputs[count++] = task - g->width;
    return count;
}

static int stencil_inputs(const graph *g, int64_t task, int64_t inputs[MOST_INPUTS]) {
    int64_t row_above = task / g->width - 1;
    for (int side = -1; side <= 1; side++)
        inputs[side + 1] = row_above * g->width + (task + g->width + side) % g->width;
    return row_above < 0 ? 0 : 3;
}

static void check_graph(const graph *g, const uint64_t *results) {
    for (int64_t task = 0; task < g->load.count; task++) {
        int64_t inputs[MOST_INPUTS];
        uint64_t sum = 1;
        for (int n = g->inputs_of(g, task, inputs); n-- > 0;)
            sum += results[inputs[n]];
        require(results[task] == sum, "a result is wrong or missing");
    }
}

/* Timed on the manager alone: MPI's blocking collectives are slow with more ranks than cores. */
static double run_graph(const void *problem) {
    const graph *g = problem;
    dole_distributor *d = create(g->options);
    dole_kind kind;
    ok(dole_register(d, "add", add_inputs, (void *)&g->load, &kind));
    int64_t count = dole_is_manager(d) ? g->load.count : 0;
    uint64_t *results = allocate(count, sizeof *results);
    double start = now();
    for (int64_t task = 0; task < count; task++) {
        int64_t inputs[MOST_INPUTS];
        dole_rule rules[MOST_INPUTS];
        int input_count = g->inputs_of(g, task, inputs);
        for (int n = 0; n < input_count; n++)
            rules[n] = (dole_rule){DOLE_RULE_INPUT, inputs[n]};
        ok(dole_insert_with(d, kind, NULL, 0, rules, (size_t)input_count, NULL));
    }
    ok(dole_finish(d));
    for (const dole_result *r; (r = dole_next_result(d));)
        results[r->id] = *(const uint64_t *)r->bytes;
    double seconds = count ? now() - start : 0;
    if (count)
        check_graph(g, results);
    free(results);
    ok(dole_destroy(&d));
    return over_ranks(MPI_MAX, seconds);
}

static void wavefront(const void *unused) {
    (void)unused;
    int64_t side = bench.smoke ? 3 : 24;
    graph g = {{side * side, 20e-3, NULL, nap}, side, wavefront_inputs, NULL};
    figure(best_time(run_graph, &g) / g.load.typical, "task_lengths");
}

static double stencil_efficiency(double task_seconds) {
    graph g = {{8 * sized(2000), task_seconds, NULL, spin}, 8, stencil_inputs, NULL};
    return efficiency(total_cost(&g.load), best_time(run_graph, &g));
}

static void stencil(const void *unused) {
    (void)unused;
    figure(stencil_efficiency(10e-6), "efficiency");
}

/* Doubles the task's length until efficiency passes 50%, and interpolates over the last step. */
static void metg(const void *unused) {
    (void)unused;
    double shorter = 0, below = 0;
    for (double length = 0.25e-6; length < 100e-6; length *= 2) {
        double reached = stencil_efficiency(length);
        if (reached >= 0.5) {
            figure(shorter + (length - shorter) * (0.5 - below) / (reached - below), "seconds");
            return;
        }
        shorter = length;
        below = reached;
    }
}

/* Empty tasks in a graph too wide for latency to matter: what the manager spends on each. */
static void throughput(const void *unused) {
    (void)unused;
    graph g = {{1024 * sized(100), 0, NULL, spin}, 1024, stencil_inputs, "manager_works=no"};
    figure((double)g.load.count / best_time(run_graph, &g), "rate");
}

typedef struct {
    int64_t count;
    bool chained;  /* each task after the one before; otherwise all on one serializer */
    double *bytes; /* the most that the manager was seen to hold once all were inserted */
} queue;

static int do_nothing(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)input, (void)size, (void)user;
    return 0;
}

static double run_queue(const void *problem) {
    const queue *q = problem;
    dole_distributor *d = create(NULL);
    dole_kind kind;
    dole_rule rule = {DOLE_RULE_EXCLUSIVE, 0};
    ok(dole_register(d, "nothing", do_nothing, NULL, &kind));
    ok(dole_serializer_create(d, 1, &rule.value));
    int64_t count = dole_is_manager(d) ? q->count : 0;
    double before = reset_peak(), start = start_clock();
    for (int64_t i = 0; i < count; i++) {
        dole_id id;
        ok(dole_insert_with(d, kind, &i, sizeof i, &rule, 1, &id));
        if (q->chained)
            rule = (dole_rule){DOLE_RULE_AFTER, id};
    }
    *q->bytes = fmax(*q->bytes, peak_growth(before));
    ok(dole_finish(d));
    for (const dole_result *r; (r = dole_next_result(d));)
        count -= r->status == DOLE_OK;
    double seconds = stop_clock(start);
    require(count == 0, "a task did not succeed");
    ok(dole_destroy(&d));
    return seconds;
}

static void waiting(const void *chained) {
    double bytes[2] = {0, 0};
    queue few = {sized(30000), *(const bool *)chained, &bytes[0]};
    queue many = {10 * few.count, few.chained, &bytes[1]};
    contender field[] = {{"few", run_queue, &few, 0}, {"many", run_queue, &many, 0}};
    race(field, COUNT_OF(field));
    figure(field[1].best / (double)many.count, "seconds_per_task");
    figure(field[1].best / field[0].best, "time_ratio");
    figure(bytes[1] / (double)many.count, "bytes_per_task");
    figure(bytes[1] / bytes[0], "memory_ratio");
}

int main(int argc, char **argv) {
    const bool chained = true, serialized = false;
    const bench_case cases[] = {
        {"wavefront", wavefront, NULL}, /* meant for 16 ranks */
        {"stencil", stencil, NULL},       {"metg", metg, NULL},
        {"throughput", throughput, NULL}, {"serializer", waiting, &serialized},
        {"chain", waiting, &chained},
    };
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
