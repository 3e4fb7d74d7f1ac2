/* Computations: a pipeline, and the cost of one step of a dole_then. */
#include "workloads.h"

enum { ITEMS_IN_FLIGHT = 8, LONG_CHAIN = 17 };

/* An item is a number, which every step raises by one. */
static int step(dole_task *task, const void *input, size_t size, void *seconds) {
    uint64_t raised = *(const uint64_t *)input + 1;
    spin(*(const double *)seconds);
    return dole_task_set_result(task, &raised, size);
}

typedef struct {
    dole_distributor *d;
    dole_kind kind;
    int64_t items;
    uint64_t steps;
    bool one_at_a_time;
} stream;

static double run_stream(const void *problem) {
    const stream *s = problem;
    int64_t count = dole_is_manager(s->d) ? s->items : 0;
    dole_id last = 0;
    double start = start_clock();
    for (int64_t item = 0; item < count; item++) {
        ok(dole_insert(s->d, s->kind, &item, sizeof item, &last));
        if (s->one_at_a_time)
            ok(dole_run(s->d, item + 1, INFINITY));
    }
    ok(dole_finish(s->d));
    for (const dole_result *r; (r = dole_next_result(s->d));) {
        uint64_t item = (uint64_t)(r->id - (last + 1 - s->items));
        count -= r->status == DOLE_OK && *(const uint64_t *)r->bytes == item + s->steps;
    }
    double seconds = stop_clock(start);
    require(count == 0, "a result is wrong or missing");
    return seconds;
}

static dole_kind constrained(dole_distributor *d, dole_kind body, int32_t type, int64_t places) {
    dole_rule rule = {type, 0};
    ok(dole_serializer_create(d, places, &rule.value));
    ok(dole_constrain(d, body, &rule, 1, &body));
    return body;
}

static void pipeline(const void *unused) {
    (void)unused;
    double serial = 0.2e-3, parallel = 0.6e-3;
    stream s = {create(NULL), 0, sized(400), 3, false};
    dole_kind stages[3];
    ok(dole_register(s.d, "read", step, &serial, &stages[0]));
    ok(dole_register(s.d, "work", step, &parallel, &stages[1]));
    ok(dole_register(s.d, "write", step, &serial, &stages[2]));
    stages[0] = constrained(s.d, stages[0], DOLE_RULE_IN_ORDER, 1);
    stages[2] = constrained(s.d, stages[2], DOLE_RULE_IN_ORDER, 1);
    ok(dole_then(s.d, stages, 3, &s.kind));
    s.kind = constrained(s.d, s.kind, DOLE_RULE_SHARED, ITEMS_IN_FLIGHT);
    double ideal = (double)s.items * fmax(serial, (2 * serial + parallel) / bench.ranks);
    figure(ideal / best_time(run_stream, &s), "share_of_ideal");
    ok(dole_destroy(&s.d));
}

static void then_step(const void *unused) {
    (void)unused;
    double no_time = 0;
    dole_distributor *d = create(NULL);
    dole_kind steps[LONG_CHAIN], chain;
    ok(dole_register(d, "step", step, &no_time, &steps[0]));
    for (int i = 1; i < LONG_CHAIN; i++)
        steps[i] = steps[0];
    ok(dole_then(d, steps, LONG_CHAIN, &chain));
    for (int alone = 0; alone < 2; alone++) {
        int64_t items = sized(alone ? 1000 : 5000);
        contender field[] = {
            {"short", run_stream, &(stream){d, steps[0], items, 1, alone}, 0},
            {"long", run_stream, &(stream){d, chain, items, LONG_CHAIN, alone}, 0}};
        race(field, COUNT_OF(field));
        figure((field[1].best - field[0].best) / (double)(items * (LONG_CHAIN - 1)), "%s.seconds",
               alone ? "alone" : "overlapped");
    }
    ok(dole_destroy(&d));
}

int main(int argc, char **argv) {
    const bench_case cases[] = {{"pipeline", pipeline, NULL}, {"then", then_step, NULL}};
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
