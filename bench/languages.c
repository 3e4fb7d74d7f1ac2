/* What the C++ and Fortran layers add to C on the 1us loop. */
#include "loop_methods.h"

#include "languages.h"

static const workload ONE_US = {200000, 1e-6, NULL, spin};

int64_t language_work(int64_t index) { return (int64_t)work_on(&ONE_US, index); }
double language_start_clock(void) { return start_clock(); }
double language_seconds_since(double start) { return stop_clock(start); }

static int c_body(int64_t index, void *result, void *user) {
    (void)user;
    *(int64_t *)result = language_work(index);
    return 0;
}

static double c_for(int64_t count, int64_t *results) {
    dole_distributor *d = create(NULL);
    double start = start_clock();
    ok(dole_for(d, 0, count, c_body, NULL, sizeof *results, results));
    double seconds = stop_clock(start);
    ok(dole_destroy(&d));
    return seconds;
}

typedef struct {
    double (*run)(int64_t count, int64_t *results);
} language;

static double run_language(const void *problem) {
    const language *layer = problem;
    int64_t count = sized(ONE_US.count), *results = allocate(count, sizeof *results);
    double seconds = layer->run(count, results);
    check_answers((uint64_t *)results, count);
    free(results);
    return seconds;
}

static void compare(const void *unused) {
    (void)unused;
    contender field[] = {
        {"c", run_language, &(language){c_for}, 0},
        {"cxx", run_language, &(language){cxx_map}, 0},
#ifdef WITH_FORTRAN
        {"fortran_for", run_language, &(language){fortran_for}, 0},
        {"fortran_iterator", run_language, &(language){fortran_iterator}, 0},
#endif
    };
    race(field, COUNT_OF(field));
    for (int i = 1; i < COUNT_OF(field); i++)
        figure(field[i].best / field[0].best - 1, "%s.cost", field[i].name);
}

int main(int argc, char **argv) {
    const bench_case cases[] = {{"1us", compare, NULL}};
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
