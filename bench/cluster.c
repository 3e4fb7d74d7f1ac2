/* Work for many ranks: scripts/simulate HOSTS RANKS_PER_HOST bench/cluster.c [CASE...]. A
 * simulation repeats exactly, so each method runs once. It runs on real ranks too. */
#include "loop_methods.h"
#include "operations.h"
#include "owned_methods.h"
#include "task_methods.h"

static double busy_seconds;

/* Counts the time that it really took, which on a slow host is more than was asked. */
static void execute(double seconds) {
    double start = now();
    occupy(seconds);
    busy_seconds += now() - start;
}

/* A distributor of many ranks is slow to simulate into being, so one serves every case. */
static dole_distributor *shared;

static dole_distributor *distributor(void) { return shared ? shared : (shared = create(NULL)); }

static void measure(const char *name, double (*run)(const void *), const void *problem) {
    busy_seconds = 0;
    double seconds = run(problem);
    figure(efficiency(over_ranks(MPI_SUM, busy_seconds), seconds), "%s.efficiency", name);
}

static void measure_dole(const char *name, double (*run)(const void *), const void *problem,
                         int64_t items) {
    operations_at_manager = 0;
    measure(name, run, problem);
    double all = over_ranks(MPI_SUM, bench.rank == 0 ? 0 : operations_at_manager);
    figure(all / (double)items, "%s.operations_per_item", name);
}

static workload for_all_ranks(const void *each) {
    workload load = at_run_size(each);
    load.count *= bench.ranks;
    return load;
}

static loop loop_of(workload load) {
    return (loop){load, work_and_store, allocate(load.count, sizeof(uint64_t)), false,
                  distributor()};
}

static void as_loop(const void *each) {
    loop l = loop_of(for_all_ranks(each));
    measure_dole("loop", dole_loop, &l, l.load.count);
    free(l.results);
}

/* A name may be registered once, and a case's name is its own. */
static dole_kind register_as_case(dole_task_fn run, void *user) {
    dole_kind kind;
    ok(dole_register(distributor(), bench.current_case, run, user, &kind));
    return kind;
}

static void as_loop_and_tasks(const void *each) {
    as_loop(each);
    batch b = open_batch(for_all_ranks(each), sizeof(record));
    b.d = distributor();
    b.kind = register_as_case(run_task, &b);
    measure_dole("tasks", dole_tasks, &b, b.load.count);
    close_batch(&b);
}

static void by_baselines(const void *each) {
    loop l = loop_of(for_all_ranks(each));
    measure("counter", counter_loop, &l);
    free(l.results);
    batch b = open_batch(for_all_ranks(each), sizeof(record));
    if (bench.ranks > 1)
        measure("send_receive", send_receive_tasks, &b);
    close_batch(&b);
}

/* From 0.3 to 2 times the typical cost. Half the spread is chance, and half a drift that puts the
 * longest last, where they are hardest to balance. */
static double drifting(const workload *load, int64_t index) {
    return 0.3 + 1.7 * (uniform_at(index) + (double)index / (double)load->count) / 2;
}

static double uneven(const workload *load, int64_t index) {
    (void)load;
    return 0.5 + uniform_at(index);
}

static double one_twentieth(const workload *load, int64_t index) {
    int64_t first = load->count * 37 / 100;
    return index >= first && index < first + load->count / 20;
}

/* Counts are for each rank. */
static const workload DRIFTING = {60, 1e-3, drifting, execute};
static const workload FINE = {200, 1e-4, uneven, execute};
static const workload CLUMP = {2000, 1e-3, one_twentieth, execute};

typedef struct {
    workload load;
    dole_kind kind;
} computation;

/* Tasks are numbered depth first, which is the order of their results too. */
typedef struct {
    int64_t index, descendants;
} subtree;

/* Cuts its descendants at random among at most four children. */
static int branch(dole_task *task, const void *input, size_t size, void *user) {
    const computation *c = user;
    subtree rest = *(const subtree *)input;
    uint64_t answer = work_on(&c->load, rest.index++);
    for (int left = 4; rest.descendants > 0; left--) {
        double share = left == 1 ? 1 : uniform_at(-4 * rest.index - left);
        int64_t count = (int64_t)ceil(share * (double)rest.descendants);
        ok(dole_task_spawn(task, c->kind, &(subtree){rest.index, count - 1}, size, NULL, 0, NULL));
        rest = (subtree){rest.index + count, rest.descendants - count};
    }
    return dole_task_set_result(task, &answer, sizeof answer);
}

