/* What the tests of the C interface share. */
#ifndef DOLE_TESTS_CORE_H
#define DOLE_TESTS_CORE_H

#include "board.h"
#include "mix.h"

#include <math.h>

/* A file's cases. contract.c runs all suites in one launch, since launches are slow. */
typedef struct {
    const check_case *cases;
    size_t count;
} suite;

#define SUITE(name, ...)                                                                           \
    static const check_case cases[] = {__VA_ARGS__};                                               \
    const suite name = {cases, COUNT_OF(cases)}

/* Formats into one of a few buffers that are used in turn. */
__attribute__((format(printf, 1, 2))) const char *text(const char *format, ...);

dole_distributor *create(const char *options);
void destroy(dole_distributor *d);

/* The distributor that most cases share, with `options` over the defaults. Its manager is rank 0.
 * Sharing it saves time, and shows that no case leaves it damaged. */
dole_distributor *shared(const char *options);
void destroy_shared(void);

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
