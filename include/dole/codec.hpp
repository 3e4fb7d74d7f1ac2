// How the standard types travel, and how a task's whole input or result is laid out.
#ifndef DOLE_CODEC_HPP
#define DOLE_CODEC_HPP

#include "bytes.hpp"
#include "span.hpp"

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

template <class T> Span<const T> view_items(Reader in) {
    static_assert(is_raw<T>, "Dole: only plain values, and vectors and strings of them, can be "
                             "read without a copy. Use input");
    const std::size_t size = in.bytes_left();
    const void *bytes = Framing::take_rest(in);
    if (size % sizeof(T) != 0 || reinterpret_cast<std::uintptr_t>(bytes) % alignof(T) != 0)
        wrong_type();
    return {static_cast<const T *>(bytes), size / sizeof(T)};
}

template <class T> Span<const T> view_framed(Reader in) {
    static_assert(alignof(T) <= sizeof(std::uint64_t),
                  "Dole: a vector's elements travel aligned to 8 at most. Give a dole::Many");
    const Reader frame = Framing::read(in);
    if (in.bytes_left() != 0)
        wrong_type();
    return view_items<T>(frame);
}

/// Reads a whole T where its bytes lie.
template <class T> struct View {
    static const T &of(Reader in) {
        const auto items = View<Many<T>>::of(in);
        if (items.size() != 1)
            wrong_type();
        return items[0];
    }
};
template <class T> struct View<Many<T>> {
    static_assert(alignof(T) <= buffer_alignment,
                  "Dole: an input is aligned to 16 at most. Use input");
    static Span<const T> of(Reader in) { return view_items<T>(in); }
};
template <class T, class Allocator> struct View<std::vector<T, Allocator>> {
    static Span<const T> of(Reader in) { return view_framed<T>(in); }
};
template <class Char, class Traits, class Allocator>
struct View<std::basic_string<Char, Traits, Allocator>> {
    static std::basic_string_view<Char, Traits> of(Reader in) {
        const Span<const Char> text = view_framed<Char>(in);
        return {text.data(), text.size()};
    }
};

/// One part of a journal's key. Text is the same key in whichever type it is given.
template <class T> decltype(auto) as_key(const T &part) {
    if constexpr (std::is_convertible_v<const T &, std::string_view>) {
        if constexpr (std::is_pointer_v<T>)
            if (!part)
                throw std::invalid_argument("a part of the key is a null pointer; pass text");
        return std::string(std::string_view(part));
    } else {
        return part;
    }
}

/// Calls `use(bytes, size)` with the values laid out as one input or result.
template <class Use, class... Ts> void with_bytes(Use &&use, const Ts &...values) {
    if constexpr (sizeof...(Ts) == 0) {
        use(nullptr, 0);
    } else if constexpr (sizeof...(Ts) == 1 && (is_raw<Ts> && ...)) {
        with_plain_bytes(values..., [&](const void *bytes) { use(bytes, (sizeof(Ts) + ...)); });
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
