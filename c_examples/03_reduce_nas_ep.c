/* A reduction whose bits do not depend on the number of ranks: class S of the EP kernel, from
 * NASA's NAS Parallel Benchmarks. It sums pairs of Gaussian deviates.
 *
 *     mpicc 03_reduce_nas_ep.c $(pkg-config --cflags --libs dole) -lm -o reduce_nas_ep
 *     mpiexec -n 4 ./reduce_nas_ep
 */
#include <dole.h>
#include <math.h>
#include <stdio.h>

enum { BATCHES = 256, PAIRS_PER_BATCH = 1 << 16 };

typedef struct {
    double sx, sy;
} sums;

static const sums published = {-3.247834652034740e3, -6.958407078382297e3};
static const uint64_t seed = 271828183, multiplier = 1220703125, modulus = (uint64_t)1 << 46;

/* The generator's state after `steps` steps. Overflow is harmless: 2^46 divides 2^64. */
static uint64_t state_after(uint64_t steps) {
    uint64_t state = seed;
    for (uint64_t power = multiplier; steps > 0; steps /= 2, power *= power)
        if (steps % 2)
            state *= power;
    return state % modulus;
}

/* Uniform between -1 and 1. */
static double draw(uint64_t *state) {
    *state = *state * multiplier % modulus;
    return 2 * ((double)*state / (double)modulus) - 1;
}

static int add_batches(int64_t begin, int64_t end, void *value, void *user) {
    (void)user;
    sums *total = value;
    uint64_t state = state_after(2 * PAIRS_PER_BATCH * (uint64_t)begin);
    for (int64_t pair = 0; pair < (end - begin) * PAIRS_PER_BATCH; pair++) {
        double a = draw(&state), b = draw(&state), t = a * a + b * b;
        if (t <= 1) {
            double scale = sqrt(-2 * log(t) / t);
            total->sx += a * scale;
            total->sy += b * scale;
        }
    }
    return 0;
}

static void combine(void *into, const void *from, void *user) {
    (void)user;
    ((sums *)into)->sx += ((const sums *)from)->sx;
    ((sums *)into)->sy += ((const sums *)from)->sy;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    int status = dole_create(MPI_COMM_WORLD, NULL, &d);
    sums total = {0, 0}; /* The identity going in, and the total coming out. */
    if (status == DOLE_OK)
        status = dole_reduce(d, 0, BATCHES, 1, add_batches, combine, NULL, sizeof total, &total);
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }

    bool right =
        fabs(total.sx / published.sx - 1) < 1e-8 && fabs(total.sy / published.sy - 1) < 1e-8;
    if (dole_is_manager(d)) {
        printf("NAS EP class S: %s\n", right ? "verified" : "WRONG");
        printf("  sx = %.9e   published %.9e\n", total.sx, published.sx);
        printf("  sy = %.9e   published %.9e\n", total.sy, published.sy);
    }
    dole_destroy(&d);
    MPI_Finalize();
    return !right;
}
