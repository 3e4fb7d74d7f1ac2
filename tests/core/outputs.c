/* The outputs of a loop in place: dole_loop_gather, dole_loop_gather_strided and dole_loop_combine.
 */
#include "core.h"

enum { BEGIN = -40, COUNT = 5003, COLUMNS = 3, SPARE = 2, BINS = 50 };

/* A run of indices, and a fingerprint of the tree that joined its parts. */
typedef struct {
    int64_t begin, end;
    uint64_t tree;
} span;

typedef struct {
    uint64_t words[COUNT + SPARE];
    char triples[COUNT + SPARE][3];
    int32_t columns[COLUMNS][COUNT + SPARE];
    double sums[BINS];
    span covered;
} outputs;

static const span nothing = {1, 1, 12345};

static void join(void *into, const void *from, void *user) {
    (void)user;
    span *earlier = into;
    const span *later = from;
    if (earlier->begin == earlier->end) {
        *earlier = *later;
    } else if (later->begin != later->end) {
        CHECK_EQ(earlier->end, later->begin);
        *earlier = (span){earlier->begin, later->end, mix(3 * earlier->tree + later->tree)};
    }
}

static void add_doubles(void *into, const void *from, void *count) {
    for (size_t n = 0; n < *(size_t *)count; n++)
        ((double *)into)[n] += ((const double *)from)[n];
}

static void run_body(outputs *o, int64_t first, int64_t begin, int64_t end) {
    join(&o->covered, &(span){begin, end, mix((uint64_t)begin)}, NULL);
    for (int64_t at = begin - first; at < end - first; at++) {
        uint64_t hash = mix((uint64_t)(first + at));
        o->words[at] = hash;
        fill_pattern(o->triples[at], 3, hash);
        for (int column = 0; column < COLUMNS; column++)
            o->columns[column][at] = (int32_t)(hash >> column);
        o->sums[hash % BINS] += ldexp((double)(int32_t)hash, (int)(hash >> 59) - 16) / 3;
    }
}

static void clear(outputs *o) {
    memset(o, 0, sizeof *o);
    o->covered = nothing;
}

static void run_loop(dole_distributor *d, outputs *o, int64_t first, int64_t count) {
    static size_t bins = BINS;
    clear(o);
    CHECK_OK(dole_loop_gather(d, sizeof *o->words, o->words));
    CHECK_OK(dole_loop_combine(d, sizeof o->sums, o->sums, add_doubles, &bins));
    CHECK_OK(dole_loop_gather_strided(d, sizeof(int32_t), COLUMNS, sizeof *o->columns, o->columns));
    CHECK_OK(dole_loop_combine(d, sizeof o->covered, &o->covered, join, NULL));
    CHECK_OK(dole_loop_gather(d, sizeof *o->triples, o->triples));
    CHECK_OK(dole_loop_begin(d, first, first + count));
    for (int64_t begin, end; dole_loop_next(d, &begin, &end);) {
        CHECK(memcmp(&o->covered, &nothing, sizeof nothing) == 0);
        if (mix((uint64_t)begin + (uint64_t)check_rank()) % 512 == 0)
            check_work(200e-6);
        run_body(o, first, begin, end);
    }
    CHECK_OK(dole_loop_end(d, 0));
}

static void every_rank_gets_every_output_from_offset_0(void) {
    static outputs got, plain;
    const int64_t loops[][2] = {{BEGIN, COUNT}, {7, 1},           {0, 2},
                                {5, 0},         {INT64_MIN, 100}, {INT64_MAX - 100, 100}};
    for (size_t n = 0; n < COUNT_OF(loops); n++) {
        int64_t first = loops[n][0], count = loops[n][1];
        check_context = text("%lld indices from %lld", (long long)count, (long long)first);
        run_loop(shared(""), &got, first, count);
        clear(&plain);
        if (count > 0)
            run_body(&plain, first, first, first + count);
        CHECK(memcmp(&got, &plain, offsetof(outputs, sums)) == 0);
        CHECK(got.covered.begin == plain.covered.begin && got.covered.end == plain.covered.end);
        for (int bin = 0; bin < BINS; bin++)
            CHECK(fabs(got.sums[bin] - plain.sums[bin]) <= 1e-12 * 0x1p46);
    }
}

