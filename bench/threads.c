/* Even work that a dozen OpenMP threads share inside each range, beside equal blocks. Items sleep,
 * so that the threads need no cores. The blocks gather nothing. */
#include "loop_methods.h"

enum { THREADS = 12, LATER_CALLS = 2 };
static const double ITEM_SECONDS = 5e-3;

static int64_t items_each(void) { return THREADS * sized(60); }

/* The two arrays may be the same. */
static int answer_items(int64_t count, const void *indices, void *results, void *user) {
    (void)user;
#pragma omp parallel for num_threads(THREADS)
    for (int64_t i = 0; i < count; i++) {
        nap(ITEM_SECONDS);
        ((uint64_t *)results)[i] = answer_for(((const int64_t *)indices)[i]);
    }
    return 0;
}

static int answer_range(int64_t begin, int64_t end, void *results, void *user) {
    for (int64_t i = begin; i < end; i++)
        ((int64_t *)results)[i - begin] = i;
    return answer_items(end - begin, results, results, user);
}

static double by_range(const loop *l) {
    double start = start_clock();
    ok(dole_for_range(l->d, 0, l->load.count, answer_range, NULL, sizeof *l->results, l->results));
    return finish_loop(l, start);
}

static double in_place(const loop *l) {
    double start = start_clock();
    ok(dole_loop_gather(l->d, sizeof *l->results, l->results));
    ok(dole_loop_begin(l->d, 0, l->load.count));
    for (int64_t begin, end; dole_loop_next(l->d, &begin, &end);)
        answer_range(begin, end, l->results + begin, NULL);
    ok(dole_loop_end(l->d, 0));
    return finish_loop(l, start);
}

static double on_own_items(const loop *l, bool balanced) {
    for (int64_t i = 0; i < items_each(); i++)
        l->results[i] = (uint64_t)(bench.rank * items_each() + i);
    double start = start_clock();
    if (balanced)
        ok(dole_balance_range(l->d, items_each(), l->results, sizeof *l->results, answer_items,
                              NULL, sizeof *l->results, l->results));
    else
        answer_items(items_each(), l->results, l->results, NULL);
    double seconds = stop_clock(start);
    for (int64_t i = 0; i < items_each(); i++)
        require(l->results[i] == answer_for(bench.rank * items_each() + i), "a result is wrong");
    return seconds;
}

static double owned(const loop *l) { return on_own_items(l, true); }

typedef struct {
    double (*run)(const loop *);
} form;

static void compare(const void *argument) {
    const form *f = argument;
    require(sched_setaffinity(0, sizeof bench.allowed, &bench.allowed) == 0, "cannot unbind");
    loop l = open_loop((workload){items_each() * bench.ranks, ITEM_SECONDS, NULL, nap});
    l.everywhere = true;
    answer_range(0, THREADS, l.results, NULL); /* starts the threads */
    double blocks = on_own_items(&l, false), later = 0;
    figure(blocks / f->run(&l), "first/blocks");
    for (int call = 0; call < LATER_CALLS; call++)
        later += f->run(&l) / LATER_CALLS;
    figure(blocks / later, "later/blocks");
    close_loop(&l);
}

int main(int argc, char **argv) {
    const bench_case cases[] = {{"range", compare, &(form){by_range}},
                                {"in_place", compare, &(form){in_place}},
                                {"owned", compare, &(form){owned}}};
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
