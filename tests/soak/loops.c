/* A random loop of any form, with indices that fail always or only at first. */
#include "soak.h"

/* The board has, for each index, its successes, then its failures. */
enum { MOST_INDICES = 20000, FAILED = MOST_INDICES, CODE = 77 };

typedef struct {
    int64_t begin, count;
    size_t size;
    uint64_t salt;
    int doomed_one_in, flaky_one_in, retries;
} loop;

static uint64_t hash_of(const loop *l, int64_t index) { return mix(l->salt ^ (uint64_t)index); }

static bool is_doomed(const loop *l, int64_t index) {
    return l->doomed_one_in && hash_of(l, index) % (uint64_t)l->doomed_one_in == 0;
}

/* A flaky callback fails until its last retry. */
static bool fails(const loop *l, int64_t begin, int64_t end) {
    bool failing = l->flaky_one_in && mix(hash_of(l, begin)) % (uint64_t)l->flaky_one_in == 0 &&
                   board[FAILED + (begin - l->begin)] < l->retries;
    for (int64_t i = begin; i < end; i++)
        failing |= is_doomed(l, i);
    for (int64_t i = begin; i < end; i++)
        board[(failing ? FAILED : 0) + (i - l->begin)]++;
    if (l->count < 1000)
        dawdle(hash_of(l, begin));
    return failing;
}

static int fill_range(int64_t begin, int64_t end, void *results, void *user) {
    const loop *l = user;
    CHECK(l->begin <= begin && begin < end && end <= l->begin + l->count);
    for (int64_t i = begin; l->size && i < end; i++)
        fill_pattern((char *)results + (size_t)(i - begin) * l->size, l->size, hash_of(l, i));
    return fails(l, begin, end) ? CODE : 0;
}

static int fill_index(int64_t index, void *result, void *user) {
    return fill_range(index, index + 1, result, user);
}

/* x -> scale * x + shift. Composing these is associative, but shows any change of order. */
typedef struct {
    uint64_t scale, shift;
} affine;

static void compose(void *into, const void *from, void *user) {
    (void)user;
    affine *first = into;
    const affine *second = from;
    *first = (affine){second->scale * first->scale, second->scale * first->shift + second->shift};
}

static void compose_indices(const loop *l, int64_t begin, int64_t end, affine *value) {
    for (int64_t i = begin; i < end; i++)
        compose(value, &(affine){hash_of(l, i) | 1, mix(hash_of(l, i))}, NULL);
}

static int compose_block(int64_t begin, int64_t end, void *value, void *user) {
    compose_indices(user, begin, end, value);
    return fails(user, begin, end) ? CODE : 0;
}

static int reduce(program *p, loop *l) {
    affine value = {1, 0}, expected = value;
    int status = dole_reduce(p->d, l->begin, l->begin + l->count, ONE_OF(p, int, 0, 1, 5, 1000),
                             compose_block, compose, l, sizeof value, &value);
    compose_indices(l, l->begin, l->begin + l->count, &expected);
    CHECK(status != DOLE_OK || (value.scale == expected.scale && value.shift == expected.shift));
    return status;
}

static int iterate(program *p, loop *l, char *results) {
    l->doomed_one_in = l->flaky_one_in = 0;
    CHECK_OK(dole_loop_begin_gather(p->d, l->begin, l->begin + l->count));
    for (int64_t begin, end; dole_loop_next(p->d, &begin, &end);)
        fill_range(begin, end, results + (size_t)(begin - l->begin) * l->size, l);
    return dole_loop_end_gather(p->d, 0, l->size, results);
}

static void leave_early(program *p, const loop *l) {
    int leaver = below(p, check_ranks()), code = ONE_OF(p, int, 0, CODE);
    CHECK_OK(dole_loop_begin(p->d, l->begin, l->begin + l->count));
    for (int64_t begin, end; check_rank() != leaver && dole_loop_next(p->d, &begin, &end);)
        for (int64_t i = begin; i < end; i++)
            CHECK_EQ(board[i - l->begin]++, 0);
    CHECK_ALL(dole_loop_end(p->d, check_rank() == leaver ? code : 0),
              code ? DOLE_ERR_TASK : DOLE_ERR_CANCELLED, "");
}

static void check_outcome(const program *p, const loop *l, int status, const char *results) {
    bool any_doomed = false;
    for (int64_t i = 0; i < l->count; i++)
        any_doomed |= is_doomed(l, l->begin + i);
    CHECK_STATUS(status, any_doomed ? DOLE_ERR_TASK : DOLE_OK, "code 77");
    if (any_doomed)
        CHECK_SAME_TEXT(dole_last_error());

    size_t listed = 0;
    for (int64_t i = 0, begin, end; i < l->count; i++) {
        if (dole_loop_failure(p->d, listed, &begin, &end, NULL) && begin == l->begin + i) {
            for (; l->begin + i < end; i++)
                CHECK(board[i] == 0 && board[FAILED + i] == 1 + p->retries);
            i--, listed++;
        } else if (board[i] == 0) {
            CHECK(any_doomed && p->stops_on_error && board[FAILED + i] <= p->retries);
        } else {
            CHECK_EQ(board[i], 1);
            CHECK(!results ||
                  has_pattern(results + (size_t)i * l->size, l->size, hash_of(l, l->begin + i)));
        }
    }
    CHECK(!dole_loop_failure(p->d, listed, NULL, NULL, NULL) && (listed > 0) == any_doomed);
}

void run_loop(program *p) {
    loop l = {.retries = p->retries};
    l.count = below(p, ONE_OF(p, int, 3, 40, 600, MOST_INDICES));
    l.begin = ONE_OF(p, int64_t, 0, -17, INT64_MIN, INT64_MAX - l.count, (int64_t)1 << 32);
    l.size = (size_t)(l.count < 40 ? ONE_OF(p, int, 0, 8, 100001) : ONE_OF(p, int, 0, 1, 8, 100));
    l.salt = draw(p);
    l.doomed_one_in = ONE_OF(p, int, 0, 0, 0, 5, 500);
    l.flaky_one_in = ONE_OF(p, int, 0, 10);
    char *memory = calloc((size_t)l.count * l.size + 1, 1);
    char *wanted = mix(draw(p) + (uint64_t)check_rank()) % 3 ? memory : NULL;
    int64_t end = l.begin + l.count;
    switch (below(p, 9) / 2) {
    case 0:
        check_outcome(p, &l, dole_for(p->d, l.begin, end, fill_index, &l, l.size, wanted), wanted);
        break;
    case 1:
        check_outcome(p, &l, dole_for_range(p->d, l.begin, end, fill_range, &l, l.size, wanted),
                      wanted);
        break;
    case 2:
        check_outcome(p, &l, reduce(p, &l), NULL);
        break;
    case 3:
        check_outcome(p, &l, iterate(p, &l, memory), memory);
        break;
    default:
        leave_early(p, &l);
    }
    free(memory);
}
