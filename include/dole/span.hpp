// A view of neighbouring elements, for C++17, which has no std::span.
#ifndef DOLE_SPAN_HPP
#define DOLE_SPAN_HPP

#include <cstddef>
#include <iterator>
#include <type_traits>
#include <utility>

namespace dole {

/// Elements that something else owns. In C++20 it converts to a std::span.
template <class T> class Span {
public:
    using element_type = T;
    using value_type = std::remove_cv_t<T>;

    constexpr Span() noexcept = default;
    constexpr Span(T *data, std::size_t size) noexcept : data_(data), size_(size) {}
    template <class U, std::enable_if_t<std::is_same_v<const U, T>, int> = 0>
    constexpr Span(Span<U> other) noexcept : Span(other.data(), other.size()) {}

    constexpr T *data() const noexcept { return data_; }
    constexpr std::size_t size() const noexcept { return size_; }
    constexpr bool empty() const noexcept { return size_ == 0; }
    constexpr T *begin() const noexcept { return data_; }
    constexpr T *end() const noexcept { return data_ + size_; }
    constexpr T &operator[](std::size_t i) const noexcept { return data_[i]; }

private:
    T *data_ = nullptr;
    std::size_t size_ = 0;
};

namespace detail {

/// The element of a contiguous container, an array or a span; const if it cannot be changed.
template <class Range>
using Element = std::remove_pointer_t<decltype(std::data(std::declval<Range &>()))>;

template <class T, class = void> inline constexpr bool is_contiguous = false;
template <class T> inline constexpr bool is_contiguous<T, std::void_t<Element<T>>> = true;

/// Whether writing to the elements of a `Range &&` changes anything that outlives the call.
template <class Range, class = void>
inline constexpr bool outlives_call = std::is_lvalue_reference_v<Range>;
template <class View>
inline constexpr bool outlives_call<View, std::void_t<typename View::element_type>> = true;

template <class Range> Span<Element<Range>> span_of(Range &range) {
    return {std::data(range), static_cast<std::size_t>(std::size(range))};
}

/// The elements of a `Range &&` that Dole will write to.
template <class Range> auto written_span(std::remove_reference_t<Range> &range) {
    static_assert(outlives_call<Range> && !std::is_const_v<Element<Range>>,
                  "Dole: this array is written to, so it can be neither const nor a temporary");
    const auto span = span_of(range);
    using T = std::remove_const_t<Element<Range>>;
    return Span<T>(const_cast<T *>(span.data()), span.size());
}

} // namespace detail
} // namespace dole

#endif
