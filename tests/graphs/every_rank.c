/* manager=all: every rank inserts, runs, cancels and takes the results of its own tasks. */
#include "graphs.h"

enum { INSIDE = FIRST_FREE_COUNTER, STARTED, RAN_ON, TURNS = RAN_ON + 64, MOST = 1000 };

static void begin_everywhere(const char *options) {
    begin_own(create(text("manager=all, order=insertion, %s", options)));
    CHECK(dole_is_manager(d));
}

/* A number that says whose task it is. */
static int64_t own(int64_t n) { return check_rank() * MOST + n; }

static size_t size_of(int64_t number) {
    const size_t sizes[] = {0, 1, 24, 700, 9000, 70000};
    return sizes[mix((uint64_t)number) % COUNT_OF(sizes)];
}

static int grow(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    static char result[70000];
    int64_t number = number_in(input);
    CHECK_EQ(size, 8 + size_of(number));
    CHECK(has_pattern((const char *)input + 8, size - 8, (uint64_t)number));
    board[CALLS]++;
    check_work(200e-6);
    fill_pattern(result, size_of(~number), (uint64_t)~number);
    return dole_task_set_result(task, result, size_of(~number));
}

static void each_rank_has_its_own_ids_and_results(void) {
    static int64_t input[1 + 70000 / 8];
    begin_everywhere("");
    dole_kind kind = enroll(d, grow, NULL);
    dole_id next = 0;
    for (int round = 0; round < 4; round++) {
        int count = 20 * ((check_rank() + round) % 3);
        for (dole_id id, n = 0; n < count; n++) {
            input[0] = own(next + n);
            fill_pattern(input + 1, size_of(input[0]), (uint64_t)input[0]);
            CHECK_OK(dole_insert(d, kind, input, 8 + size_of(input[0]), &id));
            CHECK_EQ(id, next + n);
        }
        CHECK_OK(dole_finish(d));
        CHECK_EQ(dole_outstanding(d), count);
        for (const dole_result *r; (r = dole_next_result(d)); next++) {
            CHECK(r->id == next && r->status == DOLE_OK && r->size == size_of(~own(next)));
            CHECK(has_pattern(r->bytes, r->size, (uint64_t)~own(next)));
        }
        int64_t total = check_sum(next), ran = board[CALLS];
        check_barrier();
        CHECK_EQ(ran, total);
    }
    check_works(d);
    end_own();
}

static bool all_have_run_one(void) {
    for (int rank = 0; rank < check_ranks(); rank++)
        if (!board[RAN_ON + rank])
            return false;
    return true;
}

static int linger(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    board[RAN_ON + check_rank()] = 1;
    if (!all_have_run_one())
        check_work(5e-3);
    return give(task, check_rank());
}

static void the_tasks_of_any_one_rank_reach_all(void) {
    begin_everywhere("");
    dole_kind kind = enroll(d, linger, NULL);
    for (int owner = 0; owner < check_ranks(); owner++) {
        board_clear();
        if (check_rank() == owner)
            insert_numbers(d, kind, 2000);
        CHECK_OK(dole_finish(d));
        CHECK(all_have_run_one());
        CHECK_EQ(dole_outstanding(d), check_rank() == owner ? 2000 : 0);
        for (const dole_result *r; (r = dole_next_result(d));)
            CHECK_EQ(number_in(r->bytes), r->rank);
    }
    end_own();
}

static int add_inputs(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    int64_t sum = number_in(input);
    for (size_t n = 0; n < dole_task_input_count(task); n++)
        sum += input_number(task, n);
    return give(task, sum);
}

static int count_members(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    int64_t sum = number_in(input);
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT64_T, MPI_SUM, dole_task_comm(task), &request);
    check_wait(&request);
    return give(task, sum);
}

