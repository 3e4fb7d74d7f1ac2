/* A rank runs the children that it has made first. Even if those go on for ever, on every rank,
 * work that goes before them must end. Here they are cancelled only once it has. */
#include "graphs.h"

#include <math.h>

enum { LINKS = 3, DEPTH = 4 };

static dole_kind step, tree, endless, in_a_guard;
static double give_up;

static int take_a_while(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    check_work(2e-3);
    for (int child = 0; number_in(input) > 0 && child < 2; child++)
        spawn(task, tree, number_in(input) - 1, NO_RULES);
    return 0;
}

static int take_a_step(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)input, (void)size, (void)user;
    check_work(2e-3);
    return 0;
}

static int go_round(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    if (check_now() > give_up)
        FAIL("the work that goes first has been starved");
    check_work(200e-6);
    dole_task_cancelled(task); /* so news comes while the rank has nothing on offer */
    spawn(task, endless, 0, NO_RULES);
    return 0;
}

static void enroll_kinds(const char *options) {
    begin(text("order=completion, %s", options));
    step = enroll(d, take_a_step, NULL);
    tree = enroll(d, take_a_while, NULL);
    endless = enroll(d, go_round, NULL);
    in_a_guard = upon_error(endless, echoes);
    give_up = check_now() + BOARD_PATIENCE_SECONDS;
}

/* Half of the loops lie inside something that stays on the rank that runs them. */
static void insert_loops(void) {
    for (int n = 0; n < 2 * check_ranks(); n++)
        insert(n % 2 ? in_a_guard : endless, 0, NO_RULES);
}

static int64_t a_chain(void) {
    dole_id last = insert(step, 0, NO_RULES);
    for (int link = 0; link < LINKS; link++)
        last = insert(step, 0, RULES(RULE(AFTER, last)));
    insert_loops();
    return 1 + LINKS;
}

static int64_t a_tree(void) {
    insert(tree, DEPTH, NO_RULES);
    insert_loops();
    return 1;
}

static int64_t an_urgent_task_that_comes_later(void) {
    insert_loops();
    CHECK_OK(dole_run(d, 1, 0.02));
    insert(step, 0, RULES(RULE(PRIORITY, 1)));
    return 1;
}

/* The manager starts no callback in a run that has a `timeout`. */
static void check_ends(const char *options, double timeout) {
    int64_t (*const works[])(void) = {a_chain, a_tree, an_urgent_task_that_comes_later};
    for (size_t n = 0; n < COUNT_OF(works); n++) {
        enroll_kinds(options);
        check_context = text("work %zu", n);
        if (dole_is_manager(d)) {
            dole_id first = insert(echoes, 0, NO_RULES);
            int64_t wanted = 1 + works[n](), all = wanted + 2 * check_ranks();
            for (const dole_result *r; wanted > 0;) {
                CHECK_OK(dole_run(d, 1, timeout));
                for (; (r = dole_next_result(d)); wanted--)
                    CHECK_EQ(r->status, DOLE_OK);
            }
            for (dole_id id = first; id < first + all; id++)
                CHECK_OK(dole_cancel(d, id));
        }
        CHECK_OK(dole_finish(d));
        for (int loop = 0; loop < 2 * check_ranks(); loop++)
            EXPECT(DOLE_ERR_CANCELLED);
    }
}

static void endless_loops_starve_nothing_that_goes_before_them(void) { check_ends("", INFINITY); }

static void nor_do_they_while_the_manager_runs_nothing(void) {
    check_ends("", 0);
    check_ends("manager_works=no", INFINITY);
}

/* A rank that has run dry takes a loop, and only then gets back the parts that others took. */
static void nor_the_part_of_their_own_race_that_would_win_it(void) {
    enum { MOST = 64, RACES = 8 };
    enroll_kinds("");
    const dole_kind round = when_all(KINDS(step, step, step));
    const dole_kind winners[] = {tree, then(KINDS(round, round, round, step))};
    for (size_t n = 0; n < RACES; n++) {
        dole_kind parts[MOST] = {winners[n % COUNT_OF(winners)]};
        size_t count = 1;
        while (count <= 2 * (size_t)check_ranks() && count < MOST)
            parts[count++] = endless;
        insert(when_any(parts, count), DEPTH, NO_RULES);
        CHECK_OK(dole_finish(d));
        EXPECT(DOLE_OK);
    }
}

