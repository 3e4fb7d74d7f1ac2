// Loops whose bodies are callbacks: the bridges from lambdas to the C calls.
#ifndef DOLE_LOOPS_HPP
#define DOLE_LOOPS_HPP

#include "owner.hpp"
#include "plain.hpp"

#include <vector>

namespace dole::detail {

template <class Body> using Mapped = std::decay_t<std::invoke_result_t<Body &, std::int64_t>>;

template <class T> constexpr bool require_plain() {
    static_assert(is_plain<T>,
                  "Dole: a loop's values travel as bytes, so they must be numbers or plain structs "
                  "without pointers. For vectors, strings and other types, use tasks");
    return is_plain<T>;
}

/// Whether summing `Term`s in a `Total` silently loses digits, as std::accumulate(..., 0) does.
template <class Term, class Total> constexpr bool narrows() {
    if constexpr (!std::is_arithmetic_v<Term> || !std::is_arithmetic_v<Total>)
        return false;
    else if constexpr (std::is_integral_v<Term> != std::is_integral_v<Total>)
        return std::is_integral_v<Total>;
    else
        return sizeof(Term) > sizeof(Total);
}

/// Gives the C library a lambda as a function and a `user` pointer.
template <class Body> struct LoopCallback {
    dole_distributor *handle;
    Body body;

    static int on_index(std::int64_t index, void *result, void *user) noexcept {
        return static_cast<LoopCallback *>(user)->run(index, result);
    }

    static int on_range(std::int64_t begin, std::int64_t end, void *results, void *user) noexcept {
        return static_cast<LoopCallback *>(user)->run(begin, end, results);
    }

    static int on_item(const void *input, void *result, void *user) noexcept {
        return static_cast<LoopCallback *>(user)->run(input, result);
    }

    static int on_items(std::int64_t count, const void *inputs, void *results,
                        void *user) noexcept {
        return static_cast<LoopCallback *>(user)->run(count, inputs, results);
    }

    template <class... Args> int run(Args... args) noexcept {
        return guarded(dole_loop_set_message, handle, [&] { body(args...); });
    }
};

// One callback per index, so that a failure, a retry and a journal record name that index alone.
template <class Body>
void run_indices(const Owner &owner, std::int64_t begin, std::int64_t end, std::size_t result_size,
                 void *results, Body body) {
    LoopCallback<Body> callback{owner.open(), body};
    check(
        dole_for(callback.handle, begin, end, callback.on_index, &callback, result_size, results));
}

template <class Body>
void run_ranges(const Owner &owner, std::int64_t begin, std::int64_t end, std::size_t result_size,
                void *results, Body body) {
    LoopCallback<Body> callback{owner.open(), body};
    check(dole_for_range(callback.handle, begin, end, callback.on_range, &callback, result_size,
                         results));
}

inline std::uint64_t length_of(std::int64_t begin, std::int64_t end) noexcept {
    return end > begin ? static_cast<std::uint64_t>(end) - static_cast<std::uint64_t>(begin) : 0;
}

template <class T> std::vector<T> allocate_results(const Owner &owner, std::uint64_t count) {
    return owner.prepare([&] {
        if constexpr (std::is_default_constructible_v<T>) {
            return std::vector<T>(count);
        } else {
            const unsigned char zeros[sizeof(T)] = {};
            return std::vector<T>(count, load<T>(zeros));
        }
    });
}

/// Returns a vector that `fill(array)` has filled. vector<bool> has no array, so bools are copied.
template <class T, class Fill>
std::vector<T> filled_results(const Owner &owner, std::uint64_t count, Fill fill) {
    auto results = allocate_results<T>(owner, count);
    if constexpr (std::is_same_v<T, bool>) {
        const auto flags = owner.prepare([&] { return std::make_unique<bool[]>(count); });
        fill(flags.get());
        results.assign(flags.get(), flags.get() + count);
    } else {
        fill(results.data());
    }
    return results;
}

template <class T, class Body, class Combine> struct Reduction {
    Body &body;
    Combine &combine;

    void operator()(std::int64_t begin, std::int64_t end, void *block) const {
        T total = load<T>(block);
        for (std::int64_t i = begin; i < end; ++i) {
            if constexpr (std::is_invocable_v<Body &, std::int64_t>) {
                static_assert(!narrows<Mapped<Body>, T>(),
                              "Dole: the identity's type is narrower than what the body returns. "
                              "Write it as 0.0 or std::int64_t{0}, not 0");
                total = static_cast<T>(combine(total, body(std::int64_t{i})));
            } else {
                body(std::int64_t{i}, total);
            }
        }
        store(block, total);
    }

    void operator()(void *into, const void *from) const {
        store(into, static_cast<T>(combine(load<T>(into), load<T>(from))));
    }
};

template <class T, class Body, class Combine>
void run_reduction(const Owner &owner, std::int64_t begin, std::int64_t end, std::int64_t grain,
                   Body &body, Combine &combine, T &value) {
    using Callback = LoopCallback<Reduction<T, Body, Combine>>;
    Callback callback{owner.open(), {body, combine}};
    // A combine callback has no code to return: setting a message is what fails the reduction.
    const auto on_combine = [](void *into, const void *from, void *user) {
        static_cast<Callback *>(user)->run(into, from);
    };
    check(dole_reduce(callback.handle, begin, end, grain, Callback::on_range, on_combine, &callback,
                      sizeof(T), std::addressof(value)));
}

} // namespace dole::detail

#endif
