/* How computations end: errors, races, cancellation and deadlock. */
#include "graphs.h"

enum { STARTED = FIRST_FREE_COUNTER, STOPPED };

static int run_until_cancelled(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    board[STARTED]++;
    AWAIT(dole_task_cancelled(task));
    check_sleep(10e-3);
    board[STOPPED]++;
    return 1;
}

static int await_the_other(dole_task *task, const void *input, size_t size, void *user) {
    AWAIT_IN(task, board[STARTED] >= 1);
    return echo(task, input, size, user);
}

static int count_stopped(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    return give(task, 100 * dole_task_error(task) + board[STOPPED]);
}

static void a_winner_or_an_error_stops_the_other_parts_and_awaits_them(void) {
    for (int failing = 0; failing < 2 && begin_with_two_workers(); failing++) {
        dole_kind loser = then(KINDS(enroll(d, run_until_cancelled, NULL), counts));
        dole_kind quick = enroll(d, await_the_other, NULL), after = enroll(d, count_stopped, NULL);
        dole_kind race = then(KINDS(when_any(KINDS(loser, quick)), after));
        dole_kind all = upon_error(when_all(KINDS(loser, then(KINDS(quick, fails)))), after);
        insert(failing ? all : race, 0, NO_RULES);
        CHECK_OK(dole_finish(d));
        EXPECT_NUMBERS(failing * 100 * CODE + 1);
        CHECK_EQ(board[CALLS], 0);
    }
}

static int spawn_two(dole_task *task, const void *input, size_t size, void *kind) {
    (void)size;
    spawn(task, *(dole_kind *)kind, 0, RULES(RULE(ON_RANK, 1)));
    spawn(task, *(dole_kind *)kind, 0, RULES(RULE(ON_RANK, check_ranks() - 1)));
    spawn(task, counts, 0, RULES(RULE(AFTER, 0)));
    return (int)number_in(input);
}

static void cancelling_reaches_every_part(void) {
    if (!begin_with_two_workers())
        return;
    static dole_kind child;
    child = upon_error(then(KINDS(enroll(d, run_until_cancelled, NULL), counts)), counts);
    dole_kind parent = enroll(d, spawn_two, &child);
    dole_rule mutex = RULE(EXCLUSIVE, serializer(1));
    dole_id id = insert(then(KINDS(parent, counts)), 0, RULES(mutex));
    insert(counts, 0, RULES(RULE(AFTER, id)));
    insert(enroll(d, count_stopped, NULL), 0, RULES(mutex));
    if (dole_is_manager(d)) {
        AWAIT(dole_run(d, 1, 0) == DOLE_OK && board[STARTED] == 2);
        CHECK_OK(dole_cancel(d, id));
    }
    CHECK_OK(dole_finish(d));
    EXPECT(DOLE_ERR_CANCELLED);
    EXPECT(DOLE_ERR_CANCELLED);
    EXPECT_NUMBERS(2);
    CHECK_EQ(board[CALLS], 0);
}

static void a_search_on_the_manager_hears_that_it_has_lost(void) {
    for (int round = 0; round < 8 && check_ranks() > 1; round++) {
        begin("");
        dole_kind search = enroll(d, run_until_cancelled, NULL);
        dole_kind quick = enroll(d, await_the_other, NULL);
        if (round < 2)
            search = constrain(search, RULES(RULE(ON_RANK, 0)));
        insert(when_any(round % 2 ? (dole_kind[]){quick, search} : (dole_kind[]){search, quick}, 2),
               4, NO_RULES);
        CHECK_OK(dole_finish(d));
        EXPECT_NUMBERS(4);
    }
}

static int fail_once_started(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    AWAIT_IN(task, board[STARTED] >= 1);
    return CODE;
}

static void a_search_on_the_manager_hears_of_an_error_elsewhere(void) {
    for (int round = 0; round < 4 && check_ranks() > 1; round++) {
        begin("on_error=stop");
        dole_kind search = enroll(d, run_until_cancelled, NULL);
        dole_kind failing = enroll(d, fail_once_started, NULL);
        insert(search, 0, &RULE(ON_RANK, 0), round < 2);
        insert(failing, 0, &RULE(ON_RANK, check_ranks() - 1), round == 1);
        CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "code 7");
        EXPECT(DOLE_ERR_CANCELLED);
        EXPECT(DOLE_ERR_TASK);
    }
}

/* Had dole_run started a search on the manager, nobody would be left to cancel it. */
static void dole_run_leaves_to_idle_ranks_what_they_can_take(void) {
    for (int round = 0; round < 6 && check_ranks() > 2; round++) {
        begin("order=completion");
        dole_kind search = enroll(d, run_until_cancelled, NULL);
        dole_kind quick = enroll(d, await_the_other, NULL);
        muster(d, echoes);
        check_sleep(5e-3); /* Idle ranks look for work less and less often. */
        if (round % 2)
            insert(quick, 4, NO_RULES);
        dole_id id = insert(search, 0, NO_RULES);
        if (round % 2 == 0)
            insert(quick, 4, NO_RULES);
        if (dole_is_manager(d)) {
            CHECK_OK(dole_run(d, 1, INFINITY));
            EXPECT_NUMBERS(4);
            CHECK_OK(dole_cancel(d, id));
        }
        CHECK_OK(dole_finish(d));
        EXPECT(DOLE_ERR_CANCELLED);
    }
}

