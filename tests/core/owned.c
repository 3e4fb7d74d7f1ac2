/* Items that ranks own: dole_balance and dole_balance_range. */
#include "core.h"

/* An item's number is its owner times MOST, plus its index. The board counts its calls. */
enum { MOST = 4000, MOVED = BOARD_SIZE - 1, GUARD = 64, CODE = 31 };

typedef struct {
    size_t input_size, result_size;
    bool in_place, by_ranges;
    double seconds; /* What an item costs until one has moved. */
    int (*fail)(int32_t number, int attempt);
    /* The rest is this rank's own. */
    dole_distributor *d;
    int rank;
    int64_t count, at_home, straight;
    char *inputs, *results;
} cells;

static int32_t number_of(int rank, int64_t index) { return rank * MOST + (int32_t)index; }

static void check_aligned(const void *bytes, size_t size) {
    CHECK(size == 0 || is_aligned(bytes, (size | 16) & -(size | 16)));
}

static int react(const void *input, void *result, void *user) {
    cells *c = user;
    int32_t number;
    memcpy(&number, input, sizeof number);
    CHECK_EQ(c->rank, check_rank());
    CHECK(has_pattern((const char *)input + 4, c->input_size - 4, (uint64_t)number));
    CHECK_EQ(input == result, c->in_place);
    check_aligned(input, c->input_size);
    check_aligned(result, c->result_size);
    if (number / MOST == c->rank) {
        c->at_home++;
        c->straight += input == c->inputs + (size_t)(number % MOST) * c->input_size;
    } else {
        board[MOVED]++;
    }
    if (c->seconds > 0)
        check_work(board[MOVED] ? 100e-6 : c->seconds);
    fill_pattern(result, c->result_size, ~(uint64_t)number);
    int attempt = board[number]++, code = c->fail ? c->fail(number, attempt) : 0;
    if (code)
        CHECK_OK(dole_loop_set_message(c->d, text("cell <%d> is stiff", number)));
    return code;
}

static int react_all(int64_t count, const void *inputs, void *results, void *user) {
    const cells *c = user;
    int code = 0;
    CHECK_GE(count, 1);
    for (size_t i = 0; i < (size_t)count && !code; i++)
        code = react((const char *)inputs + i * c->input_size,
                     c->result_size ? (char *)results + i * c->result_size : results, user);
    return code;
}

static char *guarded(int64_t count, size_t size) {
    char *array = calloc((size_t)count * size + GUARD, 1);
    fill_pattern(array + (size_t)count * size, GUARD, GUARD);
    return array;
}

/* A rank with no items passes NULL, as an empty vector would give. */
static int balance(dole_distributor *d, cells *c, int64_t count) {
    c->d = d, c->rank = check_rank(), c->count = count, c->at_home = c->straight = 0;
    c->inputs = guarded(count, c->input_size);
    c->results = c->in_place ? c->inputs : guarded(count, c->result_size);
    for (int64_t i = 0; i < count; i++) {
        int32_t number = number_of(c->rank, i);
        char *input = c->inputs + (size_t)i * c->input_size;
        memcpy(input, &number, sizeof number);
        fill_pattern(input + 4, c->input_size - 4, (uint64_t)number);
    }
    void *inputs = count ? c->inputs : NULL, *results = count && c->result_size ? c->results : NULL;
    return c->by_ranges
               ? dole_balance_range(d, count, inputs, c->input_size, react_all, c, c->result_size,
                                    results)
               : dole_balance(d, count, inputs, c->input_size, react, c, c->result_size, results);
}

static bool is_done(const cells *c, int64_t index) {
    return has_pattern(c->results + (size_t)index * c->result_size, c->result_size,
                       ~(uint64_t)number_of(c->rank, index));
}

static bool is_untouched(const cells *c, int64_t index) {
    return has_pattern(c->inputs + (size_t)index * c->input_size + 4, c->input_size - 4,
                       (uint64_t)number_of(c->rank, index));
}

static void release(cells *c) {
    CHECK(has_pattern(c->results + (size_t)c->count * c->result_size, GUARD, GUARD));
    free(c->inputs);
    if (!c->in_place)
        free(c->results);
}

static void check_each_runs_once(cells c, int64_t count) {
    check_context = text("%zu bytes to %zu%s%s", c.input_size, c.result_size,
                         c.in_place ? ", in place" : "", c.by_ranges ? ", by ranges" : "");
    CHECK_OK(balance(shared(""), &c, count));
    for (int64_t i = 0; i < count; i++)
        CHECK(board[number_of(c.rank, i)] == 1 && is_done(&c, i) &&
              (c.in_place || is_untouched(&c, i)));
    CHECK_GE(2 * c.straight, c.at_home);
    CHECK(!dole_loop_failure(c.d, 0, NULL, NULL, NULL));
    release(&c);
}

