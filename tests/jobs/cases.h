/* What the cases share. Each runs in a folder of its own, which rank 0 alone changes. */
#ifndef DOLE_TESTS_JOBS_CASES_H
#define DOLE_TESTS_JOBS_CASES_H

#include "workloads.h"

#define JOURNAL "journal=journal"
#define JOURNAL_FILE "journal/000001.journal"

typedef struct {
    char *bytes; /* followed by a zero */
    size_t size;
} file_contents;

/* Local. */
file_contents read_file(const char *path);
void write_file(const char *path, const void *bytes, size_t size);
/* Collective. Removes the journal, or replaces it with one that has these bytes. */
void remove_journal(void);
void replace_journal(const void *bytes, size_t size);

/* Collective. */
dole_distributor *create(const char *options);

/* Collective. Destroys `d` as a job that met its deadline, so that the next distributor on its
 * folder resumes it, and is not one more of the same job. */
void end_job(dole_distributor **d);

/* Counts the items that this rank runs, and sleeps `visit_time` seconds in each. */
void count_visit(int64_t item);
extern double visit_time;
/* Collective. How many items ran on all ranks since the last call. */
int64_t take_visits(void);

/* The most items that a sample of so many recorded ones may run, in callbacks of `grain`. */
int64_t sample_limit(int64_t recorded, int64_t grain);
/* Collective. Since the last call, `fresh` items ran, and a sample of `recorded` ones. */
void check_visits(int64_t fresh, int64_t recorded, int64_t grain);

/* Collective. Runs a workload on the first `ranks` ranks, and tells every rank how it ended. */
outcome run_on(int ranks, const char *options, int which, int64_t count);

/* Counts a visit and returns its input; fails with code 9 on an input that is `*(int64_t *)user`.
 */
int echo(dole_task *task, const void *input, size_t size, void *user);

#endif
