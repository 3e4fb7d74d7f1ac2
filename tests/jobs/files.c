/* What file systems do to journals, reports and traces, and what users put in them. */
#include "cases.h"

#include <errno.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { COUNT = 400, NOBODY = 65534 };

static bool has_locks = true;

/* Stands in for the C library's, to play a file system that has no locks. */
int flock(int file, int operation) {
    if (has_locks)
        return (int)syscall(SYS_flock, file, operation);
    errno = ENOSYS;
    return -1;
}

static void check_refused(const char *options, const char *path, const char *cause) {
    dole_distributor *d = NULL;
    CHECK_ALL(dole_create(MPI_COMM_WORLD, options, &d), DOLE_ERR_IO, path);
    CHECK_CONTAINS(dole_last_error(), cause);
    CHECK(d == NULL);
}

/* Leaves a journal of COUNT tasks, and returns its bytes. */
static file_contents record_tasks(void) {
    remove_journal();
    CHECK_OK(run_on(check_ranks(), JOURNAL, TASKS, COUNT).status);
    take_visits();
    return read_file(JOURNAL_FILE);
}

static void check_starts_with(file_contents start) {
    file_contents now = read_file(JOURNAL_FILE);
    CHECK(now.size >= start.size && memcmp(now.bytes, start.bytes, start.size) == 0);
    free(now.bytes);
}

static void check_is_restored(int which) {
    take_visits();
    CHECK_OK(run_on(check_ranks(), JOURNAL, which, COUNT).status);
    check_visits(0, COUNT, GRAIN_OF(which));
}

static void damage_and_newer_versions_are_refused_and_kept(void) {
    file_contents journal = record_tasks();
    journal.bytes[journal.size / 2] ^= 4;
    replace_journal(journal.bytes, journal.size);
    check_refused(JOURNAL, JOURNAL_FILE, "damaged at byte");
    check_starts_with(journal);

    journal.bytes[strlen("Dole journal ")] = '3';
    replace_journal(journal.bytes, journal.size);
    check_refused(JOURNAL, JOURNAL_FILE, "version 3, which is newer");
    check_starts_with(journal);
}

static void a_folder_serves_one_distributor_at_a_time(void) {
    remove_journal();
    dole_distributor *d = create(JOURNAL);
    check_refused(JOURNAL, "journal", "locked");
    CHECK_STATUS(dole_set_options(d, "journal=elsewhere"), DOLE_ERR_STATE, "journal");
    CHECK_OK(workloads[TASKS].run(d, COUNT, count_visit).status);
    end_job(&d);
    check_is_restored(TASKS);
}

static void without_locks_two_jobs_destroy_no_record(void) {
    record_tasks();
    has_locks = false;
    dole_distributor *one = create(JOURNAL), *other = create(JOURNAL ", schedule=static");
    CHECK_OK(workloads[GRAPH].run(one, COUNT, count_visit).status);
    CHECK_OK(workloads[COMPUTATION].run(other, COUNT, count_visit).status);
    uint64_t digest = workloads[LOOP].run(one, COUNT, count_visit).digest;
    CHECK_EQ(workloads[LOOP].run(other, COUNT, count_visit).digest, digest);
    end_job(&other);
    end_job(&one);
    has_locks = true;
    one = create(JOURNAL);
    take_visits();
    for (int which = TASKS; which <= GRAPH; which++) {
        CHECK_OK(workloads[which].run(one, COUNT, count_visit).status);
        check_visits(0, COUNT, 1);
    }
    CHECK_OK(dole_destroy(&one));
    CHECK_EQ(run_on(check_ranks(), JOURNAL, LOOP, COUNT).digest, digest);
    check_visits(0, COUNT, 1);
    check_is_restored(COMPUTATION);
}

/* A limit on the size of files cuts a write short and fails the next, as a full disk does. */
static void a_full_disk_is_an_error_and_what_was_written_stays(void) {
    struct rlimit unlimited;
    getrlimit(RLIMIT_FSIZE, &unlimited);
    signal(SIGXFSZ, SIG_IGN);
    for (int which = 0; which < WORKLOADS; which++) {
        file_contents before = record_tasks();
        dole_distributor *d = create(JOURNAL);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){before.size + 50, unlimited.rlim_max});
        int status = workloads[which].run(d, 2 * COUNT, count_visit).status;
        setrlimit(RLIMIT_FSIZE, &unlimited);
        CHECK_ALL(status, DOLE_ERR_IO, JOURNAL_FILE);
        CHECK_CONTAINS(dole_last_error(), strerror(EFBIG));
        end_job(&d);
        check_starts_with(before);
        check_is_restored(TASKS);
        CHECK_EQ(run_on(check_ranks(), JOURNAL, which, 2 * COUNT).digest,
                 run_on(1, NULL, which, 2 * COUNT).digest);
    }
}

