/* Tasks of several ranks. */
#include "graphs.h"

enum { RUNS = FIRST_FREE_COUNTER, WHOLE_RAN };

static int place_in(const dole_task *task) {
    int member;
    MPI_Comm_rank(dole_task_comm(task), &member);
    return member;
}

/* Gives the set of its ranks, as bits. Its input is how many there should be. */
static int gather_ranks(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    CHECK_EQ(size, sizeof(int64_t));
    int64_t bit = (int64_t)1 << check_rank(), bits;
    MPI_Request request;
    MPI_Iallreduce(&bit, &bits, 1, MPI_INT64_T, MPI_SUM, dole_task_comm(task), &request);
    check_wait(&request);
    CHECK_EQ(__builtin_popcountll((uint64_t)bits), number_in(input));
    for (size_t n = 0; n < dole_task_input_count(task); n++)
        CHECK(input_number(task, n) != 0);
    board[RUNS]++;
    return give(task, place_in(task) == 0 ? bits : 0);
}

static void groups_of_mixed_sizes_run_beside_single_tasks(void) {
    enum { TASKS = 80 };
    for (int works = 0; works < 2; works++) {
        begin(works ? "manager_works=yes" : "");
        dole_kind kind = enroll(d, gather_ranks, NULL);
        int64_t sizes[TASKS], total = 0;
        dole_id last = -1;
        uint64_t dice = 0;
        for (int n = 0; n < TASKS; total += sizes[n++]) {
            sizes[n] = 1 + (int64_t)roll(&dice, (size_t)check_ranks());
            dole_rule rules[] = {RULE(RANKS, sizes[n]), RULE(INPUT, last)};
            last = insert(kind, sizes[n], rules, n % 5 == 4 ? 2 : sizes[n] > 1 || n % 2);
        }
        CHECK_OK(dole_finish(d));
        CHECK_EQ(board[RUNS], total);
        for (int n = 0; n < TASKS && dole_is_manager(d); n++) {
            const dole_result *r = EXPECT(DOLE_OK);
            int64_t bits = number_in(r->bytes);
            CHECK(bits >> r->rank & 1);
            if (!works && sizes[n] > 1)
                CHECK_EQ(bits & 1, sizes[n] == check_ranks());
        }
    }
}

static int act_as_member(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    int member = place_in(task);
    if (member > 0)
        CHECK_OK(dole_task_drop(task));
    spawn(task, echoes, member, RULES(RULE(RANKS, 1)));
    give(task, 10 + member);
    if (member != number_in(input))
        return 0;
    dole_task_set_message(task, "this member");
    return CODE;
}

static void member_0_gives_the_outcome_and_any_member_can_fail_it(void) {
    begin("");
    dole_kind kind = enroll(d, act_as_member, NULL);
    for (int failing = -1; failing < check_ranks(); failing++)
        insert(kind, failing, RULES(RULE(RANKS, check_ranks())));
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "this member");
    EXPECT_NUMBERS(10, 0);
    for (int failing = 0; failing < check_ranks() && dole_is_manager(d); failing++)
        CHECK_CONTAINS(EXPECT(DOLE_ERR_TASK)->message, "this member");
}

static void ranks_apply_to_each_task_of_a_computation_and_include_a_pinned_rank(void) {
    if (check_ranks() < 2)
        return;
    begin("");
    dole_kind kind = enroll(d, gather_ranks, NULL);
    dole_kind everyone = constrain(kind, RULES(RULE(RANKS, check_ranks())));
    insert(bulk(everyone, 2), check_ranks(), RULES(RULE(RANKS, 1)));
    for (int rank = 0; rank < check_ranks(); rank++)
        insert(then(KINDS(echoes, kind)), 2, RULES(RULE(RANKS, 2), RULE(ON_RANK, rank)));
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS((1 << check_ranks()) - 1, (1 << check_ranks()) - 1);
    for (int rank = 0; rank < check_ranks() && dole_is_manager(d); rank++)
        CHECK_EQ(EXPECT(DOLE_OK)->rank, rank);
}

