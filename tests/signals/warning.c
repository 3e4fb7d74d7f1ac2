/* A warning signal that one rank gets stops them all, and nothing is lost. */
#include "../jobs/cases.h"

#include <signal.h>
#include <unistd.h>

enum { COUNT = 240, EARLY_ITEM = 2 * GRAIN };

static int warning;
static pid_t victim;

/* Collective. Every test host is this machine, so any rank can signal any other. */
static void aim(int signal, int rank) {
    warning = signal;
    victim = getpid();
    check_broadcast(&victim, sizeof victim, rank);
}

/* Each rank warns the victim early in its own share, wherever that lies. */
static int64_t own_visits;
static void visit_and_warn(int64_t item) {
    if (own_visits++ == EARLY_ITEM)
        kill(victim, warning);
    check_sleep(0.002 * check_ranks());
    count_visit(item);
}

static outcome run(const char *options, int which, void (*visit)(int64_t)) {
    dole_distributor *d = create(options);
    own_visits = 0;
    check_barrier();
    outcome ended = workloads[which].run(d, COUNT, visit);
    if (ended.status != DOLE_OK)
        CHECK_SAME_TEXT(dole_last_error());
    CHECK_OK(dole_destroy(&d));
    return ended;
}

static uint64_t unbroken[WORKLOADS];

static void run_unbroken(void) {
    dole_distributor *d = create(NULL);
    for (int which = 0; which < WORKLOADS; which++)
        unbroken[which] = workloads[which].run(d, COUNT, count_visit).digest;
    take_visits();
    CHECK_OK(dole_destroy(&d));
}

/* Returns how many items the two attempts ran between them. */
static int64_t stop_and_resume(const char *options, int which) {
    remove_journal();
    CHECK_EQ(run(options, which, visit_and_warn).status, DOLE_ERR_DEADLINE);
    int64_t before = take_visits();
    CHECK_LE(before, COUNT - 1);

    outcome resumed = run(options, which, count_visit);
    CHECK_OK(resumed.status);
    CHECK_EQ(resumed.digest, unbroken[which]);
    return before + take_visits();
}

static void any_one_rank_stops_any_work(void) {
    for (int which = 0; which < WORKLOADS; which++) {
        aim(SIGTERM, which % 2 ? 0 : check_ranks() - 1);
        int64_t visits = stop_and_resume(JOURNAL ", stop_on=TERM", which);
        /* A computation resumes only as a whole. The rest repeat only the journal's sample. */
        if (which != COMPUTATION)
            CHECK_LE(visits, COUNT + COUNT / 20);
    }
}

static void nothing_runs_twice(void) {
    for (int which = 0; which < COMPUTATION; which++) {
        aim(SIGUSR1, which % 2 ? check_ranks() - 1 : 0);
        CHECK_EQ(stop_and_resume(JOURNAL ", resume=trusted, stop_on=USR1, deadline=1h", which),
                 COUNT);
    }
}

static volatile sig_atomic_t handled;
static void count_signal(int signal) { handled += signal == SIGUSR2; }

static bool is_handled_by(int signal, void (*handler)(int)) {
    struct sigaction now;
    sigaction(signal, NULL, &now);
    return now.sa_handler == handler;
}

static void the_programs_handler_runs_and_comes_back(void) {
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = count_signal}, NULL);
    dole_distributor *first = create("stop_on=USR2"), *second = create("stop_on=SIGUSR2");
    dole_distributor *deaf = create(NULL);
    raise(SIGUSR2);
    CHECK_EQ(handled, 1);
    CHECK_EQ(workloads[LOOP].run(first, COUNT, count_visit).status, DOLE_ERR_DEADLINE);
    CHECK_EQ(workloads[TASKS].run(second, COUNT, count_visit).status, DOLE_ERR_DEADLINE);
    CHECK_EQ(take_visits(), 0);
    CHECK_OK(workloads[LOOP].run(deaf, COUNT, count_visit).status);
    CHECK_EQ(take_visits(), COUNT);

    CHECK_OK(dole_destroy(&first));
    CHECK(!is_handled_by(SIGUSR2, count_signal));
    CHECK_OK(dole_destroy(&second));
    CHECK(is_handled_by(SIGUSR2, count_signal));

    CHECK_OK(dole_set_options(deaf, "stop_on=TERM"));
    CHECK(!is_handled_by(SIGTERM, SIG_DFL));
    CHECK_OK(dole_set_options(deaf, "stop_on=no"));
    CHECK(is_handled_by(SIGTERM, SIG_DFL));
    CHECK_OK(dole_destroy(&deaf));
}

static void the_jobs_signal_stops_the_next_distributor_if_it_stopped_nothing(void) {
    char *before = strdup(getenv("DOLE_OPTIONS") ? getenv("DOLE_OPTIONS") : "");
    setenv("DOLE_OPTIONS", "stop_on=USR1", true);
    for (int step = 0; step < 3; step++) {
        dole_distributor *d = create(NULL);
        CHECK_EQ(workloads[LOOP].run(d, COUNT, count_visit).status,
                 step == 1 ? DOLE_ERR_DEADLINE : DOLE_OK);
        if (step == 0 && check_rank() == check_ranks() - 1)
            raise(SIGUSR1);
        CHECK_OK(dole_destroy(&d));
    }
    take_visits();
    setenv("DOLE_OPTIONS", before, true);
    free(before);
}

int main(int argc, char **argv) {
    const check_case cases[] = {
        CHECK_CASE(any_one_rank_stops_any_work),
        CHECK_CASE(nothing_runs_twice),
        CHECK_CASE(the_jobs_signal_stops_the_next_distributor_if_it_stopped_nothing),
        CHECK_CASE(the_programs_handler_runs_and_comes_back),
    };
    MPI_Init(&argc, &argv);
    run_unbroken();
    CHECK_RUN(argc, argv, cases);
    MPI_Finalize();
    return 0;
}
