/* A task graph with data on its edges. The edit distance of two sequences is a table in which each
 * block needs the blocks above it and to its left, so work spreads as a diagonal wave.
 *
 *     mpicc -O2 20_wavefront.c $(pkg-config --cflags --libs dole) -lm -o wavefront
 *     mpiexec -n 4 ./wavefront
 */
#include <dole.h>
#include <stdio.h>

static void must(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

enum { BLOCKS = 12, SIDE = 100, LENGTH = BLOCKS * SIDE };

static char first[LENGTH], second[LENGTH];

typedef struct {
    int row, column;
} block;

/* Both edges begin with the cell just outside the block. */
typedef struct {
    int bottom[SIDE + 1], right[SIDE + 1];
} edges;

/* Turns one row of the table into the next, given the next one's first cell. */
static void advance(int *row, int start, char letter, const char *letters, int count) {
    int diagonal = row[0];
    row[0] = start;
    for (int x = 1; x <= count; x++) {
        int gap = 1 + (row[x] < row[x - 1] ? row[x] : row[x - 1]);
        int match = diagonal + (letter != letters[x - 1]);
        diagonal = row[x];
        row[x] = match < gap ? match : gap;
    }
}

static const edges *neighbour(const dole_task *task, size_t n) {
    const void *bytes;
    size_t size;
    must(dole_task_input(task, n, &bytes, &size));
    return bytes;
}

static int align(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    const block *b = input;
    const edges *above = b->row > 0 ? neighbour(task, 0) : NULL;
    const edges *left = b->column > 0 ? neighbour(task, b->row > 0) : NULL;
    edges mine;
    for (int x = 0; x <= SIDE; x++)
        mine.bottom[x] = above ? above->bottom[x] : b->column * SIDE + x;
    mine.right[0] = mine.bottom[SIDE];
    for (int y = 1; y <= SIDE; y++) {
        int i = b->row * SIDE + y;
        advance(mine.bottom, left ? left->right[y] : i, first[i - 1], second + b->column * SIDE,
                SIDE);
        mine.right[y] = mine.bottom[SIDE];
    }
    return dole_task_set_result(task, &mine, sizeof mine);
}

static int serial_distance(void) {
    int row[LENGTH + 1];
    for (int x = 0; x <= LENGTH; x++)
        row[x] = x;
    for (int i = 1; i <= LENGTH; i++)
        advance(row, i, first[i - 1], second, LENGTH);
    return row[LENGTH];
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    must(dole_create(MPI_COMM_WORLD, NULL, &d));
    for (unsigned i = 0, state = 1; i < LENGTH; i++) {
        state = state * 1664525 + 1013904223;
        first[i] = "ACGT"[state >> 30];
        second[i] = "ACGT"[state >> 28 & 3];
    }
    dole_kind kind;
    must(dole_register(d, "align", align, NULL, &kind));

    dole_id ids[BLOCKS][BLOCKS] = {{0}};
    for (int row = 0; row < BLOCKS && dole_is_manager(d); row++)
        for (int column = 0; column < BLOCKS; column++) {
            dole_rule rules[2];
            size_t count = 0;
            if (row > 0)
                rules[count++] = (dole_rule){DOLE_RULE_INPUT, ids[row - 1][column]};
            if (column > 0)
                rules[count++] = (dole_rule){DOLE_RULE_INPUT, ids[row][column - 1]};
            block b = {row, column};
            must(dole_insert_with(d, kind, &b, sizeof b, rules, count, &ids[row][column]));
        }
    must(dole_finish(d));

    int distance = -1, wrong = 0;
    for (const dole_result *r; (r = dole_next_result(d));)
        if (r->id == ids[BLOCKS - 1][BLOCKS - 1])
            distance = ((const edges *)r->bytes)->bottom[SIDE];
    if (dole_is_manager(d)) {
        int expected = serial_distance();
        printf("edit distance %d; computed serially, %d\n", distance, expected);
        wrong = distance != expected;
    }
    dole_destroy(&d);
    MPI_Finalize();
    return wrong;
}
