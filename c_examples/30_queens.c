/* Recursion by spawn. A task places one more queen in every way that it can, and spawns a child for
 * each; from the fourth row on it counts by itself. The parent's result is its children's, joined.
 *
 *     mpicc -O2 30_queens.c $(pkg-config --cflags --libs dole) -lm -o queens
 *     mpiexec -n 4 ./queens
 */
#include <dole.h>
#include <stdio.h>

static void must(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

enum { SIZE = 12, SOLUTIONS = 14200, SPAWNING_ROWS = 3 };

/* The squares of the next row that are attacked along columns and along both diagonals. */
typedef struct {
    unsigned row, columns, rising, falling;
} board;

static unsigned free_squares(board b) {
    return ~(b.columns | b.rising | b.falling) & ((1u << SIZE) - 1);
}

/* Places a queen on the lowest of these squares. */
static board place(board b, unsigned squares) {
    unsigned queen = squares & -squares;
    return (board){b.row + 1, b.columns | queen, (b.rising | queen) << 1, (b.falling | queen) >> 1};
}

static int64_t count(board b) {
    int64_t ways = b.row == SIZE;
    for (unsigned squares = free_squares(b); squares; squares &= squares - 1)
        ways += count(place(b, squares));
    return ways;
}

static int search(dole_task *task, const void *input, size_t size, void *own_kind) {
    board b = *(const board *)input;
    if (b.row == SPAWNING_ROWS) {
        int64_t ways = count(b);
        return dole_task_set_result(task, &ways, sizeof ways);
    }
    for (unsigned squares = free_squares(b); squares; squares &= squares - 1) {
        board next = place(b, squares);
        must(dole_task_spawn(task, *(dole_kind *)own_kind, &next, size, NULL, 0, NULL));
    }
    return 0;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    must(dole_create(MPI_COMM_WORLD, NULL, &d));
    dole_kind kind;
    must(dole_register(d, "search", search, &kind, &kind));

    if (dole_is_manager(d))
        must(dole_insert(d, kind, &(board){0}, sizeof(board), NULL));
    must(dole_finish(d));

    int wrong = 0;
    if (dole_is_manager(d)) {
        const dole_result *r = dole_next_result(d);
        int64_t ways = 0;
        for (size_t n = 0; n < r->size / sizeof ways; n++)
            ways += ((const int64_t *)r->bytes)[n];
        printf("%d queens: %lld ways; published, %d\n", SIZE, (long long)ways, SOLUTIONS);
        wrong = ways != SOLUTIONS;
    }
    dole_destroy(&d);
    MPI_Finalize();
    return wrong;
}
