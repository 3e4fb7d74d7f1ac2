/* Inserting tasks, running them and taking their results. */
#include "core.h"

static int count_and_echo(dole_task *task, const void *input, size_t size, void *user) {
    board[number_in(input)]++;
    if (mix((uint64_t)number_in(input)) % 128 == 0)
        check_sleep(1e-3);
    return echo(task, input, size, user);
}

static void ids_count_insertions_and_never_restart(void) {
    dole_distributor *d = create(NULL);
    dole_kind kinds[] = {enroll(d, echo, NULL), enroll(d, echo, NULL)};
    CHECK(kinds[0] != kinds[1]);
    for (dole_id round = 0, id; round < 3; round++) {
        if (dole_is_manager(d)) {
            CHECK_OK(dole_insert(d, kinds[0], NULL, 0, &id));
            CHECK_EQ(id, 5 * round);
            CHECK_OK(dole_insert(d, kinds[0], NULL, 0, NULL));
            CHECK_OK(dole_insert_many(d, kinds[0], NULL, 8, 0, NULL));
            CHECK_OK(dole_insert_many(d, kinds[1], NULL, 0, 3, &id));
            CHECK_EQ(id, 5 * round + 2);
        }
        CHECK_OK(dole_finish(d));
        for (const dole_result *r; (r = dole_next_result(d));)
            CHECK(r->id / 5 == round && r->kind == kinds[r->id % 5 >= 2] && r->size == 0);
    }
    destroy(d);
}

static void every_insertion_yields_one_result(void) {
    enum { COUNT = 5000, YIELDED = COUNT };
    const char *settings[] = {"", "order=insertion", "manager_works=no", "manager_works=yes"};
    for (size_t s = 0; s < COUNT_OF(settings); s++) {
        dole_distributor *d = shared(check_context = settings[s]);
        dole_id first = insert_numbers(d, enroll(d, count_and_echo, NULL), COUNT);
        CHECK_OK(dole_finish(d));
        for (int64_t taken = 0; dole_is_manager(d) && taken < COUNT; taken++) {
            CHECK_EQ(dole_outstanding(d), COUNT - taken);
            const dole_result *r = dole_next_result(d);
            CHECK(r && r->status == DOLE_OK && r->code == 0 && strcmp(r->message, "") == 0);
            CHECK(r->size == 8 && number_in(r->bytes) == r->id - first);
            CHECK(board[r->id - first] == 1 && board[YIELDED + r->id - first]++ == 0);
            CHECK(0 <= r->rank && r->rank < check_ranks());
            if (strstr(settings[s], "insertion"))
                CHECK_EQ(r->id - first, taken);
            if (strstr(settings[s], "works=no"))
                CHECK_EQ(r->rank == 0, check_ranks() == 1);
        }
        CHECK(!dole_next_result(d) && dole_outstanding(d) == 0);
    }
}

static void finish_needs_no_tasks(void) {
    dole_distributor *d = shared("");
    for (int round = 0; round < 20; round++)
        CHECK_OK(dole_finish(d));
    if (dole_is_manager(d))
        CHECK_OK(dole_run(d, 5, INFINITY));
    CHECK(!dole_next_result(d));
}

static void workers_stay_until_the_manager_finishes(void) {
    dole_distributor *d = shared("manager_works=no");
    dole_kind kind = enroll(d, echo, NULL);
    for (int64_t round = 0; dole_is_manager(d) && round < 5; round++) {
        check_sleep(5e-3);
        CHECK_OK(dole_insert(d, kind, &round, sizeof round, NULL));
        CHECK_OK(dole_run(d, 1, INFINITY));
        const dole_result *r = dole_next_result(d);
        CHECK(r && number_in(r->bytes) == round);
        board[0]++;
    }
    CHECK_OK(dole_finish(d));
    CHECK_EQ(board[0], 5);
}

static void insertion_copies_and_never_waits(void) {
    enum { COUNT = 20000 };
    dole_distributor *d = shared("order=insertion");
    dole_kind kind = enroll(d, echo, NULL);
    for (int64_t i = 0; dole_is_manager(d) && i < COUNT; i++)
        CHECK_OK(dole_insert(d, kind, &i, sizeof i, NULL));
    check_barrier(); /* No rank has run a task yet, and the rings hold far fewer. */
    CHECK_OK(dole_finish(d));
    for (int64_t i = 0; dole_is_manager(d) && i < COUNT; i++)
        CHECK_EQ(number_in(dole_next_result(d)->bytes), i);
}

static int64_t take_all(dole_distributor *d) {
    int64_t taken = 0;
    while (dole_next_result(d))
        taken++;
    return taken;
}

static void run_returns_once_count_results_can_be_taken(void) {
    const char *settings[] = {"order=completion", "order=insertion"};
    for (size_t s = 0; s < COUNT_OF(settings); s++) {
        dole_distributor *d = shared(check_context = settings[s]);
        insert_numbers(d, enroll(d, count_and_echo, NULL), 2000);
        for (int64_t left, count = 0; (left = dole_outstanding(d)) > 0; count = 3 * count + 1) {
            CHECK_OK(dole_run(d, count, INFINITY));
            CHECK_GE(take_all(d), count < left ? count : left);
        }
        CHECK_OK(dole_finish(d));
    }
}

