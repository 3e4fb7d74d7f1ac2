/* dole_stop and the deadline end work of every form, on every rank. */
#include "forms.h"

#include <signal.h>

/* Work for a minute, so that a call which ends in time has been stopped. */
enum { PLENTY = 60000, STARTED = 0, STOPPED };

static dole_distributor *stoppable;

static int count_and_work(int64_t index) {
    (void)index;
    CHECK_LE(board[STARTED]++, PLENTY / 4);
    check_work(1e-3);
    return 0;
}

static int stop_at_the_twentieth(int64_t index) {
    if (board[STARTED] >= 20 && !board[STOPPED]++)
        dole_stop(stoppable);
    return count_and_work(index);
}

static void check_stays_stopped_until_a_later_deadline(dole_distributor *d, form how) {
    board_clear();
    CHECK_ALL(run_items(d, how, 10, 8, count_and_work), DOLE_ERR_DEADLINE, "");
    CHECK_EQ(board[STARTED], 0);
    CHECK_OK(dole_set_options(d, "deadline=01:00:00"));
    CHECK_OK(run_items(d, how, 10, 8, count_and_work));
}

static void a_callback_may_stop_work_of_any_form(void) {
    stoppable = create(NULL);
    for (form how = 0; how < FORMS; how++) {
        check_context = form_names[how];
        board_clear();
        CHECK_ALL(run_items(stoppable, how, PLENTY, 8, stop_at_the_twentieth), DOLE_ERR_DEADLINE,
                  "");
        check_stays_stopped_until_a_later_deadline(stoppable, (how + 3) % FORMS);
    }
    destroy(stoppable);
}

static void stop_on_a_signal(int number) {
    (void)number;
    dole_stop(stoppable);
}

static void a_signal_handler_on_one_rank_may_stop_the_next_call(void) {
    stoppable = create(NULL);
    void (*before)(int) = signal(SIGUSR2, stop_on_a_signal);
    for (int rank = 0; rank < check_ranks(); rank++) {
        board_clear();
        if (rank == check_rank())
            raise(SIGUSR2);
        form how = rank % 2 ? AS_MANY_TASKS : BY_INDEX;
        CHECK_ALL(run_items(stoppable, how, PLENTY, 8, count_and_work), DOLE_ERR_DEADLINE, "");
        check_stays_stopped_until_a_later_deadline(stoppable, OWNED);
    }
    signal(SIGUSR2, before);
    destroy(stoppable);
}

static void a_stop_is_for_one_distributor(void) {
    dole_distributor *d = create(NULL);
    dole_stop(d);
    check_works(shared(""));
    destroy(d);
}

static int stop_and_echo(dole_task *task, const void *input, size_t size, void *user) {
    stop_at_the_twentieth(0);
    return echo(task, input, size, user);
}

static void no_task_that_ran_before_a_stop_is_lost(void) {
    board_clear();
    dole_distributor *d = stoppable = create(NULL);
    insert_numbers(d, enroll(d, stop_and_echo, NULL), PLENTY);
    CHECK_ALL(dole_finish(d), DOLE_ERR_DEADLINE, "");
    int64_t succeeded = 0, cancelled = 0;
    for (const dole_result *r; (r = dole_next_result(d));) {
        succeeded += r->status == DOLE_OK && number_in(r->bytes) == r->id;
        cancelled += r->status == DOLE_ERR_CANCELLED;
    }
    CHECK(!dole_is_manager(d) || (succeeded == board[STARTED] && succeeded + cancelled == PLENTY));
    destroy(d);
}

static int fail_for_ever(int64_t index) { return !count_and_work(index); }

static void retries_end_at_the_deadline(void) {
    const form forms[] = {BY_INDEX, BY_RANGE, AS_A_REDUCTION, AS_TASKS, OWNED};
    for (size_t n = 0; n < COUNT_OF(forms); n++) {
        check_context = form_names[forms[n]];
        board_clear();
        dole_distributor *d = create_with_deadline("retries=1000000000", 0.03);
        CHECK_ALL(run_items(d, forms[n], 2, 8, fail_for_ever), DOLE_ERR_DEADLINE, "deadline");
        destroy(d);
    }
}

static void the_deadline_ends_owned_items_and_a_loop_with_outputs(void) {
    const form forms[] = {OWNED_RANGES, WITH_OUTPUTS};
    for (size_t n = 0; n < COUNT_OF(forms); n++) {
        check_context = form_names[forms[n]];
        board_clear();
        dole_distributor *d = create_with_deadline(NULL, 0.05);
        CHECK_ALL(run_items(d, forms[n], PLENTY, 8, count_and_work), DOLE_ERR_DEADLINE, "deadline");
        check_stays_stopped_until_a_later_deadline(d, forms[n]);
        destroy(d);
    }
}

SUITE(stopping, CHECK_CASE(a_callback_may_stop_work_of_any_form),
      CHECK_CASE(a_signal_handler_on_one_rank_may_stop_the_next_call),
      CHECK_CASE(a_stop_is_for_one_distributor), CHECK_CASE(no_task_that_ran_before_a_stop_is_lost),
      CHECK_CASE(retries_end_at_the_deadline),
      CHECK_CASE(the_deadline_ends_owned_items_and_a_loop_with_outputs));
