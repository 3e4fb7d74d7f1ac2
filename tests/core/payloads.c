/* Inputs and results of every size arrive whole, or fail for want of memory with nothing lost. */
#include "core.h"

/* Checks its input, and answers with as many other bytes. */
static int answer_in_kind(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    CHECK(has_pattern(input, size, size));
    void *result = malloc(size + 1);
    fill_pattern(result, size, ~size);
    int status = dole_task_set_result(task, result, size);
    free(result);
    return status;
}

static void check_sizes(dole_distributor *d, const size_t *sizes, size_t count) {
    dole_kind kind = enroll(d, answer_in_kind, NULL);
    dole_id id = 0;
    for (size_t i = 0; dole_is_manager(d) && i < count; i++) {
        void *input = malloc(sizes[i] + 1);
        fill_pattern(input, sizes[i], sizes[i]);
        CHECK_OK(dole_insert(d, kind, input, sizes[i], &id));
        free(input);
    }
    CHECK_OK(dole_finish(d));
    CHECK_EQ(dole_outstanding(d), dole_is_manager(d) ? count : 0);
    for (const dole_result *r; (r = dole_next_result(d));) {
        CHECK_EQ(r->size, sizes[count - 1 - (size_t)(id - r->id)]);
        CHECK(has_pattern(r->bytes, r->size, ~r->size));
    }
}

static void sizes_around_every_power_of_two_arrive_whole(void) {
    size_t sizes[3 * 22], count = 0;
    for (size_t power = 1; count < COUNT_OF(sizes); power *= 2)
        for (size_t size = power - 1; size <= power + 1; size++)
            sizes[count++] = size;
    check_sizes(shared(""), sizes, count);
    check_sizes(shared("manager_works=no"), sizes, count);
}

static void every_size_passes_through_small_rings(void) {
    const char *rings[] = {"task_slots=1, task_bytes=1, result_bytes=1",
                           "task_slots=8, task_bytes=64, result_bytes=48"};
    size_t sizes[700];
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        sizes[i] = i * 3 % COUNT_OF(sizes);
    for (size_t r = 0; r < COUNT_OF(rings); r++) {
        dole_distributor *d = create(check_context = text("%s, manager_works=no", rings[r]));
        check_sizes(d, sizes, COUNT_OF(sizes));
        destroy(d);
    }
}

/* Sends its input back from where it lies, to keep the copies few. */
static void a_payload_past_2_gib_arrives_whole(void) {
    const size_t size = ((size_t)1 << 31) + 4097;
    dole_distributor *d = shared("manager_works=no");
    dole_kind kind = enroll(d, echo, NULL);
    if (dole_is_manager(d)) {
        void *input = malloc(size);
        fill_pattern(input, size, 1);
        CHECK_OK(dole_insert(d, kind, input, size, NULL));
        free(input);
    }
    CHECK_OK(dole_finish(d));
    if (dole_is_manager(d)) {
        const dole_result *r = dole_next_result(d);
        CHECK(r && r->size == size && has_pattern(r->bytes, size, 1));
    }
}

enum { TOO_LARGE = 96 << 20 };

/* Leaves this process less address space than one more payload needs, or lifts the limit. */
static void limit_memory(bool limited) {
    unsigned long pages;
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(statm && fscanf(statm, "%lu", &pages) == 1 && fclose(statm) == 0);
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    limit.rlim_cur = limited ? pages * (size_t)getpagesize() + TOO_LARGE / 2 : limit.rlim_max;
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

static char zeros[TOO_LARGE];

static void an_insertion_that_cannot_be_copied_changes_nothing(void) {
    dole_distributor *d = shared("");
    dole_kind kind = enroll(d, echo, NULL);
    dole_id first = insert_numbers(d, kind, 10);
    if (dole_is_manager(d)) {
        limit_memory(true);
        CHECK_STATUS(dole_insert(d, kind, zeros, TOO_LARGE, NULL), DOLE_ERR_MEMORY, "memory");
        CHECK_STATUS(dole_insert_many(d, kind, zeros, 96, 1 << 20, NULL), DOLE_ERR_MEMORY,
                     "memory");
        CHECK_STATUS(dole_insert_many(d, kind, zeros, 1 << 20, 96, NULL), DOLE_ERR_MEMORY,
                     "memory");
        limit_memory(false);
        CHECK_EQ(dole_outstanding(d), 10);
        CHECK_EQ(insert_numbers(d, kind, 1), first + 10);
    }
    CHECK_OK(dole_finish(d));
    for (const dole_result *r; (r = dole_next_result(d));)
        CHECK_EQ(number_in(r->bytes), (r->id - first) % 10);
}

static int answer_hugely(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    return dole_task_set_result(task, zeros, TOO_LARGE);
}

/* One task among many needs memory that the limited ranks lack. It alone must fail. */
static void check_one_task_lacks_memory(dole_task_fn run, size_t input_size, bool limited) {
    dole_distributor *d = shared("manager_works=no, on_error=continue");
    dole_kind small = enroll(d, echo, NULL), large = enroll(d, run, NULL);
    insert_numbers(d, small, 20);
    if (dole_is_manager(d))
        CHECK_OK(dole_insert(d, large, zeros, input_size, NULL));
    insert_numbers(d, small, 20);
    limit_memory(limited);
    int status = dole_finish(d);
    limit_memory(false);
    CHECK(status == DOLE_ERR_TASK || status == DOLE_ERR_MEMORY);
    CHECK_SAME_TEXT(dole_last_error());
    CHECK_EQ(dole_outstanding(d), dole_is_manager(d) ? 41 : 0);
    for (const dole_result *r; (r = dole_next_result(d));)
        CHECK(r->kind == small ? r->status == DOLE_OK
                               : r->status == DOLE_ERR_MEMORY || r->code == DOLE_ERR_MEMORY);
    check_works(d);
}

static void a_payload_that_a_rank_cannot_hold_fails_its_task_alone(void) {
    check_one_task_lacks_memory(answer_hugely, 0, true);
    if (check_ranks() == 1)
        return;
    check_one_task_lacks_memory(answer_hugely, 0, check_rank() == 0);
    check_one_task_lacks_memory(echo, TOO_LARGE, check_rank() != 0);
}

static void a_loop_that_one_rank_has_no_room_for_fails_everywhere(void) {
    dole_distributor *d = shared("schedule=static, manager_works=yes");
    limit_memory(is_last_rank());
    CHECK_ALL(dole_for(d, 0, 100, mix_index, NULL, TOO_LARGE, NULL), DOLE_ERR_MEMORY, "memory");
    limit_memory(false);
    check_works(d);
}

SUITE(payloads, CHECK_CASE(sizes_around_every_power_of_two_arrive_whole),
      CHECK_CASE(every_size_passes_through_small_rings),
      CHECK_LONG_CASE(a_payload_past_2_gib_arrives_whole),
      CHECK_CASE(an_insertion_that_cannot_be_copied_changes_nothing),
      CHECK_CASE(a_payload_that_a_rank_cannot_hold_fails_its_task_alone),
      CHECK_CASE(a_loop_that_one_rank_has_no_room_for_fails_everywhere));
