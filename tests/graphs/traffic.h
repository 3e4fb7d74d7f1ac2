/* Counts the large transfers that reach each host from another, by standing in for MPI's calls
 * through PMPI. */
#ifndef DOLE_TESTS_TRAFFIC_H
#define DOLE_TESTS_TRAFFIC_H

#include <stdint.h>

/* Since the board was last cleared. */
int64_t bytes_that_reached(int host);

#endif
