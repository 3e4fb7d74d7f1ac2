/* A serializer of one place is a mutex that no rank waits on. Tasks on all ranks append to one
 * file, each numbering its line after the last, which only works if no two overlap. Run it in a
 * folder that all ranks share.
 *
 *     mpicc -O2 22_append_to_file.c $(pkg-config --cflags --libs dole) -lm -o append_to_file
 *     mpiexec -n 4 ./append_to_file
 */
#include <dole.h>
#include <stdio.h>

static void must(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

enum { LINES = 100, LINE_BYTES = 10 };

static const char *const PATH = "squares.txt";

static int append(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)size, (void)user;
    int n = *(const int *)input;
    FILE *file = fopen(PATH, "a");
    if (!file)
        return 1;
    fseek(file, 0, SEEK_END);
    fprintf(file, "%3ld %5d\n", ftell(file) / LINE_BYTES, n * n);
    return fclose(file) != 0;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    must(dole_create(MPI_COMM_WORLD, NULL, &d));
    dole_kind kind;
    must(dole_register(d, "append", append, NULL, &kind));

    if (dole_is_manager(d)) {
        remove(PATH);
        dole_serializer file;
        must(dole_serializer_create(d, 1, &file));
        dole_rule alone = {DOLE_RULE_EXCLUSIVE, file};
        for (int n = 1; n <= LINES; n++)
            must(dole_insert_with(d, kind, &n, sizeof n, &alone, 1, NULL));
    }
    must(dole_finish(d));

    int wrong = 0;
    if (dole_is_manager(d)) {
        FILE *file = fopen(PATH, "r");
        int lines = 0, sum = 0;
        for (int number, square; file && fscanf(file, "%d %d", &number, &square) == 2; lines++) {
            wrong |= number != lines;
            sum += square;
        }
        printf("%d lines, whose squares add up to %d\n", lines, sum);
        wrong |= sum != LINES * (LINES + 1) * (2 * LINES + 1) / 6;
        wrong |= !file || fclose(file) != 0 || remove(PATH) != 0;
    }
    dole_destroy(&d);
    MPI_Finalize();
    return wrong;
}
