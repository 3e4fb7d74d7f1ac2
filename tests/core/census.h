/* Counts the MPI objects that this process holds, by standing in for MPI's calls through PMPI. */
#ifndef DOLE_TESTS_CENSUS_H
#define DOLE_TESTS_CENSUS_H

typedef struct {
    long communicators, windows, groups, infos, requests;
} census;

extern census alive;

#endif
