// Writing values to bytes and reading them back, with the hook for the user's types.
#ifndef DOLE_BYTES_HPP
#define DOLE_BYTES_HPP

#include "error.hpp"
#include "plain.hpp"

#include <cstddef>
#include <cstdint>
#include <vector>

namespace dole {

/// The hook for a type that is not plain. Specialise it with
///     static void write(dole::Writer &out, const T &value);
///     static T read(dole::Reader &in);
template <class T, class Enable = void> struct Codec { using Unspecialised = void; };

namespace detail {

template <class T, class = void> inline constexpr bool has_codec = true;
template <class T> inline constexpr bool has_codec<T, typename Codec<T>::Unspecialised> = false;

/// Whether a task's T is sent as it lies in memory.
template <class T> inline constexpr bool is_raw = (!has_codec<T> && is_plain<T>);

template <class T> constexpr bool require_travels() {
    static_assert(has_codec<T> || is_plain<T>,
                  "Dole: this type cannot travel between ranks. Use plain structs without "
                  "pointers, vectors, strings, pairs, tuples and optionals, or specialise "
                  "dole::Codec for it");
    return has_codec<T> || is_plain<T>;
}

[[noreturn]] inline void wrong_type() {
    throw Error(Status::argument, "the bytes do not hold the type that is read from them; read the "
                                  "type that was written, and check any dole::Codec of your own");
}

/// Growing bytes that stay on the stack while they are few.
class Buffer {
public:
    Buffer() {} // Not defaulted, which would let `Buffer{}` clear local_.
    Buffer(const Buffer &) = delete;
    Buffer &operator=(const Buffer &) = delete;

    void append(const void *bytes, std::size_t size) {
        if (size == 0)
            return;
        if (spilled_.empty() && size <= sizeof local_ - size_) {
            std::memcpy(local_ + size_, bytes, size);
        } else {
            if (spilled_.empty())
                spilled_.assign(local_, local_ + size_);
            const auto *first = static_cast<const unsigned char *>(bytes);
            spilled_.insert(spilled_.end(), first, first + size);
        }
        size_ += size;
    }

    unsigned char *data() noexcept { return spilled_.empty() ? local_ : spilled_.data(); }
    std::size_t size() const noexcept { return size_; }

private:
    alignas(std::max_align_t) unsigned char local_[512];
    std::vector<unsigned char> spilled_;
    std::size_t size_ = 0;
};

struct Framing;

} // namespace detail

/// Where a Codec writes.
class Writer {
public:
    explicit Writer(detail::Buffer &buffer) noexcept : buffer_(buffer) {}

    template <class T> void write(const T &value) {
        if constexpr (detail::has_codec<T>)
            Codec<T>::write(*this, value);
        else if constexpr (detail::require_travels<T>())
            detail::with_plain_bytes(value,
                                     [&](const void *bytes) { write_bytes(bytes, sizeof(T)); });
    }

    void write_bytes(const void *bytes, std::size_t size) { buffer_.append(bytes, size); }

private:
    friend detail::Framing;
    detail::Buffer &buffer_;
};

/// Where a Codec reads. Reading past the end throws.
class Reader {
public:
    Reader(const void *bytes, std::size_t size) noexcept
        : next_(static_cast<const unsigned char *>(bytes)), left_(size) {}

    template <class T> T read() {
        if constexpr (detail::has_codec<T>)
            return Codec<T>::read(*this);
        else if constexpr (detail::require_travels<T>())
            return detail::load<T>(take(sizeof(T)));
        else
            detail::wrong_type();
    }

    void read_bytes(void *bytes, std::size_t size) {
        if (size != 0)
            std::memcpy(bytes, take(size), size);
    }

    std::size_t bytes_left() const noexcept { return left_; }

private:
    friend detail::Framing;

    const unsigned char *take(std::size_t size) {
        if (size > left_)
            detail::wrong_type();
        left_ -= size;
        return std::exchange(next_, next_ + size);
    }

    const unsigned char *next_;
    std::size_t left_;
};

namespace detail {

/// A frame is a count of bytes, then those bytes. It marks where a value of varying size ends.
struct Framing {
    template <class Fill> static void write(Writer &out, Fill &&fill) {
        out.write(std::uint64_t{0});
        const std::size_t start = out.buffer_.size();
        fill();
        store<std::uint64_t>(out.buffer_.data() + start - sizeof(std::uint64_t),
                             out.buffer_.size() - start);
    }

    static Reader read(Reader &in) {
        const auto size = static_cast<std::size_t>(in.read<std::uint64_t>());
        return Reader(in.take(size), size);
    }

    static const void *take_rest(Reader &in) { return in.take(in.bytes_left()); }

    /// Items are counted by reading until the bytes end, so one of no bytes would vanish.
    template <class T> static void write_item(Writer &out, const T &item) {
        const std::size_t start = out.buffer_.size();
        out.write(item);
        if (out.buffer_.size() == start)
            throw Error(Status::argument, "an element was written as no bytes; make its "
                                          "dole::Codec write at least one");
    }
};

} // namespace detail
} // namespace dole

#endif
