// The distributor: the handle through which a program runs loops and tasks.
#ifndef DOLE_DISTRIBUTOR_HPP
#define DOLE_DISTRIBUTOR_HPP

#include "balance.hpp"
#include "callback.hpp"
#include "chunks.hpp"
#include "loops.hpp"
#include "result.hpp"

#include <chrono>
#include <limits>

namespace dole {

/// Indices [begin, end) whose callback failed with `code`.
struct FailedRange {
    std::int64_t begin, end;
    int code;
};

/// Shares work among the ranks of a communicator. Calls that fail throw dole::Error.
class Distributor {
public:
    /// Collective. `options` is "key=value, key=value".
    explicit Distributor(MPI_Comm comm, detail::Text options = "") {
        dole_distributor *handle = nullptr;
        detail::check(dole_create(comm, options.c_str(), &handle));
        // Allocating first would leave the others waiting in dole_create if it failed.
        try {
            owner_ = std::make_shared<detail::Owner>();
        } catch (...) {
            dole_abandon(&handle);
            throw;
        }
        owner_->handle = handle;
    }

    Distributor(Distributor &&other) noexcept : owner_(std::move(other.owner_)) {}

    /// Ends what this one held, as the destructor does.
    Distributor &operator=(Distributor &&other) noexcept {
        if (this != &other) {
            release();
            owner_ = std::move(other.owner_);
        }
        return *this;
    }

    /// Collective, but for a rank that is unwinding: that one leaves, and the others' calls throw.
    /// Harmless after MPI_Finalize.
    ~Distributor() { release(); }

    /// Collective. Ends the distributor now, and throws what the destructor has to keep quiet.
    void close() {
        if (!owner_ || !owner_->handle)
            return;
        const int status = dole_destroy(&owner_->handle);
        if (status == DOLE_OK)
            return drop_callbacks();
        // A callback's destructor may call Dole, and so replace the message.
        const Error error(static_cast<Status>(status), dole_last_error());
        drop_callbacks();
        throw error;
    }

    /// Collective. Leaves the options that it does not name.
    void set_options(detail::Text options) {
        detail::check(dole_set_options(native_handle(), options.c_str()));
    }

    /// Collective. From here on, a journal knows work by these values, such as a step number and
    /// the parameters, and by its order since this call. They must be the same on every rank.
    template <class... Parts> void set_key(const Parts &...parts) {
        detail::Buffer key;
        Writer out(key);
        owner()->prepare([&] { (out.write(detail::as_key(parts)), ...); });
        detail::check(dole_set_key(native_handle(), key.data(), key.size()));
    }

    /// Local, and safe in a signal handler or on any thread. Acts on all ranks as if the deadline
    /// had just passed.
    void stop() const noexcept {
        if (owner_ && owner_->handle)
            dole_stop(owner_->handle);
    }

    /// Whether this rank may insert: one rank, or under manager=all every rank.
    bool is_manager() const { return dole_is_manager(native_handle()); }

    /// For calls of the C interface. It remains this object's to destroy.
    dole_distributor *native_handle() const { return owner()->open(); }

    // Loops over [begin, end), all collective.

    /// Calls `body(i)` once for each index, on some rank.
    template <class Body> void for_each(std::int64_t begin, std::int64_t end, Body &&body) {
        detail::run_indices(ready(body), begin, end, 0, nullptr,
                            [&](std::int64_t i, void *) { body(i); });
    }

    /// Calls `body(first, last)` on pieces [first, last) that cover the range.
    template <class Body> void for_ranges(std::int64_t begin, std::int64_t end, Body &&body) {
        detail::run_ranges(
            ready(body), begin, end, 0, nullptr,
            [&](std::int64_t first, std::int64_t last, void *) { body(first, last); });
    }

    /// Returns every `body(i)`, in index order, on every rank.
    template <class Body>
    std::vector<detail::Mapped<Body>> map(std::int64_t begin, std::int64_t end, Body &&body) {
        using T = detail::Mapped<Body>;
        return detail::filled_results<T>(ready(body), detail::length_of(begin, end),
                                         [&](T *results) { map_into(begin, end, results, body); });
    }

    /// Stores `body(i)` in `results[i - begin]` on each rank whose `results` is not null. What
    /// succeeded is there even if the call throws.
    template <class Body>
    void map_into(std::int64_t begin, std::int64_t end, detail::Mapped<Body> *results,
                  Body &&body) {
        using T = detail::Mapped<Body>;
        if constexpr (detail::require_plain<T>())
            detail::run_indices(
                ready(body), begin, end, sizeof(T), results,
                [&](std::int64_t i, void *result) { detail::store<T>(result, body(i)); });
    }

