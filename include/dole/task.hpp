// What a running callback can ask for and do: inputs, its communicator, children and tail calls.
#ifndef DOLE_TASK_HPP
#define DOLE_TASK_HPP

#include "rules.hpp"

#include <set>

namespace dole {
namespace detail {

struct Ending;

/// How a callback holds what its kind gives.
template <class Out> struct HeldAs { using type = Out; };
template <> struct HeldAs<void> { using type = std::tuple<>; };
template <class T> struct HeldAs<Maybe<T>> {
    using type = std::optional<typename HeldAs<T>::type>;
};

} // namespace detail

/// What Task::tail_call returns, for the callback to return in turn.
template <class Out> class [[nodiscard]] TailCall {
    friend class Task;
    explicit TailCall() = default;
};

/// The return type of a callback that gives an `Out` either itself or through a tail call.
template <class Out> class Next {
    using Held = typename detail::HeldAs<Out>::type;

public:
    /// `return {};` ends a Next<void>.
    Next() : value_(std::in_place) {
        static_assert(std::is_void_v<Out>, "Dole: return a value or a tail call");
    }

    template <class T, std::enable_if_t<std::is_convertible_v<T, Held>, int> = 0>
    Next(T value) : value_(std::in_place, std::move(value)) {}

    template <class Other> Next(TailCall<Other>) {
        static_assert(std::is_same_v<Other, Out> || std::is_same_v<Maybe<Other>, Out>,
                      "Dole: a tail call must give the type that its caller's dole::Next names");
    }

private:
    friend detail::Ending;
    std::optional<Held> value_;
};

/// The running task. A callback that wants it takes `dole::Task &` as its first parameter.
class Task {
public:
    Task(dole_task *task, const detail::Owner &owner) noexcept : task_(task), owner_(owner) {}
    Task(const Task &) = delete;
    Task &operator=(const Task &) = delete;

    /// Whether the result is no longer wanted. Throwing after this said true counts as cancelled.
    bool cancelled() const noexcept { return dole_task_cancelled(task_); }
    /// The ranks that run this task: several under dole::ranks, otherwise this one.
    MPI_Comm comm() const noexcept { return dole_task_comm(task_); }
    /// Its place in the nearest bulk, or -1.
    std::int64_t index() const noexcept { return dole_task_index(task_); }
    /// In a handler of upon_error, the code that it handles.
    int error() const noexcept { return dole_task_error(task_); }

    std::size_t input_count() const noexcept { return dole_task_input_count(task_); }

    /// The result of the task that the n-th dole::input rule names.
    template <class T> T input(std::size_t n) const { return detail::read_whole<T>(reader(n)); }

    /// The same without a copy, valid until the callback returns: a Span of a vector or a Many, a
    /// string_view of a string, or a const reference to a plain value.
    template <class T> decltype(auto) input_view(std::size_t n) const {
        return detail::View<T>::of(reader(n));
    }

    /// Lets `kind` give this task's outcome. The callback must return what this returns.
    template <class Out, class... Args>
    TailCall<Out> tail_call(const Kind<Out(Args...)> &kind, const detail::Exactly<Args> &...args) {
        start_child({}, kind, args...);
        ++tail_calls_;
        return TailCall<Out>();
    }

    dole_task *native_handle() const noexcept { return task_; }

protected:
    template <class K, class... Args>
    Id start_child(detail::Rules rules, const K &kind, const Args &...args) {
        return detail::submit(dole_task_spawn, task_, owner_, rules, kind, args...);
    }

private:
    friend detail::Ending;

    Reader reader(std::size_t n) const {
        const void *bytes = nullptr;
        std::size_t size = 0;
        detail::check(dole_task_input(task_, n, &bytes, &size));
        return Reader(bytes, size);
    }

