/* dole_for and dole_for_range: every index once, and results in order. */
#include "core.h"

typedef struct {
    int64_t begin;
    size_t size;
} shape;

static int fill_index(int64_t index, void *result, void *user) {
    const shape *loop = user;
    board[index - loop->begin]++;
    fill_pattern(result, loop->size, (uint64_t)index);
    return 0;
}

static int fill_range(int64_t begin, int64_t end, void *results, void *user) {
    const shape *loop = user;
    CHECK(begin < end);
    for (int64_t i = begin; i < end; i++)
        fill_index(i, loop->size ? (char *)results + (size_t)(i - begin) * loop->size : NULL, user);
    return 0;
}

/* Runs the loop in both forms. Guard bytes on both sides of the results must survive. */
static void check_loop(dole_distributor *d, int64_t begin, int64_t count, size_t size, bool wants) {
    enum { GUARD = 16 };
    shape loop = {begin, size};
    size_t bytes = (size_t)count * size;
    char *memory = malloc(bytes + 2 * GUARD), *results = wants ? memory + GUARD : NULL;
    board_clear();
    for (int by_range = 0; by_range < 2; by_range++) {
        memset(memory, 0, bytes + 2 * GUARD);
        fill_pattern(memory, GUARD, 1);
        fill_pattern(memory + GUARD + bytes, GUARD, 2);
        CHECK_OK(by_range
                     ? dole_for_range(d, begin, begin + count, fill_range, &loop, size, results)
                     : dole_for(d, begin, begin + count, fill_index, &loop, size, results));
        for (int64_t i = 0; wants && i < count; i++)
            if (!has_pattern(results + (size_t)i * size, size, (uint64_t)(begin + i)))
                FAIL("element %lld of %lld, of %zu bytes, is wrong", (long long)i, (long long)count,
                     size);
        CHECK(has_pattern(memory, GUARD, 1) && has_pattern(memory + GUARD + bytes, GUARD, 2));
    }
    for (int64_t i = 0; i <= count; i++)
        CHECK_EQ(board[i], i < count ? 2 : 0);
    free(memory);
}

static void every_index_runs_once_under_every_schedule(void) {
    const char *settings[] = {"",
                              "chunk=10",
                              "manager_works=no",
                              "schedule=static",
                              "schedule=static, chunk=3, manager_works=no",
                              "schedule=dynamic, chunk=7",
                              "schedule=guided, manager_works=yes"};
    for (size_t s = 0; s < COUNT_OF(settings); s++) {
        dole_distributor *d = shared(check_context = settings[s]);
        check_loop(d, 5, 1, 8, true);
        check_loop(d, -1, check_ranks() + 1, 8, true);
        check_loop(d, -500, 1009, 8, true);
    }
}

static void results_may_have_any_size(void) {
    dole_distributor *d = shared("");
    check_loop(d, 0, 1000, 0, false);
    check_loop(d, 0, 1000, 0, true);
    check_loop(d, 0, 100003, 1, true);
    check_loop(d, 0, 100003, 37, true);
    check_loop(d, 0, 300, 8193, true);
    check_loop(d, 0, 3, (3 << 20) + 1, true);
}

static void any_ranks_may_go_without_results(void) {
    dole_distributor *d = shared("");
    check_loop(d, 0, 20000, 72, false);
    check_loop(d, 0, 20000, 72, check_rank() == 0);
    check_loop(d, 0, 20000, 72, is_last_rank());
    check_loop(d, 0, 20000, 72, check_rank() % 2);
    check_loop(d, 0, 3, 2 << 20, is_last_rank());
}

static void indices_reach_both_ends_of_int64(void) {
    const char *settings[] = {"", "schedule=static, chunk=64", "schedule=dynamic, chunk=64",
                              "schedule=guided", "chunk=9223372036854775807"};
    for (size_t s = 0; s < COUNT_OF(settings); s++) {
        dole_distributor *d = shared(check_context = settings[s]);
        check_loop(d, INT64_MIN, 1000, 8, true);
        check_loop(d, INT64_MAX - 1000, 1000, 8, true);
    }
}

