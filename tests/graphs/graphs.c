#include "graphs.h"

dole_distributor *d;
dole_kind echoes, increments, fails, drops, counts, gives_rank;

static int common_callback(dole_task *task, const void *input, size_t size, void *kind) {
    (void)size;
    if (kind == &increments)
        return give(task, number_in(input) + 1);
    if (kind == &counts)
        return give(task, board[CALLS]++);
    if (kind == &gives_rank)
        return give(task, check_rank());
    if (kind == &drops)
        return dole_task_drop(task);
    dole_task_set_message(task, "as planned");
    return CODE;
}

static void enroll_common_kinds(void) {
    echoes = enroll(d, echo, NULL);
    dole_kind *const kinds[] = {&increments, &fails, &drops, &counts, &gives_rank};
    for (size_t n = 0; n < COUNT_OF(kinds); n++)
        *kinds[n] = enroll(d, common_callback, kinds[n]);
}

void begin(const char *options) {
    d = shared(text("order=insertion, on_error=continue, %s", options));
    if (!echoes)
        enroll_common_kinds();
}

static bool manager_is_free;

bool begin_with_two_workers(void) {
    begin(manager_is_free ? "manager_works=no" : "");
    return check_ranks() >= 3;
}

void with_a_free_manager(void (*run)(void)) {
    manager_is_free = true;
    run();
    manager_is_free = false;
}

void begin_own(dole_distributor *own) {
    d = own;
    board_clear();
    enroll_common_kinds();
}

void end_own(void) {
    destroy(d);
    echoes = 0;
}

dole_id insert(dole_kind kind, int64_t number, const dole_rule *rules, size_t count) {
    dole_id id = -1;
    if (dole_is_manager(d))
        CHECK_OK(dole_insert_with(d, kind, &number, sizeof number, rules, count, &id));
    return id;
}

void spawn(dole_task *task, dole_kind kind, int64_t number, const dole_rule *rules, size_t count) {
    CHECK_OK(dole_task_spawn(task, kind, &number, sizeof number, rules, count, NULL));
}

int give(dole_task *task, int64_t number) {
    CHECK_OK(dole_task_set_result(task, &number, sizeof number));
    return 0;
}

int64_t input_number(const dole_task *task, size_t n) {
    const void *bytes;
    size_t size;
    CHECK_OK(dole_task_input(task, n, &bytes, &size));
    CHECK(size == sizeof(int64_t) && is_aligned(bytes, 16));
    return number_in(bytes);
}

const dole_result *expect(const char *file, int line, int status, const void *bytes, size_t size) {
    if (!dole_is_manager(d))
        return NULL;
    const dole_result *r = dole_next_result(d);
    if (!r)
        check_fail(file, line, "there is no result");
    if (r->status != status || !r->message || (status == DOLE_ERR_TASK && r->code != CODE))
        check_fail(file, line, "task %lld has status %d, not %d, and code %d: %s", (long long)r->id,
                   r->status, status, r->code, r->message);
    if (bytes && (r->size != size || (size > 0 && memcmp(r->bytes, bytes, size) != 0)))
        check_fail(file, line, "task %lld gave the wrong %zu bytes, beginning with %lld",
                   (long long)r->id, r->size, r->size >= 8 ? (long long)number_in(r->bytes) : 0);
    return r;
}

dole_serializer serializer(int64_t places) {
    dole_serializer made;
    CHECK_OK(dole_serializer_create(d, places, &made));
    return made;
}

#define DEFINE(function, ...)                                                                      \
    dole_kind made;                                                                                \
    CHECK_OK(function(d, __VA_ARGS__, &made));                                                     \
    return made

dole_kind then(const dole_kind *steps, size_t count) { DEFINE(dole_then, steps, count); }
dole_kind when_all(const dole_kind *parts, size_t count) { DEFINE(dole_when_all, parts, count); }
dole_kind when_any(const dole_kind *parts, size_t count) { DEFINE(dole_when_any, parts, count); }
dole_kind bulk(dole_kind part, int64_t count) { DEFINE(dole_bulk, part, count); }
dole_kind upon_error(dole_kind body, dole_kind handler) { DEFINE(dole_upon_error, body, handler); }

dole_kind constrain(dole_kind body, const dole_rule *rules, size_t count) {
    DEFINE(dole_constrain, body, rules, count);
}
