/* dole_reduce: whole blocks, combined in index order, in a tree that depends on nothing else. */
#include "core.h"

/* A run of indices, and a fingerprint of the tree that joined its blocks. */
typedef struct {
    int64_t begin, end;
    uint64_t tree;
} span;

static const span nothing = {1, 1, 12345};

typedef struct {
    int64_t begin, end, grain;
} reduction;

static int cover(int64_t begin, int64_t end, void *value, void *user) {
    const reduction *r = user;
    CHECK(memcmp(value, &nothing, sizeof nothing) == 0);
    if (r->grain > 0) {
        CHECK_EQ(((uint64_t)begin - (uint64_t)r->begin) % (uint64_t)r->grain, 0);
        uint64_t length = (uint64_t)end - (uint64_t)begin;
        CHECK(length == (uint64_t)r->grain || (end == r->end && length < (uint64_t)r->grain));
    }
    if (mix((uint64_t)begin + (uint64_t)check_rank()) % 256 == 0)
        check_sleep(100e-6);
    *(span *)value = (span){begin, end, mix((uint64_t)begin)};
    return 0;
}

static void join(void *into, const void *from, void *user) {
    (void)user;
    span *earlier = into;
    const span *later = from;
    CHECK_EQ(earlier->end, later->begin);
    *earlier = (span){earlier->begin, later->end, mix(3 * earlier->tree + later->tree)};
}

static uint64_t tree_of(dole_distributor *d, reduction r) {
    span total = nothing;
    CHECK_OK(dole_reduce(d, r.begin, r.end, r.grain, cover, join, &r, sizeof total, &total));
    CHECK(total.begin == r.begin && total.end == r.end);
    return total.tree;
}

static void the_tree_depends_on_range_and_grain_alone(void) {
    const reduction cases[] = {{0, 1, 0},
                               {-3, 4, 1},
                               {0, 1024, 1},
                               {7, 3010, 3},
                               {0, 10, INT64_MAX},
                               {-5, 1000000, 0},
                               {INT64_MAX - 1000, INT64_MAX, 7},
                               {INT64_MIN, INT64_MAX, (int64_t)1 << 58},
                               {INT64_MIN, INT64_MAX, 0}};
    const char *settings[] = {"", "manager_works=no", "schedule=static",
                              "schedule=dynamic, chunk=40", "schedule=guided"};
    dole_distributor *alone;
    CHECK_OK(dole_create(MPI_COMM_SELF, NULL, &alone));
    for (size_t s = 0; s < COUNT_OF(settings); s++) {
        dole_distributor *d = shared(settings[s]);
        for (size_t c = 0; c < COUNT_OF(cases); c++) {
            check_context = text("reduction %zu under '%s'", c, settings[s]);
            CHECK(tree_of(d, cases[c]) == tree_of(alone, cases[c]));
        }
    }
    destroy(alone);
}

static int tally(int64_t begin, int64_t end, void *bins, void *user) {
    for (int64_t i = begin; i < end; i++)
        ((int32_t *)bins)[mix((uint64_t)i) % *(size_t *)user]++;
    return 0;
}

static void add_bins(void *into, const void *from, void *user) {
    for (size_t bin = 0; bin < *(size_t *)user; bin++)
        ((int32_t *)into)[bin] += ((const int32_t *)from)[bin];
}

static void a_value_may_be_megabytes(void) {
    size_t count = 600001;
    int32_t *bins = calloc(count, sizeof *bins), *expected = calloc(count, sizeof *bins);
    CHECK_OK(dole_reduce(shared(""), 0, 9000, 1000, tally, add_bins, &count, count * 4, bins));
    tally(0, 9000, expected, &count);
    CHECK(memcmp(bins, expected, count * sizeof *bins) == 0);
    free(bins);
    free(expected);
}

static int spoil_then_succeed(int64_t begin, int64_t end, void *sum, void *user) {
    sum_mixes(begin, end, sum, user);
    return board[begin]++ == 0;
}

static void a_retried_block_starts_from_the_identity(void) {
    uint64_t sum = 0, expected = 0;
    CHECK_OK(dole_reduce(shared("retries=1"), 0, 500, 7, spoil_then_succeed, add, NULL, 8, &sum));
    sum_mixes(0, 500, &expected, NULL);
    CHECK(sum == expected);
}

static void refuse_to_combine(void *into, const void *from, void *d) {
    (void)into, (void)from;
    CHECK_OK(dole_loop_set_message(d, "these do not add up"));
}

static void a_message_from_combine_fails_the_reduction(void) {
    dole_distributor *d = shared("");
    for (int64_t blocks = 2; blocks < 1000; blocks *= 20) {
        uint64_t sum = 0;
        CHECK_ALL(dole_reduce(d, 0, blocks, 1, sum_mixes, refuse_to_combine, d, 8, &sum),
                  DOLE_ERR_TASK, "these do not add up");
    }
    check_works(d);
}

SUITE(reductions, CHECK_CASE(the_tree_depends_on_range_and_grain_alone),
      CHECK_CASE(a_value_may_be_megabytes), CHECK_CASE(a_retried_block_starts_from_the_identity),
      CHECK_CASE(a_message_from_combine_fails_the_reduction));
