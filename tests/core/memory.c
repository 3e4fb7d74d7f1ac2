/* Dole's own memory does not grow with the length of a loop or of a stream of tasks. */
#include "peak.h"

enum { ALLOWANCE = 16 * MEGABYTE };

static void check_loops_of(int64_t count) {
    uint64_t *results = NULL, sum = 0, expected = 0;
    if (is_last_rank()) {
        results = malloc((size_t)count * 8);
        memset(results, 1, (size_t)count * 8);
    }
    destroy(create(NULL)); /* MVAPICH takes megabytes of its own at the first window */
    int64_t before = start_watching();
    dole_distributor *d = create(NULL);
    CHECK_OK(dole_for(d, 0, count, mix_index, NULL, 8, results));
    CHECK_OK(dole_for_range(d, 0, count, mix_range, NULL, 8, results));
    CHECK_OK(dole_reduce(d, 0, count, 1, sum_mixes, add, NULL, 8, &sum));
    check_growth(before, ALLOWANCE);
    destroy(d);
    for (int64_t i = 0; results && i < count; i++) {
        CHECK(results[i] == mix((uint64_t)i));
        expected += results[i];
    }
    CHECK(!results || sum == expected);
    free(results);
}

static void long_loops_run_in_flat_memory(void) { check_loops_of(10000000); }
static void loops_ten_times_as_long_do_too(void) { check_loops_of(100000000); }

static void check_stream(const char *settings, int64_t count) {
    enum { IN_FLIGHT = 4096 };
    int64_t before = start_watching();
    dole_distributor *d = create(settings);
    dole_kind kind = enroll(d, echo, NULL);
    uint64_t inserted = 0, returned = 0;
    for (int64_t next = 0; dole_is_manager(d) && (next < count || dole_outstanding(d) > 0);) {
        for (; next < count && dole_outstanding(d) < IN_FLIGHT; next++) {
            int64_t input[8] = {next};
            CHECK_OK(dole_insert(d, kind, input, sizeof input, NULL));
            inserted += mix((uint64_t)next);
        }
        CHECK_OK(dole_run(d, IN_FLIGHT / 2, INFINITY));
        for (const dole_result *r; (r = dole_next_result(d)); returned += mix((uint64_t)r->id))
            CHECK(r->size == 64 && number_in(r->bytes) == r->id);
    }
    CHECK_OK(dole_finish(d));
    CHECK(returned == inserted);
    check_growth(before, ALLOWANCE);
    destroy(d);
}

static void two_million_tasks_stream_through_the_default_rings(void) {
    check_stream(NULL, 2000000);
}

static void two_million_tasks_stream_through_eight_slots(void) {
    check_stream("task_slots=8", 2000000);
}

static int stall(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)input, (void)size, (void)user;
    board[1] = 1;
    BOARD_AWAIT(0, 1);
    return 0;
}

static void one_unfinished_task_does_not_keep_the_later_ones_in_memory(void) {
    if (check_ranks() < 3)
        return;
    board_clear();
    int64_t before = start_watching();
    dole_distributor *d = create("manager_works=no");
    dole_kind quick = enroll(d, echo, NULL);
    insert_numbers(d, enroll(d, stall, NULL), 1);
    if (dole_is_manager(d)) {
        AWAIT(dole_run(d, 1, 0) == DOLE_OK && board[1]);
        for (int batch = 0; batch < 100; batch++) {
            insert_numbers(d, quick, 10000);
            CHECK_OK(dole_run(d, 10000, INFINITY));
            while (dole_next_result(d)) {
            }
        }
        board[0] = 1;
    }
    CHECK_OK(dole_finish(d));
    check_growth(before, ALLOWANCE);
    destroy(d);
}

int main(int argc, char **argv) {
    const check_case cases[] = {
        CHECK_CASE(long_loops_run_in_flat_memory), CHECK_LONG_CASE(loops_ten_times_as_long_do_too),
        CHECK_CASE(two_million_tasks_stream_through_the_default_rings),
        CHECK_CASE(two_million_tasks_stream_through_eight_slots),
        CHECK_CASE(one_unfinished_task_does_not_keep_the_later_ones_in_memory)};
    return CHECK_MAIN(argc, argv, cases);
}