/* Over chunks that tile a range, both sums telescope; a gap or an overlap spoils them. */
static int telescope(int64_t begin, int64_t end, void *results, void *user) {
    (void)results;
    uint64_t *sums = user;
    CHECK(begin < end);
    sums[0] += (uint64_t)end - (uint64_t)begin;
    sums[1] += mix((uint64_t)end) - mix((uint64_t)begin);
    return 0;
}

static void ranges_may_be_as_long_as_int64_allows(void) {
    const char *settings[] = {"",
                              "manager_works=no",
                              "schedule=static",
                              "schedule=guided",
                              "schedule=static, chunk=300000000000000000",
                              "schedule=dynamic, chunk=300000000000000000",
                              "schedule=dynamic, chunk=9223372036854775807"};
    const int64_t ranges[][2] = {{-7, ((int64_t)1 << 33) + 1}, {INT64_MIN, INT64_MAX}};
    for (size_t s = 0; s < COUNT_OF(settings); s++)
        for (size_t r = 0; r < COUNT_OF(ranges); r++) {
            dole_distributor *d = shared(check_context = settings[s]);
            uint64_t sums[2] = {0}, expected[2] = {0};
            CHECK_OK(dole_for_range(d, ranges[r][0], ranges[r][1], telescope, sums, 0, NULL));
            telescope(ranges[r][0], ranges[r][1], NULL, expected);
            check_allreduce(sums, 2, MPI_UINT64_T, MPI_SUM);
            CHECK(sums[0] == expected[0] && sums[1] == expected[1]);
        }
}

static void an_end_not_past_the_beginning_is_an_empty_loop(void) {
    dole_distributor *d = shared("");
    const int64_t ranges[][2] = {{0, 0}, {5, 4}, {INT64_MAX, INT64_MIN}, {INT64_MIN, INT64_MIN}};
    for (size_t r = 0; r < COUNT_OF(ranges); r++) {
        int64_t begin = ranges[r][0], end = ranges[r][1];
        uint64_t untouched = 42;
        CHECK_OK(dole_for(d, begin, end, mix_index, NULL, 8, &untouched));
        CHECK_OK(dole_for_range(d, begin, end, mix_range, NULL, 8, &untouched));
        CHECK_OK(dole_reduce(d, begin, end, 0, sum_mixes, add, NULL, 8, &untouched));
        CHECK_OK(dole_loop_begin(d, begin, end));
        CHECK(!dole_loop_next(d, &begin, &end));
        CHECK_OK(dole_loop_end(d, 0));
        CHECK_EQ(untouched, 42);
    }
}

/* With nothing between them, a fast rank enters the next loop while a slow one is leaving. */
static void loops_in_quick_succession_do_not_mix(void) {
    dole_distributor *d = shared("");
    uint64_t results[128];
    for (uint64_t step = 0; step < 200; step++) {
        int64_t begin = (int64_t)step * 1000, count = (int64_t)(mix(step) % COUNT_OF(results));
        CHECK_OK(dole_for(d, begin, begin + count, mix_index, NULL, 8, results));
        for (int64_t i = 0; i < count; i++)
            CHECK(results[i] == mix((uint64_t)(begin + i)));
    }
}

static void a_loop_leaves_inserted_tasks_alone(void) {
    dole_distributor *d = shared("order=insertion");
    dole_id first = insert_numbers(d, enroll(d, echo, NULL), 1000);
    check_loop(d, 0, 50000, 24, true);
    CHECK_OK(dole_finish(d));
    check_loop(d, 0, 50000, 24, true);
    for (int64_t i = 0; dole_is_manager(d) && i < 1000; i++) {
        const dole_result *r = dole_next_result(d);
        CHECK(r && r->id == first + i && number_in(r->bytes) == i);
    }
}

SUITE(loops, CHECK_CASE(every_index_runs_once_under_every_schedule),
      CHECK_CASE(results_may_have_any_size), CHECK_CASE(any_ranks_may_go_without_results),
      CHECK_CASE(indices_reach_both_ends_of_int64),
      CHECK_CASE(ranges_may_be_as_long_as_int64_allows),
      CHECK_CASE(an_end_not_past_the_beginning_is_an_empty_loop),
      CHECK_CASE(loops_in_quick_succession_do_not_mix),
      CHECK_CASE(a_loop_leaves_inserted_tasks_alone));
