/* The best value: dole_best_reset, dole_best_offer and dole_best. */
#include "forms.h"

static dole_distributor *searching;

static void it_is_the_lowest_offer_and_starts_at_infinity(void) {
    dole_distributor *d;
    CHECK_OK(dole_create(MPI_COMM_SELF, NULL, &d));
    CHECK(dole_best(d) == INFINITY);
    const struct {
        double offer, best;
    } steps[] = {{NAN, INFINITY}, {1e300, 1e300},   {2.5, 2.5},    {3, 2.5},
                 {-NAN, 2.5},     {5e-324, 5e-324}, {0, 0},        {-1, -1},
                 {-0.5, -1},      {-1e300, -1e300}, {NAN, -1e300}, {-INFINITY, -INFINITY}};
    for (size_t n = 0; n < COUNT_OF(steps); n++) {
        dole_best_offer(d, steps[n].offer);
        CHECK(dole_best(d) == steps[n].best);
    }
    CHECK(dole_best(shared("")) != -INFINITY);
    destroy(d);
}

static double score(int64_t index) { return (double)(mix((uint64_t)index) % 100000) - 50000.5; }

static int offer_score(int64_t index) {
    dole_best_offer(searching, score(index));
    CHECK(dole_best(searching) <= score(index));
    return 0;
}

static void all_ranks_agree_after_work_of_any_form(void) {
    enum { COUNT = 2000 };
    double lowest = INFINITY;
    for (int64_t i = 0; i < COUNT; i++)
        lowest = fmin(lowest, score(i));
    for (form how = 0; how < FORMS; how++) {
        check_context = form_names[how];
        searching = shared("");
        CHECK_OK(dole_best_reset(searching, INFINITY));
        CHECK(dole_best(searching) == INFINITY);
        CHECK_OK(run_items(searching, how, COUNT, 8, offer_score));
        CHECK(dole_best(searching) == lowest);
    }
}

static int offer_and_fail(int64_t index) {
    dole_best_offer(searching, -7);
    return 1 + (int)index;
}

static void offers_count_from_outside_callbacks_and_from_those_that_fail(void) {
    dole_distributor *d = searching = shared("");
    CHECK_OK(dole_best_reset(d, 100));
    dole_best_offer(d, 50 - check_rank());
    CHECK_OK(dole_finish(d));
    CHECK(dole_best(d) == 51 - check_ranks());
    dole_best_offer(d, 10 + check_rank());
    CHECK_OK(dole_for(d, 0, 0, mix_index, NULL, 0, NULL));
    CHECK(dole_best(d) == 10);
    CHECK_STATUS(run_items(d, BY_INDEX, 1, 8, offer_and_fail), DOLE_ERR_TASK, "");
    CHECK(dole_best(d) == -7);
}

static void an_offer_that_is_on_its_way_does_not_outlive_a_reset(void) {
    dole_distributor *d = shared("");
    for (int round = 0; round < 20; round++) {
        if (round % check_ranks() == check_rank())
            dole_best_offer(d, -1000);
        CHECK_OK(dole_best_reset(d, round));
        CHECK(dole_best(d) == round);
        CHECK_OK(dole_finish(d));
        CHECK(dole_best(d) == round);
        check_barrier();
    }
}

static void a_reset_that_ranks_disagree_on_changes_nothing(void) {
    dole_distributor *d = shared("");
    CHECK_OK(dole_best_reset(d, 3));
    if (check_ranks() > 1)
        CHECK_ALL(dole_best_reset(d, is_last_rank()), DOLE_ERR_ARGUMENT, "value");
    CHECK(dole_best(d) == 3);
}

/* Twice round the ranks, each lowers the value by one when it has heard the last one's offer. */
static int pass_the_baton(int64_t index) {
    (void)index;
    for (int turn = check_rank(); turn < 2 * check_ranks(); turn += check_ranks()) {
        AWAIT(dole_best(searching) == -turn);
        dole_best_offer(searching, -turn - 1);
    }
    AWAIT(dole_best(searching) == -2 * check_ranks());
    return 0;
}

static int pass_the_baton_in_a_task(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)input, (void)size, (void)user;
    return pass_the_baton(0);
}

static void long_callbacks_hear_each_other(void) {
    const form forms[] = {BY_INDEX, IN_PLACE};
    dole_distributor *d = searching = shared("schedule=static");
    for (size_t n = 0; n < COUNT_OF(forms); n++) {
        CHECK_OK(dole_best_reset(d, 0));
        CHECK_OK(run_items(d, forms[n], check_ranks(), 8, pass_the_baton));
    }
    CHECK_OK(dole_best_reset(d, 0));
    dole_kind kind = enroll(d, pass_the_baton_in_a_task, NULL);
    for (int rank = 0; dole_is_manager(d) && rank < check_ranks(); rank++)
        CHECK_OK(
            dole_insert_with(d, kind, NULL, 0, &(dole_rule){DOLE_RULE_ON_RANK, rank}, 1, NULL));
    CHECK_OK(dole_finish(d));
    while (dole_next_result(d)) {
    }
}

enum { FEW_CALLBACKS = 8 };

/* Ranks keep in step, so that a count of callbacks means the same under any load. */
static int look_once(int64_t index) {
    int step = (int)(index / check_ranks());
    if (step == 1 && is_last_rank())
        dole_best_offer(searching, 1);
    check_work(2e-3);
    CHECK(dole_best(searching) == 1 || step <= FEW_CALLBACKS);
    board[0]++;
    BOARD_AWAIT(0, (step + 1) * check_ranks());
    return 0;
}

static void an_offer_reaches_every_busy_rank_within_a_few_callbacks(void) {
    searching = shared("schedule=static, chunk=1");
    CHECK_OK(dole_best_reset(searching, 2));
    CHECK_OK(run_items(searching, BY_INDEX, (FEW_CALLBACKS + 2) * check_ranks(), 8, look_once));
}

SUITE(best, CHECK_CASE(it_is_the_lowest_offer_and_starts_at_infinity),
      CHECK_CASE(all_ranks_agree_after_work_of_any_form),
      CHECK_CASE(offers_count_from_outside_callbacks_and_from_those_that_fail),
      CHECK_CASE(an_offer_that_is_on_its_way_does_not_outlive_a_reset),
      CHECK_CASE(a_reset_that_ranks_disagree_on_changes_nothing),
      CHECK_CASE(long_callbacks_hear_each_other),
      CHECK_CASE(an_offer_reaches_every_busy_rank_within_a_few_callbacks));