static void the_bits_are_those_of_one_rank_alone(void) {
    static outputs got, alone;
    const char *chunks[] = {"auto", "64"};
    const char *settings[] = {"", "manager_works=no", "schedule=static", "schedule=guided"};
    for (size_t c = 0; c < COUNT_OF(chunks); c++) {
        dole_distributor *self;
        CHECK_OK(dole_create(MPI_COMM_SELF, text("chunk=%s", chunks[c]), &self));
        run_loop(self, &alone, BEGIN, COUNT);
        destroy(self);
        for (size_t s = 0; s < COUNT_OF(settings); s++) {
            check_context = text("chunk=%s, %s", chunks[c], settings[s]);
            run_loop(shared(check_context), &got, BEGIN, COUNT);
            CHECK(memcmp(&got, &alone, sizeof got) == 0);
        }
    }
}

/* This is how a program sizes blocks for its threads. */
static void no_block_but_the_last_is_shorter_than_chunk(void) {
    dole_distributor *d = shared("chunk=96");
    uint64_t sum = 0;
    CHECK_OK(dole_loop_combine(d, sizeof sum, &sum, add, NULL));
    CHECK_OK(dole_loop_begin(d, 0, COUNT));
    for (int64_t begin, end; dole_loop_next(d, &begin, &end); sum += (uint64_t)(end - begin))
        CHECK(end - begin >= 96 || end == COUNT);
    CHECK_OK(dole_loop_end(d, 0));
    CHECK_EQ(sum, COUNT);
}

static void a_large_value_gets_few_blocks(void) {
    enum { HISTORIES = 200000 };
    static double tally[1 << 17];
    size_t bins = COUNT_OF(tally);
    memset(tally, 0, sizeof tally);
    dole_distributor *d = shared("");
    CHECK_OK(dole_loop_combine(d, sizeof tally, tally, add_doubles, &bins));
    CHECK_OK(dole_loop_begin(d, 0, HISTORIES));
    for (int64_t begin, end; dole_loop_next(d, &begin, &end); board[0]++)
        for (int64_t i = begin; i < end; i++)
            tally[mix((uint64_t)i) % bins]++;
    CHECK_OK(dole_loop_end(d, 0));
    CHECK_LE(board[0], 1024);
    for (uint64_t i = 0; i < HISTORIES; i++)
        tally[mix(i) % bins]--;
    for (size_t bin = 0; bin < bins; bin++)
        CHECK(tally[bin] == 0);
}

static int64_t count_indices(dole_distributor *d, uint64_t *sum) {
    int64_t own = 0;
    for (int64_t begin, end; dole_loop_next(d, &begin, &end); own += end - begin)
        *sum += (uint64_t)(end - begin);
    return own;
}

/* A loop with no outputs leaves `sum` with this rank's part alone. */
static void check_forgotten(dole_distributor *d, uint64_t *sum) {
    *sum = 0;
    CHECK_OK(dole_loop_begin(d, 0, 1000));
    int64_t own = count_indices(d, sum);
    CHECK_OK(dole_loop_end(d, 0));
    CHECK_EQ(*sum, own);
}

static void outputs_are_forgotten_however_the_loop_ends(void) {
    dole_distributor *d = shared("");
    const int statuses[] = {DOLE_OK, DOLE_ERR_TASK, DOLE_ERR_CANCELLED};
    for (size_t n = 0; n < COUNT_OF(statuses); n++) {
        uint64_t sum = 0;
        CHECK_OK(dole_loop_combine(d, sizeof sum, &sum, add, NULL));
        CHECK_OK(dole_loop_begin(d, 0, COUNT));
        if (statuses[n] != DOLE_ERR_CANCELLED || !is_last_rank())
            count_indices(d, &sum);
        CHECK_STATUS(dole_loop_end(d, statuses[n] == DOLE_ERR_TASK && is_last_rank()), statuses[n],
                     "");
        CHECK(statuses[n] != DOLE_OK || sum == COUNT);
        check_forgotten(d, &sum);
    }
}

