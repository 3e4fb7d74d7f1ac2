// Items that ranks own: the bridges from lambdas to dole_balance and dole_balance_range.
#ifndef DOLE_BALANCE_HPP
#define DOLE_BALANCE_HPP

#include "loops.hpp"
#include "span.hpp"

namespace dole::detail {

template <class... Ranges> constexpr bool require_plain_elements() {
    return (require_plain<std::remove_const_t<Element<Ranges>>>() && ...);
}

// Only their return types are used.
template <class R, class P> std::is_reference<P> refers(R (*)(P));
template <class R, class C, class P> std::is_reference<P> refers(R (C::*)(P));
template <class R, class C, class P> std::is_reference<P> refers(R (C::*)(P) const);
template <class F> auto refers(const F &) -> decltype(refers(&F::operator()));

/// Whether a body is known to take a copy of its one argument. A generic lambda is not.
template <class Body, class = void> inline constexpr bool takes_copy = false;
template <class Body>
inline constexpr bool takes_copy<Body, std::void_t<decltype(refers(std::declval<Body>()))>> =
    !decltype(refers(std::declval<Body>()))::value;

/// An item that has travelled lies in the library's memory, which may not be aligned enough for it.
template <class T, class Use> void with_item(const void *bytes, Use &&use) {
    if constexpr (alignof(T) > buffer_alignment)
        use(static_cast<const T &>(load<T>(bytes)));
    else
        use(*static_cast<const T *>(bytes));
}

/// `body(input, result)` is given the bytes of one item, so that a failure names that item alone.
template <class In, class Body>
void run_items(const Owner &owner, Span<In> inputs, std::size_t result_size, void *results,
               Body body) {
    LoopCallback<Body> callback{owner.open(), body};
    check(dole_balance(callback.handle, static_cast<std::int64_t>(inputs.size()), inputs.data(),
                       sizeof(In), callback.on_item, &callback, result_size, results));
}

template <class T, class Body>
void balance_in_place(const Owner &owner, Span<T> items, Body &body) {
    static_assert(!takes_copy<std::decay_t<Body>>,
                  "Dole: this body would change a copy of the item. Take it by reference");
    run_items(owner, items, sizeof(T), items.data(), [&](const void *, void *bytes) {
        if constexpr (alignof(T) > buffer_alignment) {
            T item = load<T>(bytes);
            body(item);
            store(bytes, item);
        } else {
            body(*static_cast<T *>(bytes));
        }
    });
}

inline void require_one_result_each(const Owner &owner, std::size_t inputs, std::size_t results) {
    if (inputs != results)
        owner.prepare([&] {
            throw std::invalid_argument("there are " + std::to_string(inputs) +
                                        " items but room for " + std::to_string(results) +
                                        " results; give each item one");
        });
}

template <class In, class Out, class Body>
void balance_into(const Owner &owner, Span<In> inputs, Span<Out> results, Body &body) {
    constexpr bool reads_only = std::is_invocable_v<Body &, const In &>;
    static_assert(reads_only,
                  "Dole: a body that returns a value cannot also change its item. Take "
                  "a const reference, or return nothing and keep the value in the item");
    require_one_result_each(owner, inputs.size(), results.size());
    if constexpr (reads_only)
        run_items(owner, inputs, sizeof(Out), results.data(), [&](const void *input, void *result) {
            with_item<In>(input, [&](const In &item) { store<Out>(result, body(item)); });
        });
}

/// `body(inputs, results)` is given spans of neighbouring items.
template <class In, class Out, class Body>
void run_item_ranges(const Owner &owner, Span<In> inputs, Span<Out> results, Body body) {
    static_assert(alignof(In) <= buffer_alignment && alignof(Out) <= buffer_alignment,
                  "Dole: balance_ranges aligns to 16 at most. Use balance");
    require_one_result_each(owner, inputs.size(), results.size());
    const auto typed = [&](std::int64_t count, const void *from, void *to) {
        // Named, since only then does a Span convert to a std::span of elements that can change.
        Span<const In> in(static_cast<const In *>(from), static_cast<std::size_t>(count));
        Span<Out> out(static_cast<Out *>(to), in.size());
        body(in, out);
    };
    LoopCallback<decltype(typed)> callback{owner.open(), typed};
    check(dole_balance_range(callback.handle, static_cast<std::int64_t>(inputs.size()),
                             inputs.data(), sizeof(In), callback.on_items, &callback, sizeof(Out),
                             results.data()));
}

} // namespace dole::detail

#endif
