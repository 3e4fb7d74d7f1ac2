/* Every exported function, given what it should not be: a status, a message, and nothing changed.
 */
#include "refusals.h"

enum { BAD = DOLE_ERR_ARGUMENT };

static void check_not_a_distributor(dole_distributor *d, dole_kind kind) {
    dole_serializer serializer;
    check_collectives_refused(d, BAD, "distributor");
    check_manager_calls_refused(d, kind, BAD, "distributor");
    check_definitions_refused(d, kind, BAD, "distributor");
    CHECK_STATUS(dole_serializer_create(d, 1, &serializer), BAD, "distributor");
    CHECK_STATUS(dole_loop_set_message(d, "x"), BAD, "distributor");
    CHECK_STATUS(dole_loop_gather(d, 8, &serializer), BAD, "distributor");
    CHECK_STATUS(dole_loop_gather_strided(d, 8, 1, 8, &serializer), BAD, "distributor");
    CHECK_STATUS(dole_loop_combine(d, 8, &serializer, add, NULL), BAD, "distributor");
    dole_stop(d);
    dole_best_offer(d, -1);
    CHECK(dole_best(d) == INFINITY); /* No bound, so that a search prunes nothing. */
    CHECK(!dole_is_manager(d) && dole_outstanding(d) == 0);
    CHECK(!dole_loop_failure(d, 0, NULL, NULL, NULL));
    dole_distributor *copy = d;
    CHECK_STATUS(dole_destroy(&copy), d ? BAD : DOLE_OK, "distributor");
    copy = d;
    CHECK_STATUS(dole_abandon(&copy), d ? BAD : DOLE_OK, "distributor");
}

static void null_stale_and_foreign_distributors_are_refused(void) {
    dole_distributor *stale, *successor;
    CHECK_OK(dole_create(MPI_COMM_SELF, NULL, &stale));
    dole_kind kind = enroll(stale, echo, NULL);
    destroy(stale);
    CHECK_OK(dole_create(MPI_COMM_SELF, NULL, &successor)); /* It may reuse the memory. */
    int64_t something_else[64] = {0};
    check_not_a_distributor(NULL, kind);
    check_not_a_distributor(stale, kind);
    check_not_a_distributor((dole_distributor *)something_else, kind);
    check_not_a_distributor((dole_distributor *)&successor, kind);
    CHECK_OK(dole_destroy(NULL));
    CHECK_OK(dole_abandon(NULL));
    check_works(successor);
    destroy(successor);
}

typedef struct {
    dole_distributor *d;
    dole_kind kind;
    dole_task *earlier;
} context;

static int misuse_handles(dole_task *task, const void *input, size_t size, void *user) {
    context *c = user;
    check_not_a_distributor((dole_distributor *)task, c->kind);
    check_task_calls_refused((dole_task *)c->d, c->kind);
    check_task_calls_refused(c->earlier, c->kind);
    c->earlier = task;
    return echo(task, input, size, NULL);
}

static void null_stale_and_foreign_tasks_are_refused(void) {
    context c = {shared(""), 0, NULL};
    c.kind = enroll(c.d, misuse_handles, &c);
    dole_id first = insert_numbers(c.d, c.kind, 4 * check_ranks());
    CHECK_OK(dole_finish(c.d));
    check_task_calls_refused(c.earlier, c.kind);
    for (const dole_result *r; (r = dole_next_result(c.d));)
        CHECK(r->size == 8 && number_in(r->bytes) == r->id - first);
}

static void call_back_in(context *c) {
    dole_serializer serializer;
    dole_distributor *copy = c->d;
    check_collectives_refused(c->d, DOLE_ERR_STATE, "callback");
    check_manager_calls_refused(c->d, c->kind, DOLE_ERR_STATE, "callback");
    check_definitions_refused(c->d, c->kind, DOLE_ERR_STATE, "callback");
    CHECK_STATUS(dole_serializer_create(c->d, 1, &serializer), DOLE_ERR_STATE, "callback");
    CHECK_STATUS(dole_destroy(&copy), DOLE_ERR_STATE, "callback");
    CHECK_STATUS(dole_abandon(&copy), DOLE_ERR_STATE, "callback");
    CHECK(copy == c->d);
    CHECK_EQ(dole_is_manager(c->d), check_rank() == 0);
    board[0]++;
}

static int index_calls_back(int64_t index, void *result, void *c) {
    (void)index, (void)result;
    call_back_in(c);
    return 0;
}

