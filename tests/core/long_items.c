/* A long callback holds up nobody else. Here it lasts until the others have done their part, so a
 * fault shows as a wait that never ends, however loaded the machine is. */
#include "forms.h"

enum { STARTED, ENDED, STALLED, ENDED_BY_MATE, MISPLACED };

/* Two hosts may answer one request at the same moment, and a rank that ends early may take the item
 * of one that ends late. Nobody can mend that in time, so a form gets a few tries. */
static int wait_for_the_whole_round(int64_t index) {
    (void)index;
    int round = board[STARTED]++ / check_ranks();
    double give_up = check_now() + 2;
    check_work(20e-3);
    while (board[STARTED] < (round + 1) * check_ranks() && !board[MISPLACED]) {
        board[MISPLACED] |= check_now() > give_up;
        check_work(1e-3);
    }
    return 0;
}

static void each_rank_gets_its_one_or_two_long_items(void) {
    enum { TRIES = 4 };
    const form forms[] = {BY_INDEX, BY_RANGE, IN_PLACE, AS_TASKS, AS_MANY_TASKS, OWNED};
    for (size_t n = 0; n < COUNT_OF(forms); n++)
        for (int each = 1, tries = 0; each <= 2; each += !check_max(board[MISPLACED])) {
            check_context = text("%s, %d a rank", form_names[forms[n]], each);
            CHECK_LE(tries++, TRIES);
            CHECK_OK(
                run_items(shared(""), forms[n], each * check_ranks(), 8, wait_for_the_whole_round));
        }
}

static struct { int rank, callbacks_before, others_needed, tries_left; } stall;
static double short_seconds;

static int stall_once(int64_t index) {
    (void)index;
    if (check_rank() == stall.rank && stall.callbacks_before-- == 0) {
        board[STALLED] = 1;
        double give_up = check_now() + (stall.tries_left ? 2 : BOARD_PATIENCE_SECONDS);
        while (board[ENDED] < stall.others_needed && check_now() < give_up)
            check_work(1e-3);
        board[MISPLACED] = board[ENDED] < stall.others_needed;
        if (!stall.tries_left)
            CHECK_GE(board[ENDED], stall.others_needed);
    }
    check_work(board[STALLED] ? short_seconds : 2e-3);
    board[ENDED]++;
    return 0;
}

/* What only the stalled rank can reach may wait for it: its share if it has no mate, and the items
 * that it owns. A manager may also decline to work, and then nothing stalls. A rank that loses its
 * core just after asking is answered by several hosts, whose gifts may then wait for it. */
static void check_stall(form how, size_t bytes, int rank, int callbacks_before) {
    int count = 50 * check_ranks();
    shared(""); /* which shows the hosts */
    bool keeps_its_share = !has_mate(rank) || how == OWNED;
    /* A rank holds only so many unjoined values for each second that it has computed. */
    short_seconds = 200e-6 + (how == AS_A_REDUCTION ? (double)bytes * 32e-9 : 0);
    stall.rank = rank;
    stall.others_needed = keeps_its_share ? (count - 50) * 9 / 10 : count * 9 / 10;
    check_context = text("%s of %zu bytes, with rank %d stalled after %d callbacks",
                         form_names[how], bytes, rank, callbacks_before);
    stall.tries_left = has_several_hosts() ? 4 : 0;
    do {
        stall.callbacks_before = callbacks_before;
        CHECK_OK(run_items(shared(""), how, count, bytes, stall_once));
    } while (check_max(board[MISPLACED]) && stall.tries_left--);
}

static const form stalling[] = {BY_INDEX, AS_A_REDUCTION, AS_TASKS, AS_MANY_TASKS, OWNED};

static void the_others_go_on_during_a_long_callback(void) {
    for (size_t n = 0; n < COUNT_OF(stalling); n++) {
        check_stall(stalling[n], 16, 0, n % 2 ? 0 : 3);
        check_stall(stalling[n], 16, check_ranks() - 1, n % 2 ? 3 : 0);
        check_stall(stalling[n], n % 2 ? 30000 : 100000, 0, n % 2 ? 3 : 0);
    }
    check_stall(BY_INDEX, 30000, check_ranks() - 1, 3);
    check_stall(AS_TASKS, 100000, check_ranks() - 1, 3);
}

static void they_do_on_every_rank_and_at_every_size(void) {
    const size_t sizes[] = {16, 1000, 8192, 30000, 100000};
    for (size_t n = 0; n < COUNT_OF(stalling); n++)
        for (size_t s = 0; s < COUNT_OF(sizes); s++)
            for (int rank = 0; rank < check_ranks(); rank++)
                for (int before = 0; before <= 3; before += 3)
                    check_stall(stalling[n], sizes[s], rank, before);
}

enum { SHORT_TASKS = 60000 };

/* Now and then a task of the last rank lasts until its mate has run some. The ranks that could
 * finish the work in its place dawdle meanwhile. */
static int be_slow_now_and_then(int64_t index) {
    int mate = check_ranks() - 2;
    if (is_last_rank() && mix((uint64_t)index) % 200 == 0 && board[ENDED] < SHORT_TASKS / 2) {
        int before = board[ENDED_BY_MATE];
        board[STALLED] = 1;
        BOARD_AWAIT(ENDED_BY_MATE, before + 500);
        board[STALLED] = 0;
    }
    if (check_rank() < mate && board[STALLED])
        check_work(1e-3);
    board[ENDED_BY_MATE] += check_rank() == mate;
    board[ENDED]++;
    return 0;
}

static void a_slow_task_never_idles_its_host(void) {
    const form forms[] = {AS_MANY_TASKS, AS_A_BULK};
    dole_distributor *d = shared("");
    for (size_t n = 0; n < COUNT_OF(forms) && has_mate(check_ranks() - 1); n++) {
        check_context = form_names[forms[n]];
        board_clear();
        CHECK_OK(run_items(d, forms[n], SHORT_TASKS, 8, be_slow_now_and_then));
    }
}

SUITE(long_items, CHECK_CASE(each_rank_gets_its_one_or_two_long_items),
      CHECK_CASE(the_others_go_on_during_a_long_callback),
      CHECK_LONG_CASE(they_do_on_every_rank_and_at_every_size),
      CHECK_CASE(a_slow_task_never_idles_its_host));
