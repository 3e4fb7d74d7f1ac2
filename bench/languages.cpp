#include "languages.h"

#include <algorithm>
#include <dole.hpp>

double cxx_map(int64_t count, int64_t *results) {
    dole::Distributor d{MPI_COMM_WORLD};
    const double start = language_start_clock();
    const auto values = d.map(0, count, [](std::int64_t i) { return language_work(i); });
    const double seconds = language_seconds_since(start);
    std::copy(values.begin(), values.end(), results);
    return seconds;
}
