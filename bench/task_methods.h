/* Ways to run independent tasks: Dole, and what users write without it. A task's input and result
 * have the same size. Each ends in a record, which the owner stores and later checks. */
#pragma once
#include "workloads.h"

typedef struct {
    int64_t index;
    uint64_t words[7];
} record;

typedef struct {
    workload load;
    size_t size;
    int owner;              /* the rank that inserts; the baselines need it to be 0 */
    char *inputs, *scratch; /* all inputs, on the owner; one result, on every rank */
    record *results;
    dole_distributor *d;
    dole_kind kind;
} batch;

static inline record *record_in(const batch *b, const void *payload) {
    return (record *)((const char *)payload + b->size) - 1;
}

static inline char *input_of(const batch *b, int64_t i) { return b->inputs + (size_t)i * b->size; }

static inline void compute(const batch *b, const void *input) {
    record *result = record_in(b, b->scratch);
    *result = *record_in(b, input);
    result->words[6] = work_on(&b->load, result->index);
}

static inline void store_result(const batch *b, const void *payload) {
    const record *result = record_in(b, payload);
    b->results[result->index] = *result;
}

static inline int run_task(dole_task *task, const void *input, size_t size, void *user) {
    const batch *b = user;
    compute(b, input);
    return dole_task_set_result(task, b->scratch, size);
}

static inline batch open_batch_on(int owner, workload load, size_t size) {
    int64_t held = bench.rank == owner ? load.count : 0;
    batch b = {
        load, size, owner, allocate(held, size), allocate(1, size), allocate(held, sizeof(record)),
        NULL, 0};
    for (int64_t i = 0; i < held; i++)
        record_in(&b, input_of(&b, i))->index = i;
    return b;
}

static inline batch open_batch(workload load, size_t size) { return open_batch_on(0, load, size); }

static inline void close_batch(batch *b) {
    free(b->inputs);
    free(b->scratch);
    free(b->results);
}

/* Gives the batch a distributor, which the caller destroys. */
static inline void attach(batch *b, const char *options) {
    b->d = create(options);
    ok(dole_register(b->d, "work", run_task, b, &b->kind));
}

static inline double finish_batch(const batch *b, double start) {
    double seconds = stop_clock(start);
    for (int64_t i = 0; i < b->load.count && bench.rank == b->owner; i++) {
        require(b->results[i].words[6] == answer_for(i), "a result is wrong or missing");
        b->results[i].words[6] = 0;
    }
    return seconds;
}

static inline void take_results(const batch *b) {
    for (const dole_result *r; (r = dole_next_result(b->d));) {
        require(r->status == DOLE_OK && r->size == b->size, "a task gave no whole result");
        store_result(b, r->bytes);
    }
}

static inline void insert_all_and_finish(const batch *b) {
    if (bench.rank == b->owner)
        ok(dole_insert_many(b->d, b->kind, b->inputs, b->size, b->load.count, NULL));
    ok(dole_finish(b->d));
    take_results(b);
}

/* Everything is inserted first, and the results are taken last: the simplest program. */
static inline double dole_tasks(const void *problem) {
    double start = start_clock();
    insert_all_and_finish(problem);
    return finish_batch(problem, start);
}

/* Results are taken as they come, with a bounded number of tasks outstanding. */
static inline void stream_and_finish(const batch *b) {
    int64_t half = b->size > sizeof(record) ? 4 : 2048;
    for (int64_t next = 0; bench.rank == b->owner && next < b->load.count;) {
        int64_t room = 2 * half - dole_outstanding(b->d), left = b->load.count - next;
        int64_t count = room < left ? room : left;
        ok(dole_insert_many(b->d, b->kind, input_of(b, next), b->size, count, NULL));
        next += count;
        ok(dole_run(b->d, half, INFINITY));
        take_results(b);
    }
    ok(dole_finish(b->d));
    take_results(b);
}

static inline double dole_streamed_tasks(const void *problem) {
    double start = start_clock();
    stream_and_finish(problem);
    return finish_batch(problem, start);
}

enum { TAG_WORK, TAG_STOP };

/* Sends a worker its next task, or tells it to stop. Returns the number of tasks sent. */
static inline int hand_out(const batch *b, int64_t next, int worker) {
    if (next < b->load.count)
        MPI_Send(input_of(b, next), (int)b->size, MPI_BYTE, worker, TAG_WORK, MPI_COMM_WORLD);
    else
        MPI_Send(NULL, 0, MPI_BYTE, worker, TAG_STOP, MPI_COMM_WORLD);
    return next < b->load.count;
}

/* A manager that hands out one task a round trip, and does no work. */
static inline double send_receive_tasks(const void *problem) {
    const batch *b = problem;
    require(bench.ranks > 1, "send/receive needs two ranks");
    char *inbox = allocate(1, b->size);
    MPI_Status from;
    double start = start_clock();
    if (bench.rank == 0) {
        int64_t next = 0;
        for (int worker = 1; worker < bench.ranks; worker++)
            next += hand_out(b, next, worker);
        for (int64_t received = 0; received < b->load.count; received++) {
            MPI_Recv(inbox, (int)b->size, MPI_BYTE, MPI_ANY_SOURCE, TAG_WORK, MPI_COMM_WORLD,
                     &from);
            next += hand_out(b, next, from.MPI_SOURCE);
            store_result(b, inbox);
        }
    } else {
        while (MPI_Recv(inbox, (int)b->size, MPI_BYTE, 0, MPI_ANY_TAG, MPI_COMM_WORLD, &from),
               from.MPI_TAG == TAG_WORK) {
            compute(b, inbox);
            MPI_Send(b->scratch, (int)b->size, MPI_BYTE, 0, TAG_WORK, MPI_COMM_WORLD);
        }
    }
    double seconds = finish_batch(b, start);
    free(inbox);
    return seconds;
}

/* Rounds of three fences: a task is put to every rank, and every rank puts its result back.
 * A window holds one input, then one result a rank. */
static inline double fence_tasks(const void *problem) {
    const batch *b = problem;
    int size = (int)b->size;
    char *slots;
    MPI_Win window = allocate_window((size_t)(1 + bench.ranks) * b->size, &slots);
    double start = start_clock();
    for (int64_t first = 0; first < b->load.count; first += bench.ranks) {
        int64_t left = b->load.count - first;
        int busy = left < bench.ranks ? (int)left : bench.ranks;
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
        for (int rank = 0; rank < busy && bench.rank == 0; rank++)
            MPI_Put(input_of(b, first + rank), size, MPI_BYTE, rank, 0, size, MPI_BYTE, window);
        MPI_Win_fence(0, window);
        if (bench.rank < busy) {
            compute(b, slots);
            MPI_Put(b->scratch, size, MPI_BYTE, 0, (1 + bench.rank) * size, size, MPI_BYTE, window);
        }
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
        for (int rank = 0; rank < busy && bench.rank == 0; rank++)
            store_result(b, slots + (1 + rank) * size);
    }
    double seconds = finish_batch(b, start);
    MPI_Win_free(&window);
    return seconds;
}
