/* The Unbalanced Tree Search by recursive spawn, beside the serial search. */
#include "harness.h"

#include "kernels/uts.h"

enum { USUAL_BOUND = 4096 };
static const double GOOD_EFFICIENCY = 0.9; /* 1.8 times the serial search, on two ranks */

static double serially(const void *problem) {
    const uts_tree *tree = problem;
    double start = start_clock();
    require(bench.rank != 0 || uts_count_serially(tree) == tree->nodes, "a wrong serial count");
    return stop_clock(start);
}

static double with_dole(const void *problem) {
    uts_search search = *(const uts_search *)problem;
    dole_distributor *d = create(NULL);
    ok(dole_register(d, "explore", uts_task, &search, &search.kind));
    int64_t nodes, tasks;
    double start = start_clock();
    ok(uts_count(d, &search, &nodes, &tasks));
    double seconds = stop_clock(start);
    require(!dole_is_manager(d) || nodes == search.tree->nodes, "a wrong count");
    ok(dole_destroy(&d));
    return seconds;
}

/* The same verdict as the best of five, without the runs that could not change it. */
static bool keeps_up(const uts_tree *tree, int64_t bound, double serial) {
    for (int round = 0; round < repeats(); round++)
        if (efficiency(serial, with_dole(&(uts_search){tree, bound, 0})) >= GOOD_EFFICIENCY)
            return true;
    return false;
}

static void compare(const void *tree) {
    contender field[] = {{"serial", serially, tree, 0},
                         {"dole", with_dole, &(uts_search){tree, USUAL_BOUND, 0}, 0}};
    race(field, COUNT_OF(field));
    double serial = field[0].best;
    figure(serial / field[1].best, "speedup");
    if (bench.smoke || efficiency(serial, field[1].best) < GOOD_EFFICIENCY)
        return;
    int64_t bound = USUAL_BOUND;
    while (bound > 1 && keeps_up(tree, bound / 2, serial))
        bound /= 2;
    figure((double)bound, "smallest_bound");
}

int main(int argc, char **argv) {
    const bench_case cases[] = {{"T1", compare, &UTS_T1}, {"T3", compare, &UTS_T3}};
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
