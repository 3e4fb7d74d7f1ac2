/* Each rule by itself. Where tasks must overlap, each waits until it sees the other. */
#include "graphs.h"

enum { INSIDE = FIRST_FREE_COUNTER, STARTED };

static int append_digits(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    int64_t number = number_in(input);
    for (size_t n = 0; n < dole_task_input_count(task); n++)
        number = 10 * number + input_number(task, n);
    const void *bytes;
    CHECK_STATUS(dole_task_input(task, dole_task_input_count(task), &bytes, &size),
                 DOLE_ERR_ARGUMENT, "");
    return give(task, number);
}

static void inputs_arrive_in_the_order_of_the_rules(void) {
    begin("");
    dole_kind append = enroll(d, append_digits, NULL);
    dole_id one = insert(echoes, 1, NO_RULES), two = insert(echoes, 2, RULES(RULE(AFTER, one)));
    insert(append, 9,
           RULES(RULE(INPUT, two), RULE(AFTER, one), RULE(INPUT, one), RULE(INPUT, two)));
    CHECK_OK(dole_finish(d));
    /* The results are still there in a later run, since they have not been yielded. */
    insert(append, 8, RULES(RULE(INPUT, one), RULE(INPUT, two)));
    EXPECT_NUMBERS(1);
    EXPECT_NUMBERS(2);
    insert(append, 7, RULES(RULE(AFTER, one), RULE(NOT_WITH, two)));
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS(9212);
    EXPECT_NUMBERS(812);
    EXPECT_NUMBERS(7);
}

static int pass_pattern(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    static char pattern[1 << 20];
    const void *bytes;
    for (size_t n = 0; n < dole_task_input_count(task); n++) {
        CHECK_OK(dole_task_input(task, n, &bytes, &size));
        CHECK(is_aligned(bytes, 16) && has_pattern(bytes, size, size));
        board[CALLS] += (int32_t)size;
    }
    size = (size_t)number_in(input);
    fill_pattern(pattern, size, size);
    return dole_task_set_result(task, pattern, size);
}

static void inputs_of_any_size_arrive_whole_and_aligned(void) {
    begin("");
    dole_kind pass = enroll(d, pass_pattern, NULL);
    const int64_t sizes[] = {3, 0, 8191, 1 << 20, 17};
    dole_rule rules[COUNT_OF(sizes) + 1];
    int64_t total = 0;
    for (size_t n = 0; n < COUNT_OF(sizes); total += sizes[n++])
        rules[n] = RULE(INPUT, insert(pass, sizes[n], NO_RULES));
    rules[COUNT_OF(sizes)] = RULE(ON_RANK, check_ranks() - 1);
    insert(pass, 0, rules, COUNT_OF(rules));
    insert(pass, 0, rules, COUNT_OF(sizes));
    CHECK_OK(dole_finish(d));
    CHECK_EQ(board[CALLS], 2 * total);
    for (size_t n = 0; n < COUNT_OF(sizes) + 2; n++)
        EXPECT(DOLE_OK);
}

static void a_graph_grows_while_it_runs(void) {
    begin("");
    dole_kind append = enroll(d, append_digits, NULL);
    dole_id last = insert(echoes, 1, NO_RULES);
    for (int step = 0; step < 50 && dole_is_manager(d); step++) {
        if (step % 2)
            CHECK_OK(dole_run(d, 1, INFINITY));
        last = insert(append, 0, RULES(RULE(INPUT, last)));
        CHECK_OK(dole_run(d, 1, INFINITY));
        EXPECT_NUMBERS(1);
    }
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS(1);
}

static void what_does_not_succeed_cancels_its_dependants_and_frees_its_places(void) {
    begin("");
    dole_rule turn = RULE(IN_ORDER, serializer(1));
    dole_id failed = insert(fails, 0, RULES(turn)), dropped = insert(drops, 0, NO_RULES);
    dole_id cancelled = insert(counts, 0, RULES(turn, RULE(INPUT, failed)));
    insert(counts, 0, RULES(turn, RULE(AFTER, cancelled)));
    insert(counts, 0, RULES(turn, RULE(AFTER, dropped)));
    insert(counts, 0, RULES(turn, RULE(NOT_WITH, failed)));
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "as planned");
    EXPECT(DOLE_ERR_TASK);
    EXPECT(DOLE_DROPPED);
    for (int n = 0; n < 3; n++)
        EXPECT(DOLE_ERR_CANCELLED);
    EXPECT_NUMBERS(0);

    /* Long after they were yielded. */
    for (dole_id id = failed; id < failed + 3; id++)
        insert(counts, 0, RULES(turn, RULE(AFTER, id)));
    CHECK_OK(dole_finish(d));
    for (int n = 0; n < 3; n++)
        EXPECT(DOLE_ERR_CANCELLED);
    CHECK_EQ(board[CALLS], 1);
}