    /// As map_into, but `body(first, last, out)` fills `out[0]` to `out[last - first - 1]`.
    template <class T, class Body>
    void map_ranges(std::int64_t begin, std::int64_t end, T *results, Body &&body) {
        static_assert(alignof(T) <= detail::buffer_alignment,
                      "Dole: map_ranges aligns to 16 at most. Use map_into");
        if constexpr (detail::require_plain<T>())
            detail::run_ranges(ready(body), begin, end, sizeof(T), results,
                               [&](std::int64_t first, std::int64_t last, void *out) {
                                   body(first, last, static_cast<T *>(out));
                               });
    }

    /// Returns the total on every rank, with the same bits on any number of ranks. `body(i)`
    /// returns a term, or `body(i, total)` adds one; `combine(earlier, later)` returns two totals
    /// joined.
    template <class T, class Body, class Combine = std::plus<>>
    T reduce(std::int64_t begin, std::int64_t end, T identity, Body &&body, Combine combine = {},
             std::int64_t grain = 0) {
        ready(combine);
        if constexpr (detail::require_plain<T>())
            detail::run_reduction(ready(body), begin, end, grain, body, combine, identity);
        return identity;
    }

    /// This rank's chunks: `for (auto [first, last] : d.chunks(0, n))`.
    Chunks chunks(std::int64_t begin, std::int64_t end) {
        return Chunks(owner(), {begin, end}, std::nullopt);
    }

    /// Likewise, and when the loop ends every rank has what any rank wrote to `results`, which
    /// holds `width` elements for each index from `begin` on.
    template <class T>
    Chunks chunks(std::int64_t begin, std::int64_t end, T *results, std::size_t width = 1) {
        detail::require_plain<T>();
        if (width > std::numeric_limits<std::size_t>::max() / sizeof(T))
            owner()->refuse(Status::argument, "the size of one index's results overflows; pass "
                                              "the number of elements that each index has");
        if (!results && width != 0 && begin < end)
            owner()->refuse(Status::argument, "the results to gather are a null pointer; give "
                                              "every rank an array for the whole range");
        return Chunks(owner(), {begin, end}, Chunks::Gather{width * sizeof(T), results});
    }

    /// Likewise, with all that the body makes named by dole::gather and dole::combine. Every rank
    /// has it when the loop ends, and a journal can resume the loop.
    template <class... Outputs,
              std::enable_if_t<(std::is_base_of_v<detail::Output, Outputs> && ...), int> = 0>
    Chunks chunks(std::int64_t begin, std::int64_t end, Outputs... outputs) {
        return Chunks(owner(), {begin, end}, std::in_place, outputs...);
    }

    // Items that ranks own, all collective. Each rank passes its own contiguous container, of any
    // length. A body runs on any rank, and sees that rank's captures.

    /// If `body(item)` returns nothing, it changes the item in place. Otherwise this returns a
    /// vector of what it returned for each of this rank's items.
    template <class Items, class Body> auto balance(Items &&items, Body &&body) {
        using Item = detail::Element<Items>;
        using Out = std::decay_t<std::invoke_result_t<Body &, Item &>>;
        if constexpr (!std::is_void_v<Out>) {
            const std::size_t count = detail::span_of(items).size();
            return detail::filled_results<Out>(ready(body), count, [&](Out *results) {
                balance_into(items, Span<Out>(results, count), body);
            });
        } else if constexpr (detail::require_plain<std::remove_const_t<Item>>()) {
            detail::balance_in_place(ready(body), detail::written_span<Items>(items), body);
        }
    }

    /// Stores `body(items[i])` in `results[i]`. What succeeded is there even if the call throws.
    template <class Items, class Values, class Body>
    void balance_into(const Items &items, Values &&results, Body &&body) {
        if constexpr (detail::require_plain_elements<const Items, Values>())
            detail::balance_into(ready(body), detail::span_of(items),
                                 detail::written_span<Values>(results), body);
    }

    /// Calls `body(some)` on Spans of one rank's neighbouring items, to change them in place.
    template <class Items, class Body> void balance_ranges(Items &&items, Body &&body) {
        const auto all = detail::written_span<Items>(items);
        if constexpr (detail::require_plain_elements<Items>())
            detail::run_item_ranges(ready(body), all, all, [&](auto &, auto &some) { body(some); });
    }

    /// Likewise, but `body(some, their_results)` reads the first Span and fills the second.
    template <class Items, class Values, class Body>
    void balance_ranges(const Items &items, Values &&results, Body &&body) {
        if constexpr (detail::require_plain_elements<const Items, Values>())
            detail::run_item_ranges(ready(body), detail::span_of(items),
                                    detail::written_span<Values>(results),
                                    [&](auto &some, auto &out) { body(some, out); });
    }

    /// Local. What failed in the last loop, or of this rank's items in the last balance, in order.
    std::vector<FailedRange> failures() const {
        std::vector<FailedRange> all;
        for (FailedRange next{};
             dole_loop_failure(native_handle(), all.size(), &next.begin, &next.end, &next.code);)
            all.push_back(next);
        return all;
    }

