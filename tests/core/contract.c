/* Runs every suite that holds the C interface to its documented behaviour. */
#include "core.h"

extern const suite conventions, communicators, options, loops, schedules, reductions, iterators,
    loop_failures, tasks, task_failures, payloads, balance, misuse, leaving;

int main(int argc, char **argv) {
    const suite suites[] = {conventions, communicators, options,       loops,  schedules,
                            reductions,  iterators,     loop_failures, tasks,  task_failures,
                            payloads,    balance,       misuse,        leaving};
    static check_case cases[256];
    size_t count = 0;
    for (size_t s = 0; s < COUNT_OF(suites); s++)
        for (size_t i = 0; i < suites[s].count; i++) {
            CHECK(count < COUNT_OF(cases) - 1);
            cases[count++] = suites[s].cases[i];
        }
    cases[count++] = (check_case)CHECK_CASE(destroy_shared);
    return check_main(argc, argv, cases, count);
}
