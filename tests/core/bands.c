/* A few costly items among many free ones are shared by all ranks, wherever they lie. The test
 * counts who ran them, since a clock would only measure the machine's load. */
#include "forms.h"

enum { ITEMS = 24000, FAIR_SHARE = 40, LATER_CALLS = 8 };
/* One host of two ranks among four would run twice the fair share on each. */
enum { GENEROUS_SHARE = FAIR_SHARE * 5 / 4, MOST_SHARE = FAIR_SHARE * 7 / 4 };

typedef enum { FIRST, INSIDE, LAST, SCATTERED, TWO_BANDS, SHAPES } shape;
static const char *const shape_names[SHAPES] = {"first", "inside", "last", "scattered",
                                                "in two bands"};

static bool is_costly[ITEMS + FORMS * SHAPES];
static int64_t share;
static bool waits_for_late_ranks;

/* Returns the number of items, which differs so that Dole has seen none of these loops before. */
static int64_t lay_out(form how, shape where, int64_t shift) {
    int64_t count = ITEMS + (int64_t)how * SHAPES + where, costly = FAIR_SHARE * check_ranks();
    memset(is_costly, 0, sizeof is_costly);
    for (int64_t n = 0; n < costly; n++) {
        const int64_t places[SHAPES] = {
            [FIRST] = n + shift,
            [INSIDE] = count * 3 / 8 + n + shift,
            [LAST] = count - 1 - n - shift,
            [SCATTERED] = count / costly * n + (int64_t)(mix((uint64_t)n) % (count / costly)),
            [TWO_BANDS] = count * (n % 2 ? 1 : 7) / 11 + n / 2 + shift};
        is_costly[places[where]] = true;
    }
    check_context = text("%s, costly items %s", form_names[how], shape_names[where]);
    share = 0;
    return count;
}

static int item(int64_t index) {
    if (!is_costly[index])
        return 0;
    share++;
    if (waits_for_late_ranks)
        CHECK_LE(share, MOST_SHARE);
    check_work(waits_for_late_ranks && share > GENEROUS_SHARE ? 40e-3 * (share - GENEROUS_SHARE)
                                                              : 1e-3);
    return 0;
}

/* A rank that has had plenty slows ever more, which gives the others seconds to take the rest. */
static void check_first_call(form how, shape where) {
    waits_for_late_ranks = true;
    CHECK_OK(run_items(shared(""), how, lay_out(how, where, 0), 8, item));
    CHECK_EQ(check_sum(share), FAIR_SHARE * check_ranks());
}

/* A range that has begun cannot be shared, so these forms must learn where the cost lies. What a
 * call learns on a loaded machine may be wrong, so they get several. */
static void check_later_calls(form how, shape where) {
    waits_for_late_ranks = false;
    int64_t largest = INT64_MAX;
    for (int call = 0; call < 2 || (call <= LATER_CALLS && largest > MOST_SHARE); call++) {
        CHECK_OK(run_items(shared(""), how, lay_out(how, where, 3 * call), 8, item));
        largest = check_max(share);
    }
    CHECK_LE(largest, MOST_SHARE);
}

static void indices_and_tasks_are_shared_at_the_first_call(void) {
    for (shape where = 0; where < SHAPES; where++) {
        check_first_call(BY_INDEX, where);
        check_first_call(where % 2 ? AS_TASKS : AS_MANY_TASKS, where);
    }
    check_first_call(AS_A_BULK, FIRST);
    check_first_call(OWNED, INSIDE);
    check_first_call(OWNED, TWO_BANDS);
}

static const form learners[] = {BY_RANGE, AS_A_REDUCTION, IN_PLACE, WITH_OUTPUTS, OWNED_RANGES};

static void ranges_are_shared_at_later_calls(void) {
    const shape shapes[COUNT_OF(learners)] = {INSIDE, FIRST, TWO_BANDS, LAST, INSIDE};
    for (size_t n = 0; n < COUNT_OF(learners); n++)
        check_later_calls(learners[n], shapes[n]);
}

static void every_shape_is_shared_in_every_form(void) {
    const form quick[] = {BY_INDEX, AS_TASKS, AS_MANY_TASKS, AS_A_BULK, OWNED};
    for (shape where = 0; where < SHAPES; where++) {
        for (size_t n = 0; n < COUNT_OF(quick); n++)
            check_first_call(quick[n], where);
        for (size_t n = 0; n < COUNT_OF(learners); n++)
            check_later_calls(learners[n], where);
    }
}

/* What the last call measured is wrong each time, and must be corrected within the call. */
static void a_front_is_followed_from_owner_to_owner(void) {
    waits_for_late_ranks = true;
    for (int owner = 0; owner < check_ranks(); owner++) {
        int64_t count = lay_out(OWNED, FIRST, ITEMS / check_ranks() * owner + 1000);
        CHECK_OK(run_items(shared(""), OWNED, count, 64, item));
    }
}

SUITE(bands, CHECK_CASE(indices_and_tasks_are_shared_at_the_first_call),
      CHECK_CASE(ranges_are_shared_at_later_calls),
      CHECK_CASE(a_front_is_followed_from_owner_to_owner),
      CHECK_LONG_CASE(every_shape_is_shared_in_every_form));