/* Each of the four ways to call, with these sizes where it is not in place. */
static cells way(int n, size_t input_size, size_t result_size, double seconds) {
    return (cells){.input_size = input_size,
                   .result_size = n & 1 ? input_size : result_size,
                   .in_place = n & 1,
                   .by_ranges = n & 2,
                   .seconds = seconds};
}

static void one_rank_may_own_all_and_the_others_help(void) {
    for (int n = 0; n < 4; n++) {
        check_each_runs_once(way(n, 24, 24, 20e-3), check_rank() == n % check_ranks() ? 100 : 0);
        CHECK_EQ(board[MOVED] > 0, check_ranks() > 1);
    }
}

static void no_rank_need_own_any(void) {
    for (int n = 0; n < 4; n++)
        check_each_runs_once(way(n, 8, 16, 0), 0);
}

static void counts_may_change_at_each_step(void) {
    for (uint64_t step = 0; step < 16; step++) {
        const int64_t counts[] = {0, 1, 2, 37, 150, step % 2 ? 60 : MOST};
        int64_t count = counts[mix(64 * step + (uint64_t)check_rank()) % COUNT_OF(counts)];
        check_each_runs_once(way((int)step / 4, 40, 12, step % 2 ? 200e-6 : 0), count);
    }
}

static void items_may_have_any_size(void) {
    const cells sized[] = {way(0, 5, 3, 30e-3),       way(3, 5, 5, 30e-3),
                           way(2, 4097, 0, 30e-3),    way(2, 4, 70001, 30e-3),
                           way(0, 1 << 20, 8, 30e-3), way(1, 1 << 20, 1 << 20, 30e-3)};
    for (size_t n = 0; n < COUNT_OF(sized); n++)
        check_each_runs_once(sized[n], is_last_rank() ? 12 : 1);
}

static int scramble(const void *input, void *result, void *user) {
    (void)user;
    if (board[0]++ % 64 == 0)
        check_work(200e-6);
    *(uint8_t *)result = (uint8_t)(*(const uint8_t *)input * 5 + 1);
    return 0;
}

static void items_may_be_single_bytes(void) {
    static uint8_t bytes[5001];
    int64_t count = check_rank() % 2 ? 3 : (int64_t)sizeof bytes;
    for (int64_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)mix((uint64_t)(i + check_rank()));
    CHECK_OK(dole_balance(shared(""), count, bytes, 1, scramble, NULL, 1, bytes));
    for (int64_t i = 0; i < count; i++)
        CHECK_EQ(bytes[i], (uint8_t)(mix((uint64_t)(i + check_rank())) * 5 + 1));
    int64_t total = check_sum(count);
    CHECK_EQ(board[0], total);
}

static int fail_on_the_last_rank(int32_t number, int attempt) {
    (void)attempt;
    return number / MOST == check_ranks() - 1 && number % MOST >= 137 && number % 10 == 7 ? CODE
                                                                                          : 0;
}

static void a_failure_names_its_owner_who_alone_lists_it(void) {
    for (int n = 0; n < 2; n++) {
        cells c = way(n, 16, 8, 2e-3);
        c.fail = fail_on_the_last_rank;
        int status = balance(shared("on_error=continue, retries=1"), &c, is_last_rank() ? 200 : 5);
        CHECK_ALL(status, DOLE_ERR_TASK,
                  text("cell <%d> is stiff", number_of(check_ranks() - 1, 137)));
        CHECK_CONTAINS(dole_last_error(), " 137");
        CHECK_CONTAINS(dole_last_error(), text("rank %d", check_ranks() - 1));
        size_t listed = 0;
        for (int64_t i = 0, begin, end; i < c.count; i++) {
            int code = fail_on_the_last_rank(number_of(c.rank, i), 0), told;
            CHECK_EQ(board[number_of(c.rank, i)], code ? 2 : 1);
            CHECK(code ? dole_loop_failure(c.d, listed++, &begin, &end, &told) && begin == i &&
                             end == i + 1 && told == code
                       : is_done(&c, i));
        }
        CHECK(!dole_loop_failure(c.d, listed, NULL, NULL, NULL));
        release(&c);
    }
}

/* Some ranges fail too, after items that they have already overwritten. */
static int fail_sevenths_at_first(int32_t number, int attempt) {
    return number % MOST % 7 == 3 && attempt == 0 ? CODE : 0;
}

static void a_retry_sees_the_original_input(void) {
    for (int n = 0; n < 4; n++) {
        cells c = way(n, 100, 100, 2e-3);
        c.fail = fail_sevenths_at_first;
        CHECK_OK(balance(shared(c.by_ranges ? "retries=20" : "retries=1"), &c,
                         check_rank() == 0 ? 100 : 10));
        for (int64_t i = 0; i < c.count; i++)
            CHECK(is_done(&c, i));
        release(&c);
    }
}

