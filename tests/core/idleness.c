/* Work reaches idle ranks, and idle ranks rest. Callbacks here wait for each other, so poor balance
 * shows as a wait that never ends, however loaded the machine is. */
#include "core.h"

enum { STARTED, RELEASED, MISPLACED };

/* Each rank's indices are slow until every rank has had one. */
static int linger(int64_t index, void *result, void *seen) {
    (void)index, (void)result;
    if (!*(bool *)seen)
        board[STARTED]++;
    *(bool *)seen = true;
    if (board[STARTED] < check_ranks())
        check_work(2e-3);
    return 0;
}

static void every_rank_works_on_a_loop(void) {
    bool seen = false;
    CHECK_OK(dole_for(shared("manager_works=yes"), 0, 20000, linger, &seen, 0, NULL));
    CHECK(seen);
}

static int wait_for_release(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)input, (void)size, (void)user;
    board[STARTED]++;
    BOARD_AWAIT(RELEASED, 1);
    return 0;
}

static void a_slow_task_holds_up_neither_the_ring_nor_other_results(void) {
    enum { COUNT = 2000 };
    shared("");
    if (check_ranks() < 3 || !has_mate(check_ranks() - 1))
        return;
    dole_distributor *d = create("task_slots=8, task_bytes=64, result_bytes=64, manager_works=no");
    dole_kind slow = enroll(d, wait_for_release, NULL), quick = enroll(d, echo, NULL);
    if (dole_is_manager(d)) {
        CHECK_OK(dole_insert(d, slow, NULL, 0, NULL));
        insert_numbers(d, quick, COUNT);
        CHECK_OK(dole_run(d, COUNT, BOARD_PATIENCE_SECONDS / 2));
        for (int i = 0; i < COUNT; i++)
            CHECK(dole_next_result(d));
        board[RELEASED] = 1;
    }
    CHECK_OK(dole_finish(d));
    destroy(d);
}

static void a_timed_run_returns_while_every_worker_is_busy(void) {
    if (check_ranks() == 1)
        return;
    dole_distributor *d = shared("");
    insert_numbers(d, enroll(d, wait_for_release, NULL), 3 * check_ranks());
    if (dole_is_manager(d)) {
        AWAIT(dole_run(d, 1, 0) == DOLE_OK && board[STARTED] >= check_ranks() - 1);
        double start = check_now();
        CHECK_OK(dole_run(d, 1, 0.05));
        double elapsed = check_now() - start;
        CHECK(0.049 <= elapsed && elapsed < 2);
        CHECK(!dole_next_result(d));
        board[RELEASED] = 1;
    }
    CHECK_OK(dole_finish(d));
    while (dole_next_result(d)) {
    }
}

static int short_then_long(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)size;
    if (number_in(input) < *(int64_t *)user)
        return 0;
    board[STARTED]++;
    double give_up = check_now() + 3;
    while (board[STARTED] < check_ranks() - 1 && check_now() < give_up)
        check_work(200e-6);
    board[MISPLACED] |= board[STARTED] < check_ranks() - 1;
    return 0;
}

/* The long tasks should all run at once: one on each worker. Between hosts a gift can cross the
 * withdrawal of its wish, and wait for a rank that has just found work, so they get a few tries. */
static void long_tasks_after_many_short_ones_spread_over_the_ranks(void) {
    int64_t short_tasks = 20000;
    shared("");
    int tries = has_several_hosts() ? 3 : 1;
    do {
        CHECK(tries-- > 0);
        dole_distributor *d = shared("manager_works=no");
        insert_numbers(d, enroll(d, short_then_long, &short_tasks),
                       short_tasks + check_ranks() - 1);
        CHECK_OK(dole_finish(d));
        while (dole_next_result(d)) {
        }
    } while (check_max(board[MISPLACED]));
}

static double cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

static const double nap_seconds = 0.3;

static int nap(int64_t index, void *result, void *user) {
    (void)index, (void)result, (void)user;
    check_sleep(nap_seconds);
    return 0;
}

static int nap_task(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)input, (void)size;
    return nap(0, NULL, user);
}

/* The bound is loose enough for a loaded machine, and far below a busy wait. */
static void check_rested(double cpu_before) {
    double share = (cpu_seconds() - cpu_before) / nap_seconds;
    int64_t permille = check_max((int64_t)(1000 * share));
    if (check_rank() == 0)
        printf("%s: at most %.1f%% of a core\n", check_context, (double)permille / 10);
    CHECK_LE(permille, 150);
}

static void idle_ranks_rest(void) {
    if (check_ranks() == 1)
        return;
    dole_distributor *d = shared("manager_works=no");
    check_context = "waiting for a late rank";
    double before = cpu_seconds();
    if (is_last_rank())
        check_sleep(nap_seconds);
    dole_kind kind = enroll(d, nap_task, NULL);
    check_rested(before);

    check_context = "waiting for a loop's last index";
    before = cpu_seconds();
    CHECK_OK(dole_for(d, 0, 1, nap, NULL, 0, NULL));
    check_rested(before);

    check_context = "waiting for tasks";
    before = cpu_seconds();
    insert_numbers(d, kind, 1);
    CHECK_OK(dole_finish(d));
    check_rested(before);
    dole_next_result(d);
}

SUITE(idleness, CHECK_CASE(every_rank_works_on_a_loop),
      CHECK_CASE(a_slow_task_holds_up_neither_the_ring_nor_other_results),
      CHECK_CASE(a_timed_run_returns_while_every_worker_is_busy),
      CHECK_CASE(long_tasks_after_many_short_ones_spread_over_the_ranks),
      CHECK_CASE(idle_ranks_rest));
