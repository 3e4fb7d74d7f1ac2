/* Loops whose body stays in the caller: dole_loop_begin, _next and _end. */
#include "core.h"

enum { BEGIN = -40, COUNT = 5003 };

static void chunks_tile_the_range_and_results_gather(void) {
    const char *settings[] = {"", "manager_works=no", "schedule=static",
                              "schedule=dynamic, chunk=9", "schedule=guided"};
    static uint64_t results[COUNT];
    for (size_t s = 0; s < COUNT_OF(settings); s++) {
        dole_distributor *d = shared(check_context = settings[s]);
        memset(results, 0xff - check_rank(), sizeof results);
        CHECK_OK(dole_loop_begin_gather(d, BEGIN, BEGIN + COUNT));
        int64_t begin, end;
        while (dole_loop_next(d, &begin, &end)) {
            CHECK(BEGIN <= begin && begin < end && end <= BEGIN + COUNT);
            mix_range(begin, end, results + (begin - BEGIN), NULL);
            for (int64_t i = begin; i < end; i++)
                board[i - BEGIN]++;
        }
        CHECK(!dole_loop_next(d, &begin, &end));
        CHECK_OK(dole_loop_end_gather(d, 0, sizeof *results, results));
        for (int64_t i = 0; i < COUNT; i++)
            CHECK(board[i] == 1 && results[i] == mix((uint64_t)(BEGIN + i)));
    }
}

static uint64_t take_all_chunks(dole_distributor *d) {
    uint64_t covered = 0;
    for (int64_t begin, end; dole_loop_next(d, &begin, &end);)
        covered += (uint64_t)end - (uint64_t)begin;
    return covered;
}

static void the_whole_of_int64_can_be_iterated(void) {
    dole_distributor *d = shared("");
    CHECK_OK(dole_loop_begin(d, INT64_MIN, INT64_MAX));
    uint64_t covered = take_all_chunks(d);
    CHECK_OK(dole_loop_end(d, 0));
    check_allreduce(&covered, 1, MPI_UINT64_T, MPI_SUM);
    CHECK(covered == UINT64_MAX);
}

static void a_gathering_loop_may_end_without_gathering(void) {
    dole_distributor *d = shared("");
    CHECK_OK(dole_loop_begin_gather(d, 0, COUNT));
    uint64_t covered = take_all_chunks(d);
    CHECK_OK(dole_loop_end(d, 0));
    CHECK_EQ(check_sum((int64_t)covered), COUNT);
}

static void ranks_may_meet_in_mpi_before_ending_the_loop(void) {
    dole_distributor *d = shared("");
    for (int64_t count = 1; count < 100000; count *= 7) {
        CHECK_OK(dole_loop_begin(d, 0, count));
        if (check_rank() == count % check_ranks())
            check_sleep(2e-3);
        CHECK_EQ(check_sum((int64_t)take_all_chunks(d)), count);
        CHECK_OK(dole_loop_end(d, 0));
    }
}

/* One rank leaves a loop that the others could never finish, so it ends only if they stop. */
static int leave_endless_loop(dole_distributor *d, int leaver, int code, const char *message) {
    CHECK_OK(dole_loop_begin(d, 0, INT64_MAX));
    int64_t begin, end;
    while (dole_loop_next(d, &begin, &end) && check_rank() != leaver)
        check_sleep(200e-6);
    if (check_rank() == leaver && message)
        CHECK_OK(dole_loop_set_message(d, message));
    return dole_loop_end(d, check_rank() == leaver ? code : 0);
}

static void one_rank_stops_the_loop_everywhere(void) {
    const char *settings[] = {"schedule=dynamic, manager_works=yes", "schedule=static, chunk=1",
                              "schedule=dynamic, manager_works=yes, on_error=continue"};
    for (size_t s = 0; s < COUNT_OF(settings); s++) {
        dole_distributor *d = shared(check_context = settings[s]);
        int last = check_ranks() - 1;
        CHECK_ALL(leave_endless_loop(d, 0, 4711, NULL), DOLE_ERR_TASK, "4711");
        CHECK_ALL(leave_endless_loop(d, last, -3, "no convergence"), DOLE_ERR_TASK, "convergence");
        CHECK_CONTAINS(dole_last_error(), text("rank %d", last));
        CHECK_ALL(leave_endless_loop(d, 0, 0, NULL), DOLE_ERR_CANCELLED, "");
        CHECK_ALL(leave_endless_loop(d, last, 0, NULL), DOLE_ERR_CANCELLED, "");
    }
    check_works(shared(""));
}

