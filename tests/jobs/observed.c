/* Work with something to remark on, for remarks.sh. Its options come through DOLE_OPTIONS.
 *
 * Usage: observed WORK TROUBLE
 *   WORK      loop, in_place, tasks, all (every rank inserts), balance or tally
 *   TROUBLE   none; hangs: the last rank's first item takes seconds; broken: all of its items fail
 *
 * Where ranks own items, rank 1 owns them all. */
#include "check.h"

enum { ITEMS = 90, OWNER = 1, BINS = 1 << 15 };
static bool hangs, is_broken;

static int work(void) {
    if (is_broken)
        return 1;
    check_sleep(hangs ? 4.6 : 0.01);
    hangs = false;
    return 0;
}

static int index_body(int64_t index, void *result, void *user) {
    (void)index, (void)result, (void)user;
    return work();
}

static int item_body(const void *input, void *result, void *user) {
    (void)input, (void)result, (void)user;
    return work();
}

static int task_body(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)input, (void)size, (void)user;
    return work();
}

static int count(int64_t begin, int64_t end, void *bins, void *user) {
    (void)user;
    for (; begin < end; begin++)
        ((double *)bins)[begin % BINS]++;
    return 0;
}

static void add(void *into, const void *from, void *user) {
    (void)user;
    for (int bin = 0; bin < BINS; bin++)
        ((double *)into)[bin] += ((const double *)from)[bin];
}

static int run(dole_distributor *d, const char *what) {
    static double data[BINS];
    if (strcmp(what, "loop") == 0)
        return dole_for(d, 0, ITEMS, index_body, NULL, 0, NULL);
    if (strcmp(what, "tally") == 0)
        return dole_reduce(d, 0, 4000, 0, count, add, NULL, sizeof data, data);
    if (strcmp(what, "balance") == 0)
        return dole_balance(d, check_rank() == OWNER ? ITEMS : 0, data, sizeof *data, item_body,
                            NULL, sizeof *data, data);
    if (strcmp(what, "in_place") == 0) {
        CHECK_OK(dole_loop_begin(d, 0, ITEMS));
        for (int64_t begin, end; dole_loop_next(d, &begin, &end);)
            for (; begin < end; begin++)
                work();
        return dole_loop_end(d, 0);
    }
    dole_kind kind;
    CHECK_OK(dole_register(d, "work", task_body, NULL, &kind));
    if (check_rank() == (strcmp(what, "all") == 0 ? OWNER : 0))
        CHECK_OK(dole_insert_many(d, kind, data, sizeof *data, ITEMS, NULL));
    return dole_finish(d);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    CHECK_EQ(argc, 3);
    bool is_last = check_rank() == check_ranks() - 1;
    hangs = is_last && strcmp(argv[2], "hangs") == 0;
    is_broken = is_last && strcmp(argv[2], "broken") == 0;
    dole_distributor *d;
    CHECK_OK(dole_create(MPI_COMM_WORLD, strcmp(argv[1], "all") ? NULL : "manager=all", &d));
    CHECK_OK(run(d, argv[1]));
    CHECK_OK(dole_destroy(&d));
    check_barrier();
    return MPI_Finalize();
}
