/* A program that opens an MPI session and never calls MPI_Init. */
#include "check.h"

enum { COUNT = 100 };

/* Intel MPI starts MPI_COMM_WORLD with any session. */
static int has_world;

static int square(int64_t index, void *result, void *user) {
    (void)user;
    *(int64_t *)result = index * index;
    return 0;
}

static void check_loop(dole_distributor *d) {
    int64_t squares[COUNT] = {0};
    CHECK_OK(dole_for(d, 0, COUNT, square, NULL, sizeof *squares, squares));
    for (int64_t i = 0; i < COUNT; i++)
        CHECK_EQ(squares[i], i * i);
}

/* Uses its communicator, as a distributor's and as MPI's. */
static int count_ranks(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    MPI_Comm comm = dole_task_comm(task);
    CHECK(has_world || comm != MPI_COMM_SELF);
    CHECK(MPI_Comm_f2c(dole_task_comm_fortran(task)) == comm);
    int one = 1, ranks;
    MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, comm);
    dole_distributor *inner;
    CHECK_OK(dole_create(comm, NULL, &inner));
    check_loop(inner);
    CHECK_OK(dole_destroy(&inner));
    return dole_task_set_result(task, &ranks, sizeof ranks);
}

static void check_tasks(dole_distributor *d) {
    dole_kind kind;
    CHECK_OK(dole_register(d, "count ranks", count_ranks, NULL, &kind));
    dole_rule pair = {DOLE_RULE_RANKS, 2};
    if (dole_is_manager(d)) {
        CHECK_OK(dole_insert(d, kind, NULL, 0, NULL));
        CHECK_OK(dole_insert_with(d, kind, NULL, 0, &pair, 1, NULL));
    }
    CHECK_OK(dole_finish(d));
    for (int ranks = 1; dole_is_manager(d) && ranks <= 2; ranks++)
        CHECK_EQ(*(const int *)dole_next_result(d)->bytes, ranks);
}

int main(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "dole.test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);

    dole_distributor *d;
    MPI_Initialized(&has_world);
    if (!has_world)
        CHECK_STATUS(dole_create(MPI_COMM_WORLD, NULL, &d), DOLE_ERR_STATE, "MPI_Init");
    CHECK_OK(dole_create(comm, "order=insertion", &d));
    check_loop(d);
    check_tasks(d);
    CHECK_OK(dole_destroy(&d));
    CHECK_OK(dole_create_fortran(MPI_Comm_c2f(comm), NULL, &d));
    check_loop(d);
    CHECK_OK(dole_destroy(&d));

    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    return 0;
}
