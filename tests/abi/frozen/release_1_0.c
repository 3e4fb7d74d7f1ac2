/* A user's program, written against Dole 1.0. It is never edited. Run it on two ranks or more. */
#include <dole.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#define EXPECT(condition) expect(condition, __LINE__)
#define OK(call) EXPECT((call) == DOLE_OK)

static void expect(bool holds, int line) {
    if (!holds) {
        fprintf(stderr, "line %d failed; last error: %s\n", line, dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static int square_index(int64_t index, void *result, void *user) {
    (void)user;
    *(int64_t *)result = index * index;
    return 0;
}

static int negate_range(int64_t begin, int64_t end, void *results, void *user) {
    (void)user;
    for (int64_t i = begin; i < end; i++)
        ((int64_t *)results)[i - begin] = -i;
    return 0;
}

static int sum_range(int64_t begin, int64_t end, void *total, void *user) {
    (void)user;
    for (int64_t i = begin; i < end; i++)
        *(int64_t *)total += i;
    return 0;
}

static void add(void *into, const void *from, void *user) {
    (void)user;
    *(int64_t *)into += *(const int64_t *)from;
}

static int fail_at_seven(int64_t index, void *result, void *d) {
    (void)result;
    if (index != 7)
        return 0;
    OK(dole_loop_set_message(d, "unlucky"));
    return 42;
}

static void loops(dole_distributor *d) {
    int64_t y[50], total = 0, first, last;
    OK(dole_for(d, -10, 40, square_index, NULL, sizeof *y, y));
    EXPECT(y[0] == 100 && y[49] == 1521);
    OK(dole_for_range(d, 0, 50, negate_range, NULL, sizeof *y, y));
    EXPECT(y[1] == -1 && y[49] == -49);
    OK(dole_reduce(d, 1, 1001, 0, sum_range, add, NULL, sizeof total, &total));
    EXPECT(total == 500500);

    total = 0;
    OK(dole_loop_begin(d, 0, 1000));
    while (dole_loop_next(d, &first, &last))
        total += last - first;
    OK(dole_loop_end(d, 0));
    MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    EXPECT(total == 1000);

    OK(dole_loop_begin_gather(d, 0, 50));
    while (dole_loop_next(d, &first, &last))
        for (int64_t i = first; i < last; i++)
            y[i] = 3 * i;
    OK(dole_loop_end_gather(d, 0, sizeof *y, y));
    for (int i = 0; i < 50; i++)
        EXPECT(y[i] == 3 * i);

    int code;
    EXPECT(dole_for(d, 0, 50, fail_at_seven, d, 0, NULL) == DOLE_ERR_TASK);
    EXPECT(strstr(dole_last_error(), "unlucky"));
    EXPECT(dole_loop_failure(d, 0, &first, &last, &code) && first == 7 && last == 8 && code == 42);
    EXPECT(!dole_loop_failure(d, 1, &first, &last, &code));
}

static dole_kind square, sum, reject, rescue, place, discard, twice, count_ranks;

static int give(dole_task *task, int64_t value) {
    return dole_task_set_result(task, &value, sizeof value);
}

/* Every kind's callback. `user` is the address of its kind. */
static int run(dole_task *task, const void *input, size_t size, void *user) {
    const int64_t *x = input;
    EXPECT(!dole_task_cancelled(task));
    if (user == &square)
        return give(task, *x * *x);
    if (user == &rescue)
        return give(task, dole_task_error(task));
    if (user == &place)
        return give(task, dole_task_index(task));
    if (user == &discard)
        return dole_task_drop(task);
    if (user == &reject) {
        OK(dole_task_set_message(task, "rejected"));
        return 17;
    }
    if (user == &twice) {
        OK(dole_task_spawn(task, square, x, size, NULL, 0, NULL));
        return dole_task_spawn(task, square, x, size, NULL, 0, NULL);
    }
    if (user == &count_ranks) {
        int ranks = 1;
        EXPECT(MPI_Comm_f2c(dole_task_comm_fortran(task)) == dole_task_comm(task));
        MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, dole_task_comm(task));
        return give(task, ranks);
    }

    int64_t total = 0;
    for (size_t n = 0; n < dole_task_input_count(task); n++) {
        const void *bytes;
        OK(dole_task_input(task, n, &bytes, &size));
        for (size_t i = 0; i < size / sizeof total; i++)
            total += ((const int64_t *)bytes)[i];
    }
    return give(task, total);
}

static const dole_result *expect_next(dole_distributor *d, int status, size_t count, int64_t last) {
    const dole_result *r = dole_next_result(d);
    EXPECT(r && r->status == status && r->size == count * sizeof last && r->message);
    EXPECT(count == 0 || ((const int64_t *)r->bytes)[count - 1] == last);
    return r;
}

static void tasks(dole_distributor *d) {
    const int64_t x[] = {2, 3, 4};
    dole_serializer mutex, lock, turns;
    OK(dole_serializer_create(d, 1, &mutex));
    OK(dole_serializer_create(d, DOLE_UNLIMITED, &lock));
    OK(dole_serializer_create(d, 1, &turns));
    if (dole_is_manager(d)) {
        dole_id id;
        OK(dole_insert_many(d, square, x, sizeof *x, 3, &id));
        EXPECT(id == 0);
        const dole_rule rules[] = {
            {DOLE_RULE_INPUT, 0},        {DOLE_RULE_INPUT, 2},     {DOLE_RULE_AFTER, 0},
            {DOLE_RULE_NOT_WITH, 1},     {DOLE_RULE_SHARED, lock}, {DOLE_RULE_EXCLUSIVE, mutex},
            {DOLE_RULE_IN_ORDER, turns}, {DOLE_RULE_PRIORITY, 5},  {DOLE_RULE_ON_RANK, 0},
        };
        OK(dole_insert_with(d, sum, NULL, 0, rules, 9, NULL));
        OK(dole_insert(d, reject, NULL, 0, NULL));
        OK(dole_insert_with(d, square, x, sizeof *x, &(dole_rule){DOLE_RULE_AFTER, 4}, 1, &id));
        OK(dole_cancel(d, id));
        OK(dole_insert_with(d, count_ranks, NULL, 0, &(dole_rule){DOLE_RULE_RANKS, 2}, 1, NULL));
        EXPECT(dole_outstanding(d) == 7);
        OK(dole_run(d, 1, INFINITY));
        EXPECT(expect_next(d, DOLE_OK, 1, 4)->kind == square);
    } else {
        EXPECT(dole_insert(d, square, x, sizeof *x, NULL) == DOLE_ERR_STATE);
    }
    EXPECT(dole_finish(d) == DOLE_ERR_TASK);
    if (dole_is_manager(d)) {
        EXPECT(expect_next(d, DOLE_OK, 1, 9)->id == 1);
        expect_next(d, DOLE_OK, 1, 16);
        EXPECT(expect_next(d, DOLE_OK, 1, 20)->rank == 0);
        const dole_result *r = expect_next(d, DOLE_ERR_TASK, 0, 0);
        EXPECT(r->code == 17 && strstr(r->message, "rejected"));
        expect_next(d, DOLE_ERR_CANCELLED, 0, 0);
        expect_next(d, DOLE_OK, 1, 2);
    }
    EXPECT(!dole_next_result(d) && dole_outstanding(d) == 0);
}

static void computations(dole_distributor *d) {
    const int64_t three = 3;
    dole_kind both, kinds[7] = {twice, discard};
    OK(dole_when_all(d, (dole_kind[]){square, twice}, 2, &both));
    OK(dole_then(d, (dole_kind[]){both, sum}, 2, &kinds[2]));
    OK(dole_when_any(d, (dole_kind[]){square}, 1, &kinds[3]));
    OK(dole_bulk(d, place, 5, &kinds[4]));
    OK(dole_upon_error(d, reject, rescue, &kinds[5]));
    OK(dole_constrain(d, count_ranks, &(dole_rule){DOLE_RULE_RANKS, 2}, 1, &kinds[6]));
    for (int i = 0; i < 7 && dole_is_manager(d); i++)
        OK(dole_insert(d, kinds[i], &three, sizeof three, NULL));
    OK(dole_finish(d));
    if (dole_is_manager(d)) {
        expect_next(d, DOLE_OK, 2, 9);
        expect_next(d, DOLE_DROPPED, 0, 0);
        expect_next(d, DOLE_OK, 1, 27);
        expect_next(d, DOLE_OK, 1, 9);
        expect_next(d, DOLE_OK, 5, 4);
        expect_next(d, DOLE_OK, 1, 17);
        expect_next(d, DOLE_OK, 1, 2);
    }
}

int main(int argc, char **argv) {
    dole_distributor *d;
    MPI_Init(&argc, &argv);
    EXPECT(dole_create(MPI_COMM_WORLD, "shedule=static", &d) == DOLE_ERR_ARGUMENT);
    OK(dole_create(MPI_COMM_WORLD, "manager=1, order=insertion, task_slots=16", &d));
    loops(d);

    OK(dole_set_options(d, "on_error=continue, retries=1"));
    dole_kind *const kinds[] = {&square, &sum,     &reject, &rescue,
                                &place,  &discard, &twice,  &count_ranks};
    const char *const names[] = {"square", "sum",     "reject", "rescue",
                                 "place",  "discard", "twice",  "count ranks"};
    for (int i = 0; i < 8; i++)
        OK(dole_register(d, names[i], run, kinds[i], kinds[i]));
    tasks(d);
    computations(d);
    OK(dole_destroy(&d));
    EXPECT(d == NULL);

    OK(dole_create_fortran(MPI_Comm_c2f(MPI_COMM_WORLD), NULL, &d));
    EXPECT(dole_refuse(d, DOLE_ERR_ARGUMENT, "not this") == DOLE_ERR_ARGUMENT);
    EXPECT(strstr(dole_last_error(), "not this"));
    OK(dole_abandon(&d));
    EXPECT(d == NULL);
    MPI_Finalize();
    return 0;
}