static void ranks_that_disagree_are_refused_and_can_start_again(void) {
    dole_distributor *d = shared("");
    uint64_t sum[2] = {0}, array[20];
    for (int difference = 0; difference < 4 && check_ranks() > 1; difference++) {
        int here = is_last_rank() ? difference : -1;
        if (here == 3)
            CHECK_OK(dole_loop_gather(d, 8, array));
        else if (here != 0)
            CHECK_OK(dole_loop_combine(d, here == 1 ? 16 : 8, sum, add, NULL));
        CHECK_OK(dole_loop_gather(d, here == 2 ? 16 : 8, array));
        CHECK_ALL(dole_loop_begin(d, 0, 10), DOLE_ERR_ARGUMENT, "output");
        check_forgotten(d, sum);
    }
}

static void bad_outputs_are_refused(void) {
    enum { BAD = DOLE_ERR_ARGUMENT };
    dole_distributor *d = shared("");
    uint64_t sum = 0, array[10];
    CHECK_STATUS(dole_loop_combine(d, 8, NULL, add, NULL), BAD, "NULL");
    CHECK_STATUS(dole_loop_combine(d, 8, &sum, NULL, NULL), BAD, "combine");
    CHECK_STATUS(dole_loop_combine(d, SIZE_MAX, &sum, add, NULL), BAD, "size");
    check_forgotten(d, &sum);

    /* How long an array must be shows only at the beginning. */
    CHECK_OK(dole_loop_gather(d, 8, is_last_rank() ? NULL : array));
    CHECK_ALL(dole_loop_begin(d, 0, 10), BAD, "NULL");
    CHECK_OK(dole_loop_gather(d, 8, array));
    CHECK_ALL(dole_loop_begin(d, 0, INT64_MAX), BAD, "size");
    CHECK_OK(dole_loop_gather_strided(d, 8, 2, 40, array));
    CHECK_ALL(dole_loop_begin(d, 0, 6), BAD, "stride");

    CHECK_OK(dole_loop_begin(d, 0, 10));
    CHECK_STATUS(dole_loop_gather(d, 8, array), DOLE_ERR_STATE, "dole_loop_");
    CHECK_STATUS(dole_loop_combine(d, 8, &sum, add, NULL), DOLE_ERR_STATE, "dole_loop_");
    count_indices(d, &sum);
    CHECK_OK(dole_loop_end(d, 0));
    check_forgotten(d, &sum);
}

static void refuse_to_combine(void *into, const void *from, void *d) {
    (void)into, (void)from;
    CHECK_OK(dole_loop_set_message(d, "these do not add up"));
}

static void a_message_from_combine_fails_the_loop(void) {
    dole_distributor *d = shared("");
    uint64_t sum = 0;
    CHECK_OK(dole_loop_combine(d, sizeof sum, &sum, refuse_to_combine, d));
    CHECK_OK(dole_loop_begin(d, 0, COUNT));
    count_indices(d, &sum);
    CHECK_ALL(dole_loop_end(d, 0), DOLE_ERR_TASK, "these do not add up");
}

SUITE(loop_outputs, CHECK_CASE(every_rank_gets_every_output_from_offset_0),
      CHECK_CASE(the_bits_are_those_of_one_rank_alone),
      CHECK_CASE(no_block_but_the_last_is_shorter_than_chunk),
      CHECK_CASE(a_large_value_gets_few_blocks),
      CHECK_CASE(outputs_are_forgotten_however_the_loop_ends),
      CHECK_CASE(ranks_that_disagree_are_refused_and_can_start_again),
      CHECK_CASE(bad_outputs_are_refused), CHECK_CASE(a_message_from_combine_fails_the_loop));
