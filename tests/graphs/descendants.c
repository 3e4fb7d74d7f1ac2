/* Children belong to the rank that made them, and others take them from there. Whatever ends a
 * computation must reach them, however often they have changed hands. */
#include "graphs.h"

enum {
    LEAVES_STARTED = FIRST_FREE_COUNTER,
    LEAVES_ENDED,
    TRIGGERED,
    TRIGGERED_ON,
    STALLED,
    RAN_ON
};
enum { FANOUT = 4, ENDLESS_DEPTH = 14, SOME_LEAVES = 30 };

/* A full tree of a depth that its input gives. */
static dole_kind tree;
static int (*leaf)(dole_task *task);

static int branch(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    if (number_in(input) == 0) {
        board[LEAVES_STARTED]++;
        board[RAN_ON + check_rank()] = 1;
        int code = leaf(task);
        board[LEAVES_ENDED]++;
        return code;
    }
    for (int child = 0; child < FANOUT; child++)
        spawn(task, tree, number_in(input) - 1, NO_RULES);
    return 0;
}

static void plant(int (*what_leaves_do)(dole_task *)) {
    tree = enroll(d, branch, NULL);
    leaf = what_leaves_do;
}

/* The manager may have better things to do. */
static bool has_spread(void) {
    for (int rank = 1; rank < check_ranks(); rank++)
        if (!board[RAN_ON + rank])
            return false;
    return board[LEAVES_STARTED] >= SOME_LEAVES;
}

static int work(dole_task *task) {
    (void)task;
    CHECK_LE(board[LEAVES_STARTED], 20000);
    check_work(1e-3);
    return 0;
}

/* Once the tree has spread, leaves last until they hear. */
static int work_and_then_wait(dole_task *task) {
    if (!has_spread())
        return work(task);
    board[STALLED]++;
    AWAIT(dole_task_cancelled(task));
    return 1;
}

static void check_nothing_is_left_running(void) {
    CHECK_EQ(board[LEAVES_STARTED], board[LEAVES_ENDED]);
    CHECK_EQ(board[CALLS], 0);
}

static void cancelling_reaches_descendants_on_every_rank(void) {
    for (int polls = 0; polls < 2 && check_ranks() > 1; polls++) {
        begin("");
        plant(polls ? work_and_then_wait : work);
        muster(d, echoes);
        dole_id id = insert(then(KINDS(tree, counts)), ENDLESS_DEPTH, NO_RULES);
        if (dole_is_manager(d)) {
            AWAIT(dole_run(d, 1, 0) == DOLE_OK && has_spread() && board[STALLED] >= polls);
            CHECK_OK(dole_cancel(d, id));
            CHECK_OK(dole_run(d, 1, INFINITY));
            check_nothing_is_left_running();
        }
        CHECK_OK(dole_finish(d));
        EXPECT(DOLE_ERR_CANCELLED);
    }
}

static int fail_once_spread(dole_task *task) {
    if (!has_spread() || board[TRIGGERED]++)
        return board[TRIGGERED] ? work_and_then_wait(task) : work(task);
    dole_task_set_message(task, "deep down");
    board[TRIGGERED_ON] = check_rank();
    return CODE;
}

static void an_error_deep_down_cancels_the_whole_tree_and_arrives_whole(void) {
    begin("");
    plant(fail_once_spread);
    insert(then(KINDS(tree, counts)), ENDLESS_DEPTH, NO_RULES);
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "deep down");
    const dole_result *r = EXPECT(DOLE_ERR_TASK);
    CHECK(!r || (!strcmp(r->message, "deep down") && r->rank == board[TRIGGERED_ON]));
    check_nothing_is_left_running();
}

static int count_running_leaves(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    return give(task, 100 * dole_task_error(task) + board[LEAVES_STARTED] - board[LEAVES_ENDED]);
}

static void a_handler_waits_for_every_descendant(void) {
    begin("");
    plant(fail_once_spread);
    insert(upon_error(tree, enroll(d, count_running_leaves, NULL)), ENDLESS_DEPTH, NO_RULES);
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS(100 * CODE);
}

static int await_some_leaves(dole_task *task, const void *input, size_t size, void *code) {
    (void)input, (void)size;
    AWAIT_IN(task, board[LEAVES_STARTED] >= SOME_LEAVES);
    return *(int *)code;
}

static void a_winner_or_a_failed_insertion_ends_a_tree(void) {
    static int codes[] = {0, CODE};
    if (check_ranks() == 1)
        return;
    begin("");
    plant(work);
    dole_kind race = when_any(KINDS(tree, enroll(d, await_some_leaves, &codes[0])));
    insert(then(KINDS(race, enroll(d, count_running_leaves, NULL))), ENDLESS_DEPTH, NO_RULES);
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS(0);

    begin("on_error=stop");
    insert(enroll(d, await_some_leaves, &codes[1]), 0, NO_RULES);
    insert(then(KINDS(tree, counts)), ENDLESS_DEPTH, NO_RULES);
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "code 7");
    EXPECT(DOLE_ERR_TASK);
    EXPECT(DOLE_ERR_CANCELLED);
    check_nothing_is_left_running();
}

static int stop_once_spread(dole_task *task) {
    if (has_spread() && !board[TRIGGERED]++)
        dole_stop(d);
    return board[TRIGGERED] ? work_and_then_wait(task) : work(task);
}

