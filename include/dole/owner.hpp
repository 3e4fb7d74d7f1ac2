// What a distributor shares with the kinds, serializers, results and loops that come from it, so
// that one used too late throws instead of dangling.
#ifndef DOLE_OWNER_HPP
#define DOLE_OWNER_HPP

#include "error.hpp"

#include <cstdint>
#include <map>
#include <memory>
#include <new>
#include <typeinfo>

namespace dole::detail {

struct Owner {
    struct KindEntry {
        const std::type_info *gives = nullptr;
        std::shared_ptr<void> callback;
    };

    dole_distributor *handle = nullptr;
    std::map<dole_kind, KindEntry> kinds;
    dole_kind framing_kind = 0;
    std::uint64_t results_taken = 0;

    dole_distributor *open() const {
        if (!handle)
            throw Error(Status::state, "the distributor has been closed; create another");
        return handle;
    }

    /// Fails the collective call that the other ranks are making, here and there.
    [[noreturn]] void refuse(Status status, const char *message) const {
        const int agreed = dole_refuse(open(), static_cast<int>(status), message);
        throw Error(static_cast<Status>(agreed), dole_last_error());
    }

    /// Runs what must precede a collective call. If it throws on one rank, all of them throw.
    template <class Step> auto prepare(Step &&step) const {
        constexpr const char *no_memory = "cannot allocate what the call needs; free some memory, "
                                          "or use a shorter range or smaller results";
        try {
            return step();
        } catch (const std::bad_alloc &) {
            refuse(Status::memory, no_memory);
        } catch (const std::length_error &) {
            refuse(Status::memory, no_memory);
        } catch (const std::exception &exception) {
            refuse(Status::argument, exception.what());
        } catch (...) {
            refuse(Status::argument, "a constructor threw something that is not a std::exception");
        }
    }

    template <class Callback> void require([[maybe_unused]] const Callback &callback) const {
        if constexpr (std::is_pointer_v<Callback>)
            if (callback == nullptr)
                refuse(Status::argument, "the callback is a null pointer; pass a function");
    }
};

/// A string argument, which is borrowed so that passing it cannot fail on one rank.
class Text {
public:
    Text(const char *text) noexcept : text_(text) {}
    Text(const std::string &text) noexcept : text_(text.c_str()) {}

    const char *c_str() const noexcept { return text_; }

private:
    const char *text_;
};

/// Lets this layer's classes reach each other's insides without making them public.
struct Access;

/// Keeps a parameter out of deduction, so that its argument may convert.
template <class T> using Exactly = typename std::enable_if<true, T>::type;

} // namespace dole::detail

#endif
