/* A warning signal: a batch system can send one before it ends a job. With stop_on, Dole then
 * starts nothing new on any rank, and the program has time to save what it has. Here one sample
 * plays the batch system, and signals its own rank alone.
 *
 *     mpicc 44_warning_signal.c $(pkg-config --cflags --libs dole) -o warning
 *     mpiexec -n 4 ./warning
 */
#include <dole.h>
#include <signal.h>
#include <stdio.h>

enum { SAMPLES = 100000, STEPS = 1000000, WARNED_AT = 20 };

/* Where a random walk ends. */
static int walk(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    uint64_t state = *(const uint64_t *)input;
    if (state == WARNED_AT)
        raise(SIGTERM); /* Without stop_on, this would end the job. */
    int64_t place = 0;
    for (int step = 0; step < STEPS; step++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        place += state >> 63 ? 1 : -1;
    }
    return dole_task_set_result(task, &place, sizeof place);
}

static void must(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    dole_kind kind;
    must(dole_create(MPI_COMM_WORLD, "stop_on=TERM", &d));
    must(dole_register(d, "walk", walk, NULL, &kind));
    for (uint64_t seed = 0; dole_is_manager(d) && seed < SAMPLES; seed++)
        must(dole_insert(d, kind, &seed, sizeof seed, NULL));

    /* Every rank hears of it, as of a deadline. */
    bool right = dole_finish(d) == DOLE_ERR_DEADLINE;

    /* Even the sample that was running when the signal came has its result. */
    int done = 0, left = 0;
    for (const dole_result *r; (r = dole_next_result(d));) {
        done += r->status == DOLE_OK;
        left += r->status == DOLE_ERR_CANCELLED;
        right &= r->id != WARNED_AT || r->status == DOLE_OK;
    }
    if (dole_is_manager(d)) {
        printf("warned after %d walks; %d are left for the next job\n", done, left);
        right &= left > 0 && done + left == SAMPLES;
    }
    dole_destroy(&d);
    MPI_Finalize();
    return !right;
}
