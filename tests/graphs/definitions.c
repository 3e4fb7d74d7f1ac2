/* The manager's definitions are the ones that run, whatever the other ranks have defined. */
#include "graphs.h"

enum { COUNT = 24, INSIDE = FIRST_FREE_COUNTER };

/* Slow enough for every rank to get some. */
static int increment_slowly(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    check_work(500e-6);
    return give(task, number_in(input) + 1);
}

static int spawn_one(dole_task *task, const void *input, size_t size, void *kind) {
    check_work(500e-6);
    return dole_task_spawn(task, *(dole_kind *)kind, input, size, NO_RULES, NULL);
}

static void check_adds(dole_kind kind, int64_t amount) {
    for (int n = 0; n < COUNT; n++)
        insert(kind, n, NO_RULES);
    CHECK_OK(dole_finish(d));
    for (int n = 0; n < COUNT; n++)
        EXPECT_NUMBERS(n + amount);
}

static void workers_need_no_definitions(void) {
    begin_own(create("order=insertion"));
    dole_kind step = enroll(d, increment_slowly, NULL), kind = 0;
    /* They are in dole_finish before there is anything to know. */
    muster(d, echoes);
    if (dole_is_manager(d))
        kind = then(KINDS(step, upon_error(fails, when_any(KINDS(step))), bulk(step, 1)));
    check_adds(kind, 3);
    end_own();
}

static void a_worker_that_has_defined_another_kind_runs_the_managers(void) {
    begin_own(create("order=insertion"));
    static dole_kind outer;
    dole_kind step = enroll(d, increment_slowly, NULL), parent = enroll(d, spawn_one, &outer);
    bool differs = is_last_rank() && !dole_is_manager(d);
    dole_kind inner = differs ? then(KINDS(step, echoes)) : then(KINDS(step, step));
    outer = then(KINDS(inner, step)); /* The same words everywhere, with another meaning. */
    check_adds(inner, 2);
    check_adds(outer, 3);
    check_adds(parent, 3);
    check_adds(bulk(step, differs ? 2 : 1), 1);
    end_own();
}

static int be_alone(dole_task *task, const void *input, size_t size, void *user) {
    CHECK_EQ(++board[INSIDE], 1);
    int code = increment_slowly(task, input, size, user);
    board[INSIDE]--;
    return code;
}

static void so_does_one_whose_rules_or_places_differ(void) {
    begin_own(create("order=insertion"));
    static dole_kind child;
    dole_kind step = enroll(d, be_alone, NULL), parent = enroll(d, spawn_one, &child);
    dole_rule place = RULE(SHARED, serializer(dole_is_manager(d) ? 1 : 100));
    child = then(KINDS(echoes, constrain(step, &place, dole_is_manager(d))));
    check_adds(child, 1);
    check_adds(parent, 1);
    child = constrain(step, RULES(place));
    check_adds(parent, 1);
    end_own();
}

SUITE(definitions, CHECK_CASE(workers_need_no_definitions),
      CHECK_CASE(a_worker_that_has_defined_another_kind_runs_the_managers),
      CHECK_CASE(so_does_one_whose_rules_or_places_differ));
