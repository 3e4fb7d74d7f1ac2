/* Loop callbacks that fail: on_error, retries, messages and dole_loop_failure. */
#include "core.h"

enum { COUNT = 3000, LOWEST = 1234, SPACING = 100, FAILURES = 18, LOWEST_RANK = COUNT };

static bool is_doomed(int64_t index) { return index >= LOWEST && (index - LOWEST) % SPACING == 0; }
static int code_of(int64_t index) { return (int)(index + 70000) * (index % 3 ? 1 : -1); }

static int fail_some(int64_t index, void *result, void *d) {
    board[index]++;
    if (!is_doomed(index))
        return mix_index(index, result, NULL);
    if (index == LOWEST)
        board[LOWEST_RANK] = check_rank();
    CHECK_OK(dole_loop_set_message(d, text("cell <%d> is 100%%s stiff", (int)index)));
    return code_of(index);
}

static void continue_runs_the_rest_and_lists_the_failures(void) {
    dole_distributor *d = shared("on_error=continue, retries=2");
    static uint64_t results[COUNT];
    CHECK_ALL(dole_for(d, 0, COUNT, fail_some, d, 8, results), DOLE_ERR_TASK, "index 1234");
    CHECK_CONTAINS(dole_last_error(), text("%d ", FAILURES));
    CHECK_CONTAINS(dole_last_error(), text("code %d", code_of(LOWEST)));
    CHECK_CONTAINS(dole_last_error(), text("rank %d", board[LOWEST_RANK]));
    CHECK_CONTAINS(dole_last_error(), "cell <1234> is 100%s stiff");
    for (int64_t i = 0; i < COUNT; i++) {
        CHECK_EQ(board[i], is_doomed(i) ? 3 : 1);
        CHECK(is_doomed(i) || results[i] == mix((uint64_t)i));
    }
    int64_t begin, end;
    int code;
    for (size_t n = 0; n < FAILURES; n++) {
        CHECK(dole_loop_failure(d, n, &begin, &end, &code));
        CHECK_EQ(begin, LOWEST + n * SPACING);
        CHECK(end == begin + 1 && code == code_of(begin));
    }
    CHECK(dole_loop_failure(d, 0, NULL, NULL, NULL));
    CHECK(!dole_loop_failure(d, FAILURES, &begin, &end, &code));
    CHECK(!dole_loop_failure(d, SIZE_MAX, &begin, &end, &code));

    CHECK_OK(dole_for(d, 0, 0, mix_index, NULL, 8, results));
    CHECK(!dole_loop_failure(d, 0, &begin, &end, &code));
}

static void stop_still_delivers_what_succeeded(void) {
    dole_distributor *d = shared("");
    uint64_t *results = calloc(COUNT, sizeof *results);
    CHECK_ALL(dole_for(d, 0, COUNT, fail_some, d, 8, results), DOLE_ERR_TASK, "stiff");
    size_t failed = 0;
    for (int64_t i = 0, begin; i < COUNT; i++) {
        CHECK_LE(board[i], 1);
        if (board[i] && is_doomed(i))
            CHECK(dole_loop_failure(d, failed++, &begin, NULL, NULL) && begin == i);
        else if (board[i])
            CHECK(results[i] == mix((uint64_t)i));
    }
    CHECK(failed > 0 && !dole_loop_failure(d, failed, NULL, NULL, NULL));
    free(results);
    check_works(d);
}

static int fail_once_anywhere(int64_t index, void *result, void *user) {
    (void)index, (void)result;
    bool *failed_here = user;
    CHECK(!*failed_here);
    check_sleep(100e-6);
    return *failed_here = board[0]++ == 20;
}

static void stop_reaches_every_rank_of_an_endless_loop(void) {
    const char *settings[] = {"", "manager_works=no", "schedule=static", "schedule=guided",
                              "schedule=dynamic, chunk=1000000000000"};
    for (size_t s = 0; s < COUNT_OF(settings); s++) {
        dole_distributor *d = shared(check_context = settings[s]);
        bool failed_here = false;
        CHECK_ALL(dole_for(d, 0, INT64_MAX, fail_once_anywhere, &failed_here, 0, NULL),
                  DOLE_ERR_TASK, "code 1");
    }
}

