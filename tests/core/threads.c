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

static void *work_and_fail(void *d) {
    CHECK(strcmp(dole_last_error(), "") == 0);
    check_works(d);
    CHECK_STATUS(dole_set_options(d, "second=thread"), DOLE_ERR_ARGUMENT, "second");
    return NULL;
}

static void threads_may_take_turns_and_each_has_its_last_error(void) {
    dole_distributor *d = shared("");
    CHECK_STATUS(dole_set_options(d, "first=thread"), DOLE_ERR_ARGUMENT, "first");
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work_and_fail, d) == 0 && pthread_join(thread, NULL) == 0);
    CHECK_CONTAINS(dole_last_error(), "first");
    check_works(d);
}

int main(int argc, char **argv) {
    const check_case cases[] = {CHECK_CASE(a_loop_callback_may_use_openmp),
                                CHECK_CASE(a_task_may_use_openmp),
                                CHECK_CASE(threads_may_take_turns_and_each_has_its_last_error)};
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
    CHECK_GE(level, MPI_THREAD_SERIALIZED);
    CHECK_RUN(argc, argv, cases);
    destroy_shared();
    MPI_Finalize();
    return 0;
}
