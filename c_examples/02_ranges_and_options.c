/* A callback for a whole range, which can share set-up, vectorise or use OpenMP. Here each call
 * sieves its segment for primes. An option keeps ranges long enough to be worth that.
 *
 *     mpicc 02_ranges_and_options.c $(pkg-config --cflags --libs dole) -o ranges_and_options
 *     mpiexec -n 4 ./ranges_and_options
 */
#include <dole.h>
#include <stdio.h>
#include <string.h>

enum { LIMIT = 2000000, PRIMES_BELOW_LIMIT = 148933 };

/* `results` points at the element of index `begin`. */
static int sieve(int64_t begin, int64_t end, void *results, void *user) {
    (void)user;
    bool *is_prime = results;
    memset(is_prime, true, (size_t)(end - begin));
    for (int64_t factor = 2; factor * factor < end; factor++) {
        int64_t first = (begin + factor - 1) / factor;
        for (int64_t n = factor * (first > factor ? first : factor); n < end; n += factor)
            is_prime[n - begin] = false;
    }
    return 0;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    static bool is_prime[LIMIT];
    dole_distributor *d;
    if (dole_create(MPI_COMM_WORLD, "chunk=10000", &d) ||
        dole_for_range(d, 2, LIMIT, sieve, NULL, sizeof *is_prime, is_prime + 2)) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    int primes = 0;
    for (int n = 0; n < LIMIT; n++)
        primes += is_prime[n];
    if (dole_is_manager(d))
        printf("%d primes below %d\n", primes, LIMIT);
    dole_destroy(&d);
    MPI_Finalize();
    return primes != PRIMES_BELOW_LIMIT;
}
