/* A search whose shape nobody can foresee: the UTS trees of kernels/uts.h. Each task explores a
 * bounded number of nodes, and spawns children for what it has left.
 *
 *     mpicc -O2 31_unbalanced_tree.c $(pkg-config --cflags --libs dole) -lm -o unbalanced_tree
 *     mpiexec -n 4 ./unbalanced_tree
 */
#include "kernels/uts.h"

#include <stdio.h>

static void must(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    must(dole_create(MPI_COMM_WORLD, NULL, &d));
    uts_search search = {.bound = 5000};
    must(dole_register(d, "explore", uts_task, &search, &search.kind));

    const uts_tree *trees[] = {&UTS_T1, &UTS_T3};
    int wrong = 0;
    for (int n = 0; n < 2; n++) {
        search.tree = trees[n];
        int64_t nodes, tasks;
        must(uts_count(d, &search, &nodes, &tasks));
        if (dole_is_manager(d)) {
            printf("%s: %lld nodes in %lld tasks; published, %lld\n", trees[n]->name,
                   (long long)nodes, (long long)tasks, (long long)trees[n]->nodes);
            wrong |= nodes != trees[n]->nodes;
        }
    }
    dole_destroy(&d);
    MPI_Finalize();
    return wrong;
}
