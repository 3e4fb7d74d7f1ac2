/* Where a failed callback runs again, and what becomes of a rank that fails everything. */
#include "forms.h"

/* The board has the successes and the failures, and then each item's attempts and their ranks. */
enum { COUNT = 120, CODE = 5 };
enum { SUCCESSES, FAILURES, ATTEMPTS, FIRST_ON = ATTEMPTS + COUNT, LAST_ON = FIRST_ON + COUNT };

/* A body in place cannot be run again. */
static bool is_retried(form how) { return how != IN_PLACE && how != WITH_OUTPUTS; }

static int fail_some_always(int64_t index) {
    if (index % 16 != 5)
        return 0;
    if (board[ATTEMPTS + index]++ == 0)
        board[FIRST_ON + index] = check_rank();
    board[LAST_ON + index] = check_rank();
    return CODE;
}

static void the_last_attempt_runs_on_another_host_or_else_another_rank(void) {
    const form forms[] = {BY_INDEX, AS_A_REDUCTION, AS_TASKS, OWNED};
    for (size_t n = 0; n < 2 * COUNT_OF(forms); n++) {
        int retries = n % 2 ? 3 : 1;
        dole_distributor *d = shared(text("on_error=continue, retries=%d", retries));
        check_context = text("%s with %d retries", form_names[forms[n / 2]], retries);
        CHECK_ALL(run_items(d, forms[n / 2], COUNT, 8, fail_some_always), DOLE_ERR_TASK, "code 5");
        for (int i = 5; i < COUNT; i += 16) {
            int first = board[FIRST_ON + i], last = board[LAST_ON + i];
            CHECK_EQ(board[ATTEMPTS + i], 1 + retries);
            CHECK_EQ(first != last, check_ranks() > 1);
            CHECK_EQ(host_of(first) != host_of(last), has_several_hosts());
        }
    }
}

static bool is_broken;

/* Sound ranks take their time until the broken one has turned up. */
static int fail_if_broken(int64_t index) {
    (void)index;
    if (!is_broken)
        check_work(board[FAILURES] ? 300e-6 : 5e-3);
    board[is_broken ? FAILURES : SUCCESSES]++;
    return is_broken ? CODE : 0;
}

static void check_all_succeed(bool broken_here, const char *options) {
    is_broken = broken_here;
    dole_distributor *d = create(options);
    for (form how = 0; how < FORMS; how++) {
        if (!is_retried(how))
            continue;
        check_context = text("%s under %s", form_names[how], options);
        board_clear();
        CHECK_OK(run_items(d, how, COUNT, 8, fail_if_broken));
        CHECK_EQ(board[SUCCESSES], COUNT);
    }
    destroy(d);
}

static void all_that_a_broken_rank_fails_succeeds_elsewhere(void) {
    if (check_ranks() == 1)
        return;
    check_all_succeed(is_last_rank(), "retries=1");
    check_all_succeed(check_rank() == 0, "retries=3");
    if (has_several_hosts() && has_mate(check_ranks() - 1))
        check_all_succeed(host_of(check_rank()) == host_of(check_ranks() - 1), "retries=1");
}

static int fail_task_if_broken(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)input, (void)size, (void)user;
    return fail_if_broken(0);
}

static void run_a_lot(dole_distributor *d, dole_kind kind) {
    insert_numbers(d, kind, COUNT);
    CHECK_OK(dole_run(d, COUNT, INFINITY));
    for (int n = 0; n < COUNT; n++)
        CHECK_EQ(dole_next_result(d)->status, DOLE_OK);
}

static void a_broken_rank_is_given_no_more_but_what_is_pinned_to_it(void) {
    if (check_ranks() < 3)
        return;
    is_broken = is_last_rank();
    board_clear();
    dole_distributor *d = create("retries=1");
    dole_kind kind = enroll(d, fail_task_if_broken, NULL);
    muster(d, enroll(d, echo, NULL));
    if (dole_is_manager(d)) {
        run_a_lot(d, kind);
        run_a_lot(d, kind);
        int failures = board[FAILURES], successes = board[SUCCESSES];
        CHECK_GE(failures, 1);
        run_a_lot(d, kind);
        CHECK_EQ(board[FAILURES], failures);

        const dole_rule pinned = {DOLE_RULE_ON_RANK, check_ranks() - 1};
        CHECK_OK(dole_insert_with(d, kind, NULL, 0, &pinned, 1, NULL));
        CHECK_OK(dole_run(d, 1, INFINITY));
        CHECK_EQ(dole_next_result(d)->status, DOLE_ERR_TASK);
        CHECK(board[FAILURES] == failures + 2 && board[SUCCESSES] == successes + COUNT);
    }
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, text("rank %d", check_ranks() - 1));
    destroy(d);
}

static int fail_the_first_attempt(int64_t index) { return board[ATTEMPTS + index]++ ? 0 : CODE; }

/* Every rank then looks broken, and somebody must still do the work. */
static void work_ends_when_every_first_attempt_fails(void) {
    const form forms[] = {BY_INDEX, AS_TASKS, AS_A_BULK, OWNED, BY_INDEX};
    dole_distributor *d = create("retries=1");
    for (size_t n = 0; n < COUNT_OF(forms); n++) {
        check_context = form_names[forms[n]];
        board_clear();
        CHECK_OK(run_items(d, forms[n], COUNT, 8, fail_the_first_attempt));
        for (int i = 0; i < COUNT; i++)
            CHECK_EQ(board[ATTEMPTS + i], 2);
    }
    destroy(d);
}

static void without_retries_the_error_points_at_the_broken_rank(void) {
    const form forms[] = {BY_INDEX, AS_TASKS, OWNED};
    is_broken = is_last_rank();
    for (size_t n = 0; n < COUNT_OF(forms) && check_ranks() > 1; n++) {
        check_context = form_names[forms[n]];
        dole_distributor *d = shared("on_error=continue");
        CHECK_ALL(run_items(d, forms[n], 2 * COUNT, 8, fail_if_broken), DOLE_ERR_TASK, "retries");
        CHECK_CONTAINS(dole_last_error(), text("rank %d", check_ranks() - 1));
    }
}

SUITE(retries, CHECK_CASE(the_last_attempt_runs_on_another_host_or_else_another_rank),
      CHECK_CASE(all_that_a_broken_rank_fails_succeeds_elsewhere),
      CHECK_CASE(a_broken_rank_is_given_no_more_but_what_is_pinned_to_it),
      CHECK_CASE(work_ends_when_every_first_attempt_fails),
      CHECK_CASE(without_retries_the_error_points_at_the_broken_rank));