/* Keeps a rank busy with one small task after another, until the large one has run. */
static int until_the_whole_ran(dole_task *task, const void *input, size_t size, void *own_kind) {
    (void)size;
    CHECK_LE(number_in(input), 2000);
    check_sleep(500e-6);
    if (!board[WHOLE_RAN])
        spawn(task, *(dole_kind *)own_kind, number_in(input) + 1, NO_RULES);
    return 0;
}

static int run_whole(dole_task *task, const void *input, size_t size, void *user) {
    board[WHOLE_RAN] = 1;
    return gather_ranks(task, input, size, user);
}

static void a_group_of_every_rank_does_not_starve(void) {
    begin("");
    static dole_kind small;
    small = enroll(d, until_the_whole_ran, &small);
    dole_kind whole = enroll(d, run_whole, NULL);
    dole_rule soon =
        RULE(AFTER, insert(then(KINDS(echoes, echoes, echoes)), 0, RULES(RULE(ON_RANK, 0))));
    insert(whole, check_ranks(), RULES(soon, RULE(RANKS, check_ranks())));
    for (int n = 0; n < 3 * check_ranks(); n++)
        insert(small, 0, RULES(RULE(RANKS, n % 3 || check_ranks() == 1 ? 1 : 2)));
    CHECK_OK(dole_finish(d));
    for (int n = 0; n < 2 + 3 * check_ranks(); n++)
        EXPECT(DOLE_OK);
}

static int await_cancellation(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    board[RUNS]++;
    AWAIT(dole_task_cancelled(task));
    return 1;
}

static void cancelling_reaches_every_member_and_a_waiting_group_starts_whole_or_not_at_all(void) {
    if (!begin_with_two_workers())
        return;
    dole_kind lasting = enroll(d, await_cancellation, NULL), kind = enroll(d, gather_ranks, NULL);
    int workers = check_ranks() - 1;
    dole_id first = insert(lasting, 0, RULES(RULE(RANKS, workers)));
    for (int n = 0; n < 6; n++)
        insert(kind, 2, RULES(RULE(RANKS, 2)));
    if (dole_is_manager(d)) {
        AWAIT(dole_run(d, 1, 0) == DOLE_OK && board[RUNS] == workers);
        for (dole_id id = first + 6; id >= first; id--)
            CHECK_OK(dole_cancel(d, id));
    }
    CHECK_OK(dole_finish(d));
    for (int n = 0; n < 7; n++)
        EXPECT(DOLE_ERR_CANCELLED);
    CHECK_EQ(board[RUNS], workers);
}

static int give_a_long_result(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    static const char result[120000];
    check_sleep(200e-6);
    return dole_task_set_result(task, result, sizeof result);
}

/* The rank says that it is ready and then sends its result, when the manager is in the group. */
static void a_member_joins_while_its_last_result_is_still_on_its_way(void) {
    enum { ROUNDS = 50 };
    begin("");
    dole_kind long_result = enroll(d, give_a_long_result, NULL);
    dole_kind whole = enroll(d, gather_ranks, NULL);
    for (int n = 0; n < ROUNDS && dole_is_manager(d); n++) {
        insert(long_result, 0, RULES(RULE(ON_RANK, check_ranks() - 1)));
        insert(whole, check_ranks(), RULES(RULE(RANKS, check_ranks())));
        CHECK_OK(dole_run(d, 2, INFINITY));
        EXPECT(DOLE_OK);
        EXPECT_NUMBERS((1 << check_ranks()) - 1);
    }
    CHECK_OK(dole_finish(d));
    CHECK_EQ(board[RUNS], ROUNDS * check_ranks());
}

SUITE(groups, CHECK_CASE(groups_of_mixed_sizes_run_beside_single_tasks),
      CHECK_CASE(member_0_gives_the_outcome_and_any_member_can_fail_it),
      CHECK_CASE(ranks_apply_to_each_task_of_a_computation_and_include_a_pinned_rank),
      CHECK_CASE(a_member_joins_while_its_last_result_is_still_on_its_way),
      CHECK_CASE(a_group_of_every_rank_does_not_starve),
      CHECK_CASE(cancelling_reaches_every_member_and_a_waiting_group_starts_whole_or_not_at_all));
