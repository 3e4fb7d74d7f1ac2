/* A random loop of any form, or items that ranks own. Indices fail always, only at first, or on a
 * broken rank, and offer a best value. */
#include "soak.h"

#include <math.h>

/* The board has, for each index, its successes, then its failures. */
enum { MOST_INDICES = 20000, FAILED = MOST_INDICES, CODE = 77 };

typedef struct {
    program *p;
    int64_t begin, count;
    size_t size, input_size;
    uint64_t salt;
    int doomed_one_in, flaky_one_in;
    bool is_broken_here;
    /* The offsets whose results and failures this rank is told of. */
    int64_t own_begin, own_end;
} loop;

static uint64_t hash_of(const loop *l, int64_t index) { return mix(l->salt ^ (uint64_t)index); }
static double score_of(const loop *l, int64_t index) { return (int32_t)hash_of(l, index); }

static bool is_doomed(const loop *l, int64_t index) {
    return l->doomed_one_in && hash_of(l, index) % (uint64_t)l->doomed_one_in == 0;
}

/* A flaky callback fails until its last retry. */
static bool fails(const loop *l, int64_t begin, int64_t end) {
    bool failing = l->flaky_one_in && mix(hash_of(l, begin)) % (uint64_t)l->flaky_one_in == 0 &&
                   board[FAILED + (begin - l->begin)] < l->p->retries;
    for (int64_t i = begin; i < end; i++)
        failing |= is_doomed(l, i) || l->is_broken_here;
    for (int64_t i = begin; i < end; i++) {
        board[(failing ? FAILED : 0) + (i - l->begin)]++;
        dole_best_offer(l->p->d, score_of(l, i));
    }
    count_callback(l->p);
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
    CHECK_OK(dole_loop_begin_gather(p->d, l->begin, l->begin + l->count));
    for (int64_t begin, end; dole_loop_next(p->d, &begin, &end);)
        fill_range(begin, end, results + (size_t)(begin - l->begin) * l->size, l);
    return dole_loop_end_gather(p->d, 0, l->size, results);
}

static int iterate_with_outputs(program *p, loop *l, char *results) {
    affine values[2] = {{1, 0}, {1, 0}}, expected = {1, 0};
    int combined = below(p, 3);
    CHECK_OK(dole_loop_gather(p->d, l->size, results));
    for (int n = 0; n < combined; n++)
        CHECK_OK(dole_loop_combine(p->d, sizeof *values, &values[n], compose, NULL));
    CHECK_OK(dole_loop_begin(p->d, l->begin, l->begin + l->count));
    for (int64_t begin, end; dole_loop_next(p->d, &begin, &end);) {
        fill_range(begin, end, results + (size_t)(begin - l->begin) * l->size, l);
        for (int n = 0; n < combined; n++)
            compose_indices(l, begin, end, &values[n]);
    }
    int status = dole_loop_end(p->d, 0);
    compose_indices(l, l->begin, l->begin + l->count, &expected);
    for (int n = 0; n < combined && status == DOLE_OK; n++)
        CHECK(values[n].scale == expected.scale && values[n].shift == expected.shift);
    return status;
}

/* An input is its index and then a pattern, which a retry in place must see again. */
static int fill_items(int64_t count, const void *inputs, void *results, void *user) {
    const loop *l = user;
    int64_t first, index;
    memcpy(&first, inputs, sizeof first);
    for (int64_t i = 0; i < count; i++) {
        const char *input = (const char *)inputs + (size_t)i * l->input_size;
        memcpy(&index, input, sizeof index);
        CHECK(index == first + i && has_pattern(input + 8, l->input_size - 8, (uint64_t)index));
    }
    return fill_range(first, first + count, results, user);
}

static int fill_item(const void *input, void *result, void *user) {
    return fill_items(1, input, result, user);
}

static int balance(program *p, loop *l, char *all_results) {
    for (int64_t rank = 0, next = 0; rank < check_ranks(); rank++) {
        int64_t left = l->count - next, some = below(p, (int)left + 1);
        int64_t count =
            rank == check_ranks() - 1 ? left : ONE_OF(p, int64_t, 0, some, some / 4, left);
        if (rank == check_rank())
            l->own_begin = next, l->own_end = next + count;
        next += count;
    }
    bool in_place = l->size >= 8 && one_in(p, 2);
    l->input_size = in_place ? l->size : (size_t)ONE_OF(p, int, 8, 8, 21, 400);
    int64_t count = l->own_end - l->own_begin;
    char *results = all_results + (size_t)l->own_begin * l->size;
    char *inputs = in_place ? results : malloc((size_t)count * l->input_size + 1);
    for (int64_t i = 0; i < count; i++) {
        int64_t index = l->begin + l->own_begin + i;
        memcpy(inputs + (size_t)i * l->input_size, &index, sizeof index);
        fill_pattern(inputs + (size_t)i * l->input_size + 8, l->input_size - 8, (uint64_t)index);
    }
    int status = one_in(p, 2) ? dole_balance(p->d, count, inputs, l->input_size, fill_item, l,
                                             l->size, results)
                              : dole_balance_range(p->d, count, inputs, l->input_size, fill_items,
                                                   l, l->size, results);
    if (!in_place)
        free(inputs);
    return status;
}