static int fail_twice(int64_t index, void *result, void *d) {
    if (board[index]++ >= 2)
        return mix_index(index, result, NULL);
    CHECK_OK(dole_loop_set_message(d, "a passing trouble"));
    return 9;
}

static int fail_silently(int64_t index, void *result, void *user) {
    (void)result, (void)user;
    return 1 + (int)(index % 2);
}

static void a_retry_that_succeeds_leaves_no_trace(void) {
    dole_distributor *d = shared("retries=2");
    uint64_t results[200];
    CHECK_OK(dole_for(d, 0, COUNT_OF(results), fail_twice, d, 8, results));
    for (uint64_t i = 0; i < COUNT_OF(results); i++)
        CHECK(board[i] == 3 && results[i] == mix(i));
    CHECK(!dole_loop_failure(d, 0, NULL, NULL, NULL));
    CHECK_ALL(dole_for(d, 0, 100, fail_silently, NULL, 0, NULL), DOLE_ERR_TASK, "");
    CHECK(!strstr(dole_last_error(), "trouble"));
}

static void every_index_may_fail(void) {
    enum { MANY = 100001 };
    dole_distributor *d = shared("on_error=continue");
    CHECK_ALL(dole_for(d, 0, MANY, fail_silently, NULL, 0, NULL), DOLE_ERR_TASK, "100001");
    int64_t begin, end;
    int code;
    for (int64_t i = 0; i < MANY; i++) {
        CHECK(dole_loop_failure(d, (size_t)i, &begin, &end, &code));
        CHECK(begin == i && end == i + 1 && code == 1 + i % 2);
    }
}

static int fail_odd_tens(int64_t begin, int64_t end, void *results, void *user) {
    (void)end, (void)results, (void)user;
    return begin / 10 % 2 ? (int)begin : 0;
}

static void check_odd_tens_failed(dole_distributor *d) {
    int64_t begin, end;
    int code;
    for (int n = 0; n < 5; n++) {
        CHECK(dole_loop_failure(d, (size_t)n, &begin, &end, &code));
        CHECK(begin == 10 + 20 * n && end == (n < 4 ? begin + 10 : 95) && code == begin);
    }
    CHECK(!dole_loop_failure(d, 5, &begin, &end, &code));
}

static void a_failed_range_or_block_is_listed_whole(void) {
    dole_distributor *d = shared("on_error=continue, schedule=dynamic, chunk=10");
    CHECK_ALL(dole_for_range(d, 0, 95, fail_odd_tens, NULL, 0, NULL), DOLE_ERR_TASK, "code 10");
    check_odd_tens_failed(d);
    uint64_t sum = 0;
    d = shared("on_error=continue");
    CHECK_ALL(dole_reduce(d, 0, 95, 10, fail_odd_tens, add, NULL, 8, &sum), DOLE_ERR_TASK,
              "code 10");
    check_odd_tens_failed(d);
}

static int fail_at_length(int64_t index, void *result, void *d) {
    (void)index, (void)result;
    static char message[200000] = "bell\a\nnot UTF-8 \xff ";
    for (size_t at = strlen(message); at + 3 < sizeof message; at += 2)
        memcpy(message + at, "\xc3\xa9", 2);
    CHECK_OK(dole_loop_set_message(d, message));
    return 1;
}

static void any_message_stays_text(void) {
    dole_distributor *d = shared("");
    CHECK_ALL(dole_for(d, 0, 9, fail_at_length, d, 0, NULL), DOLE_ERR_TASK, "\xc3\xa9\xc3\xa9");
    CHECK(!strpbrk(dole_last_error(), "\a\n\xff"));
}

SUITE(loop_failures, CHECK_CASE(continue_runs_the_rest_and_lists_the_failures),
      CHECK_CASE(stop_still_delivers_what_succeeded),
      CHECK_CASE(stop_reaches_every_rank_of_an_endless_loop),
      CHECK_CASE(a_retry_that_succeeds_leaves_no_trace), CHECK_CASE(every_index_may_fail),
      CHECK_CASE(a_failed_range_or_block_is_listed_whole), CHECK_CASE(any_message_stays_text));