static void rules_name_a_ranks_own_ids_and_any_rank(void) {
    begin_everywhere("on_error=continue");
    dole_kind adds = enroll(d, add_inputs, NULL), group = enroll(d, count_members, NULL);
    int neighbour = (check_rank() + 1) % check_ranks(), length = 3 + 2 * check_rank();
    dole_id last = insert(echoes, own(0), NO_RULES);
    for (int n = 1; n < length; n++)
        last = insert(adds, 1, RULES(RULE(INPUT, last), RULE(PRIORITY, n % 2)));
    /* A higher rank has such an id, but this one has not. */
    CHECK_STATUS(dole_insert_with(d, adds, NULL, 0, RULES(RULE(AFTER, last + 1)), NULL),
                 DOLE_ERR_ARGUMENT, "");
    insert(gives_rank, 0, RULES(RULE(ON_RANK, neighbour), RULE(NOT_WITH, last)));
    insert(group, own(1), RULES(RULE(RANKS, check_ranks()), RULE(AFTER, last)));
    insert(group, own(2), RULES(RULE(RANKS, (check_ranks() + 1) / 2), RULE(ON_RANK, neighbour)));
    insert(echoes, 9, RULES(RULE(AFTER, insert(is_last_rank() ? fails : echoes, 8, NO_RULES))));
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, text("rank %d", check_ranks() - 1));
    for (int n = 0; n < length; n++)
        EXPECT_NUMBERS(own(n));
    EXPECT_NUMBERS(neighbour);
    EXPECT_NUMBERS(own(1) * check_ranks());
    CHECK_EQ(EXPECT_NUMBERS(own(2) * ((check_ranks() + 1) / 2))->rank, neighbour);
    EXPECT(is_last_rank() ? DOLE_ERR_TASK : DOLE_OK);
    EXPECT(is_last_rank() ? DOLE_ERR_CANCELLED : DOLE_OK);
    end_own();
}

/* Gives how many tasks of the same owner went before it. */
static int enter(dole_task *task, const void *input, size_t size, void *places) {
    (void)size;
    CHECK_LE(++board[INSIDE], *(int *)places);
    check_work(300e-6);
    int turn = board[TURNS + number_in(input) / MOST]++;
    board[INSIDE]--;
    return give(task, turn);
}

static void serializers_hold_across_all_ranks(void) {
    static int one = 1, two = 2;
    begin_everywhere("");
    dole_kind alone = enroll(d, enter, &one), paired = enroll(d, enter, &two);
    dole_rule mutex = RULE(EXCLUSIVE, serializer(3)), place = RULE(SHARED, serializer(2));
    dole_kind nested = then(KINDS(echoes, constrain(alone, RULES(mutex))));
    for (int round = 0; round < 2; round++) {
        for (int n = 0; n < 20; n++)
            if (round == 0)
                insert(n % 2 ? nested : alone, own(n), &mutex, n % 2 ? 0 : 1);
            else
                insert(paired, own(n), RULES(place));
        CHECK_OK(dole_finish(d));
        for (int n = 0; n < 20; n++)
            EXPECT(DOLE_OK);
    }
    end_own();
}

static int dawdle_if_early(dole_task *task, const void *input, size_t size, void *user) {
    check_work(300e-6 * (double)(4 - number_in(input) % 5));
    return echo(task, input, size, user);
}

static void in_order_keeps_each_ranks_own_order(void) {
    static int one = 1;
    begin_everywhere("");
    dole_kind alone = enroll(d, enter, &one), uneven = enroll(d, dawdle_if_early, NULL);
    dole_rule turn = RULE(IN_ORDER, serializer(1));
    dole_kind item = then(KINDS(uneven, constrain(alone, RULES(turn))));
    for (int n = 0; n < 20; n++)
        insert(n % 3 ? item : alone, own(n), (dole_rule[]){RULE(PRIORITY, n), turn}, n % 3 ? 1 : 2);
    CHECK_OK(dole_finish(d));
    for (int n = 0; n < 20; n++)
        EXPECT_NUMBERS(n);
    end_own();
}

