/* OpenMP inside callbacks, and the MPI thread level. */
#include "core.h"

#include <omp.h>
#include <pthread.h>

enum { THREADS = 3, COUNT = 3000 };

static int mix_in_parallel(int64_t begin, int64_t end, void *results, void *user) {
    (void)user;
#pragma omp parallel for num_threads(THREADS)
    for (int64_t i = begin; i < end; i++) {
        CHECK_EQ(omp_get_num_threads(), THREADS);
        ((uint64_t *)results)[i - begin] = mix((uint64_t)i);
    }
    return 0;
}

static void a_loop_callback_may_use_openmp(void) {
    static uint64_t results[COUNT];
    CHECK_OK(dole_for_range(shared("chunk=100"), 0, COUNT, mix_in_parallel, NULL, 8, results));
    for (uint64_t i = 0; i < COUNT; i++)
        CHECK(results[i] == mix(i));
}

static int mix_many(dole_task *task, const void *input, size_t size, void *user) {
    (void)size;
    uint64_t results[100];
    mix_in_parallel(number_in(input), number_in(input) + 100, results, user);
    return dole_task_set_result(task, results, sizeof results);
}

static void a_task_may_use_openmp(void) {
    dole_distributor *d = shared("");
    dole_id first = insert_numbers(d, enroll(d, mix_many, NULL), 20);
    CHECK_OK(dole_finish(d));
    for (const dole_result *r; (r = dole_next_result(d));)
        for (uint64_t i = 0; i < 100; i++)
            CHECK(((const uint64_t *)r->bytes)[i] == mix((uint64_t)(r->id - first) + i));
}

static void in_a_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, argument) == 0 && pthread_join(thread, NULL) == 0);
}

static void *work_and_fail(void *d) {
    CHECK(strcmp(dole_last_error(), "") == 0);
    check_works(d);
    CHECK_STATUS(dole_set_options(d, "second=thread"), DOLE_ERR_ARGUMENT, "second");
    return NULL;
}

static void threads_may_take_turns_and_each_has_its_last_error(void) {
    dole_distributor *d = shared("");
    CHECK_STATUS(dole_set_options(d, "first=thread"), DOLE_ERR_ARGUMENT, "first");
    in_a_thread(work_and_fail, d);
    CHECK_CONTAINS(dole_last_error(), "first");
    check_works(d);
}

/* MPI_THREAD_SERIALIZED is enough for this. */
static void threads_may_each_claim_chunks(void) {
    static uint64_t results[COUNT];
    dole_distributor *d = shared("");
    CHECK_OK(dole_loop_begin_gather(d, 0, COUNT));
#pragma omp parallel num_threads(THREADS)
    for (bool more = true; more;) {
        int64_t begin, end;
#pragma omp critical(dole)
        more = dole_loop_next(d, &begin, &end);
        for (int64_t i = begin; more && i < end; i++) {
            if (i % 100 == 0)
                check_sleep(1e-3);
            board[i]++;
            results[i] = mix((uint64_t)i);
        }
    }
    CHECK_OK(dole_loop_end_gather(d, 0, sizeof *results, results));
    for (uint64_t i = 0; i < COUNT; i++)
        CHECK(board[i] == 1 && results[i] == mix(i));
}

static void *be_refused_a_chunk(void *d) {
    int64_t begin, end;
    CHECK(!dole_loop_next(d, &begin, &end));
    return NULL;
}

static void a_second_thread_fails_a_loop_with_outputs(void) {
    dole_distributor *d = shared("");
    static uint64_t results[COUNT];
    for (int combining = 0; combining < 2; combining++) {
        results[0] = 0;
        CHECK_OK(combining ? dole_loop_combine(d, 8, results, add, NULL)
                           : dole_loop_gather(d, 8, results));
        CHECK_OK(dole_loop_begin(d, 0, COUNT));
        int64_t begin, end;
        dole_loop_next(d, &begin, &end);
        if (is_last_rank())
            in_a_thread(be_refused_a_chunk, d);
        while (dole_loop_next(d, &begin, &end)) {
        }
        CHECK_ALL(dole_loop_end(d, 0), DOLE_ERR_STATE, "thread");
    }
    check_works(d);
}

static void *stop_once_started(void *d) {
    BOARD_AWAIT(0, 1);
    dole_stop(d);
    return NULL;
}

static int run_until_cancelled(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    board[0] = 1;
    AWAIT(dole_task_cancelled(task));
    return 1;
}

static void another_thread_may_stop_a_rank_that_is_waiting(void) {
    board_clear();
    dole_distributor *d = create(NULL);
    dole_kind kind = enroll(d, run_until_cancelled, NULL);
    pthread_t thread;
    if (is_last_rank())
        CHECK(pthread_create(&thread, NULL, stop_once_started, d) == 0);
    if (dole_is_manager(d))
        CHECK_OK(dole_insert_with(d, kind, NULL, 0, &(dole_rule){DOLE_RULE_ON_RANK, 0}, 1, NULL));
    CHECK_ALL(dole_finish(d), DOLE_ERR_DEADLINE, "");
    if (is_last_rank())
        CHECK(pthread_join(thread, NULL) == 0);
    destroy(d);
}

int main(int argc, char **argv) {
    const check_case cases[] = {CHECK_CASE(a_loop_callback_may_use_openmp),
                                CHECK_CASE(a_task_may_use_openmp),
                                CHECK_CASE(threads_may_take_turns_and_each_has_its_last_error),
                                CHECK_CASE(threads_may_each_claim_chunks),
                                CHECK_CASE(a_second_thread_fails_a_loop_with_outputs),
                                CHECK_CASE(another_thread_may_stop_a_rank_that_is_waiting)};
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    CHECK_GE(level, MPI_THREAD_SERIALIZED);
    CHECK_RUN(argc, argv, cases);
    destroy_shared();
    MPI_Finalize();
    return 0;
}
