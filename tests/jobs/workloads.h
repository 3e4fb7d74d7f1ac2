/* One small program of each sort that a journal can resume.
 *
 * tests/fixtures/program-v1 was written by these: their names, inputs and structure must stay. */
#ifndef DOLE_TESTS_WORKLOADS_H
#define DOLE_TESTS_WORKLOADS_H

#include "check.h"

typedef struct {
    int status;
    uint64_t digest; /* of every result; on the manager, and for loops on every rank */
} outcome;

/* Collective. Calls `visit` once for each of `count` items that it runs, as the item's last act. */
typedef outcome (*workload_fn)(dole_distributor *d, int64_t count, void (*visit)(int64_t item));

typedef struct {
    const char *name;
    workload_fn run;
} workload;

/* The items in one callback of the reduction. */
enum { GRAIN = 3 };

#define GRAIN_OF(which) ((which) == REDUCTION ? GRAIN : 1)

enum { LOOP, REDUCTION, TASKS, GRAPH, COMPUTATION, WORKLOADS };
extern const workload workloads[WORKLOADS];

/* Depends on the order of its arguments and on how they are grouped. */
uint64_t mix(uint64_t a, uint64_t b);

#endif
