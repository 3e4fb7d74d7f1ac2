/* Past the deadline nothing starts, and what has started may finish. */
#include "cases.h"

#include <math.h>

static void past_the_deadline_nothing_starts(void) {
    dole_distributor *d = create("deadline=0.01");
    check_sleep(0.02);
    for (const workload *w = workloads; w < workloads + WORKLOADS; w++) {
        CHECK_EQ(w->run(d, 50, count_visit).status, DOLE_ERR_DEADLINE);
        CHECK_EQ(take_visits(), 0);
    }
    int64_t begin, end;
    CHECK_OK(dole_loop_begin(d, 0, 10));
    CHECK(!dole_loop_next(d, &begin, &end));
    CHECK_ALL(dole_loop_end(d, 0), DOLE_ERR_DEADLINE, "deadline");

    /* With no work left there is nothing to miss. */
    CHECK_OK(workloads[LOOP].run(d, 0, count_visit).status);
    CHECK_OK(dole_finish(d));

    CHECK_OK(dole_set_options(d, "deadline=1-00:00:00"));
    for (const workload *w = workloads; w < workloads + WORKLOADS; w++) {
        CHECK_OK(w->run(d, 50, count_visit).status);
        CHECK_EQ(take_visits(), 50);
    }
    CHECK_OK(dole_destroy(&d));
}

static const double DEADLINE = 0.06;
static double surely_past;
static int late_starts;

static void note_start(int64_t item) {
    late_starts += check_now() > surely_past;
    check_sleep(0.004);
    count_visit(item);
}

/* A rank may be descheduled between looking at the clock and starting a callback, but only once. */
static void work_stops_though_it_was_claimed(void) {
    for (int which = 0; which < WORKLOADS; which++) {
        dole_distributor *d = create("deadline=0.06");
        check_barrier();
        surely_past = check_now() + DEADLINE;
        late_starts = 0;
        CHECK_EQ(workloads[which].run(d, 20000, note_start).status, DOLE_ERR_DEADLINE);
        CHECK_SAME_TEXT(dole_last_error());
        CHECK_LE(late_starts, which == REDUCTION ? GRAIN : 1);
        CHECK_LE(take_visits(), 1000);
        CHECK_OK(dole_destroy(&d));
    }
}

static int until_cancelled(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    count_visit(0);
    while (!dole_task_cancelled(task))
        check_sleep(0.001);
    dole_task_set_result(task, "so far", 6);
    return *(const int *)input;
}

static void a_running_task_hears_of_it_and_chooses_its_outcome(void) {
    for (int code = 0; code < 2; code++) {
        dole_distributor *d = create("retries=3");
        dole_kind kind;
        CHECK_OK(dole_register(d, "patient", until_cancelled, NULL, &kind));
        CHECK_OK(dole_set_options(d, "deadline=0.3"));
        dole_rule last_rank = {DOLE_RULE_ON_RANK, check_ranks() - 1};
        if (dole_is_manager(d))
            CHECK_OK(dole_insert_with(d, kind, &code, sizeof code, &last_rank, 1, NULL));
        int status = dole_finish(d);
        int64_t calls = take_visits();
        CHECK_LE(calls, 1);
        bool has_value = calls == 1 && code == 0;
        CHECK_EQ(status, has_value ? DOLE_OK : DOLE_ERR_DEADLINE);
        if (dole_is_manager(d))
            CHECK_EQ(dole_next_result(d)->status, has_value ? DOLE_OK : DOLE_ERR_CANCELLED);
        CHECK_OK(dole_destroy(&d));
    }
}

static void run_returns_it_and_what_never_ran_is_cancelled(void) {
    enum { COUNT = 3000 };
    dole_distributor *d = create("deadline=0.1");
    dole_kind kind;
    CHECK_OK(dole_register(d, "echo", echo, NULL, &kind));
    visit_time = 0.005;
    if (dole_is_manager(d)) {
        CHECK_OK(dole_insert_many(d, kind, (char[COUNT]){0}, 1, COUNT, NULL));
        CHECK_STATUS(dole_run(d, COUNT, INFINITY), DOLE_ERR_DEADLINE, "deadline");
    }
    CHECK_ALL(dole_finish(d), DOLE_ERR_DEADLINE, "deadline");
    visit_time = 0;
    int64_t values = 0, cancelled = 0;
    for (const dole_result *r; (r = dole_next_result(d));) {
        values += r->status == DOLE_OK;
        cancelled += r->status == DOLE_ERR_CANCELLED;
    }
    CHECK_EQ(check_sum(values), take_visits());
    CHECK_EQ(check_sum(values + cancelled), COUNT);
    CHECK_OK(dole_destroy(&d));
}

int main(int argc, char **argv) {
    const check_case cases[] = {
        CHECK_CASE(past_the_deadline_nothing_starts),
        CHECK_CASE(work_stops_though_it_was_claimed),
        CHECK_CASE(a_running_task_hears_of_it_and_chooses_its_outcome),
        CHECK_CASE(run_returns_it_and_what_never_ran_is_cancelled),
    };
    return CHECK_MAIN(argc, argv, cases);
}
