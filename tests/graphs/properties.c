/* Complete, sound and greedy on real ranks, for random mixes of rules, by the tasks' own clocks.
 *
 * Greed is tested without a time limit: the first task keeps running, and holding what it holds,
 * until every task that need not wait for it has ended. */
#include "graphs.h"

enum { TASKS = 60, SERIALIZERS = 4, ROUNDS = 12, NONE = -1 };
/* On the board: each task's start and end, in microseconds, and 0 until then. */
enum { STARTS = FIRST_FREE_COUNTER, ENDS = STARTS + TASKS };

static const int64_t PLACES[SERIALIZERS] = {1, 2, 3, DOLE_UNLIMITED};

typedef struct {
    int after, not_with, on_rank, priority;
    int uses[SERIALIZERS]; /* a rule's type, or 0 */
    bool fails, runs, may_wait_for_first;
} plan;

static plan plans[TASKS];
static bool first_lingers;
static double epoch;

static int32_t microseconds(void) { return 1 + (int32_t)((check_now() - epoch) * 1e6); }

static int timed(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    int64_t me = number_in(input);
    CHECK_EQ(atomic_exchange(&board[STARTS + me], microseconds()), 0);
    CHECK(plans[me].on_rank == NONE || plans[me].on_rank == check_rank());
    check_sleep(1e-6 * (double)(20 + mix((uint64_t)me) % 400));
    for (int other = 1; me == 0 && first_lingers && other < TASKS; other++)
        if (plans[other].runs && !plans[other].may_wait_for_first)
            AWAIT_IN(task, board[ENDS + other]);
    board[ENDS + me] = microseconds();
    return plans[me].fails ? CODE : 0;
}

static bool may_wait_for_first(int task) {
    const plan *p = &plans[task];
    bool may =
        task == 0 || p->not_with == 0 || (p->after != NONE && plans[p->after].may_wait_for_first);
    for (int s = 0; s < SERIALIZERS; s++) {
        may |= p->uses[s] && plans[0].uses[s];
        for (int other = 0; other < task && p->uses[s] == DOLE_RULE_IN_ORDER; other++)
            may |= plans[other].uses[s] == DOLE_RULE_IN_ORDER && plans[other].may_wait_for_first;
    }
    return may;
}

static void make_plans(uint64_t dice) {
    const int uses[] = {DOLE_RULE_SHARED, DOLE_RULE_SHARED, DOLE_RULE_EXCLUSIVE,
                        DOLE_RULE_IN_ORDER};
    for (int task = 0; task < TASKS; task++) {
        plan *p = &plans[task];
        p->after = task > 0 && roll(&dice, 3) == 0 ? (int)roll(&dice, (size_t)task) : NONE;
        p->not_with = task > 2 && roll(&dice, 3) == 0 ? task - 1 - (int)roll(&dice, 3) : NONE;
        /* Not to the first task's rank, where it would be active, and hold its places, unstarted.
         */
        size_t others = (size_t)check_ranks() - first_lingers;
        p->on_rank = roll(&dice, 8) == 0 ? (int)roll(&dice, others) : NONE;
        if (task == 0)
            p->on_rank = check_ranks() - 1;
        p->priority = roll(&dice, 4) == 0 ? (int)roll(&dice, 5) - 2 : 0;
        for (int s = 0; s < SERIALIZERS; s++)
            p->uses[s] = roll(&dice, 4) == 0 ? uses[roll(&dice, COUNT_OF(uses))] : 0;
        p->fails = roll(&dice, 12) == 0;
        p->runs = p->after == NONE || (plans[p->after].runs && !plans[p->after].fails);
        p->may_wait_for_first = may_wait_for_first(task);
    }
}

static void insert_plans(dole_kind kind, const dole_serializer *serializers) {
    dole_id ids[TASKS];
    for (int task = 0; task < TASKS; task++) {
        const plan *p = &plans[task];
        dole_rule rules[4 + SERIALIZERS];
        size_t count = 0;
        if (p->after != NONE)
            rules[count++] = task % 2 ? RULE(AFTER, ids[p->after]) : RULE(INPUT, ids[p->after]);
        if (p->not_with != NONE)
            rules[count++] = RULE(NOT_WITH, ids[p->not_with]);
        if (p->on_rank != NONE)
            rules[count++] = RULE(ON_RANK, p->on_rank);
        if (p->priority != 0)
            rules[count++] = RULE(PRIORITY, p->priority);
        for (int s = 0; s < SERIALIZERS; s++)
            if (p->uses[s])
                rules[count++] = (dole_rule){p->uses[s], serializers[s]};
        ids[task] = insert(kind, task, rules, count);
        if (task % 16 == 15)
            CHECK_OK(dole_run(d, TASKS, 0));
    }
}

static bool precedes(int first, int second) {
    return board[ENDS + first] <= board[STARTS + second];
}

static void check_sound(int task) {
    const plan *p = &plans[task];
    CHECK(p->after == NONE || precedes(p->after, task));
    if (p->not_with != NONE && plans[p->not_with].runs)
        CHECK(precedes(p->not_with, task) || precedes(task, p->not_with));
    for (int s = 0; s < SERIALIZERS; s++) {
        int64_t inside_at_start = 1;
        for (int other = 0; other < TASKS && p->uses[s]; other++) {
            int theirs = plans[other].uses[s];
            if (other == task || !theirs || !plans[other].runs)
                continue;
            if (theirs == DOLE_RULE_IN_ORDER && p->uses[s] == DOLE_RULE_IN_ORDER && other < task)
                CHECK(precedes(other, task));
            if (board[STARTS + other] <= board[STARTS + task] && !precedes(other, task)) {
                CHECK(theirs == DOLE_RULE_SHARED && p->uses[s] == DOLE_RULE_SHARED);
                inside_at_start++;
            }
        }
        CHECK_LE(inside_at_start, PLACES[s]);
    }
}

static void random_rules_are_complete_sound_and_greedy(void) {
    begin("");
    dole_kind kind = enroll(d, timed, NULL);
    dole_serializer serializers[SERIALIZERS];
    for (int s = 0; s < SERIALIZERS; s++)
        serializers[s] = serializer(PLACES[s]);
    int free_of_first = 0;
    for (uint64_t round = 0; round < ROUNDS; round++) {
        first_lingers = round % 3 != 0 && begin_with_two_workers();
        if (!first_lingers)
            begin("");
        make_plans(round << 32);
        epoch = check_now();
        check_broadcast(&epoch, sizeof epoch, 0);
        if (dole_is_manager(d))
            insert_plans(kind, serializers);
        int status = dole_finish(d), expected = DOLE_OK;
        for (int task = 0; task < TASKS; task++) {
            const plan *p = &plans[task];
            EXPECT(!p->runs ? DOLE_ERR_CANCELLED : p->fails ? DOLE_ERR_TASK : DOLE_OK);
            CHECK_EQ(board[ENDS + task] != 0, p->runs);
            if (!p->runs)
                continue;
            check_sound(task);
            if (p->fails)
                expected = DOLE_ERR_TASK;
            if (first_lingers && !p->may_wait_for_first) {
                CHECK_LE(board[ENDS + task], board[ENDS]);
                free_of_first++;
            }
        }
        CHECK_EQ(status, expected);
    }
    CHECK(check_ranks() < 3 || free_of_first > TASKS);
}

static void properties_hold_with_a_free_manager(void) {
    with_a_free_manager(random_rules_are_complete_sound_and_greedy);
}

SUITE(properties, CHECK_CASE(random_rules_are_complete_sound_and_greedy),
      CHECK_CASE(properties_hold_with_a_free_manager));
