/* What holds for every call: statuses, callbacks, and ranks that disagree. */
#include "core.h"

#include <sys/syscall.h>

static void statuses_have_their_numbers(void) {
    const int in_order[] = {DOLE_DROPPED,      DOLE_OK,           DOLE_ERR_ARGUMENT,
                            DOLE_ERR_STATE,    DOLE_ERR_TASK,     DOLE_ERR_CANCELLED,
                            DOLE_ERR_DEADLINE, DOLE_ERR_DEADLOCK, DOLE_ERR_MEMORY,
                            DOLE_ERR_IO,       DOLE_ERR_MPI,      DOLE_ERR_INTERNAL};
    for (int i = 0; i < (int)COUNT_OF(in_order); i++)
        CHECK_EQ(in_order[i], i - 1);
    CHECK(dole_last_error());
}

static void check_calling_thread(void) { CHECK_EQ(syscall(SYS_gettid), getpid()); }

static int inspect_index(int64_t index, void *result, void *user) {
    (void)index;
    size_t size = *(size_t *)user, natural = size & -size;
    check_calling_thread();
    CHECK(is_aligned(result, natural < 16 ? natural : 16));
    memset(result, 1, size);
    return 0;
}

static int inspect_block(int64_t begin, int64_t end, void *value, void *user) {
    (void)begin, (void)end, (void)user;
    check_calling_thread();
    CHECK(is_aligned(value, 16));
    return 0;
}

static void inspect_combine(void *into, const void *from, void *user) {
    inspect_block(0, 0, into, user);
    CHECK(is_aligned(from, 16));
}

static int inspect_task(dole_task *task, const void *input, size_t size, void *user) {
    check_calling_thread();
    CHECK(is_aligned(input, 16));
    return echo(task, input, size, user);
}

static void callbacks_get_aligned_bytes_on_the_calling_thread(void) {
    dole_distributor *d = shared("");
    static _Alignas(16) char bytes[20000];
    size_t sizes[] = {1, 3, 8, 12, 16, 24, 48};
    for (size_t s = 0; s < COUNT_OF(sizes); s++) {
        void *results = check_rank() % 2 ? NULL : bytes;
        CHECK_OK(dole_for(d, 0, 300, inspect_index, &sizes[s], sizes[s], results));
        /* The caller's value need not be aligned for the callbacks' copies to be. */
        CHECK_OK(
            dole_reduce(d, 0, 300, 7, inspect_block, inspect_combine, NULL, sizes[s], bytes + 1));
    }
    dole_kind kind = enroll(d, inspect_task, NULL);
    for (size_t size = 1; dole_is_manager(d) && size < sizeof bytes / 3; size += 1 + size / 4)
        CHECK_OK(dole_insert_many(d, kind, bytes + 1, size, 3, NULL));
    CHECK_OK(dole_finish(d));
    for (const dole_result *r; (r = dole_next_result(d));)
        CHECK(r->status == DOLE_OK && is_aligned(r->bytes, 16));
}

enum { COLLECTIVES = 8 };

static int call_collective(dole_distributor *d, int which) {
    uint64_t values[4] = {0};
    dole_kind kind;
    switch (which) {
    case 0:
        return dole_set_options(d, "retries=0");
    case 1:
        return dole_for(d, 0, 4, mix_index, NULL, sizeof *values, values);
    case 2:
        return dole_for_range(d, 0, 4, mix_range, NULL, sizeof *values, values);
    case 3:
        return dole_reduce(d, 0, 4, 1, sum_mixes, add, NULL, sizeof *values, values);
    case 4:
        return dole_loop_begin(d, 0, 4);
    case 5:
        return dole_register(d, "never registered", echo, NULL, &kind);
    case 6:
        return dole_finish(d);
    default: {
        int status = dole_destroy(&d);
        CHECK(d);
        return status;
    }
    }
}

