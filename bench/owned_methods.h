/* Ways to work through the cells that ranks own, in steps: Dole, a local loop, and an exchange that
 * is planned from the last step's times. A cell and its result have 400 bytes each. */
#pragma once
#include "workloads.h"

typedef struct {
    int64_t index;  /* counted over all ranks */
    double seconds; /* going in, what it will cost; coming out of a planned step, what it took */
    uint64_t words[48];
} cell;

typedef struct {
    int64_t each; /* cells a rank */
    double (*cost)(int64_t index, int step);
    void (*spend)(double seconds);
    cell *inputs, *results;
    dole_distributor *d;
} domain;

static inline domain open_domain(int64_t each, double (*cost)(int64_t, int),
                                 void (*spend)(double)) {
    return (domain){each, cost, spend, allocate(each, sizeof(cell)), allocate(each, sizeof(cell)),
                    NULL};
}

static inline void close_domain(domain *m) {
    free(m->inputs);
    free(m->results);
}

static inline int64_t index_of(const domain *m, int64_t i) { return bench.rank * m->each + i; }

static inline int react(const void *input, void *result, void *user) {
    cell *next = result;
    *next = *(const cell *)input;
    if (next->seconds > 0)
        ((const domain *)user)->spend(next->seconds);
    next->words[47] = answer_for(next->index);
    return 0;
}

/* Runs one step by `method`, checks it, and returns its efficiency. */
static inline double run_step(const domain *m, void (*method)(const domain *), int step) {
    double work = 0;
    for (int64_t i = 0; i < m->each; i++) {
        m->inputs[i] = (cell){index_of(m, i), m->cost(index_of(m, i), step), {0}};
        m->results[i].words[47] = 0;
        work += m->inputs[i].seconds;
    }
    double start = start_clock();
    method(m);
    double seconds = stop_clock(start);
    for (int64_t i = 0; i < m->each; i++)
        require(m->results[i].words[47] == answer_for(index_of(m, i)),
                "a result is wrong or missing");
    return efficiency(over_ranks(MPI_SUM, work), seconds);
}

static inline void dole_step(const domain *m) {
    ok(dole_balance(m->d, m->each, m->inputs, sizeof(cell), react, (void *)m, sizeof(cell),
                    m->results));
}

static inline void local_step(const domain *m) {
    for (int64_t i = 0; i < m->each; i++)
        react(&m->inputs[i], &m->results[i], (void *)m);
}

/* Gives the plan the times of an earlier step, without running it. */
static inline void assume_step(const domain *m, int step) {
    for (int64_t i = 0; i < m->each; i++)
        m->results[i].seconds = m->cost(index_of(m, i), step);
}

/* Lays all surpluses end to end, and all deficits beside them. This rank sends its first cells to
 * the ranks whose deficits lie beside its surplus. Counts are in bytes. */
static inline void plan_exchange(const domain *m, int *sent) {
    double loads[bench.ranks], mean = 0, place = 0, filled = 0;
    memset(loads, 0, sizeof loads);
    for (int64_t i = 0; i < m->each; i++)
        loads[bench.rank] += m->results[i].seconds;
    allreduce(loads, bench.ranks, MPI_DOUBLE, MPI_SUM);
    for (int rank = 0; rank < bench.ranks; rank++)
        mean += loads[rank] / bench.ranks;
    for (int rank = 0; rank < bench.rank; rank++)
        place += fmax(0, loads[rank] - mean);
    double end = place + loads[bench.rank] - mean;
    const cell *next = m->results;
    for (int rank = 0; rank < bench.ranks; rank++) {
        filled += fmax(0, mean - loads[rank]);
        sent[rank] = 0;
        while (loads[rank] < mean && next < m->results + m->each &&
               place + next->seconds / 2 < fmin(filled, end)) {
            place += next++->seconds;
            sent[rank] += (int)sizeof(cell);
        }
    }
}

/* Sets where each rank's bytes begin, and returns how many cells there are. */
static inline int64_t lay_out(const int *counts, int *offsets) {
    int total = 0;
    for (int rank = 0; rank < bench.ranks; total += counts[rank++])
        offsets[rank] = total;
    return total / (int)sizeof(cell);
}

static inline void react_and_time(const domain *m, const cell *inputs, cell *results,
                                  int64_t count) {
    double last = now();
    for (int64_t i = 0; i < count; i++) {
        react(&inputs[i], &results[i], (void *)m);
        results[i].seconds = now() - last;
        last += results[i].seconds;
    }
}

static inline void planned_step(const domain *m) {
    int sent[bench.ranks], sent_at[bench.ranks], taken[bench.ranks], taken_at[bench.ranks];
    MPI_Request request;
    plan_exchange(m, sent);
    MPI_Ialltoall(sent, 1, MPI_INT, taken, 1, MPI_INT, MPI_COMM_WORLD, &request);
    await(&request);
    int64_t gone = lay_out(sent, sent_at), guests = lay_out(taken, taken_at);
    cell *visiting = allocate(2 * guests, sizeof(cell)), *leaving = visiting + guests;
    MPI_Ialltoallv(m->inputs, sent, sent_at, MPI_BYTE, visiting, taken, taken_at, MPI_BYTE,
                   MPI_COMM_WORLD, &request);
    await(&request);
    react_and_time(m, visiting, leaving, guests);
    react_and_time(m, m->inputs + gone, m->results + gone, m->each - gone);
    MPI_Ialltoallv(leaving, taken, taken_at, MPI_BYTE, m->results, sent, sent_at, MPI_BYTE,
                   MPI_COMM_WORLD, &request);
    await(&request);
    free(visiting);
}
