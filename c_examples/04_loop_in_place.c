/* A loop whose body stays where it is, with no callback: ask for chunks until there are none.
 * It finds the number below a million that takes the most Collatz steps to reach 1.
 *
 *     mpicc 04_loop_in_place.c $(pkg-config --cflags --libs dole) -o loop_in_place
 *     mpiexec -n 4 ./loop_in_place
 */
#include <dole.h>
#include <stdio.h>

enum { LIMIT = 1000000 };

static void require(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    require(dole_create(MPI_COMM_WORLD, NULL, &d));

    static int16_t steps[LIMIT];
    require(dole_loop_begin_gather(d, 0, LIMIT));
    for (int64_t begin, end; dole_loop_next(d, &begin, &end);)
        for (int64_t i = begin; i < end; i++)
            for (int64_t n = i; n > 1; n = n % 2 ? 3 * n + 1 : n / 2)
                steps[i]++;
    require(dole_loop_end_gather(d, 0, sizeof *steps, steps));

    int longest = 0;
    for (int i = 0; i < LIMIT; i++)
        if (steps[i] > steps[longest])
            longest = i;
    if (dole_is_manager(d))
        printf("%d takes %d steps\n", longest, steps[longest]);
    require(dole_destroy(&d));
    MPI_Finalize();
    return !(longest == 837799 && steps[longest] == 524);
}
