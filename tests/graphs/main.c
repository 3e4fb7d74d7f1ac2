/* Runs the suites of constraints and computations: all cases, or those whose names contain the
 * argument. */
#include "graphs.h"

extern const suite constraints, properties, refusals, computations, endings, trees, groups;

int main(int argc, char **argv) {
    const suite all[] = {constraints, properties, refusals, computations, endings, trees, groups};
    MPI_Init(&argc, &argv);
    for (const suite *s = all; s < all + COUNT_OF(all); s++)
        for (const check_case *one = s->cases; one < s->cases + s->count; one++)
            if (argc == 1 || strstr(one->name, argv[1]))
                check_run_case(one);
    if (!d)
        FAIL("no case has '%s' in its name", argv[1]);
    destroy_shared();
    MPI_Finalize();
    return 0;
}
