#include "cases.h"

#include <ftw.h>
#include <sys/stat.h>

double visit_time;
static int64_t visits;

file_contents read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    struct stat about;
    if (!file || stat(path, &about) != 0)
        FAIL("cannot read %s", path);
    file_contents contents = {calloc((size_t)about.st_size + 1, 1), (size_t)about.st_size};
    CHECK_EQ(fread(contents.bytes, 1, contents.size, file), contents.size);
    fclose(file);
    return contents;
}

void write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *place) {
    (void)about, (void)type, (void)place;
    return remove(path);
}

void remove_journal(void) {
    check_barrier();
    if (check_rank() == 0)
        nftw("journal", remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    check_barrier();
}

void replace_journal(const void *bytes, size_t size) {
    remove_journal();
    if (check_rank() == 0) {
        CHECK_EQ(mkdir("journal", 0777), 0);
        write_file(JOURNAL_FILE, bytes, size);
    }
    check_barrier();
}

dole_distributor *create(const char *options) {
    dole_distributor *d;
    CHECK_OK(dole_create(MPI_COMM_WORLD, options, &d));
    return d;
}

static int never_runs(int64_t index, void *result, void *user) {
    (void)result, (void)user;
    FAIL("index %lld ran past the deadline", (long long)index);
}

void end_job(dole_distributor **d) {
    CHECK_OK(dole_set_options(*d, "deadline=0s"));
    CHECK_EQ(dole_for(*d, 0, 1, never_runs, NULL, 0, NULL), DOLE_ERR_DEADLINE);
    CHECK_OK(dole_destroy(d));
}

int64_t sample_limit(int64_t recorded, int64_t grain) {
    int64_t share = (recorded + grain - 1) / grain * 3 / 100;
    return grain * (recorded == 0 ? 0 : share < 1 ? 1 : share > 8 ? 8 : share);
}

void check_visits(int64_t fresh, int64_t recorded, int64_t grain) {
    int64_t ran = take_visits();
    CHECK_GE(ran, fresh + (recorded > 0));
    CHECK_LE(ran, fresh + sample_limit(recorded, grain));
}

void count_visit(int64_t item) {
    (void)item;
    visits++;
    if (visit_time > 0)
        check_sleep(visit_time);
}

int64_t take_visits(void) {
    int64_t all = check_sum(visits);
    visits = 0;
    return all;
}

/* Kept, since making a communicator spins, which is slow with more ranks than cores. */
static MPI_Comm first_ranks(int ranks) {
    static MPI_Comm comms[64];
    static bool made[COUNT_OF(comms)];
    CHECK_LE(ranks, COUNT_OF(comms) - 1);
    if (!made[ranks])
        MPI_Comm_split(MPI_COMM_WORLD, check_rank() < ranks ? 0 : MPI_UNDEFINED, 0, &comms[ranks]);
    made[ranks] = true;
    return comms[ranks];
}

outcome run_on(int ranks, const char *options, int which, int64_t count) {
    MPI_Comm comm = first_ranks(ranks);
    outcome ended = {0};
    bool is_manager = false;
    if (comm != MPI_COMM_NULL) {
        dole_distributor *d;
        CHECK_OK(dole_create(comm, options, &d));
        ended = workloads[which].run(d, count, count_visit);
        is_manager = dole_is_manager(d);
        end_job(&d);
    }
    outcome own = ended;
    check_broadcast(&ended, sizeof ended, (int)check_sum(is_manager ? check_rank() : 0));
    if (comm != MPI_COMM_NULL) {
        CHECK_EQ(own.status, ended.status);
        if (which <= REDUCTION && ended.status == DOLE_OK)
            CHECK_EQ(own.digest, ended.digest);
    }
    return ended;
}

int echo(dole_task *task, const void *input, size_t size, void *user) {
    count_visit(0);
    if (user && size == sizeof(int64_t) && memcmp(input, user, size) == 0)
        return 9;
    return dole_task_set_result(task, input, size);
}