static double grow_tree(const void *problem) {
    const computation *c = problem;
    subtree root = {0, c->load.count - 1};
    double start = start_clock();
    if (bench.rank == 0)
        ok(dole_insert(distributor(), c->kind, &root, sizeof root, NULL));
    ok(dole_finish(distributor()));
    double seconds = stop_clock(start);
    if (bench.rank == 0) {
        const dole_result *r = dole_next_result(distributor());
        require(r && r->size == (size_t)c->load.count * sizeof(uint64_t), "a result is missing");
        for (int64_t i = 0; i < c->load.count; i++)
            require(((const uint64_t *)r->bytes)[i] == answer_for(i), "a result is wrong");
    }
    return seconds;
}

static void tree(const void *each) {
    computation c = {for_all_ranks(each), 0};
    c.kind = register_as_case(branch, &c);
    measure_dole("dole", grow_tree, &c, c.load.count);
}

enum { CHAIN_STEPS = 20, CHAIN_WORDS = (1 << 20) / sizeof(uint64_t) };

/* A value's last word counts the steps so far. A chain starts and ends with that word alone. */
static int pass_on(dole_task *task, const void *input, size_t size, void *scratch) {
    uint64_t *value = scratch, *steps = value + CHAIN_WORDS - 1;
    *steps = ((const uint64_t *)input)[size / sizeof *value - 1] + 1;
    require(size == (*steps == 1 ? 1 : CHAIN_WORDS) * sizeof *value, "a value is not whole");
    execute(1e-3);
    return *steps == CHAIN_STEPS ? dole_task_set_result(task, steps, sizeof *steps)
                                 : dole_task_set_result(task, value, CHAIN_WORDS * sizeof *value);
}

static double run_chains(const void *chain) {
    int missing = bench.rank == 0 ? bench.ranks : 0;
    double start = start_clock();
    for (int i = 0; i < missing; i++)
        ok(dole_insert(distributor(), *(const dole_kind *)chain, &(uint64_t){0}, 8, NULL));
    ok(dole_finish(distributor()));
    double seconds = stop_clock(start);
    for (const dole_result *r; (r = dole_next_result(distributor()));)
        missing -= r->size == 8 && *(const uint64_t *)r->bytes == CHAIN_STEPS;
    require(missing == 0, "a result is wrong or missing");
    return seconds;
}

static void chains(const void *unused) {
    (void)unused;
    uint64_t *scratch = allocate(CHAIN_WORDS, sizeof *scratch);
    dole_kind steps[CHAIN_STEPS] = {register_as_case(pass_on, scratch)}, chain;
    for (int i = 1; i < CHAIN_STEPS; i++)
        steps[i] = steps[0];
    ok(dole_then(distributor(), steps, CHAIN_STEPS, &chain));
    measure_dole("dole", run_chains, &chain, CHAIN_STEPS * bench.ranks);
    free(scratch);
}

static int64_t cells_each(void) { return sized(500); }

/* A tenth of the ranks are hot. They are neighbours, as in a decomposed mesh, and others each step.
 */
static double hot_tenth(int64_t index, int step) {
    int64_t place = (index / cells_each() + (1 + 4 * step) * bench.ranks / 9) % bench.ranks;
    return 10 * place < bench.ranks ? 1e-3 : 1e-5;
}

static double all_equal(int64_t index, int step) {
    (void)index, (void)step;
    return 1e-4;
}

static void owned(const void *even) {
    domain m = open_domain(cells_each(), *(const bool *)even ? all_equal : hot_tenth, occupy);
    m.d = distributor();
    figure(run_step(&m, dole_step, 0), "first.efficiency");
    if (!*(const bool *)even)
        figure(run_step(&m, dole_step, 1), "moved.efficiency");
    figure(run_step(&m, local_step, 0), "local.efficiency");
    close_domain(&m);
}

static void destroy_shared(void) { ok(dole_destroy(&shared)); }

int main(int argc, char **argv) {
    const bench_case cases[] = {
        {"owned", owned, &(bool){false}}, /* before anything could be learnt about such a call */
        {"owned_even", owned, &(bool){true}},
        {"clump", as_loop, &CLUMP},
        {"fine", as_loop_and_tasks, &FINE},
        {"fine_baselines", by_baselines, &FINE},
        {"drifting", as_loop_and_tasks, &DRIFTING},
        {"tree", tree, &FINE},
        {"chains", chains, NULL},
    };
    bench.at_end = destroy_shared;
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
