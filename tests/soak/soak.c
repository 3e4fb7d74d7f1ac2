/* Runs random programs, and checks each against a sequential model.
 *
 * Usage: soak FIRST_SEED COUNT */
#include "kinds.h"

#include <ftw.h>

static void change_options(program *p) {
    p->retries = ONE_OF(p, int, 0, 0, 1, 2);
    p->stops_on_error = one_in(p, 3);
    p->yields_in_order = one_in(p, 2);
    const char *works = ONE_OF(p, const char *, "auto", "auto", "yes", "no");
    const char *schedule = ONE_OF(p, const char *, "auto", "auto", "static", "dynamic", "guided");
    const char *chunk = ONE_OF(p, const char *, "auto", "auto", "1", "7", "100");
    char options[256];
    snprintf(options, sizeof options,
             "retries=%d, on_error=%s, order=%s, manager_works=%s, schedule=%s, chunk=%s",
             p->retries, p->stops_on_error ? "stop" : "continue",
             p->yields_in_order ? "insertion" : "completion", works, schedule, chunk);
    CHECK_OK(dole_set_options(p->d, options));
}

static void create(program *p, const char *folder, uint64_t seed) {
    char options[1024], *end = options;
    p->manager = one_in(p, 4) ? EVERY_RANK : below(p, check_ranks());
    end += p->manager == EVERY_RANK ? sprintf(end, "manager=all")
                                    : sprintf(end, "manager=%d", p->manager);
    if (one_in(p, 3))
        end += sprintf(end, ", ranks_per_host=%d", 1 + below(p, 4));
    if (one_in(p, 2)) {
        end += sprintf(end, ", task_slots=%d", ONE_OF(p, int, 1, 2, 3, 8, 1000));
        end += sprintf(end, ", task_bytes=%d", ONE_OF(p, int, 0, 16, 100, 4096));
        end += sprintf(end, ", result_bytes=%d", ONE_OF(p, int, 0, 16, 100, 4096));
    }
    if (one_in(p, 5) && p->manager != EVERY_RANK)
        end += sprintf(end, ", journal=%s/journal%llu", folder, (unsigned long long)seed);
    if (one_in(p, 6))
        end += sprintf(end, ", trace=%s/trace, report=%s/report", folder, folder);
    if (one_in(p, 6))
        end += sprintf(end, ", deadline=1-00:00:00");
    CHECK_OK(dole_create(MPI_COMM_WORLD, options, &p->d));
    p->created = check_now();
}

static void plan_a_stop(program *p) {
    p->may_run_out = one_in(p, 4);
    p->stopping_call = p->may_run_out && one_in(p, 2) ? 1 + below(p, ONE_OF(p, int, 3, 50)) : 0;
    if (!p->may_run_out || p->stopping_call)
        return;
    double seconds = check_now() - p->created + 1e-3 * below(p, ONE_OF(p, int, 5, 40));
    check_broadcast(&seconds, sizeof seconds, 0);
    char option[64];
    snprintf(option, sizeof option, "deadline=%.6f", seconds);
    CHECK_OK(dole_set_options(p->d, option));
}

static int steps_stopped, steps_out_of_time;

static void run_step(program *p) {
    change_options(p);
    if (one_in(p, 6))
        CHECK_OK(dole_set_key(p->d, &p->random, sizeof p->random));
    board_clear();
    plan_a_stop(p);
    int status = one_in(p, 2) ? run_loop(p) : run_batch(p);
    CHECK_EQ(check_max(status), status);
    if (status == DOLE_ERR_DEADLINE)
        ++*(p->stopping_call ? &steps_stopped : &steps_out_of_time);
    if (p->may_run_out)
        CHECK_OK(dole_set_options(p->d, "deadline=2d"));
}

static void run_program(uint64_t seed, const char *folder) {
    static char context[64];
    program p = {.random = mix(seed)};
    snprintf(context, sizeof context, "seed %llu", (unsigned long long)seed);
    check_context = context;
    create(&p, folder, seed);
    define_kinds(&p);
    for (int step = 0, steps = 2 + below(&p, 5); step < steps; step++) {
        snprintf(context, sizeof context, "seed %llu, step %d", (unsigned long long)seed, step);
        run_step(&p);
    }
    CHECK_OK(dole_destroy(&p.d));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (argc != 3 || atoll(argv[2]) <= 0)
        FAIL("usage: soak FIRST_SEED COUNT");
    uint64_t first = (uint64_t)atoll(argv[1]), count = (uint64_t)atoll(argv[2]);
    char folder[] = "/tmp/dole-soak-XXXXXX";
    if (check_rank() == 0)
        CHECK(mkdtemp(folder));
    check_broadcast(folder, sizeof folder, 0);
    for (uint64_t seed = first; seed < first + count; seed++)
        run_program(seed, folder);
    check_barrier();
    if (check_rank() == 0) {
        CHECK(nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
        printf("%s programs from seed %s agree with the model; a deadline ended %d of their steps, "
               "and dole_stop %d\n",
               argv[2], argv[1], steps_out_of_time, steps_stopped);
    }
    MPI_Finalize();
    return 0;
}
