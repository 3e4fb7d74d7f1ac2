/* A seed stands for a whole program. Every rank draws the same numbers, so all know the plan. */
#ifndef DOLE_SOAK_H
#define DOLE_SOAK_H

#include "board.h"
#include "mix.h"

enum { EVERY_RANK = -1 };

typedef struct {
    uint64_t random;
    dole_distributor *d;
    double created;
    int manager, retries;
    bool stops_on_error, yields_in_order;
    /* Of the current step. */
    bool may_run_out;  /* Its deadline is near, or dole_stop will be called. */
    int stopping_call; /* The callback of this number calls dole_stop; 0 for none. */
} program;

/* The board's last counter numbers a step's callbacks. */
enum { CALLBACKS = BOARD_SIZE - 1 };

static inline uint64_t draw(program *p) { return mix(p->random++); }
static inline int below(program *p, int bound) { return (int)(draw(p) % (uint64_t)bound); }
static inline bool one_in(program *p, int n) { return below(p, n) == 0; }

#define ONE_OF(p, type, ...)                                                                       \
    ((type[]){__VA_ARGS__}[below(p, (int)COUNT_OF(((type[]){__VA_ARGS__})))])

/* Now and then takes a while, so that ranks drift apart. */
static inline void dawdle(uint64_t hash) {
    if (mix(hash) % 64 == 0)
        check_sleep(1e-6 * (double)(hash % 1000));
}

static inline void count_callback(const program *p) {
    if (p->stopping_call && ++board[CALLBACKS] == p->stopping_call)
        dole_stop(p->d);
}

/* Each is a step of a program, and returns the status of its last collective. */
int run_loop(program *p);
int run_batch(program *p);

#endif