static void priorities_order_active_tasks_and_do_not_jump_a_queue(void) {
    begin("");
    /* They become active together, and one rank must run them all. */
    dole_rule go = RULE(AFTER, insert(echoes, 0, RULES(RULE(PRIORITY, 0))));
    dole_rule place = check_ranks() > 1 ? RULE(ON_RANK, 0) : go;
    const int64_t priorities[] = {0, INT64_MIN, 5, 0, INT64_MAX, 5}, order[] = {3, 5, 1, 4, 0, 2};
    dole_id gate = insert(echoes, 0, RULES(go, place));
    for (size_t n = 0; n < COUNT_OF(order); n++)
        insert(counts, 0, RULES(RULE(AFTER, gate), place, RULE(PRIORITY, priorities[n])));
    CHECK_OK(dole_finish(d));
    EXPECT(DOLE_OK);
    EXPECT(DOLE_OK);
    for (size_t n = 0; n < COUNT_OF(order); n++)
        EXPECT_NUMBERS(order[n]);

    board_clear();
    dole_rule mutex = RULE(SHARED, serializer(1));
    for (int n = 0; n < 10; n++)
        insert(counts, 0, RULES(mutex, RULE(PRIORITY, n)));
    CHECK_OK(dole_finish(d));
    for (int n = 0; n < 10; n++)
        EXPECT_NUMBERS(n);
}

static void priorities_place_tasks_among_plain_ones(void) {
    if (check_ranks() > 1)
        return;
    begin("");
    insert(counts, 0, RULES(RULE(PRIORITY, -1)));
    insert(counts, 0, NO_RULES);
    insert(counts, 0, RULES(RULE(PRIORITY, 0)));
    insert(counts, 0, NO_RULES);
    insert(counts, 0, RULES(RULE(PRIORITY, 1)));
    CHECK_OK(dole_finish(d));
    const int64_t order[] = {4, 1, 2, 3, 0};
    for (size_t n = 0; n < COUNT_OF(order); n++)
        EXPECT_NUMBERS(order[n]);
}

static void pinned_tasks_run_on_their_rank_even_an_idle_manager(void) {
    begin("manager_works=no");
    for (int n = 0; n < 600; n++)
        insert(gives_rank, 0, RULES(RULE(ON_RANK, n % check_ranks())));
    CHECK_OK(dole_finish(d));
    for (int n = 0; n < 600 && dole_is_manager(d); n++)
        CHECK_EQ(EXPECT_NUMBERS(n % check_ranks())->rank, n % check_ranks());
}

/* Input: how many tasks must have started before it ends. Result: how many had before it. */
static int meet(dole_task *task, const void *input, size_t size, void *places) {
    (void)size;
    CHECK_LE(++board[INSIDE], *(int *)places);
    int before = board[STARTED]++;
    AWAIT_IN(task, board[STARTED] >= number_in(input));
    check_sleep(1e-3);
    board[INSIDE]--;
    return give(task, before / *(int *)places);
}

static void a_semaphore_fills_its_places_and_no_more(void) {
    if (!begin_with_two_workers())
        return;
    static int places = 2;
    dole_kind kind = enroll(d, meet, &places);
    dole_rule place = RULE(SHARED, serializer(places));
    for (int n = 0; n < 20; n++)
        insert(kind, n / 2 * 2 + 2, RULES(place));
    CHECK_OK(dole_finish(d));
    for (int n = 0; n < 20; n++)
        EXPECT(DOLE_OK);
}

static void hosts_that_were_idle_before_dole_finish_get_work_in_it(void) {
    if (!begin_with_two_workers())
        return;
    static int workers;
    workers = check_ranks() - 1;
    dole_kind kind = enroll(d, meet, &workers);
    dole_id gate = insert(counts, 0, RULES(RULE(ON_RANK, 0)));
    for (int n = 0; n < workers && dole_is_manager(d); n++) {
        check_sleep(0.03); /* Their requests arrive, and must stand. */
        insert(kind, workers, RULES(RULE(AFTER, gate)));
    }
    CHECK_OK(dole_finish(d));
    for (int n = 0; n <= workers; n++)
        EXPECT_NUMBERS(0);
}