static int range_calls_back(int64_t begin, int64_t end, void *results, void *c) {
    (void)end;
    return index_calls_back(begin, results, c);
}

static void combine_calls_back(void *into, const void *from, void *c) {
    (void)from;
    index_calls_back(0, into, c);
}

static int task_calls_back(dole_task *task, const void *input, size_t size, void *c) {
    (void)input, (void)size;
    CHECK_STATUS(dole_loop_set_message(((context *)c)->d, "x"), DOLE_ERR_STATE, "loop");
    return index_calls_back(0, task, c);
}

static void calls_from_inside_a_callback_are_refused(void) {
    context c = {shared("schedule=static, chunk=1, manager_works=yes"), 0, NULL};
    c.kind = enroll(c.d, task_calls_back, &c);
    uint64_t value = 0;
    CHECK_OK(dole_for(c.d, 0, 8, index_calls_back, &c, 0, NULL));
    CHECK_OK(dole_for_range(c.d, 0, 8, range_calls_back, &c, 0, NULL));
    CHECK_OK(dole_reduce(c.d, 0, 8, 1, range_calls_back, combine_calls_back, &c, 8, &value));
    insert_numbers(c.d, c.kind, 8);
    CHECK_OK(dole_finish(c.d));
    CHECK_GE(board[0], 8 + 8 + 8 + 7 + 8);
    CHECK_EQ(dole_outstanding(c.d), check_rank() == 0 ? 8 : 0);
    while (dole_next_result(c.d)) {
    }
}

static void only_the_manager_inserts_runs_and_cancels(void) {
    dole_distributor *d = shared("");
    dole_kind kind = enroll(d, echo, NULL);
    if (!dole_is_manager(d))
        check_manager_calls_refused(d, kind, DOLE_ERR_STATE, "manager");
    check_works(d);
}

/* The argument is bad on the last rank alone, and every rank must hear of it. */
#define LAST(bad, good) (is_last_rank() ? (bad) : (good))

static void a_null_on_one_rank_is_refused_everywhere(void) {
    dole_distributor *d = shared(""), *other = NULL;
    uint64_t values[4] = {0};
    dole_kind kind;
    CHECK_ALL(dole_create(MPI_COMM_WORLD, NULL, LAST(NULL, &other)), BAD, "NULL");
    CHECK(!other);
    CHECK_ALL(dole_for(d, 0, 4, LAST(NULL, mix_index), NULL, 8, values), BAD, "body");
    CHECK_ALL(dole_for_range(d, 0, 4, LAST(NULL, mix_range), NULL, 8, values), BAD, "body");
    CHECK_ALL(dole_reduce(d, 0, 4, 0, LAST(NULL, sum_mixes), add, NULL, 8, values), BAD, "body");
    CHECK_ALL(dole_reduce(d, 0, 4, 0, sum_mixes, LAST(NULL, add), NULL, 8, values), BAD, "combine");
    CHECK_ALL(dole_reduce(d, 0, 4, 0, sum_mixes, add, NULL, 8, LAST(NULL, values)), BAD, "value");
    CHECK_ALL(dole_register(d, LAST(NULL, "a"), echo, NULL, &kind), BAD, "name");
    CHECK_ALL(dole_register(d, "a", LAST(NULL, echo), NULL, &kind), BAD, "run");
    CHECK_ALL(dole_register(d, "a", echo, NULL, LAST(NULL, &kind)), BAD, "kind");
    CHECK_ALL(dole_set_options(d, LAST("colour=red", "")), BAD, "colour");
    CHECK_EQ(values[0], 0);
    check_works(d);
}

static void loop_sizes_that_overflow_are_refused(void) {
    dole_distributor *d = shared("");
    uint64_t value = 0;
    CHECK_ALL(dole_for(d, 0, INT64_MAX, mix_index, NULL, 8, &value), BAD, "size");
    CHECK_ALL(dole_for(d, 0, 1LL << 61, mix_index, NULL, 8, LAST(&value, NULL)), BAD, "size");
    CHECK_ALL(dole_for(d, 0, 2, mix_index, NULL, SIZE_MAX, NULL), BAD, "size");
    CHECK_ALL(dole_for_range(d, INT64_MIN, INT64_MAX, mix_range, NULL, 1, &value), BAD, "size");
    CHECK_ALL(dole_reduce(d, 0, 4, 0, sum_mixes, add, NULL, SIZE_MAX, &value), BAD, "size");
    CHECK_ALL(dole_reduce(d, 0, 4, -1, sum_mixes, add, NULL, 8, &value), BAD, "grain");
    CHECK_STATUS(dole_loop_set_message(d, "x"), DOLE_ERR_STATE, "loop");
    CHECK_EQ(value, 0);
}

