/* Calls before MPI_Init and after MPI_Finalize. */
#include "refusals.h"

/* MVAPICH aborts in MPI_Finalize if any is left. */
static int shared_windows;

int MPI_Win_allocate_shared(MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void *base,
                            MPI_Win *window) {
    shared_windows++;
    return PMPI_Win_allocate_shared(size, unit, info, comm, base, window);
}

int MPI_Win_free(MPI_Win *window) {
    shared_windows--;
    return PMPI_Win_free(window);
}

static void check_cannot_create(MPI_Fint fortran_comm, const char *in_message) {
    dole_distributor *d = NULL;
    CHECK_STATUS(dole_create(MPI_COMM_WORLD, NULL, &d), DOLE_ERR_STATE, in_message);
    CHECK_STATUS(dole_create_fortran(fortran_comm, NULL, &d), DOLE_ERR_STATE, in_message);
    CHECK(!d);
    CHECK_OK(dole_destroy(&d));
    CHECK(dole_task_comm(NULL) == MPI_COMM_NULL);
    dole_task_comm_fortran(NULL); /* It may not call MPI, which would abort. */
}

int main(int argc, char **argv) {
    check_context = "before MPI_Init";
    CHECK(strcmp(dole_last_error(), "") == 0);
    check_cannot_create(0, "MPI_Init");
    int started;
    MPI_Initialized(&started);
    CHECK(!started);

    MPI_Init(&argc, &argv);
    check_context = "while MPI runs";
    MPI_Fint world = MPI_Comm_c2f(MPI_COMM_WORLD);
    dole_distributor *destroyed = create(NULL), *abandoned = create(NULL);
    dole_kind kind = enroll(destroyed, echo, NULL);
    check_works(abandoned);
    insert_numbers(abandoned, enroll(abandoned, echo, NULL), 1000);
    bool is_manager = dole_is_manager(destroyed);
    CHECK_GE(shared_windows, 2);
    MPI_Finalize();
    CHECK_EQ(shared_windows, 0);

    check_context = "after MPI_Finalize";
    check_cannot_create(world, "MPI_Finalize");
    check_collectives_refused(destroyed, DOLE_ERR_STATE, "MPI_Finalize");
    if (is_manager)
        check_manager_calls_refused(destroyed, kind, DOLE_ERR_STATE, "MPI_Finalize");
    CHECK_EQ(dole_is_manager(destroyed), is_manager);
    CHECK_STATUS(dole_destroy(&destroyed), DOLE_ERR_STATE, "MPI_Finalize");
    dole_abandon(&abandoned);
    CHECK(!destroyed && !abandoned);
    return 0;
}
