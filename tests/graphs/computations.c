/* Computations under rules: what passes down to their parts, and pipelines. */
#include "graphs.h"

enum { INSIDE = FIRST_FREE_COUNTER };

static int describe(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    int64_t sum = 0;
    for (size_t n = 0; n < dole_task_input_count(task); n++)
        sum += input_number(task, n);
    return give(task, sum);
}

static void inputs_reach_first_tasks_and_parts_reach_the_next_step(void) {
    begin("");
    dole_kind sums = enroll(d, describe, NULL);
    dole_rule five = RULE(INPUT, insert(then(KINDS(increments, increments)), 3, NO_RULES));
    insert(when_all(KINDS(sums, then(KINDS(sums, sums)), upon_error(fails, sums))), 0, RULES(five));
    insert(then(KINDS(when_all(KINDS(echoes, increments)), bulk(sums, 2))), 10, RULES(five));
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS(5);
    EXPECT_NUMBERS(5, 0, 5);
    EXPECT_NUMBERS(21, 21);
}

static int spawn_ranks(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    spawn(task, gives_rank, 0, NO_RULES);
    spawn(task, gives_rank, 0, RULES(RULE(ON_RANK, 0)));
    return give(task, check_rank());
}

static void the_innermost_rank_wins_and_passes_to_children(void) {
    begin("");
    int last = check_ranks() - 1, middle = last / 2;
    dole_kind parent = enroll(d, spawn_ranks, NULL);
    dole_kind inner = constrain(parent, RULES(RULE(ON_RANK, middle)));
    insert(when_all(KINDS(gives_rank, inner, parent)), 0, RULES(RULE(ON_RANK, last)));
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS(last, middle, middle, 0, last, last, 0);
}

static int enter_or_leave(dole_task *task, const void *input, size_t size, void *places) {
    if (places)
        CHECK_LE(++board[INSIDE], *(int *)places);
    else
        board[INSIDE]--;
    return echo(task, input, size, NULL);
}

/* Later items are quicker, and some end here. */
static int work_unevenly(dole_task *task, const void *input, size_t size, void *user) {
    int64_t item = number_in(input);
    check_sleep(200e-6 * (double)(4 - item % 5));
    if (item % 7 != 3)
        return echo(task, input, size, user);
    board[INSIDE]--;
    return item % 2 ? dole_task_drop(task) : CODE;
}

static void a_pipeline_keeps_its_order_and_its_bound(void) {
    enum { ITEMS = 80 };
    begin("");
    static int places = 3;
    dole_kind stages[4];
    stages[0] = enroll(d, enter_or_leave, &places);
    stages[1] = enroll(d, work_unevenly, NULL);
    stages[2] = constrain(counts, RULES(RULE(IN_ORDER, serializer(1))));
    stages[3] = enroll(d, enter_or_leave, NULL);
    dole_kind item = then(stages, COUNT_OF(stages));
    dole_rule bound = RULE(SHARED, serializer(places));
    dole_kind bounded = constrain(item, RULES(bound));
    /* Later items have the higher priority, and the first must wait for another task. */
    insert(item, 0, RULES(bound, RULE(AFTER, insert(stages[1], 0, NO_RULES))));
    for (int n = 1; n < ITEMS; n++)
        insert(n % 3 ? bounded : item, n, (dole_rule[]){RULE(PRIORITY, n), bound}, n % 3 ? 1 : 2);
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "");
    EXPECT_NUMBERS(0);
    for (int n = 0, written = 0; n < ITEMS; n++)
        if (n % 7 == 3)
            EXPECT(n % 2 ? DOLE_DROPPED : DOLE_ERR_TASK);
        else
            EXPECT_NUMBERS(written++);
}

static void turns_are_taken_depth_first(void) {
    begin("");
    dole_kind turn = constrain(counts, RULES(RULE(IN_ORDER, serializer(4))));
    dole_kind tree = when_all(KINDS(then(KINDS(echoes, turn, turn)), bulk(turn, 2), turn));
    insert(tree, 0, NO_RULES);
    insert(tree, 0, RULES(RULE(PRIORITY, 1)));
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS(1, 2, 3, 4);
    EXPECT_NUMBERS(6, 7, 8, 9);
}

static int spawn_diamond(dole_task *task, const void *input, size_t size, void *sums) {
    (void)size;
    spawn(task, increments, number_in(input), NO_RULES);
    for (int side = 0; side < 2; side++)
        spawn(task, *(dole_kind *)sums, 0, RULES(RULE(INPUT, 0)));
    spawn(task, *(dole_kind *)sums, 0, RULES(RULE(INPUT, 1), RULE(INPUT, 2)));
    spawn(task, counts, 0, RULES(RULE(AFTER, 3)));
    return 0;
}

static void a_spawned_graph_ends_before_what_follows_its_parent(void) {
    begin("");
    static dole_kind sums;
    sums = enroll(d, describe, NULL);
    dole_kind parent = enroll(d, spawn_diamond, &sums);
    insert(counts, 0, RULES(RULE(AFTER, insert(parent, 20, NO_RULES))));
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS(42, 0);
    EXPECT_NUMBERS(1);
}

SUITE(computations, CHECK_CASE(inputs_reach_first_tasks_and_parts_reach_the_next_step),
      CHECK_CASE(the_innermost_rank_wins_and_passes_to_children),
      CHECK_CASE(a_pipeline_keeps_its_order_and_its_bound), CHECK_CASE(turns_are_taken_depth_first),
      CHECK_CASE(a_spawned_graph_ends_before_what_follows_its_parent));