static void the_deadline_or_a_stop_ends_a_tree(void) {
    for (int stops = 0; stops < 2; stops++) {
        begin_own(stops ? create(NULL) : create_with_deadline(NULL, 0.15));
        plant(stops ? stop_once_spread : work_and_then_wait);
        insert(upon_error(tree, counts), ENDLESS_DEPTH, NO_RULES);
        CHECK_ALL(dole_finish(d), DOLE_ERR_DEADLINE, "");
        EXPECT(DOLE_ERR_CANCELLED);
        check_nothing_is_left_running();
        end_own();
    }
}

static dole_rule mutex;

static int spawn_under_the_mutex(dole_task *task) {
    work(task);
    if (mix((uint64_t)board[LEAVES_STARTED]) % 4 == 0 || board[LEAVES_STARTED] > 60)
        spawn(task, counts, 0, RULES(mutex));
    return 0;
}

static void descendants_that_wait_for_their_ancestor_are_a_deadlock(void) {
    begin("");
    plant(spawn_under_the_mutex);
    mutex = RULE(EXCLUSIVE, serializer(1));
    insert(tree, 3, RULES(mutex));
    CHECK_ALL(dole_finish(d), DOLE_ERR_DEADLOCK, text("serializer %lld", (long long)mutex.value));
    EXPECT(DOLE_ERR_CANCELLED);
    check_nothing_is_left_running();
    CHECK_EQ(board[LEAVES_ENDED], FANOUT * FANOUT * FANOUT);
}

/* The manager sees tasks that wait and none that runs, while a tree works on out of its sight. */
static void a_tree_that_is_still_working_is_no_deadlock(void) {
    begin("");
    plant(work);
    mutex = RULE(EXCLUSIVE, serializer(1));
    for (int n = 0; n < 3; n++)
        insert(then(KINDS(echoes, constrain(tree, RULES(mutex)), counts)), 3, NO_RULES);
    CHECK_OK(dole_finish(d));
    for (int n = 0; n < 3; n++)
        EXPECT(DOLE_OK);
    CHECK_EQ(board[LEAVES_ENDED], 3 * FANOUT * FANOUT * FANOUT);
}

enum { DEPTH = 5, LEAVES = 1024 };

static int stalled_rank;

/* A rank with no mate must poll, or it keeps subtrees that nobody else can reach. */
static int stall_once(dole_task *task) {
    if (check_rank() == stalled_rank && has_spread() && board[LEAVES_ENDED] < LEAVES / 4 &&
        !board[STALLED]++)
        AWAIT((has_mate(stalled_rank) || !dole_task_cancelled(task)) &&
              board[LEAVES_ENDED] >= LEAVES * 9 / 10);
    if (has_spread())
        check_work(100e-6);
    else
        work(task);
    return 0;
}

static void a_tree_goes_on_while_any_rank_is_in_a_long_callback(void) {
    for (stalled_rank = 0; stalled_rank < check_ranks() && check_ranks() > 1; stalled_rank++) {
        begin("");
        plant(stall_once);
        check_context = text("rank %d stalled", stalled_rank);
        muster(d, echoes);
        insert(tree, DEPTH, NO_RULES);
        CHECK_OK(dole_finish(d));
        EXPECT(DOLE_OK);
        CHECK_EQ(board[LEAVES_ENDED], LEAVES);
    }
}

static int give_index_once_spread(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    board[LEAVES_STARTED]++;
    board[RAN_ON + check_rank()] = 1;
    if (!has_spread())
        work(task);
    return give(task, dole_task_index(task));
}

static int spawn_one(dole_task *task, const void *input, size_t size, void *kind) {
    return dole_task_spawn(task, *(dole_kind *)kind, input, size, NO_RULES, NULL);
}

static void a_bulk_that_a_worker_spawns_is_shared_and_joined_in_order(void) {
    enum { COPIES = 10000 };
    begin("");
    static dole_kind many;
    many = bulk(enroll(d, give_index_once_spread, NULL), COPIES);
    insert(then(KINDS(echoes, enroll(d, spawn_one, &many))), 0, NO_RULES);
    CHECK_OK(dole_finish(d));
    CHECK(has_spread());
    const dole_result *r = EXPECT(DOLE_OK);
    CHECK(!r || r->size == COPIES * sizeof(int64_t));
    for (int64_t index = 0; r && index < COPIES; index++)
        CHECK_EQ(((const int64_t *)r->bytes)[index], index);
}

SUITE(descendants, CHECK_CASE(cancelling_reaches_descendants_on_every_rank),
      CHECK_CASE(an_error_deep_down_cancels_the_whole_tree_and_arrives_whole),
      CHECK_CASE(a_handler_waits_for_every_descendant),
      CHECK_CASE(a_winner_or_a_failed_insertion_ends_a_tree),
      CHECK_CASE(the_deadline_or_a_stop_ends_a_tree),
      CHECK_CASE(descendants_that_wait_for_their_ancestor_are_a_deadlock),
      CHECK_CASE(a_tree_that_is_still_working_is_no_deadlock),
      CHECK_CASE(a_tree_goes_on_while_any_rank_is_in_a_long_callback),
      CHECK_CASE(a_bulk_that_a_worker_spawns_is_shared_and_joined_in_order));
