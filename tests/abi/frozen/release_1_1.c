/* A user's program, written against Dole 1.1. It is never edited. Run it on two ranks or more. */
#include <dole.h>
#include <math.h>
#include <stdio.h>

#define EXPECT(condition) expect(condition, __LINE__)
#define OK(call) EXPECT((call) == DOLE_OK)

static int rank, ranks;

static void expect(bool holds, int line) {
    if (!holds) {
        fprintf(stderr, "line %d failed; last error: %s\n", line, dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static int halve(const void *input, void *result, void *user) {
    (void)user;
    int32_t cell = *(const int32_t *)input;
    *(double *)result = cell / 2.0;
    return cell < 0 ? 42 : 0;
}

static int negate_in_place(int64_t count, const void *inputs, void *results, void *user) {
    (void)user;
    EXPECT(inputs == results);
    for (int64_t i = 0; i < count; i++)
        ((double *)results)[i] *= -1;
    return 0;
}

static void owned_items(dole_distributor *d) {
    int32_t cells[100];
    double halves[100];
    int64_t count = rank == 0 ? 100 : 3, begin, end;
    for (int i = 0; i < count; i++)
        cells[i] = 1000 * rank + i;
    OK(dole_balance(d, count, cells, sizeof *cells, halve, NULL, sizeof *halves, halves));
    OK(dole_balance_range(d, count, halves, sizeof *halves, negate_in_place, NULL, sizeof *halves,
                          halves));
    for (int i = 0; i < count; i++)
        EXPECT(halves[i] == -cells[i] / 2.0);

    int code;
    cells[2] = rank == 1 ? -1 : 1;
    EXPECT(dole_balance(d, count, cells, sizeof *cells, halve, NULL, sizeof *halves, halves) ==
           DOLE_ERR_TASK);
    EXPECT(dole_loop_failure(d, 0, &begin, &end, &code) == (rank == 1));
    EXPECT(rank != 1 || (begin == 2 && end == 3 && code == 42));
}

static void add(void *into, const void *from, void *user) {
    (void)user;
    *(int64_t *)into += *(const int64_t *)from;
}

static void outputs(dole_distributor *d) {
    int64_t squares[50], columns[2][50], total = 0, first, last;
    OK(dole_set_key(d, "step 1", 6));
    OK(dole_loop_gather(d, sizeof *squares, squares));
    OK(dole_loop_gather_strided(d, sizeof **columns, 2, sizeof *columns, columns));
    OK(dole_loop_combine(d, sizeof total, &total, add, NULL));
    OK(dole_loop_begin(d, 1, 51));
    while (dole_loop_next(d, &first, &last))
        for (int64_t i = first; i < last; i++) {
            squares[i - 1] = i * i;
            columns[0][i - 1] = i;
            columns[1][i - 1] = -i;
            total += i;
        }
    OK(dole_loop_end(d, 0));
    EXPECT(total == 1275);
    for (int64_t i = 1; i <= 50; i++)
        EXPECT(squares[i - 1] == i * i && columns[0][i - 1] == i && columns[1][i - 1] == -i);
}

static int offer(int64_t index, void *result, void *d) {
    (void)result;
    dole_best_offer(d, fabs((double)index - 20.25));
    EXPECT(dole_best(d) <= fabs((double)index - 20.25));
    return 0;
}

static void best_value_and_stopping(dole_distributor *d) {
    EXPECT(dole_best(d) == INFINITY);
    OK(dole_best_reset(d, 100));
    OK(dole_for(d, 0, 50, offer, d, 0, NULL));
    EXPECT(dole_best(d) == 0.25);

    if (rank == 1)
        dole_stop(d);
    EXPECT(dole_for(d, 0, INT64_MAX, offer, d, 0, NULL) == DOLE_ERR_DEADLINE);
}

static int increment(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    if (dole_task_input_count(task) > 0)
        OK(dole_task_input(task, 0, &input, &size));
    int64_t next = *(const int64_t *)input + 1;
    return dole_task_set_result(task, &next, sizeof next);
}

static void every_rank_inserts(void) {
    dole_distributor *d;
    dole_kind kind;
    dole_serializer turns;
    dole_id id;
    OK(dole_create(MPI_COMM_WORLD, "manager=all; order=insertion; deadline=4h; progress=off", &d));
    OK(dole_register(d, "increment", increment, NULL, &kind));
    OK(dole_serializer_create(d, 1, &turns));
    EXPECT(dole_is_manager(d));
    int64_t start = 100 * rank;
    OK(dole_insert(d, kind, &start, sizeof start, &id));
    EXPECT(id == 0);
    const dole_rule rules[] = {{DOLE_RULE_INPUT, id}, {DOLE_RULE_IN_ORDER, turns}};
    OK(dole_insert_with(d, kind, NULL, 0, rules, 2, NULL));
    OK(dole_finish(d));
    for (int n = 1; n <= 2; n++) {
        const dole_result *r = dole_next_result(d);
        EXPECT(r && r->status == DOLE_OK && *(const int64_t *)r->bytes == start + n);
    }
    OK(dole_destroy(&d));
}

int main(int argc, char **argv) {
    dole_distributor *d;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    EXPECT(ranks >= 2);
    OK(dole_create(MPI_COMM_WORLD, "stop_on=USR1, resume=checked", &d));
    owned_items(d);
    outputs(d);
    best_value_and_stopping(d);
    OK(dole_destroy(&d));
    every_rank_inserts();
    MPI_Finalize();
    return 0;
}
