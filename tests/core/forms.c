#include "forms.h"

const char *const form_names[FORMS] = {
    "dole_for",    "dole_for_range",   "dole_reduce", "a loop in place", "outputs",
    "dole_insert", "dole_insert_many", "dole_bulk",   "dole_balance",    "dole_balance_range"};

typedef struct {
    dole_distributor *d;
    int64_t count;
    size_t bytes;
    item_fn item;
    char *results;
} job;

static char *element(const job *j, const void *array, int64_t index) {
    return (char *)array + (size_t)index * j->bytes;
}

static int run_index(int64_t index, void *result, void *user) {
    const job *j = user;
    int code = j->item(index);
    fill_pattern(result, j->bytes, (uint64_t)index);
    return code;
}

static int run_range(int64_t begin, int64_t end, void *results, void *j) {
    int code = 0;
    for (int64_t i = begin; i < end && !code; i++)
        code = run_index(i, element(j, results, i - begin), j);
    return code;
}

static int checked(const job *j, int status, int64_t begin, int64_t end) {
    for (int64_t i = begin; status == DOLE_OK && i < end; i++)
        CHECK(has_pattern(element(j, j->results, i), j->bytes, (uint64_t)i));
    return status;
}

static int checked_sum(const job *j, int status, uint64_t sum) {
    uint64_t expected = 0;
    sum_mixes(0, j->count, &expected, NULL);
    CHECK(status != DOLE_OK || sum == expected);
    return status;
}

static int run_block(int64_t begin, int64_t end, void *sum, void *user) {
    const job *j = user;
    int code = 0;
    for (int64_t i = begin; i < end && !code; i++)
        code = j->item(i);
    sum_mixes(begin, end, sum, NULL);
    return code;
}

static int reduce(job *j) {
    int status = dole_reduce(j->d, 0, j->count, 0, run_block, add, j, j->bytes, j->results);
    return checked_sum(j, status, *(uint64_t *)j->results);
}

static int take_chunks(job *j, uint64_t *sum) {
    int code = 0;
    for (int64_t begin, end; !code && dole_loop_next(j->d, &begin, &end);) {
        code = run_range(begin, end, element(j, j->results, begin), j);
        sum_mixes(begin, end, sum, NULL);
    }
    return code;
}

static int iterate(job *j) {
    int status = dole_loop_begin_gather(j->d, 0, j->count);
    if (status == DOLE_OK)
        status = dole_loop_end_gather(j->d, take_chunks(j, &(uint64_t){0}), j->bytes, j->results);
    return checked(j, status, 0, j->count);
}

static int iterate_with_outputs(job *j) {
    uint64_t sum = 0;
    CHECK_OK(dole_loop_gather(j->d, j->bytes, j->results));
    CHECK_OK(dole_loop_combine(j->d, sizeof sum, &sum, add, NULL));
    int status = dole_loop_begin(j->d, 0, j->count);
    if (status == DOLE_OK)
        status = dole_loop_end(j->d, take_chunks(j, &sum));
    return checked(j, checked_sum(j, status, sum), 0, j->count);
}

/* Each starts with its index. */
static char *make_inputs(const job *j, int64_t begin, int64_t end) {
    char *inputs = calloc((size_t)(end - begin) + 1, j->bytes);
    for (int64_t i = begin; i < end; i++)
        memcpy(element(j, inputs, i - begin), &i, sizeof i);
    return inputs;
}

static int run_task(dole_task *task, const void *input, size_t size, void *user) {
    const job *j = user;
    void *result = malloc(j->bytes);
    int code = run_index(size ? number_in(input) : dole_task_index(task), result, user);
    CHECK_OK(dole_task_set_result(task, result, j->bytes));
    free(result);
    return code;
}

static dole_id insert_items(const job *j, form how, dole_kind kind) {
    dole_id first = 0;
    char *inputs = make_inputs(j, 0, j->count);
    if (how == AS_A_BULK)
        CHECK_OK(dole_insert(j->d, kind, NULL, 0, &first));
    if (how == AS_MANY_TASKS)
        CHECK_OK(dole_insert_many(j->d, kind, inputs, j->bytes, j->count, &first));
    for (int64_t i = 0; how == AS_TASKS && i < j->count; i++)
        CHECK_OK(dole_insert(j->d, kind, element(j, inputs, i), j->bytes, i ? NULL : &first));
    free(inputs);
    return first;
}

static int run_as_tasks(job *j, form how) {
    dole_kind kind = enroll(j->d, run_task, j);
    if (how == AS_A_BULK)
        CHECK_OK(dole_bulk(j->d, kind, j->count, &kind));
    dole_id first = dole_is_manager(j->d) ? insert_items(j, how, kind) : 0;
    int status = dole_finish(j->d);
    if (!dole_is_manager(j->d))
        return status;
    CHECK_EQ(dole_outstanding(j->d), how == AS_A_BULK ? 1 : j->count);
    for (const dole_result *r; (r = dole_next_result(j->d));)
        if (r->status == DOLE_OK)
            memcpy(element(j, j->results, r->id - first), r->bytes, r->size);
    return checked(j, status, 0, j->count);
}

static int run_owned(const void *input, void *result, void *j) {
    return run_index(number_in(input), result, j);
}

static int run_owned_range(int64_t count, const void *inputs, void *results, void *j) {
    int code = 0;
    for (int64_t i = 0; i < count && !code; i++)
        code = run_owned(element(j, inputs, i), element(j, results, i), j);
    return code;
}

static int balance(job *j, form how) {
    int64_t begin = j->count * check_rank() / check_ranks();
    int64_t end = j->count * (check_rank() + 1) / check_ranks();
    char *inputs = make_inputs(j, begin, end), *results = element(j, j->results, begin);
    int status = how == OWNED ? dole_balance(j->d, end - begin, inputs, j->bytes, run_owned, j,
                                             j->bytes, results)
                              : dole_balance_range(j->d, end - begin, inputs, j->bytes,
                                                   run_owned_range, j, j->bytes, results);
    free(inputs);
    return checked(j, status, begin, end);
}

static int run_job(job *j, form how) {
    switch (how) {
    case BY_INDEX:
        return checked(j, dole_for(j->d, 0, j->count, run_index, j, j->bytes, j->results), 0,
                       j->count);
    case BY_RANGE:
        return checked(j, dole_for_range(j->d, 0, j->count, run_range, j, j->bytes, j->results), 0,
                       j->count);
    case AS_A_REDUCTION:
        return reduce(j);
    case IN_PLACE:
        return iterate(j);
    case WITH_OUTPUTS:
        return iterate_with_outputs(j);
    case OWNED:
    case OWNED_RANGES:
        return balance(j, how);
    default:
        return run_as_tasks(j, how);
    }
}

int run_items(dole_distributor *d, form how, int64_t count, size_t bytes, item_fn item) {
    job j = {d, count, bytes, item, calloc((size_t)count + 1, bytes)};
    int status = run_job(&j, how);
    free(j.results);
    return status;
}
