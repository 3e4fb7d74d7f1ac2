// From a function or lambda to a registered kind, whose signature is read off the callback's.
#ifndef DOLE_CALLBACK_HPP
#define DOLE_CALLBACK_HPP

#include "task.hpp"

namespace dole::detail {

template <class Returned> struct Gives { using type = Returned; };
template <class T> struct Gives<std::optional<T>> { using type = Maybe<T>; };
template <class Out> struct Gives<Next<Out>> { using type = Out; };

template <class Context, class Returned> struct Outcome : Gives<Returned> {};
template <class T, class Returned> struct Outcome<Parent<T>, Returned> {
    static_assert(std::is_void_v<Returned>,
                  "Dole: a callback that takes a dole::Parent returns nothing. Use parent.give");
    using type = ManyOrVoid<T>;
};

/// How to call a callback whose parameters are `Params`, after a `Context &` if it takes one.
template <class TaskContext, bool TakesContext, class Returned, class... Params> struct Shape {
    using Context = TaskContext;
    using Out = typename Outcome<Context, std::decay_t<Returned>>::type;
    using In = Packed<std::decay_t<Params>...>;
    using Kind = dole::Kind<Out(std::decay_t<Params>...)>;

    template <class F> static void run(F &callback, Context &context, [[maybe_unused]] Reader in) {
        const auto call = [&](auto &...args) -> Returned {
            if constexpr (TakesContext)
                return callback(context, static_cast<Params &&>(args)...);
            else
                return callback(static_cast<Params &&>(args)...);
        };
        const auto call_and_end = [&](auto &...args) {
            if constexpr (std::is_void_v<Returned>) {
                call(args...);
                Ending::give_nothing(context);
            } else {
                Ending::give<Out>(context, call(args...));
            }
        };
        if constexpr (sizeof...(Params) == 0) {
            call_and_end();
        } else {
            In input = read_whole<In>(in);
            if constexpr (sizeof...(Params) == 1)
                call_and_end(input);
            else
                std::apply(call_and_end, input);
        }
    }
};

template <class R, class... Ps> struct ShapeFrom : Shape<Task, false, R, Ps...> {};
template <class R, class... Ps> struct ShapeFrom<R, Task &, Ps...> : Shape<Task, true, R, Ps...> {};
template <class R, class... Ps>
struct ShapeFrom<R, const Task &, Ps...> : Shape<Task, true, R, Ps...> {};
template <class R, class T, class... Ps>
struct ShapeFrom<R, Parent<T> &, Ps...> : Shape<Parent<T>, true, R, Ps...> {};

// Only their return types are used.
template <class R, class... Ps> ShapeFrom<R, Ps...> shape_of(R (*)(Ps...));
template <class R, class C, class... Ps> ShapeFrom<R, Ps...> shape_of(R (C::*)(Ps...));
template <class R, class C, class... Ps> ShapeFrom<R, Ps...> shape_of(R (C::*)(Ps...) const);
template <class F> auto shape_of(const F &) -> decltype(shape_of(&F::operator()));

template <class F> constexpr bool require_signature() {
    static_assert(sizeof(F) == 0, "Dole: a kind's types are read from its callback, so name the "
                                  "type of every parameter: no auto, and no overloads");
    return false;
}

// The members are stand-ins, so that no other error buries that one.
template <class F, class = void> struct ShapeOf : ShapeFrom<void> {
    static constexpr bool readable = require_signature<F>();
    static_assert(!readable); // Makes the compiler evaluate it here.
    static void run(F &, Task &, Reader) {}
};
template <class F>
struct ShapeOf<F, std::void_t<decltype(shape_of(std::declval<F>()))>>
    : decltype(shape_of(std::declval<F>())) {};

template <class F> struct TaskCallback {
    std::shared_ptr<Owner> owner;
    F callback;

    static int run(dole_task *task, const void *input, std::size_t size, void *user) noexcept {
        auto &self = *static_cast<TaskCallback *>(user);
        return guarded(dole_task_set_message, task, [&] {
            typename ShapeOf<F>::Context context(task, *self.owner);
            ShapeOf<F>::run(self.callback, context, Reader(input, size));
        });
    }
};

/// The step that compositions add to turn a Many into a vector, or a Maybe into an optional.
inline int frame_input(dole_task *task, const void *input, std::size_t size, void *) noexcept {
    return guarded(dole_task_set_message, task, [&] {
        Buffer buffer;
        Writer out(buffer);
        Framing::write(out, [&] { out.write_bytes(input, size); });
        check(dole_task_set_result(task, buffer.data(), buffer.size()));
    });
}

/// Collective. `make()` gives the callback; it runs here so that its failure reaches every rank.
template <class Make>
auto register_kind(const std::shared_ptr<Owner> &owner, const char *name, Make &&make) {
    using F = decltype(make());
    // Compositions are local, so the step that they may need has to be registered beforehand.
    if (owner->framing_kind == 0)
        check(dole_register(owner->open(), "dole::frame", frame_input, nullptr,
                            &owner->framing_kind));

    // All is allocated before the ranks agree, so that none can fail alone afterwards.
    auto entry = owner->prepare([&] {
        decltype(Owner::kinds) spare;
        spare[0].callback.reset(new TaskCallback<F>{owner, make()});
        return spare.extract(spare.begin());
    });
    auto *user = static_cast<TaskCallback<F> *>(entry.mapped().callback.get());
    owner->require(user->callback);
    dole_kind number = 0;
    check(dole_register(owner->open(), name, TaskCallback<F>::run, user, &number));
    entry.key() = number;
    owner->kinds.insert(std::move(entry));
    return Access::make_kind<typename ShapeOf<F>::Kind>(owner, number);
}

} // namespace dole::detail

#endif
