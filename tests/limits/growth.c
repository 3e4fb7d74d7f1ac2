/* At ten times the size, each shape of work takes nowhere near a hundred times the processor time,
 * and a stream takes no more memory. */
#include "check.h"
#include "mix.h"

#include <malloc.h>
#include <math.h>

#define RULE(type, value)                                                                          \
    { DOLE_RULE_##type, value }
#define INSERT(kind, input, ...)                                                                   \
    insert(kind, input, (dole_rule[]){__VA_ARGS__}, COUNT_OF(((dole_rule[]){__VA_ARGS__})))

static dole_distributor *d;
static dole_kind pass, fail, filter, fan, descend, then_descend;
static dole_serializer common[3], licence, table;

static int64_t number_in(const void *bytes) { return *(const int64_t *)bytes; }

static int run_pass(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    return dole_task_set_result(task, input, size);
}

static int run_fail(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)size, (void)user;
    return number_in(input) % 2;
}

static int run_filter(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    return mix((uint64_t)number_in(input)) % 2 ? dole_task_drop(task) : 0;
}

/* Spawns as many children as its input says. Every other one takes the one before as input. */
static int run_fan(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    for (int64_t n = 0; n < number_in(input); n++)
        CHECK_OK(
            dole_task_spawn(task, pass, input, size, &(dole_rule)RULE(INPUT, n - 1), n % 2, NULL));
    return 0;
}

/* Recurs as deep as its input says, with a step and a sibling left to do at each level. */
static int run_descend(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    const int64_t left = number_in(input) - 1;
    if (left > 0) {
        CHECK_OK(dole_task_spawn(task, filter, input, size, &(dole_rule)RULE(EXCLUSIVE, common[0]),
                                 1, NULL));
        CHECK_OK(dole_task_spawn(task, then_descend, &left, size, NULL, 0, NULL));
    }
    return 0;
}

static dole_serializer serializer(int64_t places) {
    dole_serializer made;
    CHECK_OK(dole_serializer_create(d, places, &made));
    return made;
}

static void create(void) {
    CHECK_OK(dole_create(MPI_COMM_WORLD, "on_error=continue", &d));
    CHECK_OK(dole_register(d, "pass", run_pass, NULL, &pass));
    CHECK_OK(dole_register(d, "fail", run_fail, NULL, &fail));
    CHECK_OK(dole_register(d, "filter", run_filter, NULL, &filter));
    CHECK_OK(dole_register(d, "fan", run_fan, NULL, &fan));
    CHECK_OK(dole_register(d, "descend", run_descend, NULL, &descend));
    CHECK_OK(dole_then(d, (dole_kind[]){descend, pass}, 2, &then_descend));
    for (size_t n = 0; n < COUNT_OF(common); n++)
        common[n] = serializer(1);
    licence = serializer(2);
    table = serializer(DOLE_UNLIMITED);
}

static void insert(dole_kind kind, int64_t input, const dole_rule *rules, size_t count) {
    CHECK_OK(dole_insert_with(d, kind, &input, sizeof input, rules, count, NULL));
}

static int64_t below(int64_t bound, int64_t seed) {
    return (int64_t)(mix((uint64_t)seed) % (uint64_t)bound);
}

/* Each shape makes step `i` of `n` on the manager. */
typedef void shape(int64_t i, int64_t n);

static void plain(int64_t i, int64_t n) { (void)n, insert(pass, i, NULL, 0); }
static void failing(int64_t i, int64_t n) { (void)n, insert(fail, i, NULL, 0); }
static void dropping(int64_t i, int64_t n) { (void)n, insert(filter, i, NULL, 0); }
static void ranked(int64_t i, int64_t n) { INSERT(pass, i, RULE(PRIORITY, below(n, i))); }
static void pinned(int64_t i, int64_t n) {
    (void)n, INSERT(pass, i, RULE(ON_RANK, i % check_ranks()));
}

static void three_locks(int64_t i, int64_t n) {
    (void)n;
    const dole_serializer own = serializer(1);
    INSERT(pass, i, RULE(EXCLUSIVE, common[i % 3]), RULE(EXCLUSIVE, common[(i + 1) % 3]),
           RULE(EXCLUSIVE, own));
}

static void disks_and_a_file(int64_t i, int64_t n) {
    (void)n;
    const dole_serializer own = serializer(1);
    INSERT(pass, i, RULE(EXCLUSIVE, common[0]), RULE(EXCLUSIVE, common[1]), RULE(EXCLUSIVE, own));
    INSERT(pass, i, RULE(EXCLUSIVE, common[i % 2]));
}

static void readers_and_writers(int64_t i, int64_t n) {
    (void)n;
    const dole_serializer own = serializer(1);
    if (i % 10 == 0)
        INSERT(pass, i, RULE(EXCLUSIVE, table));
    else
        INSERT(pass, i, RULE(SHARED, table), RULE(SHARED, licence), RULE(EXCLUSIVE, own));
}

static void random_graph(int64_t i, int64_t n) {
    if (i == 0)
        plain(i, n);
    else
        INSERT(pass, i, RULE(INPUT, below(i, i)), RULE(AFTER, below(i, -i)), RULE(INPUT, 0),
               RULE(NOT_WITH, below(i, n + i)));
}

