/* The Unbalanced Tree Search by recursive spawn, beside the serial search. */
#include "harness.h"

#include "kernels/uts.h"

/* Every rank searches the whole tree. One that only waited would spin in MPI, which can slow the
 * search on a virtual machine, and flatter Dole. */
static double serially(const void *problem) {
    const uts_tree *tree = problem;
    double start = start_clock();
    require(uts_count_serially(tree) == tree->nodes, "a wrong serial count");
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

static void compare(const void *tree) {
    contender field[] = {{"serial", serially, tree, 0},
                         {"4096", with_dole, &(uts_search){tree, 4096, 0}, 0},
                         {"64", with_dole, &(uts_search){tree, 64, 0}, 0}};
    int count = bench.smoke ? 2 : COUNT_OF(field); /* the trees have no smaller size */
    race(field, count);
    for (int i = 1; i < count; i++)
        figure(field[0].best / field[i].best, "%s.speedup", field[i].name);
}

int main(int argc, char **argv) {
    const bench_case cases[] = {{"T1", compare, &UTS_T1}, {"T3", compare, &UTS_T3}};
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
