// Which types mean the same on another rank when their bytes are copied there.
#ifndef DOLE_PLAIN_HPP
#define DOLE_PLAIN_HPP

#include <array>
#include <cstring>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace dole {
namespace detail {

template <class T> constexpr bool looks_plain();

} // namespace detail

/// Whether a T travels as its bytes. Specialise it where you know better than the compiler.
template <class T> inline constexpr bool is_plain = detail::looks_plain<T>();

namespace detail {

// A struct's fields are inspected by trying to initialise them. Each element of a C array counts
// as a field, hence the limit.
inline constexpr std::size_t inspected_fields = 32;

template <std::size_t> struct AnyValue { template <class T> operator T() const; };
struct UnplainValue {
    template <class T, std::enable_if_t<!is_plain<T>, int> = 0> operator T() const;
};
struct UnrelatedValue {};

/// Whether the field of T that comes after `Earlier` others can be initialised from a `Value`.
template <class T, class Earlier, class Value, class = void> inline constexpr bool accepts = false;
template <class T, std::size_t... Is, class Value>
inline constexpr bool accepts<T, std::index_sequence<Is...>, Value,
                              std::void_t<decltype(T{AnyValue<Is>{}..., Value{}})>> = true;

template <class T, std::size_t Field = 0> constexpr bool has_plain_fields() {
    using Earlier = std::make_index_sequence<Field>;
    if constexpr (!std::is_aggregate_v<T> || std::is_union_v<T>)
        return true;
    // A field whose constructor takes anything at all says nothing by taking an UnplainValue.
    else if constexpr (accepts<T, Earlier, UnplainValue> && !accepts<T, Earlier, UnrelatedValue>)
        return false;
    else if constexpr (Field + 1 < inspected_fields && accepts<T, Earlier, AnyValue<0>>)
        return has_plain_fields<T, Field + 1>();
    else
        return true;
}

// A type that copies trivially is still only as plain as what it holds or refers to.
template <class T, class = void> inline constexpr bool plain_inside = has_plain_fields<T>();
template <class T>
inline constexpr bool plain_inside<T, std::void_t<typename T::element_type>> = false; // spans
template <class T> inline constexpr bool plain_inside<std::reference_wrapper<T>> = false;
template <class T> inline constexpr bool plain_inside<std::initializer_list<T>> = false;
template <class C, class T>
inline constexpr bool plain_inside<std::basic_string_view<C, T>> = false;
template <class T> inline constexpr bool plain_inside<std::optional<T>> = is_plain<T>;
template <class T, std::size_t N>
inline constexpr bool plain_inside<std::array<T, N>> = is_plain<T>;
template <class A, class B>
inline constexpr bool plain_inside<std::pair<A, B>> = (is_plain<A> && is_plain<B>);
template <class... Ts>
inline constexpr bool plain_inside<std::tuple<Ts...>> = (is_plain<Ts> && ...);

// Trivial assignment is not asked for, since std::pair lacks it.
template <class T> constexpr bool looks_plain() {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>)
        return true;
    else if constexpr (std::is_pointer_v<T> || std::is_member_pointer_v<T> ||
                       std::is_reference_v<T> || !std::is_trivially_copy_constructible_v<T> ||
                       !std::is_trivially_destructible_v<T>)
        return false;
    else
        return plain_inside<std::remove_cv_t<T>>;
}

/// The most that the library aligns its own buffers to.
inline constexpr std::size_t buffer_alignment = 16;

/// Copies a T out of bytes of any alignment. It needs no default constructor.
template <class T> T load(const void *bytes) {
    alignas(T) unsigned char aligned[sizeof(T)];
    std::memcpy(aligned, bytes, sizeof(T));
    return *std::launder(reinterpret_cast<T *>(aligned));
}

/// Calls `use(bytes)` with those of a T. A journal compares them, so where the compiler can, and a
/// copy fits on the stack, the padding is zero.
template <class T, class Use> void with_plain_bytes(const T &value, Use &&use) {
#ifdef __has_builtin
#if __has_builtin(__builtin_clear_padding)
    if constexpr (sizeof(T) <= 4096 && std::is_trivially_copy_constructible_v<T>) {
        T copy(value);
        __builtin_clear_padding(__builtin_addressof(copy));
        return use(static_cast<const void *>(std::addressof(copy)));
    }
#endif
#endif
    use(static_cast<const void *>(std::addressof(value)));
}

template <class T> void store(void *bytes, const T &value) {
    with_plain_bytes(value, [&](const void *from) { std::memcpy(bytes, from, sizeof(T)); });
}

} // namespace detail
} // namespace dole

#endif