static void fan_in(int64_t i, int64_t n) {
    plain(i, n);
    if (i < n - 1)
        return;
    CHECK_OK(dole_run(d, n / 2, INFINITY));
    dole_rule *rules = malloc((size_t)n * sizeof *rules);
    for (dole_id id = 0; id < n; id++)
        rules[id] = (dole_rule)RULE(INPUT, id);
    insert(pass, i, rules, (size_t)n);
    free(rules);
}

static void cancelled(int64_t i, int64_t n) {
    const dole_rule rules[] = {RULE(EXCLUSIVE, common[0]), RULE(ON_RANK, check_ranks() - 1),
                               RULE(PRIORITY, i % 7)};
    insert(pass, i, &rules[i % 3], i < n / 2);
    for (dole_id id = n - 1; i == n - 1 && id >= 0; id -= 1 + id % 2)
        CHECK_OK(dole_cancel(d, id));
}

static void wide(int64_t i, int64_t n) {
    dole_kind all;
    if (i > 0)
        return;
    insert(fan, n, NULL, 0);
    CHECK_OK(dole_bulk(d, pass, n, &all));
    insert(all, n, NULL, 0);
}

static void deep(int64_t i, int64_t n) {
    if (i == 0)
        insert(then_descend, n, NULL, 0);
}

static void chained(int64_t i, int64_t n) {
    if (i < 16)
        plain(i, n);
    else
        INSERT(pass, i, RULE(AFTER, i - 16), RULE(NOT_WITH, i - 1), RULE(SHARED, table));
}

static void take_results(bool may_fail) {
    for (const dole_result *r; (r = dole_next_result(d));)
        CHECK(r->status == DOLE_OK || r->status == DOLE_DROPPED || may_fail);
}

static void finish(shape *step) {
    CHECK_STATUS(dole_finish(d), step == failing ? DOLE_ERR_TASK : DOLE_OK, "failed");
    take_results(step == failing || step == cancelled);
    CHECK_EQ(dole_outstanding(d), 0);
    CHECK_OK(dole_destroy(&d));
}

/* The processor time of all ranks, in ticks. */
static int64_t cost(shape *step, int64_t n) {
    create();
    const clock_t start = clock();
    for (int64_t i = 0; dole_is_manager(d) && i < n; i++)
        step(i, n);
    finish(step);
    return check_sum(clock() - start);
}

#define SHAPE(name)                                                                                \
    { #name, name }
typedef struct {
    const char *name;
    shape *step;
} named_shape;

static void check_linear(int64_t n) {
    const named_shape shapes[] = {SHAPE(plain),
                                  SHAPE(failing),
                                  SHAPE(ranked),
                                  SHAPE(pinned),
                                  SHAPE(three_locks),
                                  SHAPE(disks_and_a_file),
                                  SHAPE(readers_and_writers),
                                  SHAPE(random_graph),
                                  SHAPE(fan_in),
                                  SHAPE(cancelled),
                                  SHAPE(wide),
                                  SHAPE(deep)};
    for (const named_shape *one = shapes; one < shapes + COUNT_OF(shapes); one++) {
        check_context = one->name;
        /* Ranks that wait for a busy machine use time too, so only a ratio that persists counts. */
        for (int attempt = 1; cost(one->step, 10 * n) > 30 * cost(one->step, n); attempt++)
            CHECK_LE(attempt, 4);
    }
}

static void time_is_linear(void) { check_linear(400); }
static void time_is_linear_up_to_300_000_tasks(void) { check_linear(30000); }

static int64_t heap_in_use(void) {
    const struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}

static void check_flat(shape *step, int64_t n) {
    create();
    int64_t before = 0, least = INT64_MAX;
    for (int64_t i = 0; dole_is_manager(d) && i < 10 * n; i++) {
        step(i, n);
        if (dole_outstanding(d) < 500)
            continue;
        CHECK_OK(dole_run(d, 250, INFINITY));
        take_results(step == failing);
        const int64_t now = heap_in_use();
        before = i < n && now > before ? now : before;
        least = i > 9 * n && now < least ? now : least;
    }
    /* Under two bytes an item, and what a table of those outstanding may have doubled by. */
    if (dole_is_manager(d))
        CHECK_LE(least - before, 16 * n + (512 << 10));
    finish(step);
}

static void a_stream_that_drops_items_is_flat(void) { check_flat(dropping, 30000); }
static void a_stream_with_failures_is_flat(void) { check_flat(failing, 30000); }
static void a_stream_under_rules_is_flat(void) { check_flat(chained, 4000); }

int main(int argc, char **argv) {
    const check_case cases[] = {
        CHECK_CASE(time_is_linear), CHECK_LONG_CASE(time_is_linear_up_to_300_000_tasks),
        CHECK_CASE(a_stream_that_drops_items_is_flat), CHECK_CASE(a_stream_with_failures_is_flat),
        CHECK_CASE(a_stream_under_rules_is_flat)};
    return CHECK_MAIN(argc, argv, cases);
}