/* Each try spawns; all but the last then fail. */
static int spawn_and_fail(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    spawn(task, counts, 0, NO_RULES);
    return board[STARTED]++ < number_in(input) ? CODE : 0;
}

static void only_a_try_that_succeeds_has_children(void) {
    begin("retries=2");
    dole_kind kind = then(KINDS(echoes, enroll(d, spawn_and_fail, NULL)));
    insert(kind, 2, NO_RULES);
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS(0);
    insert(kind, 100, NO_RULES);
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "then(");
    EXPECT(DOLE_ERR_TASK);
    CHECK(board[CALLS] == 1 && board[STARTED] == 6);
}

static int repeat_for_ever(dole_task *task, const void *input, size_t size, void *own_kind) {
    return dole_task_spawn(task, *(dole_kind *)own_kind, input, size, NO_RULES, NULL);
}

static void on_error_looks_only_at_final_outcomes(void) {
    begin("on_error=stop");
    insert(when_all(KINDS(upon_error(fails, echoes), when_any(KINDS(fails, echoes)))), 4, NO_RULES);
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS(4, 4);

    static dole_kind endless;
    endless = enroll(d, repeat_for_ever, &endless);
    dole_rule mutex = RULE(SHARED, serializer(1));
    insert(then(KINDS(echoes, constrain(fails, RULES(RULE(ON_RANK, check_ranks() - 1))))), 0,
           RULES(mutex));
    insert(counts, 0, RULES(mutex));
    insert(endless, 0, NO_RULES);
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "as planned");
    const dole_result *failed = EXPECT(DOLE_ERR_TASK);
    CHECK(!failed || (failed->rank == check_ranks() - 1 && !strcmp(failed->message, "as planned")));
    EXPECT(DOLE_ERR_CANCELLED);
    EXPECT(DOLE_ERR_CANCELLED);
    CHECK_EQ(board[CALLS], 0);
}

static void a_deadlock_is_named_on_every_rank_and_the_distributor_lives_on(void) {
    begin("");
    dole_kind inner[2];
    CHECK_OK(dole_register(d, "left %s", echo, NULL, &inner[0]));
    CHECK_OK(dole_register(d, "right", echo, NULL, &inner[1]));
    dole_serializer forks[2];
    for (int n = 0; n < 2; n++)
        forks[n] = serializer(1);
    for (int n = 0; n < 2; n++)
        insert(then(KINDS(echoes, constrain(inner[n], RULES(RULE(EXCLUSIVE, forks[1 - n]))))), 0,
               RULES(RULE(EXCLUSIVE, forks[n])));
    insert(counts, 0, RULES(RULE(SHARED, forks[0])));
    insert(fails, 0, NO_RULES);
    insert(increments, 1, NO_RULES);
    CHECK_ALL(dole_finish(d), DOLE_ERR_DEADLOCK, "\"left %s\" in task");
    CHECK_CONTAINS(dole_last_error(), "\"right\" in task");
    for (int n = 0; n < 2; n++)
        CHECK_CONTAINS(dole_last_error(), text("serializer %lld", (long long)forks[n]));
    for (int n = 0; n < 3; n++)
        EXPECT(DOLE_ERR_CANCELLED);
    EXPECT(DOLE_ERR_TASK);
    EXPECT_NUMBERS(2);

    insert(counts, 0, RULES(RULE(EXCLUSIVE, forks[0]), RULE(EXCLUSIVE, forks[1])));
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS(0);
}

static void a_deadlock_ends_a_run_too(void) {
    begin("");
    dole_rule mutex = RULE(SHARED, serializer(1));
    insert(constrain(counts, RULES(mutex)), 0, RULES(mutex));
    if (dole_is_manager(d))
        CHECK_STATUS(dole_run(d, 1, INFINITY), DOLE_ERR_DEADLOCK, "serializer");
    EXPECT(DOLE_ERR_CANCELLED);
    CHECK_ALL(dole_finish(d), DOLE_ERR_DEADLOCK, "serializer");
}

static void endings_hold_with_a_free_manager(void) {
    with_a_free_manager(a_winner_or_an_error_stops_the_other_parts_and_awaits_them);
    with_a_free_manager(cancelling_reaches_every_part);
}

SUITE(endings, CHECK_CASE(a_winner_or_an_error_stops_the_other_parts_and_awaits_them),
      CHECK_CASE(cancelling_reaches_every_part),
      CHECK_CASE(a_search_on_the_manager_hears_that_it_has_lost),
      CHECK_CASE(a_search_on_the_manager_hears_of_an_error_elsewhere),
      CHECK_CASE(dole_run_leaves_to_idle_ranks_what_they_can_take),
      CHECK_CASE(only_a_try_that_succeeds_has_children),
      CHECK_CASE(on_error_looks_only_at_final_outcomes),
      CHECK_CASE(a_deadlock_is_named_on_every_rank_and_the_distributor_lives_on),
      CHECK_CASE(a_deadlock_ends_a_run_too), CHECK_CASE(endings_hold_with_a_free_manager));