static void readers_behind_a_writer_start_together_and_never_pass_it(void) {
    if (!begin_with_two_workers())
        return;
    static int two = 2;
    dole_kind reader = enroll(d, meet, &two);
    dole_serializer table = serializer(DOLE_UNLIMITED);
    for (int round = 0; round < 8; round++) {
        insert(counts, 0, RULES(RULE(EXCLUSIVE, table)));
        for (int n = 0; n < 2; n++)
            insert(reader, 2 * round + 2, RULES(RULE(SHARED, table)));
    }
    CHECK_OK(dole_finish(d));
    for (int n = 0; n < 3 * 8; n++)
        EXPECT_NUMBERS(n / 3);
}

static int await_calls(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    AWAIT_IN(task, board[CALLS] >= number_in(input));
    return 0;
}

static void waiting_on_two_serializers_does_not_keep_the_free_one_idle(void) {
    if (!begin_with_two_workers())
        return;
    dole_serializer busy = serializer(1), idle = serializer(1);
    insert(enroll(d, await_calls, NULL), 20, RULES(RULE(EXCLUSIVE, busy)));
    insert(counts, 0, RULES(RULE(EXCLUSIVE, idle), RULE(EXCLUSIVE, busy)));
    for (int n = 0; n < 20; n++)
        insert(counts, 0, RULES(n % 2 ? RULE(SHARED, idle) : RULE(EXCLUSIVE, idle)));
    CHECK_OK(dole_finish(d));
    EXPECT(DOLE_OK);
    EXPECT_NUMBERS(20);
    for (int n = 0; n < 20; n++)
        EXPECT_NUMBERS(n);
}

static void the_later_of_two_rivals_may_go_first(void) {
    if (!begin_with_two_workers())
        return;
    dole_id slow = insert(enroll(d, await_calls, NULL), 1, NO_RULES);
    dole_id earlier = insert(counts, 0, RULES(RULE(AFTER, slow)));
    insert(counts, 0, RULES(RULE(NOT_WITH, earlier)));
    CHECK_OK(dole_finish(d));
    EXPECT(DOLE_OK);
    EXPECT_NUMBERS(1);
    EXPECT_NUMBERS(0);
}

/* Both inputs are too large for the ring, and the pinned one's rank is not there to receive it. */
static void an_input_that_waits_for_its_rank_does_not_stop_the_manager(void) {
    static const char input[3 << 20];
    begin("manager_works=yes, order=completion");
    if (dole_is_manager(d)) {
        CHECK_OK(dole_insert_with(d, gives_rank, input, sizeof input,
                                  RULES(RULE(ON_RANK, check_ranks() - 1)), NULL));
        CHECK_OK(dole_insert(d, gives_rank, input, sizeof input, NULL));
        CHECK_OK(dole_run(d, 1, BOARD_PATIENCE_SECONDS));
        EXPECT_NUMBERS(0);
    }
    check_barrier();
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS(check_ranks() - 1);
}

static void constraints_hold_with_a_free_manager(void) {
    with_a_free_manager(a_semaphore_fills_its_places_and_no_more);
    with_a_free_manager(hosts_that_were_idle_before_dole_finish_get_work_in_it);
    with_a_free_manager(readers_behind_a_writer_start_together_and_never_pass_it);
    with_a_free_manager(waiting_on_two_serializers_does_not_keep_the_free_one_idle);
    with_a_free_manager(the_later_of_two_rivals_may_go_first);
}

SUITE(constraints, CHECK_CASE(inputs_arrive_in_the_order_of_the_rules),
      CHECK_CASE(inputs_of_any_size_arrive_whole_and_aligned),
      CHECK_CASE(a_graph_grows_while_it_runs),
      CHECK_CASE(what_does_not_succeed_cancels_its_dependants_and_frees_its_places),
      CHECK_CASE(priorities_order_active_tasks_and_do_not_jump_a_queue),
      CHECK_CASE(priorities_place_tasks_among_plain_ones),
      CHECK_CASE(pinned_tasks_run_on_their_rank_even_an_idle_manager),
      CHECK_CASE(an_input_that_waits_for_its_rank_does_not_stop_the_manager),
      CHECK_CASE(a_semaphore_fills_its_places_and_no_more),
      CHECK_CASE(hosts_that_were_idle_before_dole_finish_get_work_in_it),
      CHECK_CASE(readers_behind_a_writer_start_together_and_never_pass_it),
      CHECK_CASE(waiting_on_two_serializers_does_not_keep_the_free_one_idle),
      CHECK_CASE(the_later_of_two_rivals_may_go_first),
      CHECK_CASE(constraints_hold_with_a_free_manager));
