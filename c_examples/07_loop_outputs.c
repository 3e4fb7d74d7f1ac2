/* A loop in place with several outputs: an array, a histogram and a sum. Name them, and the body
 * stays as it was. The sum has the same bits on any number of ranks, and a journal can resume it.
 * It finds the potential at each of some charges on a spiral, and their energy.
 *
 *     mpicc 07_loop_outputs.c $(pkg-config --cflags --libs dole) -lm -o loop_outputs
 *     mpiexec -n 4 ./loop_outputs
 */
#include <dole.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { CHARGES = 1500, BINS = 20 };

typedef struct {
    double potential[CHARGES], histogram[BINS], energy;
} answer;

static void require(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

/* From the charges before it, so later ones cost more. */
static double potential_at(int64_t i) {
    double potential = 0;
    for (int64_t j = 0; j < i; j++)
        potential += 1 / sqrt((double)(i + j) - 2 * sqrt((double)(i * j)) * cos(2.4 * (i - j)));
    return potential;
}

static void add_bins(void *into, const void *from, void *user) {
    (void)user;
    for (int bin = 0; bin < BINS; bin++)
        ((double *)into)[bin] += ((const double *)from)[bin];
}

static void add(void *into, const void *from, void *user) {
    (void)user;
    *(double *)into += *(const double *)from;
}

/* The sums hold their identity, zero, going in. */
static void solve(MPI_Comm comm, answer *a) {
    dole_distributor *d;
    require(dole_create(comm, NULL, &d));
    require(dole_loop_gather(d, sizeof *a->potential, a->potential));
    require(dole_loop_combine(d, sizeof a->histogram, a->histogram, add_bins, NULL));
    require(dole_loop_combine(d, sizeof a->energy, &a->energy, add, NULL));
    require(dole_loop_begin(d, 0, CHARGES));
    for (int64_t begin, end; dole_loop_next(d, &begin, &end);)
        for (int64_t i = begin; i < end; i++) {
            a->potential[i] = potential_at(i);
            a->histogram[(int)fmin(a->potential[i] / 3, BINS - 1)]++;
            a->energy += a->potential[i];
        }
    require(dole_loop_end(d, 0));
    require(dole_destroy(&d));
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    static answer together, alone;
    solve(MPI_COMM_WORLD, &together);

    bool right = true;
    if (rank == 0) {
        solve(MPI_COMM_SELF, &alone);
        double counted = 0;
        for (int bin = 0; bin < BINS; bin++)
            counted += together.histogram[bin];
        right = counted == CHARGES && memcmp(&together, &alone, sizeof alone) == 0;
        printf("energy %.17g together, and %.17g alone\n", together.energy, alone.energy);
    }
    MPI_Finalize();
    return !right;
}