static void null_chunk_pointers_lose_no_chunk(void) {
    dole_distributor *d = shared("");
    int64_t begin, end, covered = 0;
    CHECK_OK(dole_loop_begin(d, 0, 100));
    CHECK(!dole_loop_next(d, NULL, &end) && !dole_loop_next(d, &begin, NULL));
    CHECK_STATUS(dole_loop_set_message(d, NULL), BAD, "message");
    while (dole_loop_next(d, &begin, &end))
        covered += end - begin;
    CHECK_OK(dole_loop_end(d, 0));
    CHECK_EQ(check_sum(covered), 100);
}

static void check_bad_rule(dole_distributor *d, dole_kind kind, int32_t type, int64_t value) {
    const dole_rule rules[] = {{DOLE_RULE_PRIORITY, 1}, {type, value}};
    dole_kind out;
    check_context = text("rule %d of value %lld", type, (long long)value);
    CHECK_STATUS(dole_insert_with(d, kind, NULL, 0, rules, 2, NULL), BAD, "");
    CHECK_STATUS(dole_constrain(d, kind, rules, 2, &out), BAD, "");
}

static void bad_insertions_change_nothing(void) {
    dole_distributor *d = shared("");
    dole_kind kind = enroll(d, echo, NULL);
    dole_id first = insert_numbers(d, kind, 1);
    if (dole_is_manager(d)) {
        dole_serializer lock;
        CHECK_OK(dole_serializer_create(d, 1, &lock));
        const dole_kind not_kinds[] = {0, -1, kind + 1, INT32_MAX, (dole_kind)lock};
        for (size_t i = 0; i < COUNT_OF(not_kinds); i++) {
            CHECK_STATUS(dole_insert(d, not_kinds[i], NULL, 0, NULL), BAD, "kind");
            CHECK_STATUS(dole_insert_many(d, not_kinds[i], NULL, 0, 1, NULL), BAD, "kind");
            CHECK_STATUS(dole_insert_with(d, not_kinds[i], NULL, 0, NULL, 0, NULL), BAD, "kind");
            check_definitions_refused(d, not_kinds[i], BAD, "kind");
        }
        CHECK_STATUS(dole_insert(d, kind, NULL, 8, NULL), BAD, "NULL");
        CHECK_STATUS(dole_insert(d, kind, "x", SIZE_MAX, NULL), BAD, "size");
        CHECK_STATUS(dole_insert_many(d, kind, NULL, 8, 2, NULL), BAD, "NULL");
        CHECK_STATUS(dole_insert_many(d, kind, "x", 1, -1, NULL), BAD, "count");
        CHECK_STATUS(dole_insert_many(d, kind, "x", 16, INT64_MAX / 4, NULL), BAD, "size");
        int status = dole_insert_many(d, kind, NULL, 0, INT64_MAX, NULL);
        CHECK(status == BAD || status == DOLE_ERR_MEMORY);
        CHECK_STATUS(dole_insert_with(d, kind, NULL, 8, NULL, 0, NULL), BAD, "NULL");
        CHECK_STATUS(dole_insert_with(d, kind, NULL, 0, NULL, 1, NULL), BAD, "NULL");
        CHECK_STATUS(dole_insert_with(d, kind, NULL, 0, &(dole_rule){0}, SIZE_MAX, NULL), BAD, "");
        CHECK_STATUS(dole_run(d, -1, 0), BAD, "count");
        CHECK_STATUS(dole_run(d, 1, NAN), BAD, "seconds");
        CHECK_STATUS(dole_cancel(d, -1), BAD, "-1");
        CHECK_STATUS(dole_cancel(d, first + 1), BAD, "");
        CHECK_STATUS(dole_cancel(d, lock), BAD, "");
        check_bad_rule(d, kind, 0, 0);
        check_bad_rule(d, kind, 10, 0);
        check_bad_rule(d, kind, DOLE_RULE_AFTER, first + 1);
        check_bad_rule(d, kind, DOLE_RULE_AFTER, lock);
        check_bad_rule(d, kind, DOLE_RULE_SHARED, first);
        check_bad_rule(d, kind, DOLE_RULE_SHARED, kind);
        check_bad_rule(d, kind, DOLE_RULE_ON_RANK, check_ranks());
        check_bad_rule(d, kind, DOLE_RULE_RANKS, check_ranks() + 1);
        CHECK_EQ(dole_outstanding(d), 1);
        CHECK_EQ(insert_numbers(d, kind, 1), first + 1);
    }
    CHECK_OK(dole_finish(d));
    for (const dole_result *r; (r = dole_next_result(d));)
        CHECK_EQ(r->status, DOLE_OK);
}

