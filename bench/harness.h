/* What every benchmark shares: choosing cases, timing, and printing "case.figure value" lines.
 * Include it first. Each program is one source file, so that scripts/simulate can build it too. */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <dole.h>
#include <math.h>
#include <mpi.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

#ifdef SMPI_H
#include <simgrid/engine.h>
enum { SIMULATED = true };
#else
enum { SIMULATED = false };
#endif

static struct {
    int rank, ranks;
    bool smoke;        /* tiny sizes, once: checks the answers, and measures nothing of use */
    bool crowded;      /* more ranks than cores, so nobody may spin */
    cpu_set_t allowed; /* the cores that the launcher gave this rank */
    const char *current_case;
    void (*at_end)(void); /* if set, runs after the last case */
} bench;

static inline void require(bool holds, const char *problem) {
    if (holds)
        return;
    fprintf(stderr, "%s, rank %d: %s\n", bench.current_case, bench.rank, problem);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static inline void ok(int status) {
    if (status != DOLE_OK)
        require(false, dole_last_error());
}

static inline dole_distributor *create(const char *options) {
    dole_distributor *d;
    ok(dole_create(MPI_COMM_WORLD, options, &d));
    return d;
}

/* The pages are touched here, so that no method pays for faulting them in. Simulated ranks
 * pay nothing for that, and share one machine's memory. */
static inline void *allocate(int64_t count, size_t size) {
    size_t bytes = (size_t)count * size + 1;
    void *memory = malloc(bytes);
    require(memory, "out of memory");
    return SIMULATED && bench.rank > 0 ? memory : memset(memory, 0xff, bytes);
}

static inline int64_t sized(int64_t usual) { return bench.smoke ? usual / 200 + 2 : usual; }

__attribute__((format(printf, 2, 3))) static inline void figure(double value, const char *name,
                                                                ...) {
    if (bench.rank != 0)
        return;
    va_list arguments;
    va_start(arguments, name);
    printf("%s.", bench.current_case);
    vprintf(name, arguments);
    printf(" %.6g\n", value);
    fflush(stdout);
    va_end(arguments);
}

static inline double now(void) {
#ifdef SMPI_H
    return simgrid_get_clock();
#else
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
#endif
}

static inline void spin(double seconds) {
    if (seconds > 0)
        for (double until = now() + seconds; now() < until;) {
        }
}

static inline void nap(double seconds) {
    struct timespec length = {(time_t)seconds, (long)(fmod(seconds, 1) * 1e9)};
    nanosleep(&length, NULL);
}

/* Stands for computing, wherever the program runs. */
static inline void occupy(double seconds) {
#ifdef SMPI_H
    smpi_execute_flops(seconds * 1e9); /* the speed of a core in smpi/cluster.xml */
#else
    (bench.crowded ? nap : spin)(seconds);
#endif
}

/* With more ranks than cores, MPI's own waiting takes the core from those it waits for. */
static inline void await(MPI_Request *request) {
    for (int done; bench.crowded && (MPI_Test(request, &done, MPI_STATUS_IGNORE), !done);)
        nap(100e-6);
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

static inline void allreduce(void *values, int64_t count, MPI_Datatype type, MPI_Op operation) {
    if (!bench.crowded) {
        MPI_Allreduce(MPI_IN_PLACE, values, (int)count, type, operation, MPI_COMM_WORLD);
        return;
    }
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, values, (int)count, type, operation, MPI_COMM_WORLD, &request);
    await(&request);
}

/* A barrier that leaves the cores to those who still work. */
static inline void rest_until_all_arrive(void) {
    if (bench.ranks == 1) /* SMPI would never complete it */
        return;
    MPI_Request barrier;
    MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    for (int done; MPI_Test(&barrier, &done, MPI_STATUS_IGNORE), !done;)
        nap(1e-3);
}

static inline double over_ranks(MPI_Op operation, double value) {
    allreduce(&value, 1, MPI_DOUBLE, operation);
    return value;
}

static inline double start_clock(void) {
    over_ranks(MPI_SUM, 0); /* a barrier */
    return now();
}

/* The slowest rank's time, on every rank. */
static inline double stop_clock(double start) { return over_ranks(MPI_MAX, now() - start); }

static inline double efficiency(double work, double wall) { return work / (bench.ranks * wall); }

typedef struct {
    const char *name;
    double (*run)(const void *problem); /* collective; checks its answer and returns seconds */
    const void *problem;
    double best;
} contender;

/* The methods take turns, so that a slow spell of the machine falls on all of them. Each runs
 * twice, and up to five times while that is quick, since short runs vary most. */
static inline void race(contender *field, int count) {
    const double quick = 0.2;
    for (int round = 0; round < (bench.smoke ? 1 : 5); round++)
        for (contender *next = field; next < field + count; next++) {
            if (round >= 2 && round * next->best > quick)
                continue;
            double seconds = next->run(next->problem);
            next->best = round == 0 ? seconds : fmin(next->best, seconds);
        }
}

static inline double best_time(double (*run)(const void *), const void *problem) {
    contender only = {"", run, problem, 0};
    race(&only, 1);
    return only.best;
}

/* A core for each rank, as a batch system gives, where the launcher has not seen to it. */
static inline void bind_to_core(void) {
    cpu_set_t mine;
    if (CPU_COUNT(&bench.allowed) < bench.ranks)
        return;
    CPU_ZERO(&mine);
    for (int core = 0, seen = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &bench.allowed) && seen++ == bench.rank)
            CPU_SET(core, &mine);
    require(sched_setaffinity(0, sizeof mine, &mine) == 0, "cannot bind to a core");
}

typedef struct {
    const char *name;
    void (*run)(const void *argument);
    const void *argument;
} bench_case;

static inline void run_case(const char *name, const bench_case *cases, int count) {
    bench.current_case = name;
    for (int i = 0; i < count; i++)
        if (strcmp(name, cases[i].name) == 0) {
            cases[i].run(cases[i].argument);
            return;
        }
    for (int i = 0; i < count && bench.rank == 0; i++)
        fprintf(stderr, "%s%c", cases[i].name, i + 1 < count ? ' ' : '\n');
    MPI_Barrier(MPI_COMM_WORLD);
    require(false, "no such case; choose from those above");
}

/* Usage: PROGRAM [--smoke] [CASE...]. With no case named, all of them run. */
static inline int bench_main(int argc, char **argv, const bench_case *cases, int count) {
    int threads;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threads);
    MPI_Comm_rank(MPI_COMM_WORLD, &bench.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &bench.ranks);
    bench.current_case = argv[0];
    bench.smoke = argc > 1 && strcmp(argv[1], "--smoke") == 0;
    bench.crowded = !SIMULATED && bench.ranks > sysconf(_SC_NPROCESSORS_ONLN);
    require(sched_getaffinity(0, sizeof bench.allowed, &bench.allowed) == 0,
            "cannot read the affinity");
    if (!bench.smoke && !SIMULATED)
        bind_to_core();
    int first = 1 + bench.smoke;
    for (int i = first; i < argc; i++)
        run_case(argv[i], cases, count);
    for (int i = 0; i < count && first == argc; i++)
        run_case(cases[i].name, cases, count);
    if (bench.at_end)
        bench.at_end();
    rest_until_all_arrive();
    MPI_Finalize();
    return 0;
}
