/* Tasks that fail or are cancelled. */
#include "core.h"

/* The board holds each task's number of calls, and from RANK_OF on, where it last ran. */
enum { COUNT = 600, RANK_OF = 100000, CODE = -4711 };

static int fail_tens(dole_task *task, const void *input, size_t size, void *user) {
    int64_t number = number_in(input);
    int attempt = ++board[number];
    board[RANK_OF + number] = check_rank();
    if (number % 10 != 3 || attempt == *(int *)user)
        return echo(task, input, size, NULL);
    if (number % 20 == 3)
        CHECK_OK(dole_task_set_message(task, text("case %d is 100%%s unstable", (int)number)));
    return CODE;
}

static void a_failure_has_its_code_rank_and_message(void) {
    dole_distributor *d = shared("on_error=continue, retries=2");
    int lucky_attempt = 4;
    dole_kind kind;
    CHECK_OK(dole_register(d, "stability", fail_tens, &lucky_attempt, &kind));
    dole_id first = insert_numbers(d, kind, COUNT);
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "stability");
    CHECK_CONTAINS(dole_last_error(), "-4711");
    CHECK_EQ(dole_outstanding(d), dole_is_manager(d) ? COUNT : 0);
    for (const dole_result *r; (r = dole_next_result(d));) {
        int64_t number = r->id - first;
        bool failed = number % 10 == 3;
        CHECK_EQ(r->status, failed ? DOLE_ERR_TASK : DOLE_OK);
        CHECK_EQ(r->code, failed ? CODE : 0);
        CHECK_EQ(r->rank, board[RANK_OF + number]);
        CHECK_EQ(board[number], failed ? 3 : 1);
        if (number % 20 == 3)
            CHECK(strcmp(r->message, text("case %d is 100%%s unstable", (int)number)) == 0);
        else
            CHECK(r->message && !strstr(r->message, "unstable"));
    }
    CHECK_OK(dole_finish(d));
    check_works(d);
}

static void stop_looks_only_at_the_last_attempt(void) {
    dole_distributor *d = shared("retries=2");
    int lucky_attempt = 3;
    dole_id first = insert_numbers(d, enroll(d, fail_tens, &lucky_attempt), COUNT);
    CHECK_OK(dole_finish(d));
    for (const dole_result *r; (r = dole_next_result(d));) {
        CHECK(r->status == DOLE_OK && r->code == 0 && !*r->message);
        CHECK_EQ(number_in(r->bytes), r->id - first);
    }
}

static int fail_the_first(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    board[number_in(input)]++;
    check_sleep(1e-3);
    if (number_in(input) != 0)
        return 0;
    CHECK_OK(dole_task_set_message(task, "the mesh is inside out"));
    return CODE;
}

static void stop_cancels_what_has_not_started(void) {
    enum { MANY = 50000 };
    dole_distributor *d = shared("");
    dole_id first = insert_numbers(d, enroll(d, fail_the_first, NULL), MANY);
    check_broadcast(&first, sizeof first, 0);
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "the mesh is inside out");
    CHECK_CONTAINS(dole_last_error(), text("%lld", (long long)first));
    int64_t cancelled = 0;
    CHECK_EQ(dole_outstanding(d), dole_is_manager(d) ? MANY : 0);
    for (const dole_result *r; (r = dole_next_result(d));) {
        int ran = board[r->id - first];
        CHECK_EQ(r->status, r->id == first ? DOLE_ERR_TASK : ran ? DOLE_OK : DOLE_ERR_CANCELLED);
        CHECK(r->message);
        cancelled += !ran;
    }
    CHECK_GE(check_sum(cancelled), MANY / 2);
    check_works(d);
}

static void stop_lasts_until_the_end_of_the_next_finish(void) {
    dole_distributor *d = shared("");
    dole_kind kind = enroll(d, fail_the_first, NULL);
    for (int64_t number = 0; dole_is_manager(d) && number < 3; number++) {
        CHECK_OK(dole_insert(d, kind, &number, sizeof number, NULL));
        CHECK_OK(dole_run(d, 1, INFINITY));
        CHECK_EQ(dole_next_result(d)->status, number ? DOLE_ERR_CANCELLED : DOLE_ERR_TASK);
        CHECK_EQ(board[number], number == 0);
    }
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "inside out");
    check_works(d);
}

