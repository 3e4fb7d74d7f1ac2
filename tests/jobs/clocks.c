/* Each host reads its own clock, and the deadline has passed for all once it has for one. Here
 * every rank is a host, and a clock jumps ahead when a case says so. */
#include "cases.h"

#include <sys/syscall.h>
#include <unistd.h>

enum { DEADLINE = 600, COUNT = 50 };
static _Atomic int lead; /* MPI's threads read the clock too */

/* Takes the place of the C library's, in Dole as well. */
int clock_gettime(clockid_t which, struct timespec *now) {
    int status = (int)syscall(SYS_clock_gettime, which, now);
    now->tv_sec += which == CLOCK_MONOTONIC ? lead : 0;
    return status;
}

static dole_distributor *create_with_an_idle_manager(void) {
    char options[64];
    snprintf(options, sizeof options, "deadline=%d, manager_works=no", DEADLINE);
    return create(options);
}

static void check_that_nothing_starts(dole_distributor *d, int which) {
    CHECK_EQ(workloads[which].run(d, COUNT, count_visit).status, DOLE_ERR_DEADLINE);
    CHECK_SAME_TEXT(dole_last_error());
    CHECK_EQ(take_visits(), 0);
}

/* The last member's clock passes the deadline while the task runs. */
static int give_up(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    lead += check_rank() == check_ranks() - 1 ? DEADLINE : 0;
    return dole_task_cancelled(task);
}

static void it_counts_when_only_a_running_task_has_seen_it(void) {
    const dole_rule rules[] = {{DOLE_RULE_ON_RANK, check_ranks() - 1},
                               {DOLE_RULE_RANKS, check_ranks()}};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        dole_distributor *d = create_with_an_idle_manager();
        dole_kind kind;
        CHECK_OK(dole_register(d, "give up", give_up, NULL, &kind));
        if (dole_is_manager(d))
            CHECK_OK(dole_insert_with(d, kind, NULL, 0, &rules[i], 1, NULL));
        CHECK_ALL(dole_finish(d), DOLE_ERR_DEADLINE, "deadline");
        if (dole_is_manager(d))
            CHECK_EQ(dole_next_result(d)->status, DOLE_ERR_CANCELLED);
        CHECK_OK(dole_destroy(&d));
    }
}

/* A later call may depend on what was cut short, and its results would go into the journal. */
static void check_later_calls(dole_distributor *d, const char *options) {
    CHECK_OK(dole_set_options(d, options));
    for (int which = 0; which < WORKLOADS; which++)
        check_that_nothing_starts(d, which);
    CHECK_OK(dole_set_options(d, "deadline=1-00:00:00"));
    CHECK_OK(workloads[LOOP].run(d, COUNT, count_visit).status);
    CHECK_EQ(take_visits(), COUNT);
    CHECK_OK(dole_destroy(&d));
}

static void it_holds_for_a_manager_whose_clock_lags(void) {
    for (int first = 0; first < WORKLOADS; first++) {
        dole_distributor *d = create_with_an_idle_manager();
        lead += dole_is_manager(d) ? 0 : DEADLINE;
        check_that_nothing_starts(d, first);
        check_later_calls(d, "manager_works=yes");
    }
}

static void it_holds_for_workers_whose_clocks_lag(void) {
    dole_distributor *d = create_with_an_idle_manager();
    lead += dole_is_manager(d) ? DEADLINE : 0;
    check_that_nothing_starts(d, TASKS);
    check_later_calls(d, "manager_works=no");
}

static int visits_before_the_jump;

static void visit_and_jump(int64_t item) {
    lead += visits_before_the_jump-- == 0 ? DEADLINE : 0;
    count_visit(item);
}

/* One rank after another passes the deadline, at a seeded moment. A job that says it is done is. */
static void jobs_that_one_clock_stops_repeat_only_samples(void) {
    enum { ITEMS = 120 };
    char options[64];
    snprintf(options, sizeof options, JOURNAL ", deadline=%d", DEADLINE);
    int jobs = 0;
    for (int which = 0; which < WORKLOADS; which++) {
        remove_journal();
        uint64_t digest = run_on(check_ranks(), NULL, which, ITEMS).digest;
        CHECK_EQ(take_visits(), ITEMS);
        visit_time = 0.001;
        outcome ended;
        int first_job = jobs + 1;
        do {
            dole_distributor *d = create(options);
            bool jumps = ++jobs % check_ranks() == check_rank();
            visits_before_the_jump = jumps ? (int)(mix(0, (uint64_t)jobs) % 20) : -1;
            ended = workloads[which].run(d, ITEMS, visit_and_jump);
            CHECK(ended.status != DOLE_OK || !dole_is_manager(d) || ended.digest == digest);
            CHECK_OK(dole_destroy(&d));
        } while (ended.status == DOLE_ERR_DEADLINE);
        visit_time = 0;
        CHECK_OK(ended.status);
        int64_t repeats = take_visits() - ITEMS;
        CHECK_GE(repeats, 0);
        CHECK_LE(repeats, 2 * (jobs - first_job) * sample_limit(ITEMS, GRAIN_OF(which)));
    }
    CHECK_GE(jobs, WORKLOADS + 1);
}

int main(int argc, char **argv) {
    const check_case cases[] = {
        CHECK_CASE(it_counts_when_only_a_running_task_has_seen_it),
        CHECK_CASE(it_holds_for_a_manager_whose_clock_lags),
        CHECK_CASE(it_holds_for_workers_whose_clocks_lag),
        CHECK_CASE(jobs_that_one_clock_stops_repeat_only_samples),
    };
    return CHECK_MAIN(argc, argv, cases);
}
