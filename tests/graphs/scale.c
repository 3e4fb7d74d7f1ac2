/* Sizes at which recursion would overflow the stack, or a leak would show. The cases that watch
 * memory come first, since they can only see it pass its earlier peak. */
#include "graphs.h"

enum { MILLION = 1000000, MANY = 200000, FLAT_BYTES = 4 << 20 };

static dole_kind next_kind;

static int count_down(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    if (number_in(input) == 0)
        return give(task, -1);
    spawn(task, next_kind, number_in(input) - 1, NO_RULES);
    return 0;
}

/* Runs `next_kind` with a small input and then a large one, which must take no more memory. */
static void check_flat(int64_t small, int64_t large, dole_rule rule, size_t result_size) {
    int64_t before = 0;
    for (int run = 0; run < 2; run++) {
        before = check_peak_bytes();
        insert(next_kind, run ? large : small, RULES(rule));
        CHECK_OK(dole_finish(d));
        expect(__FILE__, __LINE__, DOLE_OK, &(int64_t){-1}, result_size);
    }
    CHECK_LE(check_peak_bytes() - before, FLAT_BYTES);
}

static void a_loop_of_tail_calls_runs_in_flat_memory(void) {
    begin("");
    dole_kind turn = constrain(echoes, RULES(RULE(IN_ORDER, serializer(1))));
    next_kind = then(KINDS(turn, enroll(d, count_down, NULL)));
    check_flat(1000, MANY, RULE(PRIORITY, 0), sizeof(int64_t));
}

static int branch_four_ways(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    board[CALLS] += number_in(input) == 0;
    for (int child = 0; child < 4 && number_in(input) > 0; child++)
        spawn(task, next_kind, number_in(input) - 1, NO_RULES);
    return 0;
}

static void a_recursive_search_keeps_few_tasks_pending(void) {
    begin("");
    next_kind = enroll(d, branch_four_ways, NULL);
    check_flat(3, 8, RULE(PRIORITY, 0), 0);
    check_flat(3, 8, RULE(ON_RANK, 0), 0);
    CHECK_EQ(board[CALLS], 2 * ((1 << 6) + (1 << 16)));
}

static int give_index(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    return dole_task_index(task) == MANY ? CODE : give(task, dole_task_index(task));
}

static void a_bulk_of_billions_is_unfolded_as_it_runs(void) {
    begin("");
    dole_kind part = enroll(d, give_index, NULL);
    insert(bulk(part, MANY), 0, NO_RULES);
    insert(bulk(part, 4000LL * MILLION), 0, NO_RULES);
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "bulk(");
    if (dole_is_manager(d)) {
        const dole_result *r = EXPECT(DOLE_OK);
        CHECK_EQ(r->size, MANY * sizeof(int64_t));
        for (int64_t index = 0; index < MANY; index++)
            CHECK_EQ(((const int64_t *)r->bytes)[index], index);
    }
    EXPECT(DOLE_ERR_TASK);
}

static void a_chain_of_a_million_runs_until_a_failure_cancels_the_rest(void) {
    begin("");
    dole_id last = insert(counts, 0, NO_RULES);
    for (int n = 1; n < MILLION; n++)
        last = insert(n == MANY ? fails : counts, 0, RULES(RULE(AFTER, last)));
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "as planned");
    for (int n = 0; n < MILLION; n++)
        if (n < MANY)
            EXPECT_NUMBERS(n);
        else
            EXPECT(n == MANY ? DOLE_ERR_TASK : DOLE_ERR_CANCELLED);
}

static void depth_costs_no_stack(void) {
    enum { DEPTH = 100000 };
    begin("");
    dole_kind deep = increments;
    for (int level = 0; level < DEPTH; level++)
        deep = upon_error(when_all(KINDS(then(KINDS(deep, increments)))), fails);
    insert(deep, 0, NO_RULES);
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS(DEPTH + 1);
    /* Left unfolded, for dole_destroy to discard. */
    insert(deep, 0, NO_RULES);
    destroy_shared();
}

int main(int argc, char **argv) {
    const check_case cases[] = {
        CHECK_CASE(a_loop_of_tail_calls_runs_in_flat_memory),
        CHECK_CASE(a_recursive_search_keeps_few_tasks_pending),
        CHECK_CASE(a_bulk_of_billions_is_unfolded_as_it_runs),
        CHECK_CASE(a_chain_of_a_million_runs_until_a_failure_cancels_the_rest),
        CHECK_CASE(depth_costs_no_stack)};
    return CHECK_MAIN(argc, argv, cases);
}
