// Pipelines and streams: names for common uses of `|`, when_all and constrain.
#ifndef DOLE_STREAM_HPP
#define DOLE_STREAM_HPP

#include "compose.hpp"
#include "distributor.hpp"

namespace dole {
namespace detail {

template <class A> Serializer serializer_for(const Kind<A> &kind, std::int64_t places) {
    return make_serializer(Access::owner(kind), places);
}

} // namespace detail

namespace stage {

/// Works on at most `width` items at once. A kind left as it is has no such bound.
template <class A> Kind<A> parallel(const Kind<A> &kind, std::int64_t width) {
    return constrain(kind, shared(detail::serializer_for(kind, width)));
}

/// Works on one item at a time, in any order and on any rank.
template <class A> Kind<A> serial(const Kind<A> &kind) { return parallel(kind, 1); }

/// Likewise, always on `rank`, where its state or its open file is.
template <class A> Kind<A> serial(const Kind<A> &kind, int rank) {
    return serial(constrain(kind, on_rank(rank)));
}

/// Works on one item at a time, in order of insertion, on any rank.
template <class A> Kind<A> in_order(const Kind<A> &kind) {
    return constrain(kind, dole::in_order(detail::serializer_for(kind, 1)));
}

/// Likewise, always on `rank`.
template <class A> Kind<A> in_order(const Kind<A> &kind, int rank) {
    return in_order(constrain(kind, on_rank(rank)));
}

} // namespace stage

/// The stages one after another, with at most `in_flight` items between the first and the last.
template <class... As> auto pipeline(std::int64_t in_flight, const Kind<As> &...stages) {
    return stage::parallel((... | stages), in_flight);
}

namespace stream {

/// Collective. A step that gives `transform(item)`.
template <class F> auto map(Distributor &d, detail::Text name, F &&transform) {
    return d.kind(name, std::forward<F>(transform));
}

/// Collective. A step that passes on the items for which `keep(item)` is true, and drops the rest.
template <class F> auto filter(Distributor &d, detail::Text name, F keep) {
    using T = typename detail::ShapeOf<F>::In;
    return d.kind(name, [keep = std::move(keep)](T item) mutable {
        return keep(std::as_const(item)) ? std::optional<T>(std::move(item)) : std::nullopt;
    });
}

/// Collective. A step that gives the running `total = add(total, item)`, in order of insertion. The
/// total lives on `rank`, so a journal reruns every insertion that has this step.
template <class Total, class F>
auto scan(Distributor &d, detail::Text name, Total total, F add, int rank = 0) {
    using In = typename detail::ShapeOf<F>::In;
    static_assert(
        std::is_same_v<std::tuple_element_t<0, In>, Total>,
        "Dole: scan's starting total must have the type of its callback's first parameter");
    // The total changes only if `add` returns, so a retry starts from the same one.
    auto step = [total = std::move(total),
                 add = std::move(add)](std::tuple_element_t<1, In> item) mutable -> Total {
        return total = add(std::as_const(total), std::move(item));
    };
    return stage::in_order(d.kind(name, std::move(step)), rank);
}

/// Leads several sources into one sink: a tuple of `source | sink`, to insert into. They share the
/// sink's state and its order.
template <class Sink, class... As> auto merge(const Kind<Sink> &sink, const Kind<As> &...sources) {
    return std::tuple<decltype(sources | sink)...>{(sources | sink)...};
}

/// Sends each item down every branch.
template <class... As> auto split(const Kind<As> &...branches) { return when_all(branches...); }

} // namespace stream
} // namespace dole

#endif
