/* What the tests of constraints and computations share. */
#ifndef DOLE_TESTS_GRAPHS_H
#define DOLE_TESTS_GRAPHS_H

#include "../core/core.h"

/* Expand to an array and its length. A rule is written RULE(AFTER, id). */
#define RULE(type, value) ((dole_rule){DOLE_RULE_##type, (value)})
#define RULES(...) (dole_rule[]){__VA_ARGS__}, COUNT_OF(((dole_rule[]){__VA_ARGS__}))
#define KINDS(...) (dole_kind[]){__VA_ARGS__}, COUNT_OF(((dole_kind[]){__VA_ARGS__}))
#define NO_RULES NULL, 0

/* The distributor of the running case. */
extern dole_distributor *d;

/* Collective. Sets `d`, with results in order of insertion, and failures stopping nothing. */
void begin(const char *options);
/* The same, and whether two ranks beside the manager can run tasks side by side. */
bool begin_with_two_workers(void);
/* Runs a case that begins so once more, under manager_works=no. */
void with_a_free_manager(void (*run)(void));

/* Collective. Sets `d` to a distributor of the case's own, until end_own destroys it. */
void begin_own(dole_distributor *own);
void end_own(void);

/* Waits inside a task. It polls, as a long callback should, so that its rank does its duties. */
#define AWAIT_IN(task, condition) AWAIT((dole_task_cancelled(task), condition))

/* On the manager, inserts a number as input. Elsewhere it does nothing. */
dole_id insert(dole_kind kind, int64_t number, const dole_rule *rules, size_t count);
void spawn(dole_task *task, dole_kind kind, int64_t number, const dole_rule *rules, size_t count);
int give(dole_task *task, int64_t number);
/* The number in one of a task's further inputs. */
int64_t input_number(const dole_task *task, size_t n);

/* On the manager, takes the next result and checks it. Elsewhere they do nothing. */
#define EXPECT(status) expect(__FILE__, __LINE__, (status), NULL, 0)
#define EXPECT_NUMBERS(...)                                                                        \
    expect(__FILE__, __LINE__, DOLE_OK, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}))
const dole_result *expect(const char *file, int line, int status, const void *bytes, size_t size);

dole_serializer serializer(int64_t places);
dole_kind then(const dole_kind *steps, size_t count);
dole_kind when_all(const dole_kind *parts, size_t count);
dole_kind when_any(const dole_kind *parts, size_t count);
dole_kind bulk(dole_kind part, int64_t count);
dole_kind upon_error(dole_kind body, dole_kind handler);
dole_kind constrain(dole_kind body, const dole_rule *rules, size_t count);

/* Kinds that every case may use. `counts` adds one to board[CALLS], and gives what was there. */
enum { CALLS, CODE = 7, FIRST_FREE_COUNTER = 1 };
extern dole_kind echoes, increments, fails, drops, counts, gives_rank;

static inline size_t roll(uint64_t *state, size_t sides) { return mix((*state)++) % sides; }

#endif
