/* Bad rules and definitions are refused, with their cause, and change nothing. */
#include "graphs.h"

#define REFUSED(call, part) CHECK_STATUS(call, DOLE_ERR_ARGUMENT, part)

static void bad_rules_are_refused_at_insertion(void) {
    begin("");
    dole_serializer file = serializer(1);
    dole_id first = insert(echoes, 1, NO_RULES), id = -5;
    const struct {
        dole_rule rule;
        const char *cause;
    } bad[] = {
        {{0, 0}, "DOLE_RULE_"},
        {{DOLE_RULE_RANKS + 1, 1}, "DOLE_RULE_"},
        {RULE(AFTER, first + 1), "no earlier task"},
        {RULE(INPUT, -1), "no earlier task"},
        {RULE(NOT_WITH, file), "a serializer"},
        {RULE(AFTER, echoes), "a kind"},
        {RULE(SHARED, first), "dole_serializer_create"},
        {RULE(EXCLUSIVE, echoes), "a kind"},
        {RULE(IN_ORDER, file + 1), "not defined"},
        {RULE(ON_RANK, check_ranks()), "no such rank"},
        {RULE(ON_RANK, -1), "no such rank"},
        {RULE(RANKS, 0), "that many ranks"},
        {RULE(RANKS, check_ranks() + 1), "that many ranks"},
    };
    dole_rule turn = RULE(IN_ORDER, file);
    if (dole_is_manager(d)) {
        for (size_t n = 0; n < COUNT_OF(bad); n++)
            REFUSED(dole_insert_with(d, counts, NULL, 0, RULES(turn, bad[n].rule), &id),
                    bad[n].cause);
        REFUSED(dole_insert_with(d, counts, NULL, 0, NULL, 1, &id), "");
        REFUSED(dole_insert_with(d, (dole_kind)file, NULL, 0, RULES(turn), &id), "not a kind");
        CHECK_EQ(dole_outstanding(d), 1);
        CHECK_OK(dole_run(d, 1, INFINITY));
        EXPECT_NUMBERS(1);
        CHECK_STATUS(dole_insert_with(d, counts, NULL, 0, RULES(turn, RULE(INPUT, first)), &id),
                     DOLE_ERR_STATE, "yielded");
        CHECK_EQ(id, -5);
        CHECK_EQ(insert(counts, 0, RULES(turn)), first + 1);
    } else {
        CHECK_STATUS(dole_insert_with(d, counts, NULL, 0, RULES(turn), &id), DOLE_ERR_STATE,
                     "manager");
    }
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS(0);
}

static void bad_definitions_are_refused_at_once(void) {
    begin("");
    dole_serializer made;
    dole_kind before = then(KINDS(echoes)), kind;
    REFUSED(dole_serializer_create(d, 0, &made), "at least 1");
    REFUSED(dole_serializer_create(d, 1, NULL), "");
    REFUSED(dole_then(d, &echoes, 0, &kind), "at least one");
    REFUSED(dole_then(d, NULL, 2, &kind), "");
    REFUSED(dole_then(d, KINDS(echoes), NULL), "");
    REFUSED(dole_when_all(d, KINDS(echoes, 0), &kind), "not a kind");
    REFUSED(dole_when_any(d, KINDS(before + 1), &kind), "not defined");
    REFUSED(dole_upon_error(d, echoes, -1, &kind), "not a kind");
    REFUSED(dole_bulk(d, echoes, -1, &kind), "0 or more");
    REFUSED(dole_bulk(d, echoes, INT64_MAX, &kind), "limit");
    REFUSED(dole_constrain(d, echoes, RULES(RULE(AFTER, 0)), &kind), "cannot name a task");
    CHECK_EQ(then(KINDS(echoes)), before + 1);
}

static int spawn_badly(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    dole_id id = -5;
    REFUSED(dole_task_spawn(task, 0, input, size, NO_RULES, &id), "not a kind");
    REFUSED(dole_task_spawn(task, echoes, NULL, 1, NO_RULES, &id), "");
    REFUSED(dole_task_spawn(task, echoes, input, size, RULES(RULE(AFTER, 0)), &id), "sibling");
    REFUSED(dole_task_spawn(task, echoes, input, size, RULES(RULE(ON_RANK, -1)), &id), "rank");
    CHECK_OK(dole_task_spawn(task, increments, input, size, NO_RULES, &id));
    CHECK_EQ(id, 0);
    return 0;
}

static void a_refused_spawn_leaves_no_child(void) {
    begin("");
    insert(enroll(d, spawn_badly, NULL), 1, NO_RULES);
    CHECK_OK(dole_finish(d));
    EXPECT_NUMBERS(2);
}

static int spawn_kind(dole_task *task, const void *input, size_t size, void *kind) {
    return dole_task_spawn(task, *(dole_kind *)kind, input, size, NO_RULES, NULL);
}

static void a_child_that_only_a_worker_has_defined_fails_its_parent(void) {
    if (!begin_with_two_workers())
        return;
    static dole_kind child;
    dole_kind parent = enroll(d, spawn_kind, &child);
    if (!dole_is_manager(d))
        child = then(KINDS(echoes));
    insert(parent, 0, RULES(RULE(ON_RANK, 1)));
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "same definitions");
    if (dole_is_manager(d)) {
        CHECK_CONTAINS(EXPECT(DOLE_ERR_ARGUMENT)->message, "same definitions");
        then(KINDS(echoes));
    }
}

SUITE(refusals, CHECK_CASE(bad_rules_are_refused_at_insertion),
      CHECK_CASE(bad_definitions_are_refused_at_once), CHECK_CASE(a_refused_spawn_leaves_no_child),
      CHECK_CASE(a_child_that_only_a_worker_has_defined_fails_its_parent));