static int fail_one(int32_t number, int attempt) {
    (void)attempt;
    check_work(1e-3);
    return number == 5 ? CODE : 0;
}

static int work(int32_t number, int attempt) { return fail_one(number + 6, attempt); }

/* A program that carries on needs each cell to be from before the step or after it. */
static void check_done_or_untouched(cells *c) {
    int64_t untouched = 0;
    for (int64_t i = 0; i < c->count; i++) {
        int32_t number = number_of(c->rank, i);
        untouched += !board[number];
        if (number != 5)
            CHECK(board[number] ? is_done(c, i) : is_untouched(c, i));
    }
    CHECK_GE(check_sum(untouched), 1);
    release(c);
}

static void what_a_failure_or_the_deadline_stops_is_left_as_it_was(void) {
    cells c = way(1, 32, 32, 0);
    c.fail = fail_one;
    CHECK_ALL(balance(shared(""), &c, check_rank() == 1 ? 3 : MOST), DOLE_ERR_TASK, "cell <5>");
    check_done_or_untouched(&c);

    board_clear();
    c.fail = work;
    dole_distributor *d = create_with_deadline(NULL, 0.05);
    CHECK_ALL(balance(d, &c, check_rank() == 1 ? 3 : MOST), DOLE_ERR_DEADLINE, "deadline");
    check_done_or_untouched(&c);
    destroy(d);
}

static void owned_items_are_never_journalled(void) {
    for (int job = 0; job < 2; job++) {
        board_clear();
        cells c = way(0, 8, 8, 0);
        dole_distributor *d = create("journal=owned.journal");
        CHECK_OK(balance(d, &c, 100));
        for (int64_t i = 0; i < c.count; i++)
            CHECK(board[number_of(c.rank, i)] == 1 && is_done(&c, i));
        release(&c);
        destroy(d);
    }
    check_barrier();
    CHECK(check_rank() != 0 || system("rm -r owned.journal") == 0);
}

/* The argument is bad on the last rank alone, and every rank must hear of it. */
#define LAST(bad, good) (is_last_rank() ? (bad) : (good))
#define REFUSED(part, ...) CHECK_ALL(dole_balance(d, __VA_ARGS__), DOLE_ERR_ARGUMENT, part)

static void bad_arguments_on_one_rank_are_refused_everywhere(void) {
    dole_distributor *d = shared("");
    char in[256] = {0}, out[256] = {0};
    REFUSED("count", LAST(-1, 4), in, 8, scramble, NULL, 8, out);
    REFUSED("inputs", 4, LAST(NULL, in), 8, scramble, NULL, 8, out);
    REFUSED("results", 4, in, 8, scramble, NULL, 8, LAST(NULL, out));
    REFUSED("body", 4, in, 8, LAST(NULL, scramble), NULL, 8, out);
    REFUSED("size", LAST(INT64_MAX / 4, 4), in, 8, scramble, NULL, 8, out);
    REFUSED("overlap", 4, in, 8, scramble, NULL, 8, LAST(in + 31, out));
    REFUSED("overlap", 4, LAST(out + 8, in), 8, scramble, NULL, 8, out);
    REFUSED("overlap", 4, in, 8, scramble, NULL, 4, LAST(in, out));
    CHECK_ALL(dole_balance_range(d, 4, in, 8, LAST(NULL, react_all), NULL, 8, out),
              DOLE_ERR_ARGUMENT, "body");
    if (check_ranks() > 1) {
        REFUSED("input_size", 4, in, LAST(16, 8), scramble, NULL, 8, out);
        REFUSED("result_size", LAST(0, 4), in, 8, scramble, NULL, LAST(16, 8), out);
        CHECK_ALL(LAST(dole_finish(d), dole_balance(d, 4, in, 8, scramble, NULL, 8, out)),
                  DOLE_ERR_STATE, "dole_balance");
    }
    CHECK_EQ(board[0], 0);
    check_barrier();
    CHECK_OK(dole_balance(d, 4, in, 8, scramble, NULL, 8, in + 32)); /* Side by side. */
    CHECK_EQ(in[32 + 3 * 8], 1);
}

SUITE(owned, CHECK_CASE(one_rank_may_own_all_and_the_others_help), CHECK_CASE(no_rank_need_own_any),
      CHECK_CASE(counts_may_change_at_each_step), CHECK_CASE(items_may_have_any_size),
      CHECK_CASE(items_may_be_single_bytes),
      CHECK_CASE(a_failure_names_its_owner_who_alone_lists_it),
      CHECK_CASE(a_retry_sees_the_original_input),
      CHECK_CASE(what_a_failure_or_the_deadline_stops_is_left_as_it_was),
      CHECK_CASE(owned_items_are_never_journalled),
      CHECK_CASE(bad_arguments_on_one_rank_are_refused_everywhere));
