/* What must not grow with the work: memory for data on its way, and the cost of a cancellation. */
#include "peak.h"

enum { STARTED, MOVED };

static int do_nothing(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)input, (void)size, (void)user;
    return 0;
}

static void take_all(dole_distributor *d) {
    while (dole_next_result(d)) {
    }
}

/* Results are there before the manager asks, so it never has to wait. */
static void sent_inputs_are_freed_by_a_manager_that_never_waits(void) {
    static const char input[200000];
    const dole_rule there = {DOLE_RULE_ON_RANK, check_ranks() - 1};
    for (size_t rules = 0; rules < 2; rules++) {
        dole_distributor *d = shared("");
        dole_kind kind = enroll(d, do_nothing, NULL);
        int64_t before = start_watching();
        for (int n = 0; dole_is_manager(d) && n < 200; n++) {
            check_sleep(2e-3);
            CHECK_OK(dole_insert_with(d, kind, input, sizeof input, &there, rules, NULL));
            if (dole_outstanding(d) >= 8)
                CHECK_OK(dole_run(d, 1, INFINITY));
            take_all(d);
        }
        CHECK_OK(dole_finish(d));
        take_all(d);
        check_growth(before, 16 * MEGABYTE);
    }
}

/* The least processor time that some idle polls take. */
static double cost_of_polling(dole_distributor *d) {
    double least = INFINITY;
    for (int round = 0; round < 5; round++) {
        clock_t start = clock();
        for (int poll = 0; poll < 1000; poll++)
            CHECK_OK(dole_run(d, 0, 0));
        least = fmin(least, (double)(clock() - start));
    }
    return least;
}

/* The least processor time that a lot of cancellations takes. Waiting is left out: it spins for
 * longer whenever the other rank has lost its core. */
static double cost_of_cancelling(dole_distributor *d, dole_kind kind, int lots) {
    const dole_rule there = {DOLE_RULE_ON_RANK, check_ranks() - 1};
    double least = INFINITY;
    for (int lot = 0; lot < lots; lot++) {
        clock_t spent = 0;
        for (dole_id id, n = 0; n < 200; n++) {
            clock_t start = clock();
            CHECK_OK(dole_insert_with(d, kind, NULL, 0, &there, 1, &id));
            CHECK_OK(dole_cancel(d, id));
            spent += clock() - start;
            if (n % 4 == 3) {
                CHECK_OK(dole_run(d, 4, INFINITY));
                take_all(d);
            }
        }
        least = fmin(least, (double)spent);
    }
    return least;
}

static void check_cancellations_are_forgotten(const char *options) {
    dole_distributor *d = shared(check_context = options);
    dole_kind kind = enroll(d, do_nothing, NULL);
    if (dole_is_manager(d)) {
        double polling = cost_of_polling(d), cancelling = cost_of_cancelling(d, kind, 5);
        cost_of_cancelling(d, kind, 25);
        CHECK_LE(cost_of_cancelling(d, kind, 5), 5 * cancelling);
        CHECK_LE(cost_of_polling(d), 5 * polling);
    }
    CHECK_OK(dole_finish(d));
}

static void earlier_cancellations_cost_nothing(void) {
    check_cancellations_are_forgotten("");
    check_cancellations_are_forgotten("manager_works=no");
}

enum { RESULT_BYTES = 2 * MEGABYTE, WAITING_AT_MOST = 256 * MEGABYTE / RESULT_BYTES };

static int give_a_large_result(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    static const char result[RESULT_BYTES];
    board[STARTED]++;
    check_work(2e-3);
    return dole_task_set_result(task, result, sizeof result);
}

/* Polls, and asks for nothing, until at least so many tasks have started and no more do. */
static int started_when_still(dole_distributor *d, int least) {
    AWAIT(dole_run(d, 0, 0) == DOLE_OK && board[STARTED] >= least);
    for (int before = -1; before != board[STARTED];) {
        before = board[STARTED];
        for (int poll = 0; poll < 20; poll++, check_work(5e-3))
            CHECK_OK(dole_run(d, 1, 0));
    }
    return board[STARTED];
}

static void results_do_not_pile_up_unless_the_program_asks(void) {
    enum { ON_THEIR_WAY = 32, COUNT = WAITING_AT_MOST + 3 * ON_THEIR_WAY };
    dole_distributor *d = shared("");
    insert_numbers(d, enroll(d, give_a_large_result, NULL), COUNT);
    if (dole_is_manager(d)) {
        int started = started_when_still(d, WAITING_AT_MOST / 2);
        CHECK_LE(started, WAITING_AT_MOST + ON_THEIR_WAY);

        CHECK_OK(dole_run(d, started + 4, INFINITY));
        started = started_when_still(d, started + 4);
        CHECK_LE(started, WAITING_AT_MOST + 2 * ON_THEIR_WAY);

        take_all(d);
        started_when_still(d, started + ON_THEIR_WAY);
    }
    CHECK_OK(dole_finish(d));
    take_all(d);
}

typedef struct {
    int owner;
    char state[MEGABYTE - sizeof(int)];
} cell;

static int touch(const void *input, void *result, void *seconds) {
    board[MOVED] += ((const cell *)input)->owner != check_rank();
    if (seconds)
        check_work(*(double *)seconds);
    ((cell *)result)->state[0]++;
    return 0;
}

static cell *cells_on_the_last_rank(int64_t count) {
    cell *cells = is_last_rank() ? malloc((size_t)count * sizeof *cells) : NULL;
    for (int64_t i = 0; cells && i < count; i++) {
        memset(&cells[i], 1, sizeof *cells);
        cells[i].owner = check_rank();
    }
    return cells;
}

static void helping_with_owned_items_takes_bounded_memory(void) {
    enum { COUNT = 160 };
    cell *cells = cells_on_the_last_rank(COUNT);
    dole_distributor *d = shared("");
    int64_t before = start_watching();
    CHECK_OK(dole_balance(d, cells ? COUNT : 0, cells, sizeof *cells, touch, &(double){10e-3},
                          sizeof *cells, cells));
    check_growth(before, 32 * MEGABYTE);
    CHECK_GE(board[MOVED], 1);
    for (int i = 0; cells && i < COUNT; i++)
        CHECK_EQ(cells[i].state[0], 2);
    free(cells);
}

static int touch_cheaply(const void *input, void *result, void *user) {
    (void)user;
    return touch(input, result, NULL);
}

static void items_that_cost_less_than_sending_them_stay_at_home(void) {
    enum { COUNT = 40, STEPS = 10 };
    cell *cells = cells_on_the_last_rank(COUNT);
    dole_distributor *d = shared("");
    for (int step = 0; step < STEPS; step++)
        CHECK_OK(dole_balance(d, cells ? COUNT : 0, cells, sizeof *cells, touch_cheaply, NULL,
                              sizeof *cells, cells));
    CHECK_LE(board[MOVED], COUNT * STEPS / 10);
    free(cells);
}

SUITE(growth, CHECK_CASE(sent_inputs_are_freed_by_a_manager_that_never_waits),
      CHECK_CASE(earlier_cancellations_cost_nothing),
      CHECK_CASE(helping_with_owned_items_takes_bounded_memory),
      CHECK_CASE(items_that_cost_less_than_sending_them_stay_at_home),
      CHECK_CASE(results_do_not_pile_up_unless_the_program_asks));
