/* Checks and a case runner for MPI test programs in C and C++. Include it before system headers.
 *
 *     static void adds(void) { CHECK_EQ(1 + 1, 2); }
 *
 *     int main(int argc, char **argv) {
 *         const check_case cases[] = {CHECK_CASE(adds), CHECK_LONG_CASE(takes_minutes)};
 *         return CHECK_MAIN(argc, argv, cases);
 *     }
 *
 * With no argument the program runs every case but the long ones. Arguments name the cases to run,
 * and --list prints their names. A failed check aborts the job, so no rank is left waiting. */
#ifndef DOLE_TESTS_CHECK_H
#define DOLE_TESTS_CHECK_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <dole.h>
#include <mpi.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Local checks. */
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))
#define CHECK_EQ(actual, expected) CHECK_ORDER(actual, expected, "==", false, true, false)
#define CHECK_LE(actual, bound) CHECK_ORDER(actual, bound, "<=", true, true, false)
#define CHECK_GE(actual, bound) CHECK_ORDER(actual, bound, ">=", false, true, true)
#define CHECK_CONTAINS(text, part) check_contains(__FILE__, __LINE__, (text), (part))
#define CHECK_OK(call) CHECK_STATUS(call, DOLE_OK, "")
/* The call returns `status`, and dole_last_error() contains `part`. */
#define CHECK_STATUS(call, status, part)                                                           \
    check_status(__FILE__, __LINE__, #call, (call), (status), (part))
#define FAIL(...) check_fail(__FILE__, __LINE__, __VA_ARGS__)

/* Collective over MPI_COMM_WORLD. As CHECK_STATUS, and the message is the same on every rank. */
#define CHECK_ALL(call, status, part)                                                              \
    (CHECK_STATUS(call, status, part), CHECK_SAME_TEXT(dole_last_error()))
#define CHECK_SAME_TEXT(text) check_same_text(__FILE__, __LINE__, (text))

#define CHECK_CASE(function)                                                                       \
    { #function, function, false }
#define CHECK_LONG_CASE(function)                                                                  \
    { #function, function, true }
/* Initialises MPI, runs the cases and finalises it. CHECK_RUN leaves MPI to the caller. */
#define CHECK_MAIN(argc, argv, cases) check_main((argc), (argv), (cases), COUNT_OF(cases))
#define CHECK_RUN(argc, argv, cases) check_run((argc), (argv), (cases), COUNT_OF(cases))

#define CHECK_ORDER(a, b, relation, less, equal, more)                                             \
    check_order(__FILE__, __LINE__, #a " " relation " " #b, (long long)(a), (long long)(b), less,  \
                equal, more)

typedef struct {
    const char *name;
    void (*run)(void);
    bool only_when_named;
} check_case;

/* Names the case, or whatever else a test wants to be printed with a failure. */
__attribute__((weak)) const char *check_context = "main";

static inline int check_rank(void) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static inline int check_ranks(void) {
    int ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    return ranks;
}

/* Seconds on a clock that all ranks share, since every test host is the same machine. */
static inline double check_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline void check_sleep(double seconds) {
    struct timespec left;
    left.tv_sec = (time_t)seconds;
    left.tv_nsec = (long)((seconds - (double)left.tv_sec) * 1e9);
    while (nanosleep(&left, &left) != 0) {
    }
}

/* Stands for a callback's work. Over TCP a one-sided operation moves only while its target is in
 * MPI, so where the layout forces them, this also does what a network card would. */
static inline void check_work(double seconds) {
    const char *options = getenv("DOLE_OPTIONS");
    if (!options || !strstr(options, "transport=rma")) {
        check_sleep(seconds);
        return;
    }
    double end = check_now() + seconds;
    do {
        int any;
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &any, MPI_STATUS_IGNORE);
        check_sleep(seconds < 200e-6 ? seconds : 200e-6);
    } while (check_now() < end);
}

/* The most memory that this process has had resident. */
static inline int64_t check_peak_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (int64_t)usage.ru_maxrss * 1024;
}

__attribute__((noreturn, format(printf, 3, 4))) static inline void
check_fail(const char *file, int line, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    int started, ended;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    bool live = started && !ended;
    fprintf(stderr, "%s:%d: FAILED in %s on rank %d: %s\n", file, line, check_context,
            live ? check_rank() : -1, text);
    check_sleep(0.1); /* An abort can overtake the launcher's forwarding of that line. */
    if (live)
        MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

/* Blocking collectives spin, which takes very long with more ranks than cores. */
static inline void check_wait(MPI_Request *request) {
    for (int done = 0, polls = 0; MPI_Test(request, &done, MPI_STATUS_IGNORE), !done; polls++)
        if (polls > 20)
            check_sleep(100e-6);
}

static inline void check_barrier(void) {
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    check_wait(&request);
}

/* Collective. Replaces `values` with their reduction over all ranks. */
static inline void check_allreduce(void *values, int count, MPI_Datatype type, MPI_Op op) {
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, values, count, type, op, MPI_COMM_WORLD, &request);
    check_wait(&request);
}

static inline int64_t check_sum(int64_t value) {
    check_allreduce(&value, 1, MPI_INT64_T, MPI_SUM);
    return value;
}

static inline int64_t check_max(int64_t value) {
    check_allreduce(&value, 1, MPI_INT64_T, MPI_MAX);
    return value;
}

static inline void check_broadcast(void *bytes, size_t size, int root) {
    MPI_Request request;
    MPI_Ibcast(bytes, (int)size, MPI_BYTE, root, MPI_COMM_WORLD, &request);
    check_wait(&request);
}

static inline void check_order(const char *file, int line, const char *claim, long long a,
                               long long b, bool less, bool equal, bool more) {
    if (!(a < b ? less : a == b ? equal : more))
        check_fail(file, line, "%s is false: %lld against %lld", claim, a, b);
}

static inline void check_contains(const char *file, int line, const char *text, const char *part) {
    if (!text || !strstr(text, part))
        check_fail(file, line, "\"%s\" is not in \"%s\"", part, text ? text : "(null)");
}

static inline void check_status(const char *file, int line, const char *call, int actual,
                                int expected, const char *part) {
    if (actual != expected)
        check_fail(file, line, "%s gave %d, not %d; last error: %s", call, actual, expected,
                   dole_last_error());
    if (expected == DOLE_OK)
        return;
    check_contains(file, line, dole_last_error(), part);
    if (!*dole_last_error())
        check_fail(file, line, "%s gave %d with no message", call, actual);
}

static inline void check_same_text(const char *file, int line, const char *text) {
    char first[8192] = {0};
    snprintf(first, sizeof first, "%s", text);
    check_broadcast(first, sizeof first, 0);
    if (strncmp(text, first, sizeof first - 1) != 0)
        check_fail(file, line, "\"%.900s\" here, but \"%.900s\" on rank 0", text, first);
}

static inline void check_run_case(const check_case *one) {
    check_context = one->name;
    double start = check_now();
    one->run();
    check_barrier();
    if (check_rank() == 0) {
        printf("ok %s (%.2f s)\n", one->name, check_now() - start);
        fflush(stdout);
    }
}

static inline void check_run(int argc, char **argv, const check_case *cases, size_t count) {
    for (size_t i = 0; argc == 1 && i < count; i++)
        if (!cases[i].only_when_named)
            check_run_case(&cases[i]);
    for (int argument = 1; argument < argc; argument++) {
        size_t i = 0;
        while (i < count && strcmp(cases[i].name, argv[argument]) != 0)
            i++;
        if (i == count)
            FAIL("there is no case named '%s'; try --list", argv[argument]);
        check_run_case(&cases[i]);
    }
}

static inline int check_main(int argc, char **argv, const check_case *cases, size_t count) {
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (size_t i = 0; i < count; i++)
            printf("%s%s\n", cases[i].name, cases[i].only_when_named ? " (only when named)" : "");
        return 0;
    }
    MPI_Init(&argc, &argv);
    check_run(argc, argv, cases, count);
    MPI_Finalize();
    return 0;
}

#endif
