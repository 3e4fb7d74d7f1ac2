/* The insertions between two calls of dole_finish. Each begins with a probe: a task that checks, as
 * it runs, that its rules were kept. */
#ifndef DOLE_SOAK_BATCH_H
#define DOLE_SOAK_BATCH_H

#include "kinds.h"

enum { MOST_ITEMS = 400, LOCKS = 3, MOST_RULES = 6 };

typedef struct {
    const node *sequel; /* What follows the probe, if anything. */
    int owner;
    size_t input_size;
    int failures;                /* So many calls of the probe fail before one succeeds. */
    dole_rule rules[MOST_RULES]; /* Items and locks are named by their place in the batch. */
    size_t rule_count;
} item;

typedef struct {
    const program *p;
    item items[MOST_ITEMS];
    int count;
    int64_t places[LOCKS];
} batch;

enum { PROBE_CODE = 20 };

/* Where the board counts each item's calls and such, and each lock's holders. */
enum {
    CALLS = 0,
    RUNNING = CALLS + MOST_ITEMS,
    SUCCEEDED = RUNNING + MOST_ITEMS,
    SHARERS = SUCCEEDED + MOST_ITEMS,
    OWNERS = SHARERS + LOCKS,
    LAST_TURN = OWNERS + LOCKS /* for each rank */
};

/* Its input starts with the item's place as an int, and `user` is the batch. */
int run_probe(dole_task *task, const void *input, size_t size, void *user);

#endif