static int leave_early(program *p, const loop *l) {
    int leaver = below(p, check_ranks()), code = ONE_OF(p, int, 0, CODE);
    CHECK_OK(dole_loop_begin(p->d, l->begin, l->begin + l->count));
    for (int64_t begin, end; check_rank() != leaver && dole_loop_next(p->d, &begin, &end);)
        for (int64_t i = begin; i < end; i++)
            CHECK_EQ(board[i - l->begin]++, 0);
    int status = dole_loop_end(p->d, check_rank() == leaver ? code : 0);
    if (status != DOLE_ERR_DEADLINE || !p->may_run_out)
        CHECK_ALL(status, code ? DOLE_ERR_TASK : DOLE_ERR_CANCELLED, "");
    return status;
}

/* `listed_as` is what dole_loop_failure calls this rank's first index. */
static void check_outcome(const loop *l, int status, const char *results, int64_t listed_as) {
    const program *p = l->p;
    bool any_doomed = false, ran_out = p->may_run_out && status == DOLE_ERR_DEADLINE;
    double best = INFINITY;
    for (int64_t i = 0; i < l->count; i++) {
        any_doomed |= is_doomed(l, l->begin + i);
        if (board[i] || board[FAILED + i])
            best = fmin(best, score_of(l, l->begin + i));
    }
    CHECK(dole_best(p->d) == best);
    if (!ran_out)
        CHECK_STATUS(status, any_doomed ? DOLE_ERR_TASK : DOLE_OK, "code 77");
    if (status != DOLE_OK)
        CHECK_SAME_TEXT(dole_last_error());

    size_t listed = 0;
    for (int64_t i = l->own_begin, begin, end; i < l->own_end; i++) {
        if (dole_loop_failure(p->d, listed, &begin, &end, NULL) &&
            begin == listed_as + (i - l->own_begin)) {
            for (; begin < end; begin++, i++)
                CHECK(board[i] == 0 && board[FAILED + i] == 1 + p->retries);
            i--, listed++;
        } else if (board[i] == 0) {
            CHECK(ran_out || (any_doomed && p->stops_on_error));
            CHECK_LE(board[FAILED + i], p->retries);
        } else {
            CHECK_EQ(board[i], 1);
            CHECK(!results ||
                  has_pattern(results + (size_t)i * l->size, l->size, hash_of(l, l->begin + i)));
        }
    }
    CHECK(!dole_loop_failure(p->d, listed, NULL, NULL, NULL));
    bool any_listed = check_max(listed > 0);
    CHECK(any_listed == any_doomed || (ran_out && !any_listed));
}

static loop draw_loop(program *p, bool may_fail) {
    loop l = {.p = p};
    l.own_end = l.count = below(p, ONE_OF(p, int, 3, 40, 600, MOST_INDICES));
    l.begin = ONE_OF(p, int64_t, 0, -17, INT64_MIN, INT64_MAX - l.count, (int64_t)1 << 32);
    l.size = (size_t)(l.count < 40 ? ONE_OF(p, int, 0, 8, 100001) : ONE_OF(p, int, 0, 1, 8, 100));
    l.salt = draw(p);
    if (!may_fail)
        return l;
    l.doomed_one_in = ONE_OF(p, int, 0, 0, 0, 5, 500);
    if (p->retries > 0 && check_ranks() > 2 && one_in(p, 3))
        l.is_broken_here = below(p, check_ranks()) == check_rank();
    else
        l.flaky_one_in = ONE_OF(p, int, 0, 10);
    return l;
}

int run_loop(program *p) {
    enum { BY_INDEX, BY_RANGE, REDUCING, OWNED, IN_PLACE, WITH_OUTPUTS, LEAVING_EARLY };
    int form = ONE_OF(p, int, BY_INDEX, BY_INDEX, BY_RANGE, BY_RANGE, REDUCING, REDUCING, OWNED,
                      OWNED, OWNED, OWNED, IN_PLACE, WITH_OUTPUTS, WITH_OUTPUTS, LEAVING_EARLY);
    loop l = draw_loop(p, form < IN_PLACE);
    char *memory = calloc((size_t)l.count * l.size + 1, 1);
    char *wanted = mix(draw(p) + (uint64_t)check_rank()) % 3 ? memory : NULL;
    int64_t end = l.begin + l.count;
    int status;
    CHECK_OK(dole_best_reset(p->d, INFINITY));
    switch (form) {
    case BY_INDEX:
        status = dole_for(p->d, l.begin, end, fill_index, &l, l.size, wanted);
        check_outcome(&l, status, wanted, l.begin);
        break;
    case BY_RANGE:
        status = dole_for_range(p->d, l.begin, end, fill_range, &l, l.size, wanted);
        check_outcome(&l, status, wanted, l.begin);
        break;
    case REDUCING:
        status = reduce(p, &l);
        check_outcome(&l, status, NULL, l.begin);
        break;
    case OWNED:
        status = balance(p, &l, memory);
        check_outcome(&l, status, memory, 0);
        break;
    case IN_PLACE:
    case WITH_OUTPUTS:
        status = form == IN_PLACE ? iterate(p, &l, memory) : iterate_with_outputs(p, &l, memory);
        check_outcome(&l, status, status == DOLE_OK ? memory : NULL, l.begin);
        break;
    default:
        status = leave_early(p, &l);
    }
    free(memory);
    return status;
}
