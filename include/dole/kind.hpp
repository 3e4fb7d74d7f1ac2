// Typed handles to kinds, and the algebra of their signatures.
#ifndef DOLE_KIND_HPP
#define DOLE_KIND_HPP

#include "codec.hpp"
#include "owner.hpp"

namespace dole {

/// A task's number: 0, 1, 2, ... in order of insertion, or of spawning within one parent.
using Id = dole_id;

/// In a kind's signature: it gives a T, or drops the item.
template <class T> struct Maybe;

template <class Signature> class Kind;

/// A function from `Args` to `Out` that runs on whichever ranks are free. Copies are cheap.
template <class Out, class... Args> class Kind<Out(Args...)> {
public:
    /// An empty kind, for a recursive callback to refer to before it is assigned.
    Kind() = default;

    /// The number that the C interface knows this kind by; 0 if it is empty.
    dole_kind native_handle() const noexcept { return owner_ ? number_ : 0; }

private:
    friend detail::Access;
    std::shared_ptr<detail::Owner> owner_;
    dole_kind number_ = 0;
};

namespace detail {

template <class Out> inline constexpr bool may_drop = false;
template <class T> inline constexpr bool may_drop<Maybe<T>> = true;

template <class Out> struct ValueOf { using type = Out; };
template <class T> struct ValueOf<Maybe<T>> : ValueOf<T> {};
/// What a kind gives when it does not drop.
template <class Out> using Value = typename ValueOf<Out>::type;

template <bool MayDrop, class Out>
using MaybeIf = std::conditional_t<MayDrop, Maybe<Value<Out>>, Out>;

template <class Out> struct ItemOf { using type = Out; };
template <class T> struct ItemOf<Many<T>> { using type = T; };
/// What a kind adds, any number of times, when its bytes are joined to others.
template <class Out> using Item = typename ItemOf<Value<Out>>::type;

template <class T> using ManyOrVoid = std::conditional_t<std::is_void_v<T>, void, Many<T>>;

template <class Tuple> struct Unwrapped { using type = Tuple; };
template <> struct Unwrapped<std::tuple<>> { using type = void; };
template <class T> struct Unwrapped<std::tuple<T>> { using type = T; };
/// No values are void, one is itself, and several are a tuple.
template <class... Ts> using Packed = typename Unwrapped<std::tuple<Ts...>>::type;

template <class K> struct Parts;
template <class O, class... Args> struct Parts<Kind<O(Args...)>> {
    using Out = O;
    using In = Packed<Args...>;
    template <class Other> using Giving = Kind<Other(Args...)>;
};
template <class K> using OutOf = typename Parts<K>::Out;
template <class K> using InOf = typename Parts<K>::In;
/// A kind that takes what K takes, and gives `Out`.
template <class K, class Out> using Giving = typename Parts<K>::template Giving<Out>;

struct Access {
    template <class S> static const std::shared_ptr<Owner> &owner(const Kind<S> &kind) {
        if (!kind.owner_)
            throw Error(Status::argument,
                        "the kind is empty; assign it from Distributor::kind or a composition");
        return kind.owner_;
    }

    /// Numbers repeat between distributors, so the library alone could not tell a stranger's.
    template <class S> static dole_kind number(const Kind<S> &kind, const Owner &expected) {
        if (owner(kind).get() != &expected)
            throw Error(Status::argument,
                        "the kind belongs to another distributor; make it again on this one");
        return kind.number_;
    }

    template <class K> static K make_kind(const std::shared_ptr<Owner> &owner, dole_kind number) {
        owner->kinds[number].gives = &typeid(Value<OutOf<K>>);
        K kind;
        kind.owner_ = owner;
        kind.number_ = number;
        return kind;
    }
};

} // namespace detail
} // namespace dole

#endif
