/* Creating, using and destroying a distributor leaves nothing behind. */
#include "core.h"

#include "census.h"

#include <dirent.h>
#include <malloc.h>

typedef struct {
    int64_t heap_bytes, shared_mappings, open_files;
} holdings;

static holdings held(void) {
    struct mallinfo2 heap = mallinfo2();
    holdings h = {(int64_t)(heap.uordblks + heap.hblkhd), 0, 0};
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[1024]; fgets(line, sizeof line, maps);)
        h.shared_mappings += strstr(line, " rw-s ") != NULL;
    fclose(maps);
    DIR *files = opendir("/proc/self/fd");
    while (readdir(files))
        h.open_files++;
    closedir(files);
    return h;
}

static int fail(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    dole_task_set_message(task, "on purpose");
    return 1;
}

/* Leaves tasks in the rings, a payload on its way, and results that nobody took. */
static void leave_untidy(dole_distributor *d) {
    static char large[100000];
    dole_kind kind = enroll(d, echo, NULL), failing = enroll(d, fail, NULL);
    const dole_rule everyone = {DOLE_RULE_RANKS, check_ranks()};
    if (dole_is_manager(d)) {
        CHECK_OK(dole_insert_with(d, kind, large, sizeof large, &everyone, 1, NULL));
        CHECK_OK(dole_run(d, 1, INFINITY));
        CHECK_OK(dole_insert(d, failing, NULL, 0, NULL));
    }
    CHECK_STATUS(dole_finish(d), DOLE_ERR_TASK, "on purpose");
    if (dole_is_manager(d)) {
        CHECK_OK(dole_insert_many(d, kind, large, sizeof large / 10, 10, NULL));
        CHECK_OK(dole_run(d, 1, 0));
    }
}

static void cycle(int number) {
    dole_distributor *d = NULL;
    CHECK_STATUS(dole_create(MPI_COMM_WORLD, "colour=red", &d), DOLE_ERR_ARGUMENT, "colour");
    CHECK_STATUS(dole_create(MPI_COMM_WORLD, "journal=/dev/null/x", &d), DOLE_ERR_IO, "/dev/null");
    d = create("task_slots=16");
    CHECK(alive.communicators > 0);
    if (number % 2)
        check_works(d);
    else
        leave_untidy(d);
    CHECK_OK(number % 4 == 3 ? dole_abandon(&d) : dole_destroy(&d));
    CHECK_EQ(alive.communicators, 0);
    CHECK_EQ(alive.windows, 0);
    CHECK_EQ(alive.groups, 0);
    CHECK_EQ(alive.infos, 0);
    CHECK_EQ(alive.requests, 0);
}

/* Whoever makes the window, Open MPI 5.0 keeps some 30 KB of each between hosts. MPICH 4.0 keeps
 * 64 bytes of each shared one, in processes whose heap has bit 31 set in its address. */
static int64_t bytes_kept_by_mpi_of_a_window(void) {
    enum { ROUNDS = 8, WINDOWS = 8 };
    MPI_Comm host;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    int64_t least = INT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t before = held().heap_bytes;
        for (int n = 0; n < WINDOWS; n++) {
            void *base;
            MPI_Win window;
            MPI_Win_allocate(4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
            MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
            MPI_Win_unlock(0, window);
            MPI_Win_free(&window);
            MPI_Win_allocate_shared(65536, 1, MPI_INFO_NULL, host, &base, &window);
            MPI_Win_free(&window);
        }
        int64_t each = (held().heap_bytes - before) / WINDOWS;
        least = each < least ? each : least;
    }
    MPI_Comm_free(&host);
    return least > 0 ? least : 0;
}

/* MPI's own pools and connections grow at first, and now and then later; a leak grows always. */
static void check_cycles(int per_round) {
    enum { ROUNDS = 4, WINDOWS_PER_CYCLE = 2 };
    holdings least = {INT64_MAX, INT64_MAX, INT64_MAX};
    for (int round = 0; round < ROUNDS; round++) {
        holdings before = held();
        for (int number = 0; number < per_round; number++)
            cycle(number);
        holdings after = held();
#define KEEP_LEAST(field)                                                                          \
    if (after.field - before.field < least.field)                                                  \
    least.field = after.field - before.field
        KEEP_LEAST(heap_bytes);
        KEEP_LEAST(shared_mappings);
        KEEP_LEAST(open_files);
    }
    int64_t bytes_per_cycle = 16 + WINDOWS_PER_CYCLE * 2 * bytes_kept_by_mpi_of_a_window();
    printf(
        "rank %d: the heap grew by %lld bytes in the best round of %d cycles; each may add %lld\n",
        check_rank(), (long long)least.heap_bytes, per_round, (long long)bytes_per_cycle);
    CHECK_LE(least.heap_bytes, 65536 + bytes_per_cycle * per_round);
    CHECK_LE(least.shared_mappings, 0);
    CHECK_LE(least.open_files, 0);
}

static void a_few_cycles_leave_nothing(void) { check_cycles(4); }
static void ten_thousand_cycles_leave_nothing(void) { check_cycles(2500); }

int main(int argc, char **argv) {
    const check_case cases[] = {CHECK_CASE(a_few_cycles_leave_nothing),
                                CHECK_LONG_CASE(ten_thousand_cycles_leave_nothing)};
    return CHECK_MAIN(argc, argv, cases);
}
