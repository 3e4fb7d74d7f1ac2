/* What the journal, progress, report and trace cost, and how long resuming takes. Files go in a
 * folder that is made in the current one, so run this on the file system of interest. */
#include "loop_methods.h"
#include "task_methods.h"

#include <ftw.h>

static char folder[32], journal[64], observed[128];

static void make_folder(void) {
    strcpy(folder, "dole-bench-XXXXXX");
    require(bench.rank != 0 || mkdtemp(folder), "cannot make a folder in the current one");
    MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, MPI_COMM_WORLD);
    snprintf(journal, sizeof journal, "journal=%s/journal", folder);
    snprintf(observed, sizeof observed, "progress=yes, report=%s/report, trace=%s/trace", folder,
             folder);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place) {
    (void)info, (void)type;
    return place->level > 0 ? remove(path) : 0;
}

static void empty_folder(void) {
    require(bench.rank != 0 || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0,
            "cannot empty the folder");
}

static void remove_folder(void) {
    empty_folder();
    require(bench.rank != 0 || rmdir(folder) == 0, "cannot remove the folder");
}

/* From dole_create to dole_destroy, since files are read in the one and written in the other. */
typedef struct {
    workload load;
    bool as_loop;
    const char *options;
} job;

static double run_job(const void *problem) {
    const job *j = problem;
    if (j->as_loop) {
        loop l = {j->load, work_and_store, allocate(j->load.count, sizeof(uint64_t)), false, NULL};
        double start = start_clock();
        l.d = create(j->options);
        ok(call_dole_for(&l));
        ok(dole_destroy(&l.d));
        double seconds = finish_loop(&l, start);
        free(l.results);
        return seconds;
    }
    batch b = open_batch(j->load, sizeof(record));
    double start = start_clock();
    attach(&b, j->options);
    insert_all_and_finish(&b);
    ok(dole_destroy(&b.d));
    double seconds = finish_batch(&b, start);
    close_batch(&b);
    return seconds;
}

static double run_job_afresh(const void *problem) {
    empty_folder();
    return run_job(problem);
}

static void overhead(const void *as_loop) {
    workload load = {sized(800), 1e-3, NULL, spin};
    bool looped = *(const bool *)as_loop;
    make_folder();
    contender field[] = {{"plain", run_job_afresh, &(job){load, looped, NULL}, 0},
                         {"journal", run_job_afresh, &(job){load, looped, journal}, 0},
                         {"observed", run_job_afresh, &(job){load, looped, observed}, 0}};
    race(field, COUNT_OF(field));
    for (int i = 1; i < COUNT_OF(field); i++)
        figure(field[i].best / field[0].best - 1, "%s.cost", field[i].name);
    remove_folder();
}

static double calls;

static void count_call(double seconds) {
    (void)seconds;
    calls++;
}

static void count_and_spin(double seconds) {
    calls++;
    spin(seconds);
}

/* A process's next distributor on a folder is new work. Under another name, the folder is to it
 * what it would be to the next job. */
static double resume_job(const void *problem) {
    const job *j = problem;
    static int moves;
    char moved[sizeof journal];
    snprintf(moved, sizeof moved, "journal=%s/%d", folder, ++moves);
    require(bench.rank != 0 || rename(strchr(journal, '=') + 1, strchr(moved, '=') + 1) == 0,
            "cannot rename the journal");
    strcpy(journal, moved);
    calls = 0;
    double seconds = run_job(j);
    calls = over_ranks(MPI_SUM, calls);
    require(calls <= 2 + (double)j->load.count / 10, "more than a sample was computed again");
    return seconds;
}

static void resume(const void *as_loop) {
    double seconds[2];
    for (int tenfold = 0; tenfold < 2; tenfold++) {
        make_folder();
        workload load = {sized(tenfold ? 1000000 : 100000), 1, NULL, count_call};
        job j = {load, *(const bool *)as_loop, journal};
        run_job(&j);
        seconds[tenfold] = best_time(resume_job, &j);
        remove_folder();
    }
    figure(seconds[1], "seconds");
    figure(seconds[1] / seconds[0], "time_ratio");
}

/* Resuming work that is all recorded, which leaves only reading it and checking a sample. */
static void checks(const void *as_loop) {
    make_folder();
    job j = {{sized(800), 1e-3, NULL, count_and_spin}, *(const bool *)as_loop, journal};
    double unbroken = run_job(&j);
    figure(best_time(resume_job, &j) / unbroken, "share_of_time");
    figure(calls, "reruns");
    remove_folder();
}

int main(int argc, char **argv) {
    const bool as_loop = true, as_tasks = false;
    const bench_case cases[] = {
        {"loop", overhead, &as_loop},      {"tasks", overhead, &as_tasks},
        {"resume_loop", resume, &as_loop}, {"resume_tasks", resume, &as_tasks},
        {"check_loop", checks, &as_loop},  {"check_tasks", checks, &as_tasks}};
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
