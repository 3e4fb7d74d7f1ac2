/* A job for scripts to drive. It sets no option: they all come through DOLE_OPTIONS.
 *
 * Usage: job WORKLOAD|all COUNT [KEY=VALUE...]
 *   sleep=S, spin=S   each item takes this many seconds
 *   kill=S, victim=R  SIGKILL reaches rank R (-1: all) this long after dole_create is called
 *   stall=S           after this long, the victim enters a callback that never ends
 *   from_created=yes  those times count from the return of dole_create instead
 *   deadly=N          item N kills its process at once
 *   ledger=FILE       gets a line for each item that ends: ITEM SECONDS_BEFORE_THE_KILL
 *
 * Prints "WORKLOAD DIGEST" for each that succeeds, and "seconds S" at the end.
 * The exit status is that of the first to fail. */
#include "workloads.h"

#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static double start, sleep_time, spin_time, kill_time, stall_time;
static int ledger = -1, deadly;
static bool is_victim;

static const char *setting(char **argv, const char *key, const char *otherwise) {
    for (argv += 3; *argv; argv++)
        if (strncmp(*argv, key, strlen(key)) == 0)
            return *argv + strlen(key);
    return otherwise;
}

static void visit(int64_t item) {
    if (item == deadly)
        raise(SIGKILL);
    while (is_victim && stall_time > 0 && item % GRAIN == 0 && check_now() > start + stall_time)
        pause();
    if (sleep_time > 0)
        check_sleep(sleep_time);
    if (spin_time > 0)
        for (double end = check_now() + spin_time; check_now() < end;) {
        }
    if (ledger >= 0)
        dprintf(ledger, "%lld %.3f\n", (long long)item, start + kill_time - check_now());
}

/* A timer can strike anywhere: in a callback, in MPI, or in the middle of a write. */
static void arrange_kill(void) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    double at = start + kill_time;
    struct itimerspec when = {.it_value = {(time_t)at, (long)((at - (time_t)at) * 1e9)}};
    timer_t timer;
    CHECK_EQ(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    CHECK_EQ(timer_settime(timer, TIMER_ABSTIME, &when, NULL), 0);
}

static void start_clock(void) {
    check_barrier();
    start = check_now();
    check_broadcast(&start, sizeof start, 0);
    if (is_victim)
        arrange_kill();
}

static int run(dole_distributor *d, const char *name, int64_t count) {
    for (const workload *w = workloads; w < workloads + WORKLOADS; w++) {
        if (strcmp(name, "all") != 0 && strcmp(name, w->name) != 0)
            continue;
        outcome ended = w->run(d, count, visit);
        if (ended.status != DOLE_OK)
            return ended.status;
        if (dole_is_manager(d))
            printf("%s %016llx\n", w->name, (unsigned long long)ended.digest);
    }
    return DOLE_OK;
}

static int reported(int status) {
    if (status != DOLE_OK && check_rank() == 0)
        fprintf(stderr, "job: %s\n", dole_last_error());
    return status;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    CHECK_GE(argc, 3);
    sleep_time = atof(setting(argv, "sleep=", "0"));
    spin_time = atof(setting(argv, "spin=", "0"));
    kill_time = atof(setting(argv, "kill=", "0"));
    stall_time = atof(setting(argv, "stall=", "0"));
    deadly = atoi(setting(argv, "deadly=", "-1"));
    int victim = atoi(setting(argv, "victim=", "-1"));
    is_victim = kill_time > 0 && (victim < 0 || victim == check_rank());
    ledger = open(setting(argv, "ledger=", ""), O_WRONLY | O_APPEND | O_CREAT, 0666);

    bool from_created = *setting(argv, "from_created=", "");
    if (!from_created)
        start_clock();
    dole_distributor *d = NULL;
    int status = reported(dole_create(MPI_COMM_WORLD, NULL, &d));
    if (from_created)
        start_clock();
    if (status == DOLE_OK)
        status = reported(run(d, argv[1], atoll(argv[2])));
    int destroyed = reported(dole_destroy(&d));
    if (check_rank() == 0)
        printf("seconds %.4f\n", check_now() - start);
    while (is_victim)
        pause();
    fflush(stdout);
    check_barrier();
    MPI_Finalize();
    return status != DOLE_OK ? status : destroyed;
}
