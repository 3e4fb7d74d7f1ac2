/* What the tests of the C interface share. */
#ifndef DOLE_TESTS_CORE_H
#define DOLE_TESTS_CORE_H

#include "board.h"
#include "mix.h"

#include <math.h>

/* A file's cases. suites.c runs all of a program's suites in one launch, since launches are slow.
 */
#define SUITE(name, ...)                                                                           \
    __attribute__((constructor)) static void add_##name(void) {                                    \
        static const check_case cases[] = {__VA_ARGS__};                                           \
        add_suite(#name, cases, COUNT_OF(cases));                                                  \
    }                                                                                              \
    void add_suite(const char *, const check_case *, size_t)

void add_suite(const char *name, const check_case *cases, size_t count);

/* Formats into one of a few buffers that are used in turn. */
__attribute__((format(printf, 1, 2))) const char *text(const char *format, ...);

dole_distributor *create(const char *options);
void destroy(dole_distributor *d);

/* The distributor that most cases share, with `options` over the defaults. Its manager is rank 0.
 * Sharing it saves time, and shows that no case leaves it damaged. */
dole_distributor *shared(const char *options);
void destroy_shared(void);

/* A distributor of the case's own, whose deadline passes `seconds` after it is ready. */
dole_distributor *create_with_deadline(const char *options, double seconds);

/* The lowest rank of a rank's host, and whether that host has a second. They are known once any
 * distributor has been made here. */
int host_of(int rank);
bool has_mate(int rank);
static inline bool has_several_hosts(void) { return host_of(check_ranks() - 1) != 0; }

/* On a manager, returns once every other rank is known to be in dole_finish. `any` takes no input.
 */
void muster(dole_distributor *d, dole_kind any);

/* Registers a callback under a name of its own. */
dole_kind enroll(dole_distributor *d, dole_task_fn run, void *user);

/* Collective over the distributor: a loop, a reduction and some tasks give the right answers. */
void check_works(dole_distributor *d);

/* Callbacks: result = mix(index), the same for a range, a sum of those, and result = input. */
int mix_index(int64_t index, void *result, void *user);
int mix_range(int64_t begin, int64_t end, void *results, void *user);
int sum_mixes(int64_t begin, int64_t end, void *sum, void *user);
void add(void *into, const void *from, void *user);
int echo(dole_task *task, const void *input, size_t size, void *user);

/* On the manager, inserts tasks whose inputs are 0 to count - 1, and returns the first one's id. */
dole_id insert_numbers(dole_distributor *d, dole_kind kind, int64_t count);

static inline int64_t number_in(const void *bytes) { return *(const int64_t *)bytes; }
static inline bool is_last_rank(void) { return check_rank() == check_ranks() - 1; }
static inline bool is_aligned(const void *bytes, size_t to) { return (uintptr_t)bytes % to == 0; }

#endif
