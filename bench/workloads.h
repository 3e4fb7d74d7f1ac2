/* How long each index or task takes, and the answer it must give. */
#pragma once
#include "harness.h"

typedef struct workload workload;
struct workload {
    int64_t count;
    double typical;                               /* seconds; 0 for callbacks that only store */
    double (*shape)(const workload *, int64_t i); /* in units of `typical`; NULL if all are equal */
    void (*spend)(double seconds);
};

static inline uint64_t answer_for(int64_t index) { return 3 * (uint64_t)index + 1; }

/* In (0, 1), and a function of the index alone, so that every method sees the same costs.
 * The mixing constants are SplitMix64's. */
static inline double uniform_at(int64_t index) {
    uint64_t bits = ((uint64_t)index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return ((double)((bits ^ bits >> 31) >> 11) + 0.5) / 0x1p53;
}

static inline double skewed(const workload *load, int64_t index) {
    (void)load;
    return -log(uniform_at(index));
}

static inline double falling(const workload *load, int64_t index) {
    return 2.0 * (double)(load->count - index) / (double)load->count;
}

static inline double clump(const workload *load, int64_t index) {
    int64_t first = load->count / 100 * 37;
    return index >= first && index < first + load->count / 2500;
}

static inline double cost_of(const workload *load, int64_t index) {
    return load->shape ? load->typical * load->shape(load, index) : load->typical;
}

static inline uint64_t work_on(const workload *load, int64_t index) {
    double seconds = cost_of(load, index);
    if (seconds > 0)
        load->spend(seconds);
    return answer_for(index);
}

static inline double total_cost(const workload *load) {
    double total = 0;
    for (int64_t i = 0; i < load->count; i++)
        total += cost_of(load, i);
    return total;
}

static inline workload at_run_size(const workload *usual) {
    workload load = *usual;
    load.count = sized(load.count);
    return load;
}

/* A baseline may be a thousand times slower than Dole. Where all items cost the same its rate does
 * not depend on their number, so it gets only as many as it can do in about a twentieth of a
 * second. */
static inline void shorten_for(const contender *slow, workload *load) {
    int64_t full = load->count;
    if (load->shape || full <= 1000)
        return;
    load->count = 1000;
    double seconds = fmin(slow->run(slow->problem), slow->run(slow->problem));
    load->count = (int64_t)fmin((double)full, fmax(1000, 1000 * 0.05 / seconds));
}

/* Prints a method's figures, and returns its rate. */
static inline double report_method(const contender *method, const workload *load) {
    double rate = (double)load->count / method->best;
    figure(rate, "%s.rate", method->name);
    if (load->typical > 0)
        figure(efficiency(total_cost(load), method->best), "%s.efficiency", method->name);
    return rate;
}

/* Open MPI 4.1 makes no window over TCP unless OMPI_MCA_osc=sm,pt2pt is set. */
static inline MPI_Win allocate_window(size_t bytes, void *base) {
    const size_t page = 4096;
    MPI_Win window;
    MPI_Win_allocate((MPI_Aint)((bytes / page + 1) * page), 1, MPI_INFO_NULL, MPI_COMM_WORLD, base,
                     &window);
    return window;
}
