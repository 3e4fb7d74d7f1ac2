/* A pipeline: read a block, compress it, write it. Both files are open on rank 0 only, and are used
 * in order; blocks are compressed on any rank, with at most eight in flight.
 *
 *     mpicc -O2 32_pipeline.c $(pkg-config --cflags --libs dole) -lm -o pipeline
 *     mpiexec -n 4 ./pipeline
 */
#include <dole.h>
#include <stdio.h>

static void must(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

enum { BLOCK = 4096, BLOCKS = 100 };

static FILE *source, *archive;

static int read_block(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    unsigned char block[BLOCK];
    size_t count = fread(block, 1, BLOCK, source);
    return ferror(source) ? 1 : dole_task_set_result(task, block, count);
}

/* Each run of equal bytes becomes its length and the byte. */
static int compress_block(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    const unsigned char *block = input;
    unsigned char runs[2 * BLOCK];
    size_t used = 0;
    for (size_t at = 0, length; at < size; at += length) {
        for (length = 1; length < 255 && at + length < size && block[at + length] == block[at];)
            length++;
        runs[used++] = (unsigned char)length;
        runs[used++] = block[at];
    }
    return dole_task_set_result(task, runs, used);
}

static int write_block(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)user;
    return fwrite(input, 1, size, archive) != size;
}

static bool archive_matches_source(void) {
    rewind(source);
    rewind(archive);
    for (int length; (length = getc(archive)) != EOF;)
        for (int byte = getc(archive); length > 0; length--)
            if (getc(source) != byte)
                return false;
    return getc(source) == EOF;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    must(dole_create(MPI_COMM_WORLD, NULL, &d));
    dole_kind stages[3], item;
    must(dole_register(d, "read", read_block, NULL, &stages[0]));
    must(dole_register(d, "compress", compress_block, NULL, &stages[1]));
    must(dole_register(d, "write", write_block, NULL, &stages[2]));

    dole_serializer reader, writer, in_flight;
    must(dole_serializer_create(d, 1, &reader));
    must(dole_serializer_create(d, 1, &writer));
    must(dole_serializer_create(d, 8, &in_flight));
    dole_rule reading[] = {{DOLE_RULE_IN_ORDER, reader}, {DOLE_RULE_ON_RANK, 0}};
    dole_rule writing[] = {{DOLE_RULE_IN_ORDER, writer}, {DOLE_RULE_ON_RANK, 0}};
    must(dole_constrain(d, stages[0], reading, 2, &stages[0]));
    must(dole_constrain(d, stages[2], writing, 2, &stages[2]));
    must(dole_then(d, stages, 3, &item));
    must(dole_constrain(d, item, &(dole_rule){DOLE_RULE_SHARED, in_flight}, 1, &item));

    if (dole_is_manager(d)) {
        if (!(source = tmpfile()) || !(archive = tmpfile())) {
            perror("tmpfile");
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
        for (long at = 0; at < BLOCK * BLOCKS; at++)
            putc((int)(at * at / 9000000 % 251), source);
        rewind(source);
        for (int block = 0; block < BLOCKS; block++)
            must(dole_insert(d, item, NULL, 0, NULL));
    }
    must(dole_finish(d));

    int wrong = 0;
    if (dole_is_manager(d)) {
        printf("%ld bytes became %ld\n", ftell(source), ftell(archive));
        wrong = !archive_matches_source();
    }
    dole_destroy(&d);
    MPI_Finalize();
    return wrong;
}
