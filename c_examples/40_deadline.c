/* A deadline: more samples are offered than there is time for. Dole stops handing them out, lets
 * the running ones finish, and the program makes do with what it has.
 *
 *     mpicc 40_deadline.c $(pkg-config --cflags --libs dole) -o deadline
 *     mpiexec -n 4 ./deadline
 */
#include <dole.h>
#include <stdio.h>

enum { BATCHES = 100000, DARTS = 1000000 };

static double uniform(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (double)(*state >> 11) * 0x1p-53;
}

/* Counts the darts that land inside a quarter circle. */
static int throw_darts(dole_task *task, const void *seed, size_t size, void *user) {
    (void)size, (void)user;
    uint64_t state = *(const uint64_t *)seed, hits = 0;
    for (int dart = 0; dart < DARTS; dart++) {
        double x = uniform(&state), y = uniform(&state);
        hits += x * x + y * y < 1;
    }
    return dole_task_set_result(task, &hits, sizeof hits);
}

static void check(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    dole_kind kind;
    check(dole_create(MPI_COMM_WORLD, "deadline=0.5", &d));
    check(dole_register(d, "throw darts", throw_darts, NULL, &kind));
    for (uint64_t seed = 0; dole_is_manager(d) && seed < BATCHES; seed++)
        check(dole_insert(d, kind, &seed, sizeof seed, NULL));
    int status = dole_finish(d);
    if (status != DOLE_ERR_DEADLINE)
        check(status);

    /* Every insertion still yields a result: those that never ran are cancelled. */
    uint64_t done = 0, cancelled = 0, hits = 0;
    for (const dole_result *r; (r = dole_next_result(d));) {
        cancelled += r->status == DOLE_ERR_CANCELLED;
        if (r->status == DOLE_OK) {
            done++;
            hits += *(const uint64_t *)r->bytes;
        }
    }
    bool right = true;
    if (dole_is_manager(d)) {
        double pi = 4.0 * (double)hits / (double)(done * DARTS);
        printf("%d of %d batches ran in time: pi is about %.4f\n", (int)done, BATCHES, pi);
        right = done + cancelled == BATCHES && (done == 0 || (pi > 3.13 && pi < 3.15));
    }
    dole_destroy(&d);
    MPI_Finalize();
    return !right;
}
