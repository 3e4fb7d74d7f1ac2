/* The same loop through the C++ and Fortran layers. Each function makes a distributor, runs `count`
 * indices of language_work with results on every rank, and returns the seconds it took. */
#pragma once
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
int64_t language_work(int64_t index);
double language_start_clock(void);
double language_seconds_since(double start);

double cxx_map(int64_t count, int64_t *results);
double fortran_for(int64_t count, int64_t *results);
double fortran_iterator(int64_t count, int64_t *results);
#ifdef __cplusplus
}
#endif
