/* Distributors on any intracommunicator, beside each other and beside the program's messages. */
#include "core.h"

static int report_rank(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size;
    check_sleep(1e-3);
    return dole_task_set_result(task, user, sizeof(int));
}

/* `manager` and the ranks in results count in the user's communicator. */
static void check_works_on(MPI_Comm comm, int manager, const char *more_options) {
    int rank;
    MPI_Comm_rank(comm, &rank);
    dole_distributor *d;
    CHECK_OK(dole_create(comm, text("manager=%d, %s", manager, more_options), &d));
    CHECK_EQ(dole_is_manager(d), rank == manager);
    check_works(d);
    insert_numbers(d, enroll(d, report_rank, &rank), 20);
    CHECK_EQ(dole_outstanding(d), rank == manager ? 20 : 0);
    CHECK_OK(dole_finish(d));
    for (const dole_result *r; (r = dole_next_result(d));)
        CHECK_EQ(r->rank, *(const int *)r->bytes);
    destroy(d);
}

static void one_rank_alone_works(void) {
    check_works_on(MPI_COMM_SELF, 0, "");
    check_works_on(MPI_COMM_SELF, 0, "manager_works=no, ranks_per_host=1");
}

static void the_manager_may_be_any_rank(void) {
    check_works_on(MPI_COMM_WORLD, check_ranks() - 1, "manager_works=no");
}

static void ranks_may_alternate_between_hosts(void) {
    MPI_Comm shuffled;
    MPI_Comm_split(MPI_COMM_WORLD, 0, check_rank() % 2 * check_ranks() - check_rank(), &shuffled);
    check_works_on(shuffled, check_ranks() / 2, "");
    MPI_Comm_free(&shuffled);
}

static void sibling_communicators_work_at_once(void) {
    int colours[] = {check_rank() % 2, 2 * check_rank() / check_ranks()};
    for (size_t i = 0; i < COUNT_OF(colours); i++) {
        MPI_Comm half;
        MPI_Comm_split(MPI_COMM_WORLD, colours[i], 0, &half);
        check_works_on(half, 0, "");
        MPI_Comm_free(&half);
    }
}

static void hosts_may_be_split_into_pools(void) {
    check_works_on(MPI_COMM_WORLD, 0, "ranks_per_host=1");
    check_works_on(MPI_COMM_WORLD, check_ranks() - 1, "ranks_per_host=2, manager_works=no");
}

static void the_communicator_is_left_as_it_was(void) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    dole_distributor *d;
    CHECK_OK(dole_create_fortran(MPI_Comm_c2f(comm), NULL, &d));
    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(comm, &handler);
    CHECK(handler == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&handler);
    MPI_Comm_free(&comm);
    check_works(d);
    destroy(d);
}

static void several_distributors_interleave(void) {
    dole_distributor *a = shared(""), *b = create(text("manager=%d", check_ranks() - 1));
    dole_id first = insert_numbers(a, enroll(a, echo, NULL), 100);
    check_works(b);
    CHECK_OK(dole_loop_begin(b, 0, 1000));
    CHECK_OK(dole_finish(a));
    int64_t covered = 0;
    for (int64_t begin, end; dole_loop_next(b, &begin, &end);)
        covered += end - begin;
    CHECK_OK(dole_loop_end(b, 0));
    CHECK_EQ(check_sum(covered), 1000);
    destroy(b);
    CHECK_EQ(dole_outstanding(a), dole_is_manager(a) ? 100 : 0);
    for (const dole_result *r; (r = dole_next_result(a));)
        CHECK_EQ(number_in(r->bytes), r->id - first);
}

/* MPICH mixes up two windows if the first one's communicator was freed before the second came. */
static void windows_of_several_distributors_stay_apart(void) {
    dole_distributor *alive[3];
    for (size_t i = 0; i < COUNT_OF(alive); i++)
        alive[i] = create(NULL);
    for (size_t i = 0; i < COUNT_OF(alive); i++) {
        check_works(alive[i]);
        destroy(alive[i]);
    }
}