static int count_leaves(dole_task *task, const void *input, size_t size, void *user) {
    board[CALLS] += number_in(input) == 0;
    return take_a_while(task, input, size, user);
}

/* Throughout the manager's run the same tree is first in line, though none has overtaken it. */
static void trees_that_overtake_nothing_go_on_when_the_manager_has_left(void) {
    enum { DEEP = 6 };
    if (check_ranks() == 1 || has_several_hosts())
        return;
    begin("");
    tree = enroll(d, count_leaves, NULL);
    const int trees = check_ranks() + 1;
    for (int n = 0; n < trees; n++)
        insert(tree, DEEP, NO_RULES);
    if (dole_is_manager(d)) {
        CHECK_OK(dole_run(d, trees, 0.2));
        AWAIT(board[CALLS] == trees << DEEP);
    }
    CHECK_OK(dole_finish(d));
    for (int n = 0; n < trees; n++)
        EXPECT(DOLE_OK);
}

static int count_round(dole_task *task, const void *input, size_t size, void *user) {
    board[CALLS]++;
    return go_round(task, input, size, user);
}

static void loops_that_gave_way_go_on_when_the_manager_has_left(void) {
    if (check_ranks() == 1)
        return;
    enroll_kinds("manager_works=no");
    endless = enroll(d, count_round, NULL);
    if (dole_is_manager(d)) {
        dole_id last = insert(echoes, 0, NO_RULES), first = last;
        for (int link = 0; link < LINKS; link++)
            last = insert(link + 1 < LINKS ? step : echoes, 0, RULES(RULE(AFTER, last)));
        for (int n = 0; n < check_ranks(); n++)
            insert(endless, 0, NO_RULES);
        CHECK_OK(dole_run(d, 1 + LINKS, INFINITY));
        while (board[CALLS] == 0)
            CHECK_OK(dole_run(d, 2 + LINKS, 0));
        const int64_t rounds = board[CALLS];
        AWAIT(board[CALLS] > rounds + 100);
        for (dole_id id = first; id <= last + check_ranks(); id++)
            CHECK_OK(dole_cancel(d, id));
    }
    CHECK_OK(dole_finish(d));
    for (int n = 0; n < 1 + LINKS + check_ranks(); n++)
        EXPECT(n <= LINKS ? DOLE_OK : DOLE_ERR_CANCELLED);
}

/* The manager may be in the earliest loop, and hold a task that the later ones keep waiting. */
static void a_task_between_endless_loops_runs(void) {
    if (check_ranks() == 1)
        return;
    enroll_kinds("");
    if (dole_is_manager(d)) {
        const dole_id first = insert(endless, 0, NO_RULES);
        insert(step, 0, RULES(RULE(AFTER, insert(step, 0, NO_RULES))));
        insert_loops();
        CHECK_OK(dole_run(d, 2, INFINITY));
        for (dole_id id = first; id < first + 3 + 2 * check_ranks(); id++)
            CHECK_OK(dole_cancel(d, id));
    }
    CHECK_OK(dole_finish(d));
    for (int n = 0; n < 3 + 2 * check_ranks(); n++)
        EXPECT(n < 2 ? DOLE_OK : DOLE_ERR_CANCELLED);
}

SUITE(overtaking, CHECK_CASE(endless_loops_starve_nothing_that_goes_before_them),
      CHECK_CASE(nor_do_they_while_the_manager_runs_nothing),
      CHECK_CASE(nor_the_part_of_their_own_race_that_would_win_it),
      CHECK_CASE(loops_that_gave_way_go_on_when_the_manager_has_left),
      CHECK_CASE(a_task_between_endless_loops_runs),
      CHECK_CASE(trees_that_overtake_nothing_go_on_when_the_manager_has_left));
