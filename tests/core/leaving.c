/* One rank that cannot go on: dole_refuse and dole_abandon. */
#include "core.h"

#define OR_REFUSE(call)                                                                            \
    CHECK_ALL(check_rank() == refuser ? dole_refuse(d, DOLE_ERR_IO, "no %s mesh") : (call),        \
              DOLE_ERR_IO, "no %s mesh")

static void refusing_stands_in_for_any_collective(void) {
    dole_distributor *d = shared("");
    uint64_t values[4] = {0};
    dole_kind kind;
    for (int refuser = 0; refuser < check_ranks(); refuser += check_ranks() / 2 + 1) {
        OR_REFUSE(dole_set_options(d, "retries=1"));
        OR_REFUSE(dole_for(d, 0, 4, mix_index, NULL, 8, values));
        OR_REFUSE(dole_reduce(d, 0, 4, 0, sum_mixes, add, NULL, 8, values));
        OR_REFUSE(dole_loop_begin(d, 0, 4));
        OR_REFUSE(dole_register(d, "refused", echo, NULL, &kind));
        OR_REFUSE(dole_finish(d));
        OR_REFUSE(dole_destroy(&d));
        CHECK_EQ(values[0], 0);

        CHECK_OK(dole_loop_begin(d, 0, 100));
        for (int64_t begin, end; check_rank() != refuser && dole_loop_next(d, &begin, &end);) {
        }
        OR_REFUSE(dole_loop_end(d, 0));
        check_works(d);
    }
}

static void refusing_needs_an_error_status(void) {
    dole_distributor *d = shared("");
    const int not_errors[] = {DOLE_OK, DOLE_DROPPED, 11};
    for (size_t i = 0; i < COUNT_OF(not_errors); i++)
        CHECK_ALL(is_last_rank() ? dole_refuse(d, not_errors[i], "x") : dole_finish(d),
                  DOLE_ERR_ARGUMENT, "status");
}

static void tasks_survive_a_refused_finish(void) {
    dole_distributor *d = shared("");
    int refuser = check_ranks() - 1;
    dole_id first = insert_numbers(d, enroll(d, echo, NULL), 2000);
    OR_REFUSE(dole_finish(d));
    CHECK_OK(dole_finish(d));
    CHECK_EQ(dole_outstanding(d), dole_is_manager(d) ? 2000 : 0);
    for (const dole_result *r; (r = dole_next_result(d));)
        CHECK(r->status == DOLE_OK && number_in(r->bytes) == r->id - first);
}

static void abandon(dole_distributor *d) {
    CHECK_OK(dole_abandon(&d));
    CHECK(!d);
}

static void every_rank_may_abandon(void) { abandon(create(NULL)); }

typedef enum { IN_A_LOOP, IN_AN_ITERATOR, IN_FINISH, IN_ENDLESS_TASKS } activity;

/* Leaves the manager's host no moment to wait in. */
static int spawn_itself(dole_task *task, const void *input, size_t size, void *kind) {
    return dole_task_spawn(task, *(dole_kind *)kind, input, size, NULL, 0, NULL);
}

static int carry_on(dole_distributor *d, activity doing, dole_kind kind) {
    if (doing == IN_A_LOOP)
        return dole_for(d, 0, 100, mix_index, NULL, 8, NULL);
    if (doing >= IN_FINISH) {
        insert_numbers(d, kind, 1000);
        return dole_finish(d);
    }
    for (int64_t begin, end; dole_loop_next(d, &begin, &end);)
        check_sleep(1e-3);
    return dole_loop_end(d, 0);
}

static void check_others_are_told(int leaver, activity doing, bool others_linger) {
    dole_distributor *d = create("schedule=dynamic");
    dole_kind kind = enroll(d, doing == IN_ENDLESS_TASKS ? spawn_itself : echo, &kind);
    if (doing == IN_AN_ITERATOR)
        CHECK_OK(dole_loop_begin(d, 0, INT64_MAX));
    check_barrier(); /* Or they might hear of it in the calls above. */
    if (check_rank() == leaver) {
        abandon(d);
    } else {
        const char *who = check_context = text("rank %d", leaver);
        CHECK_STATUS(carry_on(d, doing, kind), DOLE_ERR_STATE, who);
        CHECK_STATUS(dole_set_options(d, ""), DOLE_ERR_STATE, who);
    }
    if (others_linger)
        check_barrier();
    if (check_rank() != leaver)
        destroy(d);
}

static void the_others_are_told_of_a_rank_that_abandons(void) {
    for (activity doing = IN_A_LOOP; doing <= IN_ENDLESS_TASKS; doing++) {
        check_others_are_told(0, doing, false);
        check_others_are_told(check_ranks() - 1, doing, false);
    }
}

static void a_rank_that_abandons_does_not_wait_for_ever(void) {
    check_others_are_told(check_ranks() - 1, IN_FINISH, true);
    check_works(shared(""));
}

/* Ranks are ready for a group when they hear, and a manager on another host has yet to hear. */
static void a_group_that_is_forming_breaks_up_when_a_rank_abandons(void) {
    if (check_ranks() < 3)
        return;
    board_clear();
    dole_distributor *d = create("manager_works=yes");
    dole_kind kind = enroll(d, echo, NULL);
    const dole_rule all_but_one = {DOLE_RULE_RANKS, check_ranks() - 1};
    const char *who = text("rank %d has abandoned", check_ranks() - 1);
    if (is_last_rank()) {
        BOARD_AWAIT(0, 1);
        abandon(d);
        board[0] = 2;
    } else if (dole_is_manager(d)) {
        for (int n = 0; n < 10; n++, check_sleep(0.02))
            CHECK_OK(dole_insert_with(d, kind, NULL, 0, &all_but_one, 1, NULL));
        board[0] = 1;
        BOARD_AWAIT(0, 2);
        check_sleep(0.05);
        CHECK_STATUS(dole_run(d, 10, INFINITY), DOLE_ERR_STATE, who);
    } else {
        CHECK_STATUS(dole_finish(d), DOLE_ERR_STATE, who);
    }
    check_barrier();
    if (!is_last_rank())
        destroy(d);
}

SUITE(leaving, CHECK_CASE(refusing_stands_in_for_any_collective),
      CHECK_CASE(refusing_needs_an_error_status), CHECK_CASE(tasks_survive_a_refused_finish),
      CHECK_CASE(every_rank_may_abandon), CHECK_CASE(the_others_are_told_of_a_rank_that_abandons),
      CHECK_CASE(a_group_that_is_forming_breaks_up_when_a_rank_abandons),
      CHECK_LONG_CASE(a_rank_that_abandons_does_not_wait_for_ever));
