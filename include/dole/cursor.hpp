// The single-pass iterator behind chunks() and results().
#ifndef DOLE_CURSOR_HPP
#define DOLE_CURSOR_HPP

#include <cstddef>
#include <iterator>
#include <optional>

namespace dole::detail {

/// Walks over what `Source::next()` gives, until it gives nothing.
template <class Source, class T> class Cursor {
public:
    using iterator_category = std::input_iterator_tag;
    using value_type = T;
    using difference_type = std::ptrdiff_t;
    using pointer = const T *;
    using reference = const T &;

    Cursor() = default;
    explicit Cursor(Source &source) : source_(&source), item_(source.next()) {}

    reference operator*() const { return *item_; }
    pointer operator->() const { return &*item_; }

    Cursor &operator++() {
        item_ = source_->next();
        return *this;
    }
    void operator++(int) { ++*this; }

    bool operator==(const Cursor &other) const { return !item_ == !other.item_; }
    bool operator!=(const Cursor &other) const { return !(*this == other); }

private:
    Source *source_ = nullptr;
    std::optional<T> item_;
};

} // namespace dole::detail

#endif
