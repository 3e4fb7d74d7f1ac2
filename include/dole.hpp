// Dole for C++17: loops, typed tasks and computations, balanced across MPI ranks.
// Include this file, not its parts. docs/cxx.md is the reference.
#ifndef DOLE_HPP
#define DOLE_HPP

#include "dole/compose.hpp"
#include "dole/distributor.hpp"
#include "dole/stream.hpp"

#endif
