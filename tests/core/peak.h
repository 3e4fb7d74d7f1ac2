/* Watches the most memory that a rank has resident. */
#ifndef DOLE_TESTS_PEAK_H
#define DOLE_TESTS_PEAK_H

#include "core.h"

#include <malloc.h>

enum { MEGABYTE = 1 << 20 };

static inline int64_t status_field(const char *name) {
    FILE *status = fopen("/proc/self/status", "r");
    long long kilobytes = -1;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, name, strlen(name)) == 0)
            kilobytes = atoll(line + strlen(name));
    fclose(status);
    CHECK_GE(kilobytes, 0);
    return kilobytes * 1024;
}

/* Restarts the kernel's record of the peak, and returns what is resident now. */
static inline int64_t start_watching(void) {
    malloc_trim(0);
    FILE *control = fopen("/proc/self/clear_refs", "w");
    CHECK(control && fputs("5", control) >= 0 && fclose(control) == 0);
    return status_field("VmRSS:");
}

/* Collective. */
static inline void check_growth(int64_t before, int64_t bound) {
    int64_t growth = check_max(status_field("VmHWM:") - before);
    if (check_rank() == 0)
        printf("%s: the peak grew by %.1f MB\n", check_context, (double)growth / MEGABYTE);
    CHECK_LE(growth, bound);
}

#endif
