/* Ways to run a loop: Dole, and what users write without it. All call the same body through a
 * pointer, deliver 8 bytes an index in index order, and check them once the clock has stopped. */
#pragma once
#include "workloads.h"

typedef struct {
    workload load;
    dole_index_fn body;
    uint64_t *results;
    bool everywhere; /* results go to every rank, not to rank 0 alone */
    dole_distributor *d;
} loop;

static inline int store_only(int64_t index, void *result, void *user) {
    (void)user;
    *(uint64_t *)result = answer_for(index);
    return 0;
}

static inline int work_and_store(int64_t index, void *result, void *load) {
    *(uint64_t *)result = work_on(load, index);
    return 0;
}

static inline loop open_loop(workload load) {
    return (loop){load, load.typical > 0 ? work_and_store : store_only,
                  allocate(load.count, sizeof(uint64_t)), false, create(NULL)};
}

static inline void close_loop(loop *l) {
    ok(dole_destroy(&l->d));
    free(l->results);
}

static inline bool receives_results(const loop *l) { return l->everywhere || bench.rank == 0; }

/* Also wipes them, so that the next method cannot pass on this one's results. */
static inline void check_answers(uint64_t *results, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        require(results[i] == answer_for(i), "a result is wrong or missing");
        results[i] = 0;
    }
}

static inline double finish_loop(const loop *l, double start) {
    double seconds = stop_clock(start);
    if (receives_results(l))
        check_answers(l->results, l->load.count);
    return seconds;
}

static inline int call_dole_for(const loop *l) {
    return dole_for(l->d, 0, l->load.count, l->body, (void *)&l->load, sizeof *l->results,
                    receives_results(l) ? l->results : NULL);
}

static inline double dole_loop(const void *problem) {
    double start = start_clock();
    ok(call_dole_for(problem));
    return finish_loop(problem, start);
}

static inline void run_block(const loop *l, int64_t begin, int64_t end, uint64_t *results) {
    /* Keeps the compiler from inlining here a body that Dole can only call. */
    dole_index_fn volatile hidden = l->body;
    dole_index_fn body = hidden;
    for (int64_t i = begin; i < end; i++)
        body(i, results++, (void *)&l->load);
}

static inline int run_range(int64_t begin, int64_t end, void *results, void *l) {
    run_block(l, begin, end, results);
    return 0;
}

static inline double dole_range_loop(const void *problem) {
    const loop *l = problem;
    double start = start_clock();
    ok(dole_for_range(l->d, 0, l->load.count, run_range, (void *)l, sizeof *l->results,
                      receives_results(l) ? l->results : NULL));
    return finish_loop(l, start);
}

static inline double dole_loop_in_place(const void *problem) {
    const loop *l = problem;
    double start = start_clock();
    ok(dole_loop_begin_gather(l->d, 0, l->load.count));
    for (int64_t begin, end; dole_loop_next(l->d, &begin, &end);)
        run_block(l, begin, end, l->results + begin);
    ok(dole_loop_end_gather(l->d, 0, sizeof *l->results, l->results));
    return finish_loop(l, start);
}

static inline int sum_range(int64_t begin, int64_t end, void *sum, void *load) {
    for (int64_t i = begin; i < end; i++)
        *(uint64_t *)sum += work_on(load, i);
    return 0;
}

static inline void add_sums(void *into, const void *from, void *user) {
    (void)user;
    *(uint64_t *)into += *(const uint64_t *)from;
}

/* Delivers the sum of the results, to every rank. */
static inline double dole_summed_loop(const void *problem) {
    const loop *l = problem;
    uint64_t sum = 0;
    double start = start_clock();
    ok(dole_reduce(l->d, 0, l->load.count, 0, sum_range, add_sums, (void *)&l->load, sizeof sum,
                   &sum));
    double seconds = stop_clock(start);
    for (int64_t i = 0; i < l->load.count; i++)
        sum -= answer_for(i);
    require(sum == 0, "the sum is wrong");
    return seconds;
}

/* Indices dealt in turn, into an array of zeros that is then summed over the ranks. */
static inline double round_robin_loop(const void *problem) {
    const loop *l = problem;
    double start = start_clock();
    memset(l->results, 0, (size_t)l->load.count * sizeof *l->results);
    for (int64_t i = bench.rank; i < l->load.count; i += bench.ranks)
        run_block(l, i, i + 1, l->results + i);
    allreduce(l->results, l->load.count, MPI_UINT64_T, MPI_SUM);
    return finish_loop(l, start);
}

/* Equal blocks, and one gather. */
static inline double static_loop(const void *problem) {
    const loop *l = problem;
    int counts[bench.ranks], firsts[bench.ranks];
    for (int rank = 0; rank < bench.ranks; rank++) {
        firsts[rank] = (int)(l->load.count * rank / bench.ranks);
        counts[rank] = (int)(l->load.count * (rank + 1) / bench.ranks) - firsts[rank];
    }
    int first = firsts[bench.rank], count = counts[bench.rank];
    double start = start_clock();
    run_block(l, first, first + count, l->results + first);
    if (l->everywhere)
        MPI_Allgatherv(MPI_IN_PLACE, count, MPI_UINT64_T, l->results, counts, firsts, MPI_UINT64_T,
                       MPI_COMM_WORLD);
    else
        MPI_Gatherv(bench.rank == 0 ? MPI_IN_PLACE : l->results + first, count, MPI_UINT64_T,
                    l->results, counts, firsts, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    return finish_loop(l, start);
}

typedef struct {
    uint64_t index, value;
} indexed_result;

/* Rank 0's own results are already at the front of `done`, which has room for all. */
static inline void gather_indexed(const loop *l, indexed_result *done, int count) {
    int words = 2 * count, counts[bench.ranks], firsts[bench.ranks];
    MPI_Gather(&words, 1, MPI_INT, counts, 1, MPI_INT, 0, MPI_COMM_WORLD);
    for (int rank = 0; rank < bench.ranks && bench.rank == 0; rank++)
        firsts[rank] = rank ? firsts[rank - 1] + counts[rank - 1] : 0;
    MPI_Gatherv(bench.rank == 0 ? MPI_IN_PLACE : done, words, MPI_UINT64_T, done, counts, firsts,
                MPI_UINT64_T, 0, MPI_COMM_WORLD);
    for (int64_t i = 0; i < l->load.count && bench.rank == 0; i++)
        l->results[done[i].index] = done[i].value;
}

/* One fetch-and-add an index on rank 0's window, and one gather. */
static inline double counter_loop(const void *problem) {
    const loop *l = problem;
    const int64_t zero = 0, one = 1;
    int64_t *base, index;
    MPI_Win window = allocate_window(sizeof *base, &base);
    indexed_result *done = allocate(l->load.count, sizeof *done);
    int count = 0;
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
    if (bench.rank == 0)
        MPI_Fetch_and_op(&zero, &index, MPI_INT64_T, 0, 0, MPI_REPLACE, window);
    MPI_Win_flush(0, window);

    double start = start_clock();
    for (;; count++) {
        MPI_Fetch_and_op(&one, &index, MPI_INT64_T, 0, 0, MPI_SUM, window);
        MPI_Win_flush(0, window);
        if (index >= l->load.count)
            break;
        done[count].index = (uint64_t)index;
        run_block(l, index, index + 1, &done[count].value);
    }
    gather_indexed(l, done, count);
    double seconds = finish_loop(l, start);

    MPI_Win_unlock(0, window);
    MPI_Win_free(&window);
    free(done);
    return seconds;
}