static int reduce_inside(int64_t index, void *result, void *inner) {
    *(uint64_t *)result = 0;
    return dole_reduce(inner, index, index + 1, 0, sum_mixes, add, NULL, 8, result);
}

static void a_callback_may_use_another_distributor(void) {
    dole_distributor *inner;
    CHECK_OK(dole_create(MPI_COMM_SELF, NULL, &inner));
    uint64_t results[40];
    CHECK_OK(dole_for(shared(""), 0, COUNT_OF(results), reduce_inside, inner, 8, results));
    for (uint64_t i = 0; i < COUNT_OF(results); i++)
        CHECK(results[i] == mix(i));
    destroy(inner);
}

static void wildcard_receives_see_only_the_programs_messages(void) {
    int rank = check_rank(), ranks = check_ranks(), received = -1, arrived;
    MPI_Request receive, send;
    MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &receive);
    check_works_on(MPI_COMM_WORLD, 0, "");
    MPI_Test(&receive, &arrived, MPI_STATUS_IGNORE);
    CHECK(!arrived);
    check_barrier();
    MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % ranks, 0, MPI_COMM_WORLD, &send);
    check_wait(&send);
    check_wait(&receive);
    CHECK_EQ(received, (rank + ranks - 1) % ranks);
}

static void dole_takes_none_of_the_programs_messages(void) {
    enum { TAGS = 8 };
    dole_distributor *d = shared("");
    int rank = check_rank(), ranks = check_ranks(), received;
    MPI_Request sends[TAGS], receive;
    for (int tag = 0; tag < TAGS; tag++)
        MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % ranks, tag, MPI_COMM_WORLD, &sends[tag]);
    check_works(d);
    for (int tag = 0; tag < TAGS; tag++) {
        /* No wildcard: MPICH 5.0 on UCX never completes one whose message is already there. */
        int from = (rank + ranks - 1) % ranks;
        MPI_Irecv(&received, 1, MPI_INT, from, tag, MPI_COMM_WORLD, &receive);
        check_wait(&receive);
        check_wait(&sends[tag]);
        CHECK_EQ(received, from);
    }
}

static void null_and_intercommunicators_are_refused(void) {
    dole_distributor *d = NULL;
    CHECK_STATUS(dole_create(MPI_COMM_NULL, NULL, &d), DOLE_ERR_ARGUMENT, "MPI_COMM_NULL");
    CHECK_STATUS(dole_create_fortran(MPI_Comm_c2f(MPI_COMM_NULL), NULL, &d), DOLE_ERR_ARGUMENT,
                 "MPI_COMM_NULL");
    if (check_ranks() == 1)
        return;
    MPI_Comm side, bridge;
    MPI_Comm_split(MPI_COMM_WORLD, check_rank() % 2, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, 1 - check_rank() % 2, 0, &bridge);
    CHECK_ALL(dole_create(bridge, NULL, &d), DOLE_ERR_ARGUMENT, "intercommunicator");
    CHECK(!d);
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&side);
}

SUITE(communicators, CHECK_CASE(one_rank_alone_works), CHECK_CASE(the_manager_may_be_any_rank),
      CHECK_CASE(ranks_may_alternate_between_hosts), CHECK_CASE(sibling_communicators_work_at_once),
      CHECK_CASE(hosts_may_be_split_into_pools), CHECK_CASE(the_communicator_is_left_as_it_was),
      CHECK_CASE(several_distributors_interleave),
      CHECK_CASE(windows_of_several_distributors_stay_apart),
      CHECK_CASE(a_callback_may_use_another_distributor),
      CHECK_CASE(wildcard_receives_see_only_the_programs_messages),
      CHECK_CASE(dole_takes_none_of_the_programs_messages),
      CHECK_CASE(null_and_intercommunicators_are_refused));
