/* Tasks that fail, and inputs of different sizes. Each task reads one line of text. A bad line
 * gives a result with a code and a message, and the others still run.
 *
 *     mpicc 12_failing_tasks.c $(pkg-config --cflags --libs dole) -o failing_tasks
 *     mpiexec -n 4 ./failing_tasks
 */
#include <dole.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINES = 5, NOT_A_NUMBER = 22 };

static const char *const lines[LINES] = {"1.5", "2.25", "three", "4e0", "5 kg"};

static int parse(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    char *rest;
    double value = strtod(input, &rest);
    if (*rest != '\0') {
        char message[80];
        snprintf(message, sizeof message, "cannot read '%s'", rest);
        dole_task_set_message(task, message);
        return NOT_A_NUMBER;
    }
    return dole_task_set_result(task, &value, sizeof value);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    dole_kind kind;
    int status = dole_create(MPI_COMM_WORLD, "on_error=continue, order=insertion", &d);
    if (status == DOLE_OK)
        status = dole_register(d, "parse", parse, NULL, &kind);
    for (int i = 0; status == DOLE_OK && dole_is_manager(d) && i < LINES; i++)
        status = dole_insert(d, kind, lines[i], strlen(lines[i]) + 1, NULL);
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }

    status = dole_finish(d); /* DOLE_ERR_TASK on every rank. */
    double sum = 0;
    for (const dole_result *r; (r = dole_next_result(d));) {
        if (r->status == DOLE_OK)
            sum += *(const double *)r->bytes;
        else
            printf("line %d, rank %d, code %d: %s\n", (int)r->id, r->rank, r->code, r->message);
    }

    bool right = status == DOLE_ERR_TASK && (!dole_is_manager(d) || sum == 7.75);
    dole_destroy(&d);
    MPI_Finalize();
    return !right;
}
