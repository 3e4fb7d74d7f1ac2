// Larger kinds from smaller ones, with their types checked at compile time. Each is a definition:
// local, and made in the same order on every rank whose tasks name it.
#ifndef DOLE_COMPOSE_HPP
#define DOLE_COMPOSE_HPP

#include "rules.hpp"

namespace dole {
namespace detail {

using Combinator = int (*)(dole_distributor *, const dole_kind *, std::size_t, dole_kind *);

inline dole_kind define(const Owner &owner, Combinator combinator,
                        std::initializer_list<dole_kind> parts) {
    dole_kind number = 0;
    check(combinator(owner.open(), parts.begin(), parts.size(), &number));
    return number;
}

/// What a part of when_all contributes. Its bytes are joined to its neighbours', so a part whose
/// number of values varies is framed, which makes it a vector or an optional.
template <class Out, class V = Value<Out>>
using Field = std::conditional_t<
    is_many<V>, std::vector<Item<Out>>,
    std::conditional_t<may_drop<Out> && !std::is_void_v<V>, std::optional<V>, V>>;

template <class K> dole_kind as_field(const K &part, const Owner &owner) {
    using Out = OutOf<K>;
    dole_kind number = Access::number(part, owner);
    if constexpr (!std::is_same_v<Field<Out>, Value<Out>>) {
        // A drop would skip the frame; inside a when_all it is a value of no bytes.
        if constexpr (may_drop<Out>)
            number = define(owner, dole_when_all, {number});
        number = define(owner, dole_then, {number, owner.framing_kind});
    }
    return number;
}

/// Packs the types that are not void.
template <class Kept, class... Rest> struct Joined : Unwrapped<Kept> {};
template <class... Kept, class T, class... Rest>
struct Joined<std::tuple<Kept...>, T, Rest...>
    : Joined<std::conditional_t<std::is_void_v<T>, std::tuple<Kept...>, std::tuple<Kept..., T>>,
             Rest...> {};

template <class First, class... Rest> constexpr void require_same_input() {
    static_assert((std::is_same_v<InOf<First>, InOf<Rest>> && ...),
                  "Dole: these kinds all get the same input, so they must take the same types");
}

/// The kind that ends as one of these does.
template <class First, class... Rest> struct Either {
    static_assert((std::is_same_v<Value<OutOf<First>>, Value<OutOf<Rest>>> && ...),
                  "Dole: any of these kinds may give the result, so they must give the same type");
    using type = Giving<First, MaybeIf<(may_drop<OutOf<Rest>> || ...), OutOf<First>>>;
};

} // namespace detail

/// `second` takes what `first` gives. A tuple may be taken as several parameters, and a Many<T> as
/// a std::vector<T>. An error, a stop or a drop skips the rest.
template <class A, class B> auto operator|(const Kind<A> &first, const Kind<B> &second) {
    using namespace detail;
    using Passed = Value<OutOf<Kind<A>>>;
    constexpr bool as_is = std::is_same_v<Passed, InOf<Kind<B>>>;
    static_assert(as_is || std::is_same_v<Field<Passed>, InOf<Kind<B>>>,
                  "Dole: in `a | b`, b must take exactly the type that a gives");
    using Out = MaybeIf<may_drop<OutOf<Kind<A>>>, OutOf<Kind<B>>>;

    const auto &owner = Access::owner(first);
    const dole_kind from = first.native_handle(), to = Access::number(second, *owner);
    const dole_kind number = as_is ? define(*owner, dole_then, {from, to})
                                   : define(*owner, dole_then, {from, owner->framing_kind, to});
    return Access::make_kind<Giving<Kind<A>, Out>>(owner, number);
}

/// Runs every part on the same input, and gives a tuple of their values. Parts that give nothing
/// are left out of it, and a single value is not wrapped. The first error cancels the other parts.
template <class A, class... Bs> auto when_all(const Kind<A> &first, const Kind<Bs> &...rest) {
    using namespace detail;
    require_same_input<Kind<A>, Kind<Bs>...>();
    using Out =
        typename Joined<std::tuple<>, Field<OutOf<Kind<A>>>, Field<OutOf<Kind<Bs>>>...>::type;

    const auto &owner = Access::owner(first);
    (Access::number(rest, *owner), ...); // A refusal must come before anything is defined.
    const dole_kind number =
        define(*owner, dole_when_all, {as_field(first, *owner), as_field(rest, *owner)...});
    return Access::make_kind<Giving<Kind<A>, Out>>(owner, number);
}

/// Runs every part on the same input, gives the first value, and cancels the other parts.
template <class A, class... Bs> auto when_any(const Kind<A> &first, const Kind<Bs> &...rest) {
    using namespace detail;
    require_same_input<Kind<A>, Kind<Bs>...>();
    const auto &owner = Access::owner(first);
    const dole_kind number =
        define(*owner, dole_when_any, {first.native_handle(), Access::number(rest, *owner)...});
    return Access::make_kind<typename Either<Kind<A>, Kind<Bs>...>::type>(owner, number);
}

/// Runs `count` copies of `part`, told apart by Task::index, and gives a Many of their values.
template <class A> auto bulk(const Kind<A> &part, std::int64_t count) {
    using namespace detail;
    const auto &owner = Access::owner(part);
    dole_kind number = 0;
    check(dole_bulk(owner->open(), part.native_handle(), count, &number));
    return Access::make_kind<Giving<Kind<A>, ManyOrVoid<Item<OutOf<Kind<A>>>>>>(owner, number);
}

/// If `body` fails, runs `handler` on the same input, and its outcome stands.
template <class A, class B> auto upon_error(const Kind<A> &body, const Kind<B> &handler) {
    using namespace detail;
    require_same_input<Kind<A>, Kind<B>>();
    const auto &owner = Access::owner(body);
    dole_kind number = 0;
    check(dole_upon_error(owner->open(), body.native_handle(), Access::number(handler, *owner),
                          &number));
    return Access::make_kind<typename Either<Kind<A>, Kind<B>>::type>(owner, number);
}

/// Puts every run of `body` under rules, which may not name tasks.
template <class A> Kind<A> constrain(const Kind<A> &body, detail::Rules rules) {
    using namespace detail;
    const auto &owner = Access::owner(body);
    NativeRules native(rules, *owner);
    dole_kind number = 0;
    check(
        dole_constrain(owner->open(), body.native_handle(), native.data(), native.size(), &number));
    return Access::make_kind<Kind<A>>(owner, number);
}

} // namespace dole

#endif
