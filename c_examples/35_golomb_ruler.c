/* Branch and bound with a shared best value. A Golomb ruler has no two pairs of marks the same
 * distance apart, and this finds the shortest. Every node asks for the best length that any rank
 * has found, so the ranks together visit about as many nodes as one would.
 *
 *     mpicc -O2 35_golomb_ruler.c $(pkg-config --cflags --libs dole) -o golomb
 *     mpiexec -n 4 ./golomb [MARKS]
 */
#include <dole.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_MARKS = 13, SPAWNING_MARKS = 3, TOO_LONG = 128 };

/* The published optima, by number of marks: sequence A003022 of the OEIS. */
static const int SHORTEST[MOST_MARKS + 1] = {0, 0, 1, 3, 6, 11, 17, 25, 34, 44, 55, 72, 85, 106};

typedef struct {
    int count, marks[MOST_MARKS];
    uint64_t distances[TOO_LONG / 64];
} ruler;

typedef struct {
    dole_distributor *d;
    dole_kind kind;
    int marks;
    long long nodes;
} search;

static void must(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static bool add_mark(ruler *r, int mark) {
    for (int n = r->count - 1; n >= 0; n--) {
        int distance = mark - r->marks[n];
        uint64_t bit = (uint64_t)1 << distance % 64;
        if (r->distances[distance / 64] & bit)
            return false;
        r->distances[distance / 64] |= bit;
    }
    r->marks[r->count++] = mark;
    return true;
}

/* The marks still to come, from this one on, are themselves a ruler. */
static bool may_beat_the_best(const search *s, const ruler *r, int mark) {
    return mark + SHORTEST[s->marks - r->count] < dole_best(s->d);
}

/* Near the root it leaves the branches to children. A complete ruler is the task's result. */
static void extend(search *s, dole_task *task, const ruler *r) {
    s->nodes++;
    int length = r->marks[r->count - 1];
    if (r->count == s->marks) {
        dole_best_offer(s->d, length);
        must(dole_task_set_result(task, r, sizeof *r));
        return;
    }
    for (int mark = length + 1; may_beat_the_best(s, r, mark); mark++) {
        ruler next = *r;
        if (!add_mark(&next, mark))
            continue;
        if (next.count <= SPAWNING_MARKS)
            must(dole_task_spawn(task, s->kind, &next, sizeof next, NULL, 0, NULL));
        else
            extend(s, task, &next);
    }
}

static int explore(dole_task *task, const void *input, size_t size, void *s) {
    (void)size;
    extend(s, task, input);
    return 0;
}

/* Returns whether the manager got a ruler of the published length. */
static bool solve(MPI_Comm comm, int marks, long long *nodes) {
    search s = {.marks = marks};
    must(dole_create(comm, NULL, &s.d));
    must(dole_register(s.d, "explore", explore, &s, &s.kind));
    must(dole_best_reset(s.d, TOO_LONG));
    if (dole_is_manager(s.d))
        must(dole_insert(s.d, s.kind, &(ruler){.count = 1}, sizeof(ruler), NULL));
    must(dole_finish(s.d));

    bool found = !dole_is_manager(s.d);
    const dole_result *r = dole_next_result(s.d);
    for (size_t n = 0; r && !found && n < r->size / sizeof(ruler); n++)
        found = ((const ruler *)r->bytes)[n].marks[marks - 1] == dole_best(s.d);
    found = found && dole_best(s.d) == SHORTEST[marks];
    must(dole_destroy(&s.d));
    MPI_Reduce(&s.nodes, nodes, 1, MPI_LONG_LONG, MPI_SUM, 0, comm);
    return found;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, ranks, marks = argc > 1 ? atoi(argv[1]) : 9;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (marks < 2 || marks > MOST_MARKS) {
        fprintf(stderr, "give a number of marks from 2 to %d\n", MOST_MARKS);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    long long together, alone;
    bool right = solve(MPI_COMM_WORLD, marks, &together);
    if (rank == 0) {
        right = solve(MPI_COMM_SELF, marks, &alone) && right;
        printf("%d marks: %s the published length, %d\n", marks, right ? "found" : "MISSED",
               SHORTEST[marks]);
        printf("%d ranks visited %lld nodes, %.2f times the %lld of one\n", ranks, together,
               (double)together / (double)alone, alone);
    }
    MPI_Finalize();
    return !right;
}