static int spawn_two(dole_task *task, const void *input, size_t size, void *kind) {
    (void)size;
    spawn(task, increments, number_in(input), NO_RULES);
    spawn(task, *(dole_kind *)kind, 100, RULES(RULE(INPUT, 0)));
    spawn(task, drops, 0, NO_RULES);
    return 0;
}

static void computations_run_for_every_rank(void) {
    begin_everywhere("");
    static dole_kind adds;
    adds = enroll(d, add_inputs, NULL);
    dole_kind whole = when_all(KINDS(then(KINDS(increments, increments)), bulk(echoes, 2),
                                     upon_error(fails, echoes), when_any(KINDS(fails, increments)),
                                     enroll(d, spawn_two, &adds)));
    for (int n = 0; n < 30; n++)
        insert(whole, own(n), NO_RULES);
    CHECK_OK(dole_finish(d));
    for (int64_t x = own(0); x < own(30); x++)
        EXPECT_NUMBERS(x + 2, x, x, x, x + 1, x + 101);
    end_own();
}

static int run_until_cancelled(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    board[STARTED]++;
    AWAIT(dole_task_cancelled(task));
    return 1;
}

static void a_rank_cancels_its_own_tasks_alone(void) {
    begin_everywhere("");
    dole_kind lasting = enroll(d, run_until_cancelled, NULL);
    dole_id gate = insert(echoes, 0, NO_RULES);
    for (int n = 1; n <= check_ranks(); n++)
        insert(echoes, own(n), RULES(RULE(AFTER, gate)));
    CHECK_OK(dole_cancel(d, 1 + check_rank()));
    check_barrier(); /* Or another rank might have run it by then. */
    CHECK_OK(dole_finish(d));
    for (int n = 0; n <= check_ranks(); n++)
        EXPECT(n == 1 + check_rank() ? DOLE_ERR_CANCELLED : DOLE_OK);

    for (int owner = 0; owner < check_ranks() && check_ranks() > 1; owner++) {
        board_clear();
        if (check_rank() == owner) {
            dole_id id = insert(lasting, 0, RULES(RULE(ON_RANK, (owner + 1) % check_ranks())));
            AWAIT(dole_run(d, 1, 0) == DOLE_OK && board[STARTED]);
            CHECK_OK(dole_cancel(d, id));
        }
        CHECK_OK(dole_finish(d));
        if (check_rank() == owner)
            EXPECT(DOLE_ERR_CANCELLED);
    }
    end_own();
}

static void ranks_act_on_their_results_as_they_come(void) {
    begin_everywhere("");
    dole_rule mutex = RULE(EXCLUSIVE, serializer(1));
    int64_t value = own(0), steps = 15 * check_rank() + 5;
    for (int step = 0; step < steps; step++) {
        insert(increments, value, &mutex, step % 3 == 0);
        CHECK_OK(dole_run(d, 1, INFINITY));
        EXPECT_NUMBERS(++value);
    }
    CHECK_OK(dole_finish(d));
    end_own();
}

static void ranks_that_only_poll_run_their_tasks_and_form_groups(void) {
    enum { TASKS = 20 };
    begin_everywhere("");
    for (int n = 0; n < TASKS; n++)
        insert(echoes, own(n), &RULE(RANKS, check_ranks()), n == TASKS - 1);
    for (int n = 0; n < TASKS; n++) {
        const dole_result *r;
        AWAIT(dole_run(d, TASKS, 0) == DOLE_OK && (r = dole_next_result(d)));
        CHECK_EQ(number_in(r->bytes), own(n));
    }
    CHECK_OK(dole_finish(d));
    end_own();
}

