/* Cancelling: tasks search their own stretches for a factor, and the first to find one ends the
 * search. Tasks that have not started never do, and running ones poll and give up.
 *
 *     mpicc 13_first_answer.c $(pkg-config --cflags --libs dole) -o first_answer
 *     mpiexec -n 4 ./first_answer
 */
#include <dole.h>
#include <math.h>
#include <stdio.h>

enum { STRETCHES = 1000, STRETCH = 1000000, GAVE_UP = 1 };

static const int64_t number = 7000003LL * 1000000007;

static int search(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    int64_t first = *(const int64_t *)input;
    for (int64_t factor = first; factor < first + STRETCH; factor++) {
        if (number % factor == 0)
            return dole_task_set_result(task, &factor, sizeof factor);
        if (factor % 65536 == 0 && dole_task_cancelled(task))
            return GAVE_UP;
    }
    return 0; /* No result: nothing here. */
}

static void require(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static int64_t find_factor(dole_distributor *d, dole_kind kind) {
    for (int64_t i = 0, first = 2; i < STRETCHES; i++, first += STRETCH)
        require(dole_insert(d, kind, &first, sizeof first, NULL));
    int64_t factor = 0;
    while (factor == 0 && dole_outstanding(d) > 0) {
        require(dole_run(d, 1, INFINITY));
        const dole_result *r = dole_next_result(d);
        if (r->size > 0)
            factor = *(const int64_t *)r->bytes;
    }
    for (dole_id id = 0; id < STRETCHES; id++)
        require(dole_cancel(d, id));
    return factor;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    dole_kind kind;
    require(dole_create(MPI_COMM_WORLD, NULL, &d));
    require(dole_register(d, "search", search, NULL, &kind));
    int64_t factor = dole_is_manager(d) ? find_factor(d, kind) : 0;
    require(dole_finish(d));

    int spared = 0;
    for (const dole_result *r; (r = dole_next_result(d));)
        spared += r->status == DOLE_ERR_CANCELLED;
    bool right = !dole_is_manager(d) || factor == 7000003;
    if (dole_is_manager(d))
        printf("found %lld; %d of %d tasks were cancelled\n", (long long)factor, spared, STRETCHES);
    require(dole_destroy(&d));
    MPI_Finalize();
    return !right;
}
