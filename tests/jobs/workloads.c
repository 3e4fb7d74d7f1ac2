#include "workloads.h"

static void (*visit_item)(int64_t);

uint64_t mix(uint64_t a, uint64_t b) {
    uint64_t x = (a * 0x9e3779b97f4a7c15u + b + 1) * 0xd6e8feb86659fd93u;
    return x ^ x >> 29;
}

static uint64_t mix_words(uint64_t digest, const void *bytes, size_t size) {
    for (size_t i = 0; i < size / sizeof(uint64_t); i++)
        digest = mix(digest, ((const uint64_t *)bytes)[i]);
    return digest;
}

enum { BEGIN = -7 };

static int index_body(int64_t index, void *result, void *user) {
    (void)user;
    *(uint64_t *)result = mix(1, (uint64_t)index);
    visit_item(index - BEGIN);
    return 0;
}

static outcome loop(dole_distributor *d, int64_t count, void (*visit)(int64_t)) {
    visit_item = visit;
    uint64_t *results = calloc((size_t)count, sizeof *results);
    int status = dole_for(d, BEGIN, BEGIN + count, index_body, NULL, sizeof *results, results);
    outcome ended = {status, mix_words(0, results, (size_t)count * sizeof *results)};
    free(results);
    return ended;
}

static int block_body(int64_t begin, int64_t end, void *value, void *user) {
    (void)user;
    for (int64_t index = begin; index < end; index++) {
        *(uint64_t *)value = mix(*(uint64_t *)value, (uint64_t)index);
        visit_item(index - BEGIN);
    }
    return 0;
}

/* Not associative at all, so any other tree gives other bits. */
static void combine(void *into, const void *from, void *user) {
    (void)user;
    *(uint64_t *)into = mix(*(uint64_t *)into, *(const uint64_t *)from);
}

static outcome reduction(dole_distributor *d, int64_t count, void (*visit)(int64_t)) {
    visit_item = visit;
    uint64_t value = 0;
    int status = dole_reduce(d, BEGIN, BEGIN + count, GRAIN, block_body, combine, NULL,
                             sizeof value, &value);
    return (outcome){status, value};
}

/* Every input and result starts with its item's number. */
static int step(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    uint64_t result[2] = {*(const uint64_t *)input, mix_words(2, input, size)};
    return dole_task_set_result(task, result, sizeof result);
}

static int last_step(dole_task *task, const void *input, size_t size, void *user) {
    uint64_t item = *(const uint64_t *)input, result[4] = {item, mix_words(3, input, size), 5, 8};
    for (size_t n = 0; user == &workloads[GRAPH] && n < dole_task_input_count(task); n++) {
        CHECK_OK(dole_task_input(task, n, &input, &size));
        result[1] = mix_words(result[1], input, size);
    }
    visit_item((int64_t)item);
    if (user != &workloads[GRAPH] && item % 7 == 3)
        return dole_task_drop(task);
    return dole_task_set_result(task, result, item % 5 * sizeof *result);
}

static int spawn_steps(dole_task *task, const void *input, size_t size, void *kind) {
    for (int child = 0; child < 2; child++)
        CHECK_OK(dole_task_spawn(task, *(dole_kind *)kind, input, size, NULL, 0, NULL));
    return 0;
}

static dole_kind register_last_step(dole_distributor *d, int which, void (*visit)(int64_t)) {
    visit_item = visit;
    dole_kind kind;
    CHECK_OK(dole_register(d, workloads[which].name, last_step, (void *)&workloads[which], &kind));
    return kind;
}

/* Ids are left out of the digest but for their order, since they depend on earlier work. */
static outcome finish(dole_distributor *d, int64_t count, dole_id first) {
    outcome ended = {dole_finish(d), 0};
    int64_t yielded = 0;
    for (const dole_result *r; (r = dole_next_result(d)); yielded++)
        ended.digest += mix_words(mix(r->id - first, r->status + 99 * r->size), r->bytes, r->size);
    CHECK_EQ(yielded, dole_is_manager(d) ? count : 0);
    return ended;
}

static outcome insert_items(dole_distributor *d, dole_kind kind, int64_t count) {
    dole_id first = 0;
    for (int64_t item = 0; dole_is_manager(d) && item < count; item++)
        CHECK_OK(dole_insert(d, kind, &item, sizeof item, item == 0 ? &first : NULL));
    return finish(d, count, first);
}

static outcome tasks(dole_distributor *d, int64_t count, void (*visit)(int64_t)) {
    return insert_items(d, register_last_step(d, TASKS, visit), count);
}

static outcome graph(dole_distributor *d, int64_t count, void (*visit)(int64_t)) {
    dole_kind kind = register_last_step(d, GRAPH, visit);
    dole_serializer places;
    CHECK_OK(dole_serializer_create(d, 6, &places));
    dole_id first = 0;
    for (int64_t item = 0; dole_is_manager(d) && item < count; item++) {
        dole_rule rules[] = {{DOLE_RULE_SHARED, places},
                             {DOLE_RULE_INPUT, first + item - 11},
                             {DOLE_RULE_INPUT, first + item - 7},
                             {DOLE_RULE_AFTER, first + item - 9}};
        CHECK_OK(dole_insert_with(d, kind, &item, sizeof item, rules, item < 11 ? 1 : 4,
                                  item == 0 ? &first : NULL));
    }
    return finish(d, count, first);
}

static outcome computation(dole_distributor *d, int64_t count, void (*visit)(int64_t)) {
    dole_kind one, parts[2], steps[2], whole;
    steps[1] = register_last_step(d, COMPUTATION, visit);
    CHECK_OK(dole_register(d, "step", step, NULL, &one));
    CHECK_OK(dole_register(d, "spawn", spawn_steps, &one, &parts[0]));
    CHECK_OK(dole_bulk(d, one, 2, &parts[1]));
    CHECK_OK(dole_when_all(d, parts, 2, &steps[0]));
    CHECK_OK(dole_then(d, steps, 2, &whole));
    return insert_items(d, whole, count);
}

const workload workloads[WORKLOADS] = {{"loop", loop},
                                       {"reduction", reduction},
                                       {"tasks", tasks},
                                       {"graph", graph},
                                       {"computation", computation}};
