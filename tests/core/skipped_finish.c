/* A program that checks every status, and so skips dole_finish on the manager alone once an
 * insertion is refused. The others must get an error, and all must reach the end of main. */
#include "core.h"

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d = create(NULL);
    dole_kind kind = enroll(d, echo, NULL);
    insert_numbers(d, kind, 100);
    const dole_rule too_many = {DOLE_RULE_RANKS, check_ranks() + 1};
    if (dole_is_manager(d))
        CHECK_STATUS(dole_insert_with(d, kind, NULL, 0, &too_many, 1, NULL), DOLE_ERR_ARGUMENT, "");
    else
        CHECK_STATUS(dole_finish(d), DOLE_ERR_STATE, "dole_destroy");
    dole_destroy(&d);
    MPI_Finalize();
    return 0;
}
