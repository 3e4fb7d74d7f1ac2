/* A time-stepping program for histories.sh, which checks each step against a plain computation.
 * It sets no option, and reads what may change between its jobs from files.
 *
 * Usage: history one|many|keyed restarts|replays
 *   one, many, keyed   one distributor, one for each step, or one with the step as its key
 *   restarts           it writes a restart file after each second step, and starts from that
 *   the file "input"   PARAMETER VICTIM ITEMS: rank VICTIM is killed after so many items, unless 0
 *
 * The exit status is Dole's. */
#include "workloads.h"

#include <signal.h>

enum { CELLS = 48, STEPS = 5, TASKS_EACH = 12 };

static struct {
    int step;
    uint64_t cells[CELLS];
} now;
static uint64_t parameter, table;
static int victim, items_left;

static uint64_t work(int64_t cell) { return mix(now.cells[cell], parameter); }

static void take_time(void) {
    check_sleep(0.002);
    if (check_rank() == victim % check_ranks() && --items_left == 0)
        raise(SIGKILL);
}

static int one_cell(int64_t cell, void *result, void *user) {
    (void)user;
    take_time();
    *(uint64_t *)result = work(cell);
    return 0;
}

/* Large enough to be joined before it is recorded. */
typedef struct {
    uint64_t bins[32];
} tally;

static int tally_cells(int64_t begin, int64_t end, void *value, void *user) {
    (void)user;
    take_time();
    for (; begin < end; begin++)
        ((tally *)value)->bins[begin % 32] += work(begin);
    return 0;
}

static void add_tallies(void *into, const void *from, void *user) {
    (void)user;
    for (int bin = 0; bin < 32; bin++)
        ((tally *)into)->bins[bin] += ((const tally *)from)->bins[bin];
}

static void check_tally(const tally *total) {
    tally plain = {0};
    for (int cell = 0; cell < CELLS; cell++)
        plain.bins[cell % 32] += work(cell);
    CHECK(memcmp(total, &plain, sizeof plain) == 0);
}

/* It adds to its array, so a block that ran twice would show. */
static int run_in_place(dole_distributor *d) {
    uint64_t sums[CELLS];
    tally total = {0};
    memcpy(sums, now.cells, sizeof sums);
    CHECK_OK(dole_loop_gather(d, sizeof *sums, sums));
    CHECK_OK(dole_loop_combine(d, sizeof total, &total, add_tallies, NULL));
    CHECK_OK(dole_loop_begin(d, 0, CELLS));
    for (int64_t begin, end; dole_loop_next(d, &begin, &end);) {
        tally_cells(begin, end, &total, NULL);
        for (; begin < end; begin++)
            sums[begin] += work(begin);
    }
    int status = dole_loop_end(d, 0);
    if (status != DOLE_OK)
        return status;
    check_tally(&total);
    for (int cell = 0; cell < CELLS; cell++)
        CHECK_EQ(sums[cell], now.cells[cell] + work(cell));
    return DOLE_OK;
}

static int load_table(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)input, (void)size, (void)user;
    table = work(0);
    return 0;
}

/* The first uses the table, and each other takes an earlier one's result. */
static int link_task(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    take_time();
    int64_t cell = *(const int64_t *)input;
    if (cell > 0)
        CHECK_OK(dole_task_input(task, 0, &input, &size));
    uint64_t result = mix(work(cell), cell > 0 ? *(const uint64_t *)input : table);
    return dole_task_set_result(task, &result, sizeof result);
}

static int run_tasks(dole_distributor *d, const dole_kind kinds[2]) {
    dole_id loaded = 0;
    dole_rule last_rank = {DOLE_RULE_ON_RANK, check_ranks() - 1};
    uint64_t plain[TASKS_EACH];
    for (int64_t cell = 0; dole_is_manager(d) && cell < TASKS_EACH; cell++) {
        if (cell == 0)
            CHECK_OK(dole_insert_with(d, kinds[0], NULL, 0, &last_rank, 1, &loaded));
        dole_rule first[] = {last_rank, {DOLE_RULE_AFTER, loaded}};
        dole_rule later = {DOLE_RULE_INPUT, loaded + 1 + cell / 2};
        CHECK_OK(dole_insert_with(d, kinds[1], &cell, sizeof cell, cell ? &later : first,
                                  cell ? 1 : 2, NULL));
        plain[cell] = mix(work(cell), cell ? plain[cell / 2] : work(0));
    }
    int status = dole_finish(d);
    for (const dole_result *r; (r = dole_next_result(d));)
        if (r->status == DOLE_OK && r->id > loaded)
            CHECK_EQ(*(const uint64_t *)r->bytes, plain[r->id - loaded - 1]);
    return status;
}

static int step(dole_distributor *d, const dole_kind kinds[2]) {
    uint64_t next[CELLS];
    tally total = {0};
    int status = dole_reduce(d, 0, CELLS, 3, tally_cells, add_tallies, NULL, sizeof total, &total);
    if (status != DOLE_OK)
        return status;
    check_tally(&total);
    if ((status = run_in_place(d)) || (status = run_tasks(d, kinds)) ||
        (status = dole_for(d, 0, CELLS, one_cell, NULL, sizeof *next, next)))
        return status;
    for (int cell = 0; cell < CELLS; cell++)
        CHECK_EQ(next[cell], work(cell));
    memcpy(now.cells, next, sizeof next);
    now.step++;
    return DOLE_OK;
}

static void read_files(bool restarts) {
    FILE *file = fopen("input", "r");
    unsigned number;
    CHECK(file && fscanf(file, "%u %d %d", &number, &victim, &items_left) == 3);
    fclose(file);
    parameter = number;
    for (int cell = 0; cell < CELLS; cell++)
        now.cells[cell] = (uint64_t)cell;
    if (restarts && (file = fopen("restart", "rb")))
        CHECK(fread(&now, sizeof now, 1, file) == 1 && fclose(file) == 0);
}

static void write_restart_file(void) {
    FILE *file = fopen("restart.new", "wb");
    CHECK(file && fwrite(&now, sizeof now, 1, file) == 1 && fclose(file) == 0);
    CHECK_EQ(rename("restart.new", "restart"), 0);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    CHECK_EQ(argc, 3);
    bool restarts = strcmp(argv[2], "restarts") == 0;
    read_files(restarts);
    dole_distributor *d = NULL;
    dole_kind kinds[2];
    int status = DOLE_OK;
    while (status == DOLE_OK && now.step < STEPS) {
        if (!d) {
            if ((status = dole_create(MPI_COMM_WORLD, NULL, &d)))
                break;
            CHECK_OK(dole_register(d, "load", load_table, NULL, &kinds[0]));
            CHECK_OK(dole_register(d, "link", link_task, NULL, &kinds[1]));
        }
        if (strcmp(argv[1], "keyed") == 0)
            CHECK_OK(dole_set_key(d, &now.step, sizeof now.step));
        status = step(d, kinds);
        if (status == DOLE_OK && restarts && now.step % 2 == 0 && check_rank() == 0)
            write_restart_file();
        if (strcmp(argv[1], "many") == 0)
            CHECK_OK(dole_destroy(&d));
    }
    if (status != DOLE_OK && check_rank() == 0)
        fprintf(stderr, "history: %s\n", dole_last_error());
    CHECK_OK(dole_destroy(&d));
    check_barrier();
    MPI_Finalize();
    return status;
}
