/* A large value travels only where it is needed, once, and is freed after its last reader. */
#include "graphs.h"

#include "../core/peak.h"
#include "traffic.h"

enum { TABLE = 4 * MEGABYTE, READERS = 40, READ_ON = FIRST_FREE_COUNTER };

static dole_kind makes, reads;

static int make_table(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    static char table[TABLE];
    fill_pattern(table, sizeof table, (uint64_t)number_in(input));
    return dole_task_set_result(task, table, sizeof table);
}

static bool every_host_has_read(void) {
    for (int rank = 1; rank < check_ranks(); rank++)
        if (!board[READ_ON + host_of(rank)])
            return false;
    return true;
}

static int read_table(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    const void *table;
    CHECK_OK(dole_task_input(task, 0, &table, &size));
    CHECK(size == TABLE && is_aligned(table, 16));
    CHECK(has_pattern(table, board[CALLS]++ % 8 ? 4096 : size, (uint64_t)number_in(input)));
    board[READ_ON + host_of(check_rank())] = 1;
    check_work(every_host_has_read() ? 1e-3 : 50e-3);
    return 0;
}

static int spawn_table_and_readers(dole_task *task, const void *input, size_t size, void *readers) {
    (void)size;
    spawn(task, makes, number_in(input), NO_RULES);
    for (int n = 0; n < *(int *)readers; n++)
        spawn(task, reads, number_in(input), RULES(RULE(INPUT, 0)));
    return 0;
}

static void begin_with_tables(void) {
    begin("");
    makes = enroll(d, make_table, NULL);
    reads = enroll(d, read_table, NULL);
}

static int64_t most_that_reached_a_host(void) {
    int64_t most = 0;
    for (int host = 0; host < check_ranks(); host++)
        most = bytes_that_reached(host) > most ? bytes_that_reached(host) : most;
    return most;
}

/* The lower bound shows that the counting sees the calls that Dole makes. */
static void check_the_table_travelled_once(void) {
    CHECK(every_host_has_read());
    CHECK_GE(most_that_reached_a_host(), TABLE * 9 / 10);
    CHECK_LE(most_that_reached_a_host(), TABLE + TABLE / 10);
}

static void an_input_of_many_tasks_travels_once(void) {
    for (int maker = 0; maker < check_ranks(); maker += check_ranks() - 1) {
        begin_with_tables();
        dole_id table = insert(makes, 5, RULES(RULE(ON_RANK, maker)));
        for (int n = 0; n < READERS; n++)
            insert(reads, 5, RULES(RULE(INPUT, table)));
        CHECK_OK(dole_finish(d));
        for (int n = 0; n <= READERS; n++)
            EXPECT(DOLE_OK);
        check_the_table_travelled_once();
    }
}

static void so_does_an_input_of_many_children(void) {
    static int readers = READERS;
    begin_with_tables();
    insert(enroll(d, spawn_table_and_readers, &readers), 6, NO_RULES);
    CHECK_OK(dole_finish(d));
    EXPECT(DOLE_OK);
    check_the_table_travelled_once();
}

static int measure(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    CHECK(has_pattern(input, size, 7));
    return give(task, (int64_t)size);
}

static void a_chain_moves_no_data(void) {
    enum { CHAINS = 6 };
    begin_with_tables();
    dole_kind chain = then(KINDS(makes, echoes, echoes, enroll(d, measure, NULL)));
    for (int n = 0; n < CHAINS; n++)
        insert(chain, 7, NO_RULES);
    CHECK_OK(dole_finish(d));
    for (int n = 0; n < CHAINS; n++)
        EXPECT_NUMBERS(TABLE);
    CHECK_LE(most_that_reached_a_host(), TABLE / 10);
}

/* One table after another, within one call of dole_finish. */
static void a_value_is_freed_once_it_has_been_read(void) {
    static int readers = 8;
    begin_with_tables();
    dole_kind parent = enroll(d, spawn_table_and_readers, &readers);
    int64_t before = start_watching();
    for (int round = 0; round < 20 && dole_is_manager(d); round++) {
        dole_id id = insert(round % 2 ? makes : parent, round, NO_RULES);
        for (int n = 0; round % 2 && n < readers; n++)
            insert(reads, round, RULES(RULE(INPUT, id)));
        while (dole_outstanding(d) > 0) {
            CHECK_OK(dole_run(d, 1, INFINITY));
            EXPECT(DOLE_OK);
        }
    }
    CHECK_OK(dole_finish(d));
    check_growth(before, 8 * TABLE);
}

SUITE(values, CHECK_CASE(an_input_of_many_tasks_travels_once),
      CHECK_CASE(so_does_an_input_of_many_children), CHECK_CASE(a_chain_moves_no_data),
      CHECK_CASE(a_value_is_freed_once_it_has_been_read));