static void polling_alone_completes_the_work(void) {
    dole_distributor *d = shared("");
    insert_numbers(d, enroll(d, echo, NULL), 100);
    for (int polls = 0; dole_outstanding(d) > 0; polls++) {
        CHECK_OK(dole_run(d, 100, polls % 2 ? 0 : -INFINITY));
        take_all(d);
        check_sleep(100e-6);
    }
    CHECK_OK(dole_finish(d));
}

static void a_timed_run_starts_no_task_on_the_manager(void) {
    dole_distributor *d = shared("");
    insert_numbers(d, enroll(d, count_and_echo, NULL), 1000);
    while (dole_outstanding(d) > 0) {
        CHECK_OK(dole_run(d, 100, 1e300));
        for (const dole_result *r; (r = dole_next_result(d));)
            CHECK_EQ(r->rank == 0, check_ranks() == 1);
    }
    CHECK_OK(dole_finish(d));
}

static void the_manager_can_run_everything_while_the_others_are_away(void) {
    dole_distributor *d = shared("manager_works=yes");
    insert_numbers(d, enroll(d, echo, NULL), 3000);
    if (dole_is_manager(d)) {
        CHECK_OK(dole_run(d, 3000, INFINITY));
        CHECK_EQ(take_all(d), 3000);
    }
    check_barrier();
    CHECK_OK(dole_finish(d));
}

static void a_result_is_valid_until_the_next_is_taken(void) {
    dole_distributor *d = shared("order=insertion");
    dole_kind kind = enroll(d, echo, NULL);
    char input[100];
    const dole_result *held = NULL;
    dole_id id = -1;
    if (dole_is_manager(d)) {
        fill_pattern(input, sizeof input, 1);
        CHECK_OK(dole_insert(d, kind, input, sizeof input, &id));
        CHECK_OK(dole_run(d, 1, INFINITY));
        held = dole_next_result(d);
        /* A result's bytes may be the next input. */
        CHECK_OK(dole_insert(d, kind, held->bytes, held->size, NULL));
    }
    insert_numbers(d, kind, 50000);
    CHECK_OK(dole_finish(d));
    if (!dole_is_manager(d))
        return;
    CHECK(held->id == id && has_pattern(held->bytes, sizeof input, 1) && !*held->message);
    CHECK(has_pattern(dole_next_result(d)->bytes, sizeof input, 1));
    CHECK_EQ(take_all(d), 50000);
}

static void results_wait_through_later_runs(void) {
    dole_distributor *d = shared("");
    dole_kind kind = enroll(d, echo, NULL);
    for (int round = 0; round < 30; round++) {
        insert_numbers(d, kind, 7);
        CHECK_OK(dole_finish(d));
    }
    CHECK_EQ(take_all(d), dole_is_manager(d) ? 210 : 0);
}

static int change_mind(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    static char large[100000];
    CHECK_OK(dole_task_set_result(task, large, sizeof large));
    int64_t local = number_in(input);
    CHECK_OK(dole_task_set_result(task, &local, local % 2 ? size : 0));
    local = -1;
    int ranks;
    MPI_Comm_size(dole_task_comm(task), &ranks);
    CHECK(ranks == 1 && MPI_Comm_f2c(dole_task_comm_fortran(task)) == dole_task_comm(task));
    CHECK(!dole_task_cancelled(task) && dole_task_index(task) == -1);
    CHECK(dole_task_error(task) == 0 && dole_task_input_count(task) == 0);
    return 0;
}

static void the_last_result_set_is_copied_and_stands(void) {
    dole_distributor *d = shared("");
    dole_id first = insert_numbers(d, enroll(d, change_mind, NULL), 20);
    CHECK_OK(dole_finish(d));
    for (const dole_result *r; (r = dole_next_result(d));)
        CHECK((r->id - first) % 2 ? r->size == 8 && number_in(r->bytes) == r->id - first
                                  : r->size == 0);
}

static void destroy_discards_what_was_never_run(void) {
    board_clear();
    dole_distributor *d = create(NULL);
    dole_kind kind = enroll(d, count_and_echo, NULL);
    static int64_t large[1 << 17];
    if (dole_is_manager(d))
        CHECK_OK(dole_insert(d, kind, large, sizeof large, NULL));
    insert_numbers(d, kind, 1000);
    destroy(d);
    for (int i = 0; i < 1000; i++)
        CHECK_EQ(board[i], 0);
}

SUITE(tasks, CHECK_CASE(ids_count_insertions_and_never_restart),
      CHECK_CASE(every_insertion_yields_one_result), CHECK_CASE(finish_needs_no_tasks),
      CHECK_CASE(workers_stay_until_the_manager_finishes),
      CHECK_CASE(insertion_copies_and_never_waits),
      CHECK_CASE(run_returns_once_count_results_can_be_taken),
      CHECK_CASE(polling_alone_completes_the_work),
      CHECK_CASE(a_timed_run_starts_no_task_on_the_manager),
      CHECK_CASE(the_manager_can_run_everything_while_the_others_are_away),
      CHECK_CASE(a_result_is_valid_until_the_next_is_taken),
      CHECK_CASE(results_wait_through_later_runs),
      CHECK_CASE(the_last_result_set_is_copied_and_stands),
      CHECK_CASE(destroy_discards_what_was_never_run));