    // The best value of a search.

    /// Collective. Starts a search from this bound.
    void reset_best(double value = std::numeric_limits<double>::infinity()) {
        detail::check(dole_best_reset(native_handle(), value));
    }

    /// Local, in callbacks too. Makes `value` the best if it is lower.
    void offer_best(double value) { dole_best_offer(native_handle(), value); }

    /// Local, in callbacks too. The lowest offer that this rank has heard of.
    double best() const { return dole_best(native_handle()); }

    // Tasks.

    /// Collective. Keeps a copy of `callback`, and returns a Kind with its signature.
    template <class F> auto kind(detail::Text name, F &&callback) {
        return detail::register_kind(
            owner(), name.c_str(), [&]() -> std::decay_t<F> { return std::forward<F>(callback); });
    }

    /// A definition: local, and made in the same order on every rank whose tasks name it.
    Serializer serializer(std::int64_t places = 1) {
        return detail::make_serializer(owner(), places);
    }

    /// Manager only. Copies the arguments and never waits.
    template <class Out, class... Args>
    Id insert(const Kind<Out(Args...)> &kind, const detail::Exactly<Args> &...args) {
        const dole_kind number = detail::Access::number(kind, *owner());
        Id id = 0;
        detail::with_bytes(
            [&](const void *bytes, std::size_t size) {
                detail::check(dole_insert(native_handle(), number, bytes, size, &id));
            },
            args...);
        return id;
    }

    /// Manager only. As `insert`, under one rule, a braced list or a vector of them.
    template <class Out, class... Args>
    Id insert_with(detail::Rules rules, const Kind<Out(Args...)> &kind,
                   const detail::Exactly<Args> &...args) {
        return detail::submit(dole_insert_with, native_handle(), *owner(), rules, kind, args...);
    }

    /// Manager only. One task for each input, with consecutive ids; returns the first.
    template <class Out, class In>
    Id insert_many(const Kind<Out(In)> &kind, const std::vector<detail::Exactly<In>> &inputs) {
        if constexpr (detail::copies_in_bulk<In>) {
            return insert_array(kind, inputs.data(), sizeof(In), inputs.size());
        } else {
            if (inputs.empty())
                return insert_array(kind, nullptr, 0, 0);
            const Id first = insert(kind, inputs[0]);
            for (std::size_t i = 1; i < inputs.size(); ++i)
                insert(kind, inputs[i]);
            return first;
        }
    }

    /// Manager only. Runs tasks until `count` results can be taken, `limit` has passed, or none
    /// is left.
    void run(std::int64_t count = 1, std::chrono::duration<double> limit = forever) {
        detail::check(dole_run(native_handle(), count, limit.count()));
    }

    /// Manager only. Stops what has not started of that insertion.
    void cancel(Id id) { detail::check(dole_cancel(native_handle(), id)); }

    /// Collective. Runs tasks until the manager has called it too and none is left. The results can
    /// be taken whether or not it throws.
    void finish() { detail::check(dole_finish(native_handle())); }

    /// Local. Takes a result if one is ready; a rank has those of its own insertions.
    std::optional<Result> next_result() { return results().next(); }

    /// Local. Takes the results that are ready, one by one.
    Results results() { return Results(owner()); }

    /// Local. How many insertions have not had their results taken.
    std::int64_t outstanding() const { return dole_outstanding(native_handle()); }

private:
    static constexpr std::chrono::duration<double> forever{std::numeric_limits<double>::infinity()};

    const std::shared_ptr<detail::Owner> &owner() const {
        if (!owner_)
            throw Error(Status::state, "the distributor has been moved from; use the one that it "
                                       "was moved to");
        return owner_;
    }

    template <class Callback> const detail::Owner &ready(const Callback &callback) const {
        owner()->require(callback);
        return *owner_;
    }

    template <class K>
    Id insert_array(const K &kind, const void *inputs, std::size_t size, std::size_t count) {
        Id first = 0;
        detail::check(dole_insert_many(native_handle(), detail::Access::number(kind, *owner()),
                                       inputs, size, static_cast<std::int64_t>(count), &first));
        return first;
    }

    void release() noexcept {
        if (!owner_)
            return;
        if (owner_->handle && std::uncaught_exceptions() <= exceptions_)
            dole_destroy(&owner_->handle);
        // Destroying is refused if the other ranks are in some other call. They must not wait.
        if (owner_->handle)
            dole_abandon(&owner_->handle);
        drop_callbacks();
    }

    // Callbacks share the owner, so they stay alive for as long as the library could call them.
    void drop_callbacks() noexcept {
        if (!owner_->handle)
            owner_->kinds.clear();
    }

    std::shared_ptr<detail::Owner> owner_;
    int exceptions_ = std::uncaught_exceptions();
};

} // namespace dole

#endif
