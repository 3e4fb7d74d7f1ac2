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
    p->manager = below(p, check_ranks());
    end += sprintf(end, "manager=%d", p->manager);
    if (one_in(p, 3))
        end += sprintf(end, ", ranks_per_host=%d", 1 + below(p, 4));
    if (one_in(p, 2)) {
        end += sprintf(end, ", task_slots=%d", ONE_OF(p, int, 1, 2, 3, 8, 1000));
        end += sprintf(end, ", task_bytes=%d", ONE_OF(p, int, 0, 16, 100, 4096));
        end += sprintf(end, ", result_bytes=%d", ONE_OF(p, int, 0, 16, 100, 4096));
    }
    if (one_in(p, 6))
        end += sprintf(end, ", journal=%s/journal%llu", folder, (unsigned long long)seed);
    if (one_in(p, 6))
        end += sprintf(end, ", trace=%s/trace, report=%s/report", folder, folder);
    if (one_in(p, 6))
        end += sprintf(end, ", deadline=1-00:00:00");
    CHECK_OK(dole_create(MPI_COMM_WORLD, options, &p->d));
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
        change_options(&p);
        board_clear();
        if (one_in(&p, 2))
            run_loop(&p);
        else
            run_batch(&p);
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
        printf("%s programs from seed %s agree with the model\n", argv[2], argv[1]);
    }
    MPI_Finalize();
    return 0;
}
