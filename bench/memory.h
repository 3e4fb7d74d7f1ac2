/* This process's resident memory, as Linux counts it: heap, shared pages and MPI's buffers too. */
#pragma once
#include "harness.h"

#include <malloc.h>

static inline double peak_resident_bytes(void) {
    FILE *status = fopen("/proc/self/status", "r");
    require(status, "cannot read /proc/self/status");
    double kibibytes = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        sscanf(line, "VmHWM: %lf", &kibibytes);
    fclose(status);
    require(kibibytes > 0, "/proc/self/status gives no VmHWM");
    return 1024 * kibibytes;
}

/* Gives freed heap back, lowers the peak to what is resident now, and returns that. */
static inline double reset_peak(void) {
    malloc_trim(0);
    FILE *control = fopen("/proc/self/clear_refs", "w");
    require(control && fputs("5", control) >= 0 && fclose(control) == 0,
            "cannot reset the peak through /proc/self/clear_refs");
    return peak_resident_bytes();
}

/* The most that any rank has added since its reset_peak. */
static inline double peak_growth(double before) {
    return over_ranks(MPI_MAX, peak_resident_bytes() - before);
}
