// Checks and small tools that the C++ tests share.
#ifndef DOLE_TESTS_EXPECT_HPP
#define DOLE_TESTS_EXPECT_HPP

#include <dole.hpp>

#include "check.h"

using dole::Status;
using std::int64_t;

/// The statement throws a dole::Error of that status, whose text contains `part`.
#define CHECK_THROWS(status, part, ...)                                                            \
    check_throws(__FILE__, __LINE__, status, part, [&] { __VA_ARGS__; })
/// Likewise, with the same text on every rank.
#define CHECK_ALL_THROW(...) CHECK_SAME_TEXT(CHECK_THROWS(__VA_ARGS__).c_str())

template <class Statement>
std::string check_throws(const char *file, int line, Status status, const char *part,
                         Statement statement) {
    try {
        statement();
    } catch (const dole::Error &error) {
        if (error.status() != status)
            check_fail(file, line, "threw status %d, not %d: %s", static_cast<int>(error.status()),
                       static_cast<int>(status), error.what());
        check_contains(file, line, error.what(), part);
        return error.what();
    }
    check_fail(file, line, "nothing was thrown");
}

/// Defined in main.cpp, beside operator new.
extern thread_local int64_t allocations, failing_allocation;

inline int plus_one(int x) { return x + 1; }
inline int last_rank() { return check_ranks() - 1; }
inline bool on_last_rank() { return check_rank() == last_rank(); }

/// Collective. Inserts `kind` once, and checks the value that it gives.
template <class T, class Kind, class... Args>
void check_gives(dole::Distributor &d, const T &expected, const Kind &kind, const Args &...args) {
    if (d.is_manager())
        d.insert(kind, args...);
    d.finish();
    if (d.is_manager())
        CHECK(d.next_result().value().template value<T>() == expected);
    CHECK_EQ(d.outstanding(), 0);
}

/// Collective. Inserts `kind` once, and checks that it fails with `part` in its message.
template <class Kind, class... Args>
void check_fails(dole::Distributor &d, const char *part, const Kind &kind, const Args &...args) {
    if (d.is_manager())
        d.insert(kind, args...);
    CHECK_ALL_THROW(Status::task, part, d.finish());
    if (d.is_manager())
        CHECK_CONTAINS(d.next_result().value().message().c_str(), part);
}

#endif
