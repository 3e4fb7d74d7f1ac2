// How the standard types travel, and how a task's whole input or result is laid out.
#ifndef DOLE_CODEC_HPP
#define DOLE_CODEC_HPP

#include "bytes.hpp"

namespace dole {

/// The values of a bulk, or of a task and its children: a vector that travels with no length, so
/// that the library joins two by concatenating them. It is always a whole input or result.
template <class T> struct Many : std::vector<T> { using std::vector<T>::vector; };

namespace detail {

template <class T> inline constexpr bool is_many = false;
template <class T> inline constexpr bool is_many<Many<T>> = true;

// vector<bool> has no data().
template <class T>
inline constexpr bool copies_in_bulk = (is_raw<T> && std::is_default_constructible_v<T> &&
                                        !std::is_same_v<T, bool>);

template <class Items> void write_items(Writer &out, const Items &items) {
    using T = typename Items::value_type;
    if constexpr (copies_in_bulk<T>)
        out.write_bytes(items.data(), items.size() * sizeof(T));
    else
        for (auto &&item : items)
            Framing::write_item<T>(out, item);
}

template <class Items> Items read_items(Reader in) {
    using T = typename Items::value_type;
    Items items;
    if constexpr (copies_in_bulk<T>) {
        if (in.bytes_left() % sizeof(T) != 0)
            wrong_type();
        items.resize(in.bytes_left() / sizeof(T));
        in.read_bytes(items.data(), in.bytes_left());
    } else {
        while (const std::size_t before = in.bytes_left()) {
            items.push_back(in.read<T>());
            if (in.bytes_left() == before)
                wrong_type();
        }
    }
    return items;
}

/// Reads a T that must use up the bytes.
template <class T> T read_whole(Reader in) {
    if constexpr (is_many<T>) {
        return read_items<T>(in);
    } else {
        T value = in.read<T>();
        if (in.bytes_left() != 0)
            wrong_type();
        return value;
    }
}

/// Calls `use(bytes, size)` with the values laid out as one input or result.
template <class Use, class... Ts> void with_bytes(Use &&use, const Ts &...values) {
    if constexpr (sizeof...(Ts) == 0) {
        use(nullptr, 0);
    } else if constexpr (sizeof...(Ts) == 1 && (is_raw<Ts> && ...)) {
        use(std::addressof(values)..., sizeof(Ts)...);
    } else {
        Buffer buffer;
        Writer out(buffer);
        if constexpr (sizeof...(Ts) == 1 && (is_many<Ts> && ...))
            write_items(out, values...);
        else
            (out.write(values), ...);
        use(buffer.data(), buffer.size());
    }
}

template <class Items> struct SequenceCodec {
    static void write(Writer &out, const Items &items) {
        Framing::write(out, [&] { write_items(out, items); });
    }
    static Items read(Reader &in) { return read_items<Items>(Framing::read(in)); }
};

template <class Tuple, class... Ts> struct TupleCodec {
    static void write(Writer &out, const Tuple &tuple) {
        std::apply([&](const auto &...fields) { (out.write(fields), ...); }, tuple);
    }
    // Braces evaluate from left to right.
    static Tuple read([[maybe_unused]] Reader &in) {
        return Tuple{in.read<std::remove_const_t<Ts>>()...};
    }
};

} // namespace detail

template <class T, class Allocator>
struct Codec<std::vector<T, Allocator>> : detail::SequenceCodec<std::vector<T, Allocator>> {};

template <class Char, class Traits, class Allocator>
struct Codec<std::basic_string<Char, Traits, Allocator>>
    : detail::SequenceCodec<std::basic_string<Char, Traits, Allocator>> {};

template <class A, class B>
struct Codec<std::pair<A, B>> : detail::TupleCodec<std::pair<A, B>, A, B> {};

template <class... Ts>
struct Codec<std::tuple<Ts...>> : detail::TupleCodec<std::tuple<Ts...>, Ts...> {};

template <class T> struct Codec<std::optional<T>> {
    static void write(Writer &out, const std::optional<T> &value) {
        detail::Framing::write(out, [&] {
            if (value)
                detail::Framing::write_item(out, *value);
        });
    }

    static std::optional<T> read(Reader &in) {
        const Reader frame = detail::Framing::read(in);
        if (frame.bytes_left() == 0)
            return std::nullopt;
        return std::optional<T>(std::in_place, detail::read_whole<T>(frame));
    }
};

} // namespace dole

#endif
