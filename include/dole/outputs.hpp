// What the body of a loop in place makes: arrays to gather, and values to combine.
#ifndef DOLE_OUTPUTS_HPP
#define DOLE_OUTPUTS_HPP

#include "loops.hpp"
#include "span.hpp"

#include <cstdint>

namespace dole {
namespace detail {

/// One output of a loop.
class Output {
public:
    virtual ~Output() = default;
    /// Checks and allocates, and leaves the program's variables alone.
    virtual void prepare(std::uint64_t indices) = 0;
    /// Tells the library of it, and returns a status.
    virtual int describe(dole_distributor *handle) noexcept = 0;
    /// The loop has succeeded.
    virtual void complete() {}
    /// It has failed, or was refused.
    virtual void restore() noexcept {}
};

class Gathered final : public Output {
public:
    template <class T>
    Gathered(T *array, std::optional<std::size_t> length, std::size_t width)
        : array_(array), element_size_(sizeof(T)), width_(width), length_(length) {
        require_plain<T>();
    }

    void prepare(std::uint64_t indices) override {
        const std::uint64_t most = PTRDIFF_MAX / element_size_;
        if (width_ > most || (width_ != 0 && indices > most / width_))
            throw std::invalid_argument("the size of an array to gather overflows; pass the "
                                        "number of elements that each index has");
        if (length_ && *length_ != indices * width_)
            throw std::invalid_argument(
                "an array to gather has " + std::to_string(*length_) +
                " elements, but the loop has " + std::to_string(indices) + " indices of " +
                std::to_string(width_) +
                " each; pass the width of an index, or a dole::Span of the loop's part");
        if (!array_ && indices * width_ != 0)
            throw std::invalid_argument("an array to gather is a null pointer; give every rank an "
                                        "array for the whole range");
    }

    int describe(dole_distributor *handle) noexcept override {
        return dole_loop_gather(handle, width_ * element_size_, array_);
    }

private:
    void *array_;
    std::size_t element_size_, width_;
    std::optional<std::size_t> length_;
};

/// The library wants the identity going in, so what the variable held is set aside and joined last.
template <class T, class Join> class Combined final : public Output {
public:
    Combined(Span<T> values, const T &identity, Join join)
        : values_(values), identity_(identity), join_(std::move(join)) {
        require_plain<T>();
    }

    void prepare(std::uint64_t) override {
        if constexpr (std::is_pointer_v<Join>)
            if (join_ == nullptr)
                throw std::invalid_argument("the callback is a null pointer; pass a function");
        before_ = std::vector<T>(values_.begin(), values_.end());
    }

    int describe(dole_distributor *handle) noexcept override {
        handle_ = handle;
        for (T &value : values_)
            store(std::addressof(value), identity_);
        return dole_loop_combine(handle, values_.size() * sizeof(T), values_.data(), on_combine,
                                 this);
    }

    void complete() override {
        for (std::size_t i = 0; i < values_.size(); ++i)
            store<T>(values_.data() + i, joined(before_[i], values_[i]));
    }

    void restore() noexcept override {
        for (std::size_t i = 0; i < values_.size(); ++i)
            store<T>(values_.data() + i, before_[i]);
    }

private:
    T joined(const T &earlier, const T &later) { return static_cast<T>(join_(earlier, later)); }

    // A combine callback has no code to return: setting a message is what fails the loop.
    static void on_combine(void *into, const void *from, void *user) noexcept {
        auto &self = *static_cast<Combined *>(user);
        guarded(dole_loop_set_message, self.handle_, [&] {
            for (std::size_t at = 0; at < self.values_.size() * sizeof(T); at += sizeof(T)) {
                void *earlier = static_cast<char *>(into) + at;
                const void *later = static_cast<const char *>(from) + at;
                store(earlier, self.joined(load<T>(earlier), load<T>(later)));
            }
        });
    }

    Span<T> values_;
    T identity_;
    Join join_;
    std::vector<T> before_;
    dole_distributor *handle_ = nullptr;
};

/// The elements of a container, or a variable as a span of one.
template <class Value> auto combined_span(std::remove_reference_t<Value> &value) {
    if constexpr (is_contiguous<Value>) {
        return written_span<Value>(value);
    } else {
        static_assert(std::is_lvalue_reference_v<Value> &&
                          !std::is_const_v<std::remove_reference_t<Value>>,
                      "Dole: this value is written to, so it can be neither const nor a temporary");
        using T = std::decay_t<Value>;
        return Span<T>(const_cast<T *>(std::addressof(value)), 1);
    }
}

template <class Value, bool = is_contiguous<Value>> struct CombinedElement {
    using type = std::decay_t<Value>;
};
template <class Value> struct CombinedElement<Value, true> {
    using type = std::remove_const_t<Element<Value>>;
};

} // namespace detail

/// An output of Distributor::chunks. The body writes `width` elements for each of its indices,
/// those of the loop's first index at the front, and every rank ends with all of them.
template <class Array, std::enable_if_t<detail::is_contiguous<Array>, int> = 0>
[[nodiscard]] detail::Gathered gather(Array &&array, std::size_t width = 1) {
    const auto span = detail::written_span<Array>(array);
    return {span.data(), span.size(), width};
}

/// Likewise, for an array whose length cannot be checked.
template <class Pointer, std::enable_if_t<std::is_pointer_v<Pointer>, int> = 0>
[[nodiscard]] detail::Gathered gather(const Pointer &array, std::size_t width = 1) {
    return {array, std::nullopt, width};
}

/// An output of Distributor::chunks. The body accumulates into `value`, a variable or each element
/// of a container. `join(earlier, later)` returns two parts joined, and `identity` is an empty one.
template <class Value, class Join>
[[nodiscard]] auto
combine(Value &&value, const typename detail::CombinedElement<Value>::type &identity, Join join) {
    using T = typename detail::CombinedElement<Value>::type;
    return detail::Combined<T, Join>(detail::combined_span<Value>(value), identity,
                                     std::move(join));
}

/// Likewise, for a sum.
template <class Value> [[nodiscard]] auto combine(Value &&value) {
    using T = typename detail::CombinedElement<Value>::type;
    return dole::combine(std::forward<Value>(value), T{}, std::plus<>());
}

} // namespace dole

#endif