    dole_task *task_;
    const detail::Owner &owner_;
    int tail_calls_ = 0;
};

/// A task that spawns. A callback that takes `dole::Parent<T> &` first returns nothing; its kind
/// gives a Many<T> of its own values and then its children's, or nothing if T is void.
template <class T> class Parent : public Task {
public:
    using Task::Task;

    /// Adds a value of this task's own.
    void give(const typename detail::HeldAs<T>::type &value) {
        static_assert(!std::is_void_v<T>, "Dole: a dole::Parent<void> gives no values");
        Writer out(given_);
        detail::Framing::write_item(out, value);
        has_result_ = true;
    }

    /// Adds a child, which starts if the callback returns. It gives T, Many<T>, Maybe<T> or void.
    template <class Out, class... Args>
    Id spawn(const Kind<Out(Args...)> &kind, const detail::Exactly<Args> &...args) {
        return spawn_with({}, kind, args...);
    }

    /// As `spawn`, under rules whose ids name earlier siblings.
    template <class Out, class... Args>
    Id spawn_with(detail::Rules rules, const Kind<Out(Args...)> &kind,
                  const detail::Exactly<Args> &...args) {
        static_assert(std::is_same_v<detail::Item<Out>, T> || std::is_void_v<detail::Item<Out>>,
                      "Dole: a child of a dole::Parent<T> must give T, Many<T> or nothing. For "
                      "one that a sibling takes as input, use spawn_input");
        const Id id = start_sibling(rules, kind, args...);
        // Without a result of its own, a parent would be dropped along with its only child.
        has_result_ |= detail::may_drop<Out>;
        return id;
    }

    /// Adds a child of any type, which a later sibling must take with dole::input.
    template <class Out, class... Args>
    Id spawn_input(detail::Rules rules, const Kind<Out(Args...)> &kind,
                   const detail::Exactly<Args> &...args) {
        const Id id = start_sibling(rules, kind, args...);
        untaken_.insert(id);
        return id;
    }

private:
    friend detail::Ending;

    template <class K, class... Args>
    Id start_sibling(detail::Rules rules, const K &kind, const Args &...args) {
        const Id id = start_child(rules, kind, args...);
        for (const Rule &rule : rules)
            if (const auto taken = detail::NativeRules::input_of(rule))
                untaken_.erase(*taken);
        return id;
    }

    detail::Buffer given_;
    std::set<Id> untaken_;
    bool has_result_ = false;
};

namespace detail {

/// Hands the library what a callback returned, having checked that it is of the kind's type.
struct Ending {
    template <class Out, class Held> static void give(Task &task, const Held &value) {
        expect_tail_calls(task, 0);
        if constexpr (may_drop<Out>) {
            if (value)
                give<Value<Out>>(task, *value);
            else
                check(dole_task_drop(task.task_));
        } else if constexpr (!std::is_void_v<Out>) {
            with_bytes([&](const void *bytes, std::size_t size) { set_result(task, bytes, size); },
                       value);
        }
    }

    template <class Out> static void give(Task &task, const Next<Out> &next) {
        if (next.value_)
            give<Out>(task, *next.value_);
        else
            expect_tail_calls(task, 1);
    }

    static void give_nothing(Task &task) { expect_tail_calls(task, 0); }

    template <class T> static void give_nothing(Parent<T> &parent) {
        expect_tail_calls(parent, 0);
        if (!parent.untaken_.empty())
            throw Error(Status::state, "no sibling takes a child of spawn_input; name it in a "
                                       "dole::input rule, or use spawn");
        if (parent.has_result_)
            set_result(parent, parent.given_.data(), parent.given_.size());
    }

private:
    static void set_result(Task &task, const void *bytes, std::size_t size) {
        check(dole_task_set_result(task.task_, bytes, size));
    }

    static void expect_tail_calls(const Task &task, int count) {
        if (task.tail_calls_ != count)
            throw Error(Status::state, "the callback made a tail call and did not return it; "
                                       "write `return task.tail_call(...)`");
    }
};

} // namespace detail
} // namespace dole

#endif
