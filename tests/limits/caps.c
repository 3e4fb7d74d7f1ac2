/* Under a cap on memory, whatever grows with the input ends in DOLE_ERR_MEMORY. Nothing that was
 * accepted is lost, and the distributor still works while the cap stands. */
#include "check.h"

#include <malloc.h>
#include <math.h>
#include <unistd.h>

enum { MEGABYTE = 1 << 20, ROOM = 64 * MEGABYTE };

static dole_distributor *d;
static dole_kind echo, give, spawn, split;
static dole_serializer lock, table;
static void *ballast;
static const char zeros[6 * MEGABYTE];

static int64_t number_in(const void *bytes) { return *(const int64_t *)bytes; }

static int run_echo(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    return dole_task_set_result(task, input, size < 8 ? size : 8);
}

/* Gives as many bytes as its input says. */
static int run_give(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    return dole_task_set_result(task, zeros, (size_t)number_in(input));
}

/* Spawns as many children as its input says, and fails with the status of one that is refused. */
static int run_spawn(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    int status = DOLE_OK;
    for (int64_t n = 0; status == DOLE_OK && n < number_in(input); n++)
        status = dole_task_spawn(task, echo, &n, sizeof n, NULL, 0, NULL);
    return status;
}

static int run_split(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    int status = dole_task_spawn(task, split, input, size, NULL, 0, NULL);
    return status ? status : dole_task_spawn(task, split, input, size, NULL, 0, NULL);
}

static void allow(rlim_t bytes) {
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_AS, &limit), 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    CHECK_EQ(setrlimit(RLIMIT_AS, &limit), 0);
}

/* Adds a block to a list of them, if there is room. */
static bool take(void **list, size_t size) {
    void **block = malloc(size);
    if (block)
        *block = *list, *list = block;
    return block;
}

static void give_back(void **list) {
    for (void *block; (block = *list); free(block))
        *list = *(void **)block;
}

static void begin_with(rlim_t room) {
    CHECK_OK(dole_create(MPI_COMM_WORLD, "on_error=continue", &d));
    CHECK_OK(dole_register(d, "echo", run_echo, NULL, &echo));
    CHECK_OK(dole_register(d, "give", run_give, NULL, &give));
    CHECK_OK(dole_register(d, "spawn", run_spawn, NULL, &spawn));
    CHECK_OK(dole_register(d, "split", run_split, NULL, &split));
    CHECK_OK(dole_serializer_create(d, 1, &lock));
    CHECK_OK(dole_serializer_create(d, DOLE_UNLIMITED, &table));
    /* What earlier cases have left free on the heap would add to the room. */
    malloc_trim(0);
    for (size_t n = mallinfo2().fordblks >> 16; n > 0; n--)
        CHECK(take(&ballast, 1 << 16));
    unsigned long pages;
    FILE *sizes = fopen("/proc/self/statm", "r");
    CHECK(sizes && fscanf(sizes, "%lu", &pages) == 1 && fclose(sizes) == 0);
    allow(pages * (rlim_t)sysconf(_SC_PAGESIZE) + room);
}

static void begin(void) { begin_with(ROOM); }

static void destroy(void) {
    CHECK_OK(dole_destroy(&d));
    allow(RLIM_INFINITY);
    give_back(&ballast);
}

/* Collective. Every insertion has its number as its input, and must give it back once. */
static void check_all_echoed(dole_id first, int64_t count) {
    CHECK_OK(dole_finish(d));
    int64_t taken = 0, sum = 0;
    for (const dole_result *r; (r = dole_next_result(d)); taken++, sum += r->id - first) {
        CHECK_EQ(r->status, DOLE_OK);
        CHECK_EQ(number_in(r->bytes), r->id - first);
    }
    CHECK_EQ(taken, count);
    CHECK_EQ(sum, count * (count - 1) / 2);
}

static void check_works_and_destroy(void) {
    dole_id first = 0;
    if (dole_is_manager(d)) {
        CHECK_OK(dole_insert(d, echo, &(int64_t){0}, 8, &first));
        CHECK_OK(dole_insert_with(d, echo, &(int64_t){1}, 8,
                                  &(dole_rule){DOLE_RULE_EXCLUSIVE, lock}, 1, NULL));
    }
    check_all_echoed(first, dole_is_manager(d) ? 2 : 0);
    destroy();
}

