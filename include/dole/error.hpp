// Statuses become exceptions on the way out of the library, and exceptions codes on the way in.
#ifndef DOLE_ERROR_HPP
#define DOLE_ERROR_HPP

// MPI's own C++ bindings left the standard in MPI 3, and do not compile free of warnings.
#ifndef OMPI_SKIP_MPICXX
#define OMPI_SKIP_MPICXX 1
#endif
#ifndef MPICH_SKIP_MPICXX
#define MPICH_SKIP_MPICXX 1
#endif

#include "../dole.h"

#include <stdexcept>
#include <string>

namespace dole {

/// How a call or a task ended. dole.h explains each.
enum class Status : int {
    dropped = DOLE_DROPPED,
    ok = DOLE_OK,
    argument = DOLE_ERR_ARGUMENT,
    state = DOLE_ERR_STATE,
    task = DOLE_ERR_TASK,
    cancelled = DOLE_ERR_CANCELLED,
    deadline = DOLE_ERR_DEADLINE,
    deadlock = DOLE_ERR_DEADLOCK,
    memory = DOLE_ERR_MEMORY,
    io = DOLE_ERR_IO,
    mpi = DOLE_ERR_MPI,
    internal = DOLE_ERR_INTERNAL,
};

/// What Dole throws. A collective call throws the same one on every rank.
class Error : public std::runtime_error {
public:
    Error(Status status, const std::string &message)
        : std::runtime_error(message), status_(status) {}

    Status status() const noexcept { return status_; }

private:
    Status status_;
};

/// For a callback that wants to fail with a code of its own. Any other exception has code 1.
class Failure : public std::runtime_error {
public:
    /// A code of 0 would mean success, so it becomes 1.
    Failure(int code, const std::string &message)
        : std::runtime_error(message), code_(code == 0 ? 1 : code) {}

    int code() const noexcept { return code_; }

private:
    int code_;
};

namespace detail {

inline constexpr int exception_code = 1;

inline void check(int status) {
    if (status != DOLE_OK)
        throw Error(static_cast<Status>(status), dole_last_error());
}

/// Runs a callback and returns its code, so that no exception crosses the library.
template <class Handle, class Callback>
int guarded(int (*set_message)(Handle *, const char *), Handle *handle,
            Callback &&callback) noexcept {
    try {
        callback();
        return 0;
    } catch (const Failure &failure) {
        set_message(handle, failure.what());
        return failure.code();
    } catch (const std::exception &exception) {
        set_message(handle, exception.what());
    } catch (...) {
        set_message(handle, "the callback threw something that is not a std::exception");
    }
    return exception_code;
}

} // namespace detail
} // namespace dole

#endif
