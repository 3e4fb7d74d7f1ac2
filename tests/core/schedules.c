/* The chunks that each schedule makes, and who gets them. */
#include "core.h"

enum { BEGIN = -100, COUNT = 1003 };

/* What each index learns about the callback that it was part of. */
typedef struct {
    int64_t first, length, rank;
} chunk;

static chunk chunk_of[COUNT];

static int describe(int64_t begin, int64_t end, void *results, void *user) {
    (void)user;
    for (int64_t i = begin; i < end; i++)
        ((chunk *)results)[i - begin] = (chunk){begin - BEGIN, end - begin, check_rank()};
    return 0;
}

static void run_under(const char *settings) {
    dole_distributor *d = shared(check_context = settings);
    CHECK_OK(dole_for_range(d, BEGIN, BEGIN + COUNT, describe, NULL, sizeof(chunk), chunk_of));
}

static int64_t at_most_the_rest(int64_t length, int64_t first) {
    return length < COUNT - first ? length : COUNT - first;
}

static void static_gives_each_rank_one_block_in_rank_order(void) {
    run_under("schedule=static, manager_works=yes");
    int64_t first = 0, ranks = check_ranks();
    for (int rank = 0; rank < ranks; rank++, first += chunk_of[first].length) {
        CHECK_EQ(chunk_of[first].rank, rank);
        CHECK_GE(chunk_of[first].length, COUNT / ranks);
        CHECK_LE(chunk_of[first].length, COUNT / ranks + 1);
    }
    CHECK_EQ(first, COUNT);
}

static void static_with_a_chunk_deals_in_turn(void) {
    run_under("schedule=static, chunk=10, manager_works=yes");
    for (int64_t first = 0; first < COUNT; first += 10) {
        CHECK_EQ(chunk_of[first].length, at_most_the_rest(10, first));
        CHECK_EQ(chunk_of[first].rank, first / 10 % check_ranks());
    }
}

static void dynamic_chunks_are_never_split(void) {
    const int lengths[] = {1, 17, 2000};
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        run_under(i == 0 ? "schedule=dynamic" : text("schedule=dynamic, chunk=%d", lengths[i]));
        for (int64_t first = 0; first < COUNT; first += lengths[i]) {
            CHECK_EQ(chunk_of[first].first, first);
            CHECK_EQ(chunk_of[first].length, at_most_the_rest(lengths[i], first));
        }
    }
}

/* Every earlier chunk has been handed out, and each other rank can hold one that it has not begun.
 */
static int check_turn(int64_t begin, int64_t end, void *results, void *user) {
    (void)results, (void)user;
    CHECK_GE(board[0]++, begin / (end - begin) - (check_ranks() - 1));
    return 0;
}

static void dynamic_hands_out_one_chunk_at_a_time(void) {
    CHECK_OK(dole_for_range(shared("schedule=dynamic"), 0, 300, check_turn, NULL, 0, NULL));
    dole_distributor *d = shared("schedule=dynamic, chunk=5");
    CHECK_OK(dole_loop_begin(d, 0, 1500));
    for (int64_t begin, end; dole_loop_next(d, &begin, &end);)
        check_turn(begin, end, NULL, NULL);
    CHECK_OK(dole_loop_end(d, 0));
    CHECK_EQ(board[0], 300);
}

static void check_guided(const char *manager_works, int64_t workers, int least) {
    run_under(text("schedule=guided, chunk=%d, manager_works=%s", least, manager_works));
    for (int64_t first = 0; first < COUNT; first += chunk_of[first].length) {
        int64_t share = (COUNT - first + workers - 1) / workers;
        CHECK_EQ(chunk_of[first].length, at_most_the_rest(share > least ? share : least, first));
    }
}

static void guided_chunks_follow_the_formula(void) {
    check_guided("yes", check_ranks(), 1);
    check_guided("yes", check_ranks(), 20);
    check_guided("no", check_ranks() > 1 ? check_ranks() - 1 : 1, 5);
}

static void automatic_chunks_are_no_smaller_than_chunk(void) {
    run_under("chunk=30");
    for (int64_t first = 0; first < COUNT; first += chunk_of[first].length)
        CHECK_GE(chunk_of[first].length, at_most_the_rest(30, first));
}

static void a_manager_told_not_to_work_runs_no_index(void) {
    const char *names[] = {"auto", "static", "dynamic", "guided"};
    for (size_t s = 0; s < COUNT_OF(names); s++) {
        run_under(text("schedule=%s, manager_works=no", names[s]));
        for (int i = 0; i < COUNT; i++)
            CHECK_EQ(chunk_of[i].rank == 0, check_ranks() == 1);
    }
}

static int check_whole_chunk(int64_t begin, int64_t end, void *results, void *user) {
    CHECK_EQ(end - begin, *(int64_t *)user);
    return mix_range(begin, end, results, NULL);
}

/* A rank with no array of its own must still find room for a whole chunk. */
static void a_large_chunk_is_whole_on_ranks_without_results(void) {
    int64_t length = 400000, count = length * check_ranks();
    uint64_t *results = is_last_rank() ? malloc((size_t)count * 8) : NULL;
    dole_distributor *d = shared("schedule=static, manager_works=yes");
    CHECK_OK(dole_for_range(d, 0, count, check_whole_chunk, &length, 8, results));
    for (int64_t i = 0; results && i < count; i++)
        CHECK(results[i] == mix((uint64_t)i));
    free(results);
}

SUITE(schedules, CHECK_CASE(static_gives_each_rank_one_block_in_rank_order),
      CHECK_CASE(static_with_a_chunk_deals_in_turn), CHECK_CASE(dynamic_chunks_are_never_split),
      CHECK_CASE(dynamic_hands_out_one_chunk_at_a_time),
      CHECK_CASE(guided_chunks_follow_the_formula),
      CHECK_CASE(automatic_chunks_are_no_smaller_than_chunk),
      CHECK_CASE(a_manager_told_not_to_work_runs_no_index),
      CHECK_CASE(a_large_chunk_is_whole_on_ranks_without_results));