/* Inserts until refused. `rule` has the id before as its value if it names a task. */
static void check_insertions(size_t size, int32_t type, int64_t at_least) {
    static int64_t input[MEGABYTE / 8];
    begin();
    int64_t count = 0;
    for (int status; dole_is_manager(d); count++) {
        const int64_t values[] = {[DOLE_RULE_AFTER] = count - 1,
                                  [DOLE_RULE_SHARED] = table,
                                  [DOLE_RULE_EXCLUSIVE] = lock,
                                  [DOLE_RULE_PRIORITY] = count,
                                  [DOLE_RULE_ON_RANK] = check_ranks() - 1};
        input[0] = count;
        status = dole_insert_with(d, echo, input, size, &(dole_rule){type, values[type]},
                                  type && count, NULL);
        if (status != DOLE_OK) {
            CHECK_STATUS(status, DOLE_ERR_MEMORY, "memory");
            CHECK_GE(count, at_least);
            CHECK_EQ(dole_outstanding(d), count);
            break;
        }
    }
    check_all_echoed(0, count);
    check_works_and_destroy();
}

static void small_inputs(void) { check_insertions(64, 0, 100000); }
static void large_inputs(void) { check_insertions(MEGABYTE, 0, 30); }
static void inputs_under_a_serializer(void) { check_insertions(20000, DOLE_RULE_EXCLUSIVE, 1000); }
static void small_inputs_under_a_rule(void) { check_insertions(8, DOLE_RULE_SHARED, 10000); }
static void inputs_in_a_chain(void) { check_insertions(20000, DOLE_RULE_AFTER, 1000); }
static void inputs_with_priorities(void) { check_insertions(8, DOLE_RULE_PRIORITY, 10000); }
static void inputs_for_one_rank(void) { check_insertions(20000, DOLE_RULE_ON_RANK, 1000); }

/* Few tasks are unfinished at any time, so little is kept free for them. The room runs out a while
 * after the table of results has had to grow past half a million. */
static void results_that_are_left_untaken(void) {
    begin_with(ROOM + 10 * MEGABYTE);
    int64_t count = 0;
    const dole_rule here = {DOLE_RULE_ON_RANK, 0};
    int status = DOLE_OK;
    while (dole_is_manager(d) && !(status = dole_insert_with(d, echo, &count, 8, &here, 1, NULL)))
        if (++count % 1000 == 0) {
            CHECK_OK(dole_run(d, count, INFINITY));
            CHECK_LE(count, 10000000);
        }
    if (dole_is_manager(d))
        CHECK_STATUS(status, DOLE_ERR_MEMORY, "memory");
    check_all_echoed(0, count);
    check_works_and_destroy();
}

/* Whether Dole had no room, or a callback passed on such a status as its code. */
static bool lacked_memory(const dole_result *r) {
    return r->status == DOLE_ERR_MEMORY ||
           (r->status == DOLE_ERR_TASK && r->code == DOLE_ERR_MEMORY);
}

static void check_runs_out(dole_kind kind, int64_t input) {
    if (dole_is_manager(d))
        CHECK_OK(dole_insert(d, kind, &input, sizeof input, NULL));
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "");
    if (dole_is_manager(d))
        CHECK(lacked_memory(dole_next_result(d)));
    CHECK_EQ(dole_outstanding(d), 0);
    check_works_and_destroy();
}

static void children_without_end(void) { begin(), check_runs_out(spawn, INT64_MAX); }
static void children_too_many_to_start(void) { begin(), check_runs_out(spawn, 500000); }
static void a_recursion_without_end(void) { begin(), check_runs_out(split, 0); }

static void a_bulk_of_large_results(void) {
    begin();
    dole_kind all;
    CHECK_OK(dole_bulk(d, give, 1000, &all));
    check_runs_out(all, MEGABYTE);
}

static void a_bulk_whose_parts_all_wait_for_turns(void) {
    begin();
    dole_kind all;
    CHECK_OK(dole_constrain(d, echo, &(dole_rule){DOLE_RULE_IN_ORDER, lock}, 1, &all));
    CHECK_OK(dole_bulk(d, all, 16000000, &all));
    check_runs_out(all, 0);
}

static void check_results(int64_t count, int64_t size, bool in_order) {
    /* An MPI keeps the buffers that it has taken for many senders. */
    begin_with(ROOM + (rlim_t)(check_ranks() - 2) * 4 * MEGABYTE);
    if (in_order)
        CHECK_OK(dole_set_options(d, "order=insertion"));
    int64_t *sizes = malloc((size_t)count * sizeof size);
    for (int64_t n = 0; n < count; n++)
        sizes[n] = size;
    if (dole_is_manager(d))
        CHECK_OK(dole_insert_many(d, give, sizes, sizeof size, count, NULL));
    free(sizes);
    CHECK_ALL(dole_finish(d), DOLE_ERR_TASK, "");
    int64_t kept = 0, refused = 0;
    for (const dole_result *r; (r = dole_next_result(d));) {
        CHECK(!in_order || r->id == kept + refused);
        kept += r->status == DOLE_OK && r->size == (size_t)size;
        refused += lacked_memory(r);
    }
    CHECK_EQ(check_sum(kept + refused), count);
    CHECK_GE(check_sum(kept) * size, ROOM / 4);
    check_works_and_destroy();
}

