/* A stream is a kind that is fed by insertions. Two thermometers, one in Fahrenheit, are merged;
 * impossible readings are filtered out; and a running total is kept in order, on one rank.
 *
 *     mpicc -O2 33_stream.c $(pkg-config --cflags --libs dole) -lm -o stream
 *     mpiexec -n 4 ./stream
 */
#include <dole.h>
#include <stdio.h>

static void must(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

enum { READINGS = 300, FAULTY = -999 };

static int celsius_of(int fahrenheit) { return (fahrenheit - 32) * 5 / 9; }

static int to_celsius(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    return dole_task_set_result(task, &(int){celsius_of(*(const int *)input)}, size);
}

static int keep_possible(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    if (*(const int *)input < -273)
        return dole_task_drop(task);
    return dole_task_set_result(task, input, size);
}

static int accumulate(dole_task *task, const void *input, size_t size, void *total) {
    *(int *)total += *(const int *)input;
    return dole_task_set_result(task, total, size);
}

/* Every third is from the second thermometer. */
static bool in_fahrenheit(int64_t n) { return n % 3 == 0; }
static int reading(int64_t n) { return n % 7 == 0 ? FAULTY : (int)(n * n % 90); }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    must(dole_create(MPI_COMM_WORLD, "order=insertion", &d));
    int total = 0;
    dole_kind map, filter, scan;
    must(dole_register(d, "to_celsius", to_celsius, NULL, &map));
    must(dole_register(d, "keep_possible", keep_possible, NULL, &filter));
    must(dole_register(d, "accumulate", accumulate, &total, &scan));

    dole_serializer order;
    dole_kind celsius, fahrenheit;
    must(dole_serializer_create(d, 1, &order));
    dole_rule in_order_on_one_rank[] = {{DOLE_RULE_IN_ORDER, order}, {DOLE_RULE_ON_RANK, 0}};
    must(dole_constrain(d, scan, in_order_on_one_rank, 2, &scan));
    must(dole_then(d, (dole_kind[]){filter, scan}, 2, &celsius));
    must(dole_then(d, (dole_kind[]){map, celsius}, 2, &fahrenheit));

    for (int n = 0; n < READINGS && dole_is_manager(d); n++) {
        int value = reading(n);
        must(dole_insert(d, in_fahrenheit(n) ? fahrenheit : celsius, &value, sizeof value, NULL));
    }
    must(dole_finish(d));

    int expected = 0, right = 0, wrong = 0;
    for (const dole_result *r; (r = dole_next_result(d));) {
        int value = reading(r->id);
        if (value == FAULTY) {
            right += r->status == DOLE_DROPPED;
        } else {
            expected += in_fahrenheit(r->id) ? celsius_of(value) : value;
            right += r->status == DOLE_OK && *(const int *)r->bytes == expected;
        }
    }
    if (dole_is_manager(d)) {
        printf("total %d; %d of %d items as expected\n", total, right, READINGS);
        wrong = right != READINGS;
    }
    dole_destroy(&d);
    MPI_Finalize();
    return wrong;
}
