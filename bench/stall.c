/* How much the other ranks get done during one long callback. The first item that one chosen rank
 * starts is as long as each other rank's whole share. Items sleep. */
#include "workloads.h"

static const double ITEM_SECONDS = 10e-3;

typedef struct {
    bool as_loop;
    size_t size; /* of a result, and of a task's input */
} payload;

typedef struct {
    size_t size;
    int64_t share, count;
    bool stalls;         /* this rank's next item is the long one */
    double start, until; /* `until` and `ends` count from `start` */
    double *ends;        /* of the short items that this rank ran */
    int64_t ended;
    uint64_t *scratch;
} trial;

static size_t words(const trial *t) { return t->size / sizeof(uint64_t); }

static void run_item(trial *t, int64_t index, uint64_t *result) {
    /* In naps of the same length, so that it oversleeps as much as the others do. */
    for (int64_t n = 0; n < (t->stalls ? t->share + 1 : 1); n++)
        nap(ITEM_SECONDS);
    require(t->ended < t->count, "an item ran twice");
    *(t->stalls ? &t->until : &t->ends[t->ended++]) = now() - t->start;
    t->stalls = false;
    for (size_t word = 0; word < words(t); word++)
        result[word] = answer_for(index) + word;
}

static void check_item(const trial *t, int64_t index, const uint64_t *result) {
    for (size_t word = 0; word < words(t); word++)
        require(result[word] == answer_for(index) + word, "a result is wrong or missing");
}

static int run_index(int64_t index, void *result, void *t) {
    run_item(t, index, result);
    return 0;
}

static int run_task(dole_task *task, const void *input, size_t size, void *user) {
    trial *t = user;
    run_item(t, *(const int64_t *)input, t->scratch);
    return dole_task_set_result(task, t->scratch, size);
}

/* Every rank gets all results. */
static double as_loop(dole_distributor *d, trial *t) {
    uint64_t *results = allocate(t->count, t->size);
    t->start = start_clock();
    ok(dole_for(d, 0, t->count, run_index, t, t->size, results));
    double seconds = stop_clock(t->start);
    for (int64_t i = 0; i < t->count; i++)
        check_item(t, i, results + (size_t)i * words(t));
    free(results);
    return seconds;
}

/* Inserted one by one. */
static double as_tasks(dole_distributor *d, trial *t) {
    dole_kind kind;
    ok(dole_register(d, "item", run_task, t, &kind));
    int64_t missing = dole_is_manager(d) ? t->count : 0;
    t->start = start_clock();
    for (int64_t i = 0; i < missing; i++) {
        t->scratch[0] = (uint64_t)i;
        ok(dole_insert(d, kind, t->scratch, t->size, NULL));
    }
    ok(dole_finish(d));
    double seconds = stop_clock(t->start);
    for (const dole_result *r; (r = dole_next_result(d)); missing--) {
        require(r->size == t->size, "a task gave no whole result");
        check_item(t, r->id, r->bytes);
    }
    require(missing == 0, "a result is missing");
    return seconds;
}

static void stall_on(int rank, const char *name, const payload *p) {
    trial t = {.size = p->size, .share = sized(50), .stalls = bench.rank == rank};
    t.count = t.share * (bench.ranks - 1) + 1;
    t.ends = allocate(t.count, sizeof *t.ends);
    t.scratch = allocate(1, t.size);
    dole_distributor *d = create(NULL);
    double seconds = p->as_loop ? as_loop(d, &t) : as_tasks(d, &t);
    ok(dole_destroy(&d));

    /* A rank that took no item held nobody up. The efficiency shows what its absence cost. */
    double until = over_ranks(MPI_MAX, t.until), in_time = 0;
    for (int64_t n = 0; n < t.ended; n++)
        in_time += until == 0 || t.ends[n] <= until;
    double others = over_ranks(MPI_SUM, (double)t.ended);
    double naps = others + (until > 0 ? (double)t.share + 1 : 0);
    figure(over_ranks(MPI_SUM, in_time) / others, "%s.share", name);
    figure(until > 0, "%s.stalled", name);
    figure(efficiency(naps * ITEM_SECONDS, seconds), "%s.efficiency", name);
    free(t.ends);
    free(t.scratch);
}

static void stall(const void *p) {
    require(bench.ranks > 1, "a stall needs two ranks");
    stall_on(0, "manager", p);
    stall_on(bench.ranks / 2, "other", p);
}

int main(int argc, char **argv) {
    const bench_case cases[] = {
        {"loop_16B", stall, &(payload){true, 16}},
        {"loop_30KB", stall, &(payload){true, 30000}},
        {"loop_100KB", stall, &(payload){true, 100000}},
        {"tasks_16B", stall, &(payload){false, 16}},
        {"tasks_30KB", stall, &(payload){false, 30000}},
        {"tasks_100KB", stall, &(payload){false, 100000}},
    };
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