static void large_results(void) { check_results(150, MEGABYTE, false); }
static void results_of_one_full_piece(void) { check_results(60, 4 * MEGABYTE, false); }
static void results_of_several_pieces(void) { check_results(60, 6 * MEGABYTE, false); }
static void results_that_mpi_may_buffer(void) { check_results(3000, 120000, false); }
static void small_results(void) { check_results(50000, 4000, false); }
static void small_results_in_order(void) { check_results(50000, 4000, true); }

static void serializers(void) {
    begin();
    int status;
    for (dole_serializer one; (status = dole_serializer_create(d, 1, &one)) == DOLE_OK;) {
    }
    CHECK_STATUS(status, DOLE_ERR_MEMORY, "memory");
    destroy();
}

static void definitions(void) {
    begin();
    int status;
    for (dole_kind one; (status = dole_then(d, (dole_kind[]){echo, echo}, 2, &one)) == DOLE_OK;) {
    }
    CHECK_STATUS(status, DOLE_ERR_MEMORY, "memory");
    destroy();
}

static void distributors(void) {
    static dole_distributor *others[4096];
    begin();
    int count = 0, status;
    while ((status = dole_create(MPI_COMM_WORLD, NULL, &others[count])) == DOLE_OK)
        count++;
    CHECK_ALL(status, DOLE_ERR_MEMORY, "memory");
    while (count > 0)
        CHECK_OK(dole_destroy(&others[--count]));
    check_works_and_destroy();
}

/* Neighbours fail with different codes, so that no two make one range. */
static int fail(int64_t index, void *result, void *user) {
    (void)result, (void)user;
    return 1 + (int)(index % 2);
}

static void failures_of_a_loop(void) {
    begin();
    CHECK_ALL(dole_for(d, 0, 1000000000, fail, NULL, 0, NULL), DOLE_ERR_MEMORY, "memory");
    check_works_and_destroy();
}

static int add_nothing(int64_t begin, int64_t end, void *total, void *user) {
    (void)begin, (void)end, (void)total, (void)user;
    return 0;
}

static void join_nothing(void *into, const void *from, void *user) {
    (void)into, (void)from, (void)user;
}

static void a_large_reduction(void) {
    begin();
    void *total = calloc(1, ROOM / 4);
    CHECK(total);
    CHECK_ALL(dole_reduce(d, 0, 16, 1, add_nothing, join_nothing, NULL, ROOM / 4, total),
              DOLE_ERR_MEMORY, "memory");
    free(total);
    check_works_and_destroy();
}

static void the_program_itself_takes_all_the_room(void) {
    begin();
    int64_t count = 0;
    if (dole_is_manager(d)) {
        void *taken = NULL;
        for (size_t size = MEGABYTE; size >= sizeof taken; size /= 2)
            while (take(&taken, size)) {
            }
        const dole_rule alone = {DOLE_RULE_EXCLUSIVE, lock};
        int status;
        while ((status = dole_insert_with(d, echo, &count, 8, &alone, 1, NULL)) == DOLE_OK)
            count++;
        give_back(&taken);
        CHECK_STATUS(status, DOLE_ERR_MEMORY, "memory");
    }
    check_all_echoed(0, count);
    check_works_and_destroy();
}

int main(int argc, char **argv) {
    const check_case cases[] = {CHECK_CASE(small_inputs),
                                CHECK_CASE(large_inputs),
                                CHECK_CASE(inputs_under_a_serializer),
                                CHECK_CASE(small_inputs_under_a_rule),
                                CHECK_CASE(inputs_in_a_chain),
                                CHECK_CASE(inputs_with_priorities),
                                CHECK_CASE(inputs_for_one_rank),
                                CHECK_CASE(results_that_are_left_untaken),
                                CHECK_CASE(children_without_end),
                                CHECK_CASE(children_too_many_to_start),
                                CHECK_CASE(a_recursion_without_end),
                                CHECK_CASE(a_bulk_of_large_results),
                                CHECK_CASE(a_bulk_whose_parts_all_wait_for_turns),
                                CHECK_CASE(large_results),
                                CHECK_CASE(results_of_one_full_piece),
                                CHECK_CASE(results_of_several_pieces),
                                CHECK_CASE(results_that_mpi_may_buffer),
                                CHECK_CASE(small_results),
                                CHECK_CASE(small_results_in_order),
                                CHECK_CASE(serializers),
                                CHECK_CASE(definitions),
                                CHECK_CASE(distributors),
                                CHECK_CASE(failures_of_a_loop),
                                CHECK_CASE(a_large_reduction),
                                CHECK_CASE(the_program_itself_takes_all_the_room)};
    return CHECK_MAIN(argc, argv, cases);
}