static void bad_definitions_are_refused(void) {
    dole_distributor *d = shared("");
    dole_kind kind = enroll(d, echo, NULL), out;
    dole_serializer lock;
    CHECK_STATUS(dole_serializer_create(d, 0, &lock), BAD, "place");
    CHECK_STATUS(dole_serializer_create(d, 1, NULL), BAD, "NULL");
    int (*const of_lists[])(dole_distributor *, const dole_kind *, size_t,
                            dole_kind *) = {dole_then, dole_when_all, dole_when_any};
    for (size_t i = 0; i < COUNT_OF(of_lists); i++) {
        CHECK_STATUS(of_lists[i](d, NULL, 1, &out), BAD, "NULL");
        CHECK_STATUS(of_lists[i](d, &kind, 1, NULL), BAD, "NULL");
        CHECK_STATUS(of_lists[i](d, &kind, SIZE_MAX, &out), BAD, "");
    }
    CHECK_STATUS(dole_bulk(d, kind, -1, &out), BAD, "");
    CHECK_STATUS(dole_bulk(d, kind, INT64_MAX, &out), BAD, "");
    CHECK_STATUS(dole_bulk(d, kind, 1, NULL), BAD, "NULL");
    CHECK_STATUS(dole_upon_error(d, kind, kind, NULL), BAD, "NULL");
    CHECK_STATUS(dole_constrain(d, kind, NULL, 1, &out), BAD, "NULL");
    CHECK_STATUS(dole_constrain(d, kind, NULL, 0, NULL), BAD, "NULL");
}

static int misuse_own_task(dole_task *task, const void *input, size_t size, void *kind) {
    const void *bytes;
    CHECK_OK(dole_task_set_result(task, input, size));
    CHECK_STATUS(dole_task_set_result(task, NULL, 8), BAD, "NULL");
    CHECK_STATUS(dole_task_set_result(task, input, SIZE_MAX), BAD, "size");
    CHECK_STATUS(dole_task_set_message(task, NULL), BAD, "NULL");
    CHECK_STATUS(dole_task_input(task, 0, &bytes, &size), BAD, "input");
    CHECK_STATUS(dole_task_spawn(task, 0, NULL, 0, NULL, 0, NULL), BAD, "kind");
    CHECK_STATUS(dole_task_spawn(task, *(dole_kind *)kind, NULL, 8, NULL, 0, NULL), BAD, "NULL");
    CHECK_STATUS(dole_task_spawn(task, *(dole_kind *)kind, NULL, 0, NULL, 1, NULL), BAD, "NULL");
    return 0;
}

static void bad_arguments_inside_a_task_change_nothing(void) {
    dole_distributor *d = shared("");
    dole_kind child = enroll(d, echo, NULL);
    dole_id first = insert_numbers(d, enroll(d, misuse_own_task, &child), 10);
    CHECK_OK(dole_finish(d));
    for (const dole_result *r; (r = dole_next_result(d));)
        CHECK(r->size == 8 && number_in(r->bytes) == r->id - first);
}

SUITE(misuse, CHECK_CASE(null_stale_and_foreign_distributors_are_refused),
      CHECK_CASE(null_stale_and_foreign_tasks_are_refused),
      CHECK_CASE(calls_from_inside_a_callback_are_refused),
      CHECK_CASE(only_the_manager_inserts_runs_and_cancels),
      CHECK_CASE(a_null_on_one_rank_is_refused_everywhere),
      CHECK_CASE(loop_sizes_that_overflow_are_refused),
      CHECK_CASE(null_chunk_pointers_lose_no_chunk), CHECK_CASE(bad_insertions_change_nothing),
      CHECK_CASE(bad_definitions_are_refused),
      CHECK_CASE(bad_arguments_inside_a_task_change_nothing));
