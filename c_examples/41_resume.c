/* A journal: each distributor here plays one batch job, which is stopped by its deadline and
 * resumed by the next. Kill the program instead, and start it again on any number of ranks: it
 * carries on just the same. Remove the folder resume.journal to start afresh.
 *
 *     mpicc 41_resume.c $(pkg-config --cflags --libs dole) -o resume
 *     mpiexec -n 4 ./resume
 */
#include <dole.h>
#include <stdio.h>

enum { LIMIT = 1000000, LONGEST_START = 837799, LONGEST_STEPS = 524, MOST_JOBS = 100 };

/* The steps that Collatz's sequence takes from n to 1. */
static int count_steps(int64_t n, void *result, void *computed) {
    int16_t steps = 0;
    for (; n != 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    *(int16_t *)result = steps;
    ++*(int *)computed;
    return 0;
}

/* A callback is not called for what is restored, so all that it makes must be in its result. */
static int job(double seconds, int16_t *steps, int *computed) {
    char options[64];
    snprintf(options, sizeof options, "journal=resume.journal, deadline=%.1f", seconds);
    dole_distributor *d;
    int status = dole_create(MPI_COMM_WORLD, options, &d);
    if (status != DOLE_OK)
        return status;
    status = dole_for(d, 1, LIMIT, count_steps, computed, sizeof *steps, steps + 1);
    dole_destroy(&d);
    return status;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    static int16_t steps[LIMIT];
    int rank, jobs = 0, computed = 0, status = DOLE_ERR_DEADLINE;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    /* Start-up counts too, and is slow on a busy machine, so each job gets longer. */
    while (status == DOLE_ERR_DEADLINE && jobs < MOST_JOBS)
        status = job(0.1 * ++jobs, steps, &computed);
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }

    int longest = 1;
    for (int n = 2; n < LIMIT; n++)
        longest = steps[n] > steps[longest] ? n : longest;
    MPI_Allreduce(MPI_IN_PLACE, &computed, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d takes %d steps; jobs: %d, indices computed: %d\n", longest, steps[longest], jobs,
               computed);
    MPI_Finalize();
    /* Each later job runs a few percent again, as a check. */
    return longest != LONGEST_START || steps[longest] != LONGEST_STEPS ||
           computed > LIMIT + (jobs - 1) * (LIMIT / 25);
}