static void different_collectives_are_an_error_everywhere(void) {
    if (check_ranks() == 1)
        return;
    dole_distributor *d = shared("");
    for (int most = 0; most < COLLECTIVES; most++)
        for (int odd = 0; odd < COLLECTIVES; odd++) {
            if (odd == most)
                continue;
            check_context = text("collective %d against %d", odd, most);
            bool is_odd = check_rank() == (most + odd) % check_ranks();
            CHECK_ALL(call_collective(d, is_odd ? odd : most), DOLE_ERR_STATE, "dole_");
        }
    check_context = __func__;
    check_works(d);
}

static void different_arguments_are_an_error_everywhere(void) {
    if (check_ranks() == 1)
        return;
    dole_distributor *d = shared(""), *other = NULL;
    const int bad = DOLE_ERR_ARGUMENT;
    int odd = is_last_rank();
    uint64_t values[32] = {0};
    dole_kind kind;
    CHECK_ALL(dole_for(d, odd, 9, mix_index, NULL, 8, values), bad, "begin");
    CHECK_ALL(dole_for(d, 0, odd ? 0 : 9, mix_index, NULL, 8, values), bad, "end");
    CHECK_ALL(dole_for(d, 0, 9, mix_index, NULL, odd ? 16 : 8, values), bad, "size");
    CHECK_ALL(dole_for_range(d, 0, 9 + odd, mix_range, NULL, 8, values), bad, "end");
    CHECK_ALL(dole_reduce(d, 0, 9, 1 + odd, sum_mixes, add, NULL, 8, values), bad, "grain");
    CHECK_ALL(dole_reduce(d, 0, 9, 1, sum_mixes, add, NULL, odd ? 16 : 8, values), bad, "size");
    CHECK_ALL(dole_loop_begin(d, 0, 9 + odd), bad, "end");
    CHECK_ALL(dole_loop_begin_gather(d, odd, 9), bad, "begin");
    CHECK_ALL(dole_register(d, odd ? "this" : "that", echo, NULL, &kind), bad, "name");
    CHECK_ALL(dole_set_options(d, odd ? "retries=1" : "retries=2"), bad, "retries");
    CHECK_ALL(dole_create(MPI_COMM_WORLD, odd ? "retries=1" : NULL, &other), bad, "retries");
    CHECK(!other);
    for (size_t i = 0; i < COUNT_OF(values); i++)
        CHECK_EQ(values[i], 0);
    check_works(d);
}

static int always_fail(int64_t index, void *result, void *user) {
    (void)index, (void)result, (void)user;
    return 1;
}

static void nothing_is_printed_unasked(void) {
    FILE *capture = tmpfile();
    int out = dup(STDOUT_FILENO), err = dup(STDERR_FILENO);
    dup2(fileno(capture), STDOUT_FILENO);
    dup2(fileno(capture), STDERR_FILENO);
    dole_distributor *d = NULL;
    int statuses = dole_create(MPI_COMM_WORLD, NULL, &d);
    statuses = statuses * 10 + dole_for(d, 0, 9, always_fail, NULL, 0, NULL);
    statuses = statuses * 10 + dole_set_options(d, "colour=red");
    statuses = statuses * 10 + dole_loop_end(d, 0);
    statuses = statuses * 10 + dole_finish(d);
    statuses = statuses * 10 + dole_destroy(&d);
    fflush(NULL);
    dup2(out, STDOUT_FILENO);
    dup2(err, STDERR_FILENO);
    CHECK_EQ(statuses, 31200);
    CHECK_EQ(lseek(fileno(capture), 0, SEEK_END), 0);
    CHECK(close(out) == 0 && close(err) == 0 && fclose(capture) == 0);
}

SUITE(conventions, CHECK_CASE(statuses_have_their_numbers),
      CHECK_CASE(callbacks_get_aligned_bytes_on_the_calling_thread),
      CHECK_CASE(different_collectives_are_an_error_everywhere),
      CHECK_CASE(different_arguments_are_an_error_everywhere),
      CHECK_CASE(nothing_is_printed_unasked));
