/* Runs the suites that are linked with it: all their cases but the long ones, or the cases and
 * suites that the arguments name. */
#include "core.h"

static check_case cases[256];
static const char *suite_of[COUNT_OF(cases)];
static size_t count;

void add_suite(const char *name, const check_case *more, size_t more_count) {
    CHECK_LE(count + more_count, COUNT_OF(cases));
    for (size_t i = 0; i < more_count; i++, count++) {
        cases[count] = more[i];
        suite_of[count] = name;
    }
}

static void run_named(const char *name) {
    bool found = false;
    for (size_t i = 0; i < count; i++)
        if (!strcmp(cases[i].name, name) ||
            (!strcmp(suite_of[i], name) && !cases[i].only_when_named)) {
            check_run_case(&cases[i]);
            found = true;
        }
    if (!found)
        FAIL("there is no case or suite named '%s'; try --list", name);
}

int main(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (size_t i = 0; i < count; i++)
            printf("%s %s%s\n", suite_of[i], cases[i].name,
                   cases[i].only_when_named ? " (only when named)" : "");
        return 0;
    }
    MPI_Init(&argc, &argv);
    if (argc == 1)
        check_run(argc, argv, cases, count);
    for (int argument = 1; argument < argc; argument++)
        run_named(argv[argument]);
    destroy_shared();
    MPI_Finalize();
    return 0;
}