static void a_code_after_the_last_chunk_fails_the_loop(void) {
    dole_distributor *d = shared("");
    for (int64_t count = 0; count <= 100; count += 100) {
        CHECK_OK(dole_loop_begin(d, 0, count));
        take_all_chunks(d);
        CHECK_ALL(dole_loop_end(d, is_last_rank() ? 4711 : 0), DOLE_ERR_TASK, "4711");
    }
}

static void a_code_outranks_an_early_end(void) {
    dole_distributor *d = shared("");
    CHECK_OK(dole_loop_begin(d, 0, COUNT));
    CHECK_ALL(dole_loop_end(d, is_last_rank() ? 4711 : 0), DOLE_ERR_TASK, "4711");
}

static void calls_out_of_order_are_refused(void) {
    dole_distributor *d = shared("");
    int64_t begin, end;
    uint64_t results[10];
    CHECK(!dole_loop_next(d, &begin, &end));
    CHECK_ALL(dole_loop_end(d, 0), DOLE_ERR_STATE, "dole_loop_begin");
    CHECK_ALL(dole_loop_end_gather(d, 0, 8, results), DOLE_ERR_STATE, "dole_loop_begin");

    CHECK_OK(dole_loop_begin(d, 0, 10));
    CHECK_ALL(dole_loop_begin(d, 0, 10), DOLE_ERR_STATE, "dole_loop_end");
    CHECK_ALL(dole_for(d, 0, 10, mix_index, NULL, 8, results), DOLE_ERR_STATE, "dole_loop_end");
    CHECK_ALL(dole_set_options(d, "chunk=2"), DOLE_ERR_STATE, "dole_loop_end");
    CHECK_ALL(dole_finish(d), DOLE_ERR_STATE, "dole_loop_end");
    uint64_t covered = take_all_chunks(d);
    CHECK_OK(dole_loop_end(d, 0));
    CHECK_EQ(check_sum((int64_t)covered), 10);
}

/* However such a loop ends, every rank must be told, and a new loop must be possible. */
static void recover(dole_distributor *d) {
    int status = dole_loop_end(d, 0);
    CHECK_EQ(check_max(status), status);
    check_works(d);
}

static void a_bad_gather_is_refused_everywhere(void) {
    dole_distributor *d = shared("");
    uint64_t results[20];
    CHECK_OK(dole_loop_begin(d, 0, 10));
    take_all_chunks(d);
    CHECK_ALL(dole_loop_end_gather(d, 0, 8, results), DOLE_ERR_STATE, "dole_loop_begin_gather");
    recover(d);

    const struct {
        size_t size;
        void *results;
    } bad[] = {{8, NULL}, {SIZE_MAX / 2, results}, {16, results}};
    for (size_t i = 0; i < COUNT_OF(bad) - (check_ranks() == 1); i++) {
        CHECK_OK(dole_loop_begin_gather(d, 0, 10));
        take_all_chunks(d);
        CHECK_ALL(is_last_rank() ? dole_loop_end_gather(d, 0, bad[i].size, bad[i].results)
                                 : dole_loop_end_gather(d, 0, 8, results),
                  DOLE_ERR_ARGUMENT, "result");
        recover(d);
    }
}

static void a_rank_that_forgets_to_end_does_not_hang_the_others(void) {
    if (check_ranks() == 1)
        return;
    dole_distributor *d = shared("");
    CHECK_OK(dole_loop_begin(d, 0, COUNT));
    take_all_chunks(d);
    CHECK_ALL(is_last_rank() ? dole_finish(d) : dole_loop_end(d, 0), DOLE_ERR_STATE,
              "dole_loop_end");
    recover(d);
}

SUITE(iterators, CHECK_CASE(chunks_tile_the_range_and_results_gather),
      CHECK_CASE(the_whole_of_int64_can_be_iterated),
      CHECK_CASE(a_gathering_loop_may_end_without_gathering),
      CHECK_CASE(ranks_may_meet_in_mpi_before_ending_the_loop),
      CHECK_CASE(one_rank_stops_the_loop_everywhere),
      CHECK_CASE(a_code_after_the_last_chunk_fails_the_loop),
      CHECK_CASE(a_code_outranks_an_early_end), CHECK_CASE(calls_out_of_order_are_refused),
      CHECK_CASE(a_bad_gather_is_refused_everywhere),
      CHECK_CASE(a_rank_that_forgets_to_end_does_not_hang_the_others));
