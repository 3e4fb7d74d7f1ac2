#include "refusals.h"

#define REFUSED(call) CHECK_STATUS(call, status, in_message)

static int no_item(const void *input, void *result, void *user) {
    (void)input, (void)result, (void)user;
    FAIL("a refused call ran its body");
}

static int no_items(int64_t count, const void *inputs, void *results, void *user) {
    (void)count;
    return no_item(inputs, results, user);
}

void check_collectives_refused(dole_distributor *d, int status, const char *in_message) {
    uint64_t value = 0;
    dole_kind kind;
    REFUSED(dole_set_options(d, "retries=1"));
    REFUSED(dole_for(d, 0, 1, mix_index, NULL, 8, &value));
    REFUSED(dole_for_range(d, 0, 1, mix_range, NULL, 8, &value));
    REFUSED(dole_reduce(d, 0, 1, 0, sum_mixes, add, NULL, 8, &value));
    REFUSED(dole_loop_begin(d, 0, 1));
    REFUSED(dole_loop_begin_gather(d, 0, 1));
    REFUSED(dole_loop_end(d, 0));
    REFUSED(dole_loop_end_gather(d, 0, 8, &value));
    REFUSED(dole_balance(d, 1, &value, 8, no_item, NULL, 8, &value));
    REFUSED(dole_balance_range(d, 1, &value, 8, no_items, NULL, 8, &value));
    REFUSED(dole_best_reset(d, 1));
    REFUSED(dole_set_key(d, "key", 3));
    REFUSED(dole_register(d, "refused", echo, NULL, &kind));
    REFUSED(dole_finish(d));
    REFUSED(dole_refuse(d, DOLE_ERR_IO, "refused"));
    int64_t begin, end;
    CHECK(!dole_loop_next(d, &begin, &end));
    CHECK_EQ(value, 0);
}

void check_manager_calls_refused(dole_distributor *d, dole_kind kind, int status,
                                 const char *in_message) {
    const dole_rule urgent = {DOLE_RULE_PRIORITY, 1};
    REFUSED(dole_insert(d, kind, NULL, 0, NULL));
    REFUSED(dole_insert_many(d, kind, NULL, 0, 2, NULL));
    REFUSED(dole_insert_with(d, kind, NULL, 0, &urgent, 1, NULL));
    REFUSED(dole_run(d, 1, 0));
    REFUSED(dole_cancel(d, 0));
    CHECK(!dole_next_result(d));
}

void check_definitions_refused(dole_distributor *d, dole_kind kind, int status,
                               const char *in_message) {
    const dole_rule urgent = {DOLE_RULE_PRIORITY, 1};
    dole_kind out;
    REFUSED(dole_then(d, &kind, 1, &out));
    REFUSED(dole_when_all(d, &kind, 1, &out));
    REFUSED(dole_when_any(d, &kind, 1, &out));
    REFUSED(dole_bulk(d, kind, 2, &out));
    REFUSED(dole_upon_error(d, kind, kind, &out));
    REFUSED(dole_constrain(d, kind, &urgent, 1, &out));
}

void check_task_calls_refused(dole_task *task, dole_kind kind) {
    const int status = DOLE_ERR_ARGUMENT;
    const char *in_message = "task";
    const void *bytes;
    size_t size;
    REFUSED(dole_task_set_result(task, "x", 1));
    REFUSED(dole_task_set_message(task, "x"));
    REFUSED(dole_task_input(task, 0, &bytes, &size));
    REFUSED(dole_task_spawn(task, kind, NULL, 0, NULL, 0, NULL));
    REFUSED(dole_task_drop(task));
    CHECK(!dole_task_cancelled(task));
    CHECK_EQ(dole_task_input_count(task), 0);
    CHECK_LE(dole_task_index(task), 0);
    CHECK_EQ(dole_task_error(task), 0);
    CHECK(dole_task_comm(task) == MPI_COMM_NULL);
    CHECK_EQ(dole_task_comm_fortran(task), MPI_Comm_c2f(MPI_COMM_NULL));
}