/* A rank that has its results goes back to the program's own MPI calls, and holds nobody's work. */
static void ranks_may_meet_in_mpi_between_runs(void) {
    begin_everywhere("");
    dole_kind kind = enroll(d, dawdle_if_early, NULL);
    for (int round = 0; round < 6; round++) {
        int count = check_rank() == round % check_ranks() ? 30 : round % 2;
        for (int n = 0; n < count; n++)
            insert(kind, own(n), NO_RULES);
        CHECK_OK(dole_run(d, count, BOARD_PATIENCE_SECONDS * (round < 3 ? 1 : INFINITY)));
        for (int n = 0; n < count; n++)
            EXPECT_NUMBERS(own(n));
        check_barrier();
    }
    CHECK_OK(dole_finish(d));
    end_own();
}

static int count_slowly(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)input, (void)size, (void)user;
    CHECK_LE(board[CALLS]++, 10000);
    check_work(1e-3);
    return 0;
}

static void one_ranks_failure_stops_the_tasks_of_all(void) {
    begin_everywhere("");
    dole_kind slow = enroll(d, count_slowly, NULL);
    if (is_last_rank())
        insert(fails, 0, NO_RULES);
    insert_numbers(d, slow, 20000);
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "as planned");
    CHECK_EQ(dole_outstanding(d), 20000 + is_last_rank());
    int64_t succeeded = 0;
    for (const dole_result *r; (r = dole_next_result(d));)
        succeeded += r->status == DOLE_OK;
    int64_t total = check_sum(succeeded);
    CHECK_EQ(total, board[CALLS]);
    check_works(d);
    end_own();
}

static int await_both(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    board[STARTED]++;
    AWAIT_IN(task, board[STARTED] == 2);
    return 0;
}

static void a_deadlock_between_the_tasks_of_two_ranks_is_found(void) {
    if (check_ranks() == 1)
        return;
    begin_everywhere("");
    dole_kind waits = enroll(d, await_both, NULL);
    dole_rule left = RULE(EXCLUSIVE, serializer(1)), right = RULE(EXCLUSIVE, serializer(1));
    dole_kind takes_left = then(KINDS(waits, constrain(counts, RULES(left))));
    dole_kind takes_right = then(KINDS(waits, constrain(counts, RULES(right))));
    bool eats = check_rank() >= check_ranks() - 2;
    if (eats)
        insert(is_last_rank() ? takes_left : takes_right, 0, is_last_rank() ? &right : &left, 1);
    CHECK_ALL(dole_finish(d), DOLE_ERR_DEADLOCK, "serializer");
    if (eats)
        EXPECT(DOLE_ERR_CANCELLED);
    check_works(d);
    end_own();
}

static void a_journal_is_refused(void) {
    dole_distributor *refused = NULL;
    CHECK_ALL(dole_create(MPI_COMM_WORLD, "manager=all, journal=everyone.journal", &refused),
              DOLE_ERR_ARGUMENT, "journal");
    CHECK_CONTAINS(dole_last_error(), "manager=all");
    CHECK(!refused && access("everyone.journal", F_OK) != 0);
}

SUITE(every_rank, CHECK_CASE(each_rank_has_its_own_ids_and_results),
      CHECK_CASE(the_tasks_of_any_one_rank_reach_all),
      CHECK_CASE(rules_name_a_ranks_own_ids_and_any_rank),
      CHECK_CASE(serializers_hold_across_all_ranks),
      CHECK_CASE(in_order_keeps_each_ranks_own_order), CHECK_CASE(computations_run_for_every_rank),
      CHECK_CASE(a_rank_cancels_its_own_tasks_alone),
      CHECK_CASE(ranks_act_on_their_results_as_they_come),
      CHECK_CASE(ranks_that_only_poll_run_their_tasks_and_form_groups),
      CHECK_CASE(ranks_may_meet_in_mpi_between_runs),
      CHECK_CASE(one_ranks_failure_stops_the_tasks_of_all),
      CHECK_CASE(a_deadlock_between_the_tasks_of_two_ranks_is_found),
      CHECK_CASE(a_journal_is_refused));