static int count_call(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)size, (void)user;
    board[number_in(input)]++;
    return 0;
}

static void cancelling_stops_what_has_not_started(void) {
    enum { MANY = 3000 };
    dole_distributor *d = shared("manager_works=no");
    dole_id first = insert_numbers(d, enroll(d, count_call, NULL), MANY);
    if (dole_is_manager(d) && check_ranks() > 1)
        CHECK_OK(dole_run(d, 1, 0)); /* Some are now in the rings. */
    for (int64_t i = 0; dole_is_manager(d) && i < MANY; i += 3) {
        CHECK_OK(dole_cancel(d, first + i));
        CHECK_OK(dole_cancel(d, first + i));
    }
    check_barrier();
    CHECK_OK(dole_finish(d));
    if (!dole_is_manager(d))
        return;
    CHECK_OK(dole_cancel(d, first + 1)); /* Too late: its value stands. */
    CHECK_EQ(dole_outstanding(d), MANY);
    for (const dole_result *r; (r = dole_next_result(d));) {
        bool wanted = (r->id - first) % 3 != 0;
        CHECK_EQ(r->status, wanted ? DOLE_OK : DOLE_ERR_CANCELLED);
        CHECK_EQ(board[r->id - first], wanted);
    }
    CHECK_OK(dole_cancel(d, first + 1));
    CHECK(!dole_next_result(d));
}

static int poll_until_cancelled(dole_task *task, const void *input, size_t size, void *user) {
    board[0]++;
    AWAIT(dole_task_cancelled(task));
    echo(task, input, size, user);
    return (int)number_in(input);
}

static void a_running_task_hears_that_it_is_cancelled(void) {
    if (check_ranks() == 1)
        return;
    dole_distributor *d = shared("retries=3");
    dole_kind kind = enroll(d, poll_until_cancelled, NULL);
    /* Enough rounds for every rank, on any host, to be likely to get one. */
    for (int round = 0; dole_is_manager(d) && round < 4 * check_ranks(); round++) {
        int64_t code = round % 2;
        dole_id id;
        CHECK_OK(dole_insert(d, kind, &code, sizeof code, &id));
        AWAIT(dole_run(d, 1, 0) == DOLE_OK && board[0] > round);
        CHECK_OK(dole_cancel(d, id));
        CHECK_OK(dole_run(d, 1, INFINITY));
        const dole_result *r = dole_next_result(d);
        CHECK_EQ(r->status, code ? DOLE_ERR_CANCELLED : DOLE_OK);
        CHECK(code || r->size == sizeof code);
        CHECK_EQ(board[0], round + 1);
    }
    CHECK_OK(dole_finish(d));
}

static int fail_at_length(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    static char message[100000] = "bell\a\nnot UTF-8 \xff ";
    memset(message + strlen(message), 'x', sizeof message - 1 - strlen(message));
    CHECK_OK(dole_task_set_message(task, message));
    return 1;
}

static void any_task_message_or_name_stays_text(void) {
    dole_distributor *d = shared("manager_works=no");
    dole_kind kind;
    CHECK_OK(dole_register(d, "a \"name\"\n%n", fail_at_length, NULL, &kind));
    insert_numbers(d, kind, 1);
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "%n");
    CHECK(!strpbrk(dole_last_error(), "\a\n\xff"));
    if (dole_is_manager(d))
        CHECK_CONTAINS(dole_next_result(d)->message, "xxxxxxxx");
}

SUITE(task_failures, CHECK_CASE(a_failure_has_its_code_rank_and_message),
      CHECK_CASE(stop_looks_only_at_the_last_attempt),
      CHECK_CASE(stop_cancels_what_has_not_started),
      CHECK_CASE(stop_lasts_until_the_end_of_the_next_finish),
      CHECK_CASE(cancelling_stops_what_has_not_started),
      CHECK_CASE(a_running_task_hears_that_it_is_cancelled),
      CHECK_CASE(any_task_message_or_name_stays_text));