/* On one rank, where Dole opens no other file, since root has to give up its privileges. */
static void no_permission_is_an_error(void) {
    file_contents before = record_tasks();
    for (mode_t mode = 0; check_rank() == 0 && mode <= 0555; mode += 0555) {
        CHECK(chmod("journal/lock", mode) == 0 && chmod("journal", mode) == 0);
        int user = setfsuid(NOBODY);
        dole_distributor *d = NULL;
        int status = dole_create(MPI_COMM_SELF, JOURNAL, &d);
        setfsuid((uid_t)user);
        CHECK(chmod("journal", 0755) == 0 && chmod("journal/lock", 0644) == 0);
        CHECK_STATUS(status, DOLE_ERR_IO, "journal");
        CHECK_CONTAINS(dole_last_error(), strerror(EACCES));
        check_starts_with(before);
    }
    check_is_restored(TASKS);
}

static void paths_that_cannot_be_written_are_refused_before_any_work(void) {
    record_tasks();
    check_refused("journal=" JOURNAL_FILE "/below", "below", strerror(ENOTDIR));
    check_refused("report=missing/report.json", "missing/report.json", strerror(ENOENT));
    check_refused("trace=journal", "journal", strerror(EISDIR));
    dole_distributor *d = create(NULL);
    CHECK_ALL(dole_set_options(d, "trace=missing/trace.json"), DOLE_ERR_IO, "missing/trace.json");
    CHECK_OK(dole_destroy(&d));
}

static void a_report_or_trace_that_does_not_fit_fails_the_destroy(void) {
    const char *const options[] = {"report=/dev/full", "trace=/dev/full"};
    for (size_t n = 0; n < COUNT_OF(options); n++) {
        dole_distributor *d = create(options[n]);
        CHECK_OK(workloads[LOOP].run(d, 10, count_visit).status);
        CHECK_ALL(dole_destroy(&d), DOLE_ERR_IO, strerror(ENOSPC));
        CHECK(d == NULL);
    }
}

#define HOSTILE "%s%n\"}\\\n\033[2J"

static int fail_rudely(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    dole_task_set_message(task, "message" HOSTILE "\xff");
    return 1;
}

static void users_words_stay_text(void) {
    dole_distributor *d = create("report=Report.json, trace=Trace.json");
    dole_kind kind;
    CHECK_OK(dole_register(d, "name" HOSTILE, fail_rudely, NULL, &kind));
    if (dole_is_manager(d))
        CHECK_OK(dole_insert(d, kind, NULL, 0, NULL));
    CHECK_EQ(dole_finish(d), DOLE_ERR_TASK);
    CHECK_OK(dole_destroy(&d));
    char *report = read_file("Report.json").bytes, *trace = read_file("Trace.json").bytes;
    CHECK_CONTAINS(report, "name%s%n\\\"}\\\\");
    CHECK_CONTAINS(report, "\"failures\": 1");
    CHECK_CONTAINS(trace, "name%s%n\\\"}\\\\");
    CHECK_CONTAINS(trace, "message%s%n\\\"}\\\\");
    CHECK(!strpbrk(report, "\033\xff") && !strpbrk(trace, "\033\xff"));
}

int main(int argc, char **argv) {
    const check_case cases[] = {
        CHECK_CASE(damage_and_newer_versions_are_refused_and_kept),
        CHECK_CASE(a_folder_serves_one_distributor_at_a_time),
        CHECK_CASE(without_locks_two_jobs_destroy_no_record),
        CHECK_CASE(a_full_disk_is_an_error_and_what_was_written_stays),
        CHECK_CASE(no_permission_is_an_error),
        CHECK_CASE(paths_that_cannot_be_written_are_refused_before_any_work),
        CHECK_CASE(a_report_or_trace_that_does_not_fit_fails_the_destroy),
        CHECK_CASE(users_words_stay_text),
    };
    return CHECK_MAIN(argc, argv, cases);
}
