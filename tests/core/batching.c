/* Ranges grow while that makes an index cheaper. A body here pretends to have threads, which run a
 * round of indices in the time of one, and the test counts the rounds. */
#include "core.h"

enum { THREADS = 8, FULL_ROUNDS = 50, EACH = THREADS * FULL_ROUNDS, LATER_CALLS = 5 };

static int64_t rounds;

static int in_rounds(int64_t begin, int64_t end, void *results, void *user) {
    (void)results, (void)user;
    int64_t needed = (end - begin + THREADS - 1) / THREADS;
    rounds += needed;
    check_work(2e-3 * (double)needed);
    return 0;
}

static int items_in_rounds(int64_t count, const void *inputs, void *results, void *user) {
    (void)inputs;
    return in_rounds(0, count, results, user);
}

static void by_range(dole_distributor *d) {
    CHECK_OK(dole_for_range(d, 0, EACH * check_ranks(), in_rounds, NULL, 0, NULL));
}

static void in_place(dole_distributor *d) {
    CHECK_OK(dole_loop_begin(d, 1, 1 + EACH * check_ranks()));
    for (int64_t begin, end; dole_loop_next(d, &begin, &end);)
        in_rounds(begin, end, NULL, NULL);
    CHECK_OK(dole_loop_end(d, 0));
}

static void owned(dole_distributor *d) {
    static double cells[EACH];
    CHECK_OK(dole_balance_range(d, EACH, cells, 8, items_in_rounds, NULL, 8, cells));
}

static int64_t rounds_a_rank(void (*loop)(dole_distributor *), dole_distributor *d) {
    rounds = 0;
    loop(d);
    return check_sum(rounds) / check_ranks();
}

/* Ranges of one index would take eight times the rounds. Dole judges by the clock, which load can
 * mislead, so the close bound is for the best of several calls. */
static void check_ranges_grow(void (*loop)(dole_distributor *)) {
    dole_distributor *d = shared("");
    int64_t taken = rounds_a_rank(loop, d);
    CHECK_LE(taken, FULL_ROUNDS * THREADS / 2);
    for (int call = 0; call < LATER_CALLS && taken > FULL_ROUNDS * 5 / 4; call++)
        taken = rounds_a_rank(loop, d);
    CHECK_LE(taken, FULL_ROUNDS * 5 / 4);
}

static void a_range_callback_fills_its_threads(void) { check_ranges_grow(by_range); }
static void a_loop_in_place_fills_its_threads(void) { check_ranges_grow(in_place); }
static void owned_ranges_fill_their_threads(void) { check_ranges_grow(owned); }

SUITE(batching, CHECK_CASE(a_range_callback_fills_its_threads),
      CHECK_CASE(a_loop_in_place_fills_its_threads), CHECK_CASE(owned_ranges_fill_their_threads));
