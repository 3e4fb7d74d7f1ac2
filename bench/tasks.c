/* Independent tasks, beside a send/receive manager and rounds of fences. */
#include "loop_methods.h"
#include "task_methods.h"

static const workload EMPTY = {500000, 0, NULL, spin};
static const workload TEN_US = {20000, 1e-5, NULL, spin};
static const workload SKEWED = {400, 1e-3, skewed, spin};
static const workload MEGABYTE = {128, 0, NULL, spin};

static void compare(const void *usual) {
    batch plain = open_batch(at_run_size(usual), sizeof(record));
    batch by_messages = plain, by_fences = plain, dedicated = plain;
    attach(&plain, NULL);
    attach(&dedicated, "manager_works=no");
    contender field[] = {{"send_receive", send_receive_tasks, &by_messages, 0},
                         {"fence", fence_tasks, &by_fences, 0},
                         {"dole", dole_tasks, &plain, 0},
                         {"dedicated", dole_tasks, &dedicated, 0},
                         {"streamed", dole_streamed_tasks, &plain, 0}};
    int count = plain.load.typical > 0 ? 3 : COUNT_OF(field);
    shorten_for(&field[0], &by_messages.load);
    shorten_for(&field[1], &by_fences.load);
    race(field, count);
    double baseline = report_method(&field[0], &by_messages.load);
    report_method(&field[1], &by_fences.load);
    for (int i = 2; i < count; i++)
        figure(report_method(&field[i], &plain.load) / baseline, "%s/send_receive", field[i].name);
    ok(dole_destroy(&plain.d));
    ok(dole_destroy(&dedicated.d));
    close_batch(&plain);
}

/* Under manager=all the last rank inserts everything, and the others nothing. */
static void beside_one_manager(const void *usual) {
    batch one = open_batch(at_run_size(usual), sizeof(record));
    batch all = open_batch_on(bench.ranks - 1, one.load, sizeof(record));
    attach(&one, NULL);
    attach(&all, "manager=all");
    contender field[] = {{"one", dole_tasks, &one, 0}, {"all", dole_tasks, &all, 0}};
    race(field, COUNT_OF(field));
    double baseline = report_method(&field[0], &one.load);
    figure(report_method(&field[1], &all.load) / baseline, "all/one");
    ok(dole_destroy(&one.d));
    ok(dole_destroy(&all.d));
    close_batch(&one);
    close_batch(&all);
}

static void megabyte(const void *usual) {
    batch b = open_batch(at_run_size(usual), 1 << 20);
    attach(&b, "manager_works=no");
    contender field[] = {{"send_receive", send_receive_tasks, &b, 0},
                         {"dedicated", dole_tasks, &b, 0},
                         {"streamed", dole_streamed_tasks, &b, 0}};
    race(field, COUNT_OF(field));
    double bytes_both_ways = 2.0 * (double)b.size * (double)b.load.count;
    for (int i = 0; i < COUNT_OF(field); i++)
        figure(bytes_both_ways / field[i].best, "%s.bytes_per_second", field[i].name);
    for (int i = 1; i < COUNT_OF(field); i++)
        figure(field[0].best / field[i].best, "%s/send_receive", field[i].name);
    ok(dole_destroy(&b.d));
    close_batch(&b);
}

typedef struct {
    batch b;
    dole_kind twice;
    dole_serializer serializer;
} mixed_batch;

/* A few computations under rules go ahead of the plain tasks, in the same run. */
static double tasks_beside_rules(const void *problem) {
    const mixed_batch *m = problem;
    const dole_rule rules[] = {{DOLE_RULE_EXCLUSIVE, m->serializer}, {DOLE_RULE_PRIORITY, 1}};
    double start = start_clock();
    for (int i = 0; i < 16 && dole_is_manager(m->b.d); i++)
        ok(dole_insert_with(m->b.d, m->twice, m->b.inputs, m->b.size, rules, 2, NULL));
    insert_all_and_finish(&m->b);
    return finish_batch(&m->b, start);
}

static void beside_rules(const void *usual) {
    batch plain = open_batch(at_run_size(usual), sizeof(record));
    mixed_batch mixed = {plain, 0, 0};
    attach(&plain, NULL);
    attach(&mixed.b, NULL);
    ok(dole_serializer_create(mixed.b.d, 1, &mixed.serializer));
    ok(dole_then(mixed.b.d, (dole_kind[]){mixed.b.kind, mixed.b.kind}, 2, &mixed.twice));
    loop fresh = open_loop((workload){sized(5000000), 0, NULL, spin}), after = fresh;
    after.d = mixed.b.d;
    contender field[] = {{"tasks alone", dole_tasks, &plain, 0},
                         {"tasks beside rules", tasks_beside_rules, &mixed, 0},
                         {"loop alone", dole_loop, &fresh, 0},
                         {"loop after rules", dole_loop, &after, 0}};
    race(field, COUNT_OF(field));
    figure(field[0].best / field[1].best, "tasks/alone");
    figure(field[2].best / field[3].best, "loop/alone");
    close_loop(&fresh);
    ok(dole_destroy(&plain.d));
    ok(dole_destroy(&mixed.b.d));
    close_batch(&plain);
}

int main(int argc, char **argv) {
    const bench_case cases[] = {
        {"empty", compare, &EMPTY},
        {"10us", compare, &TEN_US},
        {"skewed", compare, &SKEWED},
        {"megabyte", megabyte, &MEGABYTE},
        {"rules", beside_rules, &EMPTY},
        {"all_empty", beside_one_manager, &EMPTY},
        {"all_10us", beside_one_manager, &TEN_US},
        {"all_skewed", beside_one_manager, &SKEWED},
    };
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
