/* Cells that ranks own, beside a local loop and a planned MPI_Alltoallv. */
#include "owned_methods.h"

static int64_t cells_each(void) { return sized(2000); }

static double even(int64_t index, int step) {
    (void)index, (void)step;
    return 20e-6;
}

/* Cheap cells, and costly neighbours on one rank: another at each step. */
static double jumping_front(int64_t index, int step) {
    int64_t first = step % bench.ranks * cells_each() + cells_each() / 3;
    if (index >= first && index < first + sized(300))
        return 1e-3;
    return bench.crowded ? 0 : 10e-6; /* no sleep is so short */
}

/* Free cells, and costly neighbours that move by a quarter of their number into the next rank. */
static double moving_front(int64_t index, int step) {
    int64_t width = sized(50) * bench.ranks, first = cells_each() - width + step * width / 4;
    return index >= first && index < first + width ? 2.5e-3 : 0;
}

typedef struct {
    double (*cost)(int64_t index, int step);
    int steps;
    bool steady; /* a local loop need not repeat a front's slow steps to show its efficiency */
} scene;

/* Steps have equal work, so a run's efficiency is the harmonic mean of theirs. The methods take
 * turns at each step. The plan starts from exact times, and Dole from nothing. */
static void compare(const void *argument) {
    const scene *s = argument;
    domain balanced = open_domain(cells_each(), s->cost, occupy);
    domain planned = open_domain(cells_each(), s->cost, occupy);
    balanced.d = create(NULL);
    assume_step(&planned, 0);
    double dole = 0, plan = 0, local = 0;
    for (int step = 1; step <= s->steps; step++) {
        dole += 1 / run_step(&balanced, dole_step, step) / s->steps;
        plan += 1 / run_step(&planned, planned_step, step) / s->steps;
        if (s->steady)
            local += 1 / run_step(&balanced, local_step, step) / s->steps;
    }
    if (!s->steady)
        local = 1 / run_step(&balanced, local_step, s->steps / 2);
    figure(1 / dole, "dole.efficiency");
    figure(1 / plan, "planned.efficiency");
    figure(1 / local, "local.efficiency");
    figure(plan / dole, "dole/planned");
    figure(local / dole, "dole/local");
    ok(dole_destroy(&balanced.d));
    close_domain(&balanced);
    close_domain(&planned);
}

int main(int argc, char **argv) {
    const bench_case cases[] = {{"even", compare, &(scene){even, 6, true}},
                                {"front", compare, &(scene){jumping_front, 3, false}},
                                {"moving", compare, &(scene){moving_front, 4, false}}};
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
