// Serializers, and the rules that say when and where a task may run.
#ifndef DOLE_RULES_HPP
#define DOLE_RULES_HPP

#include "kind.hpp"

#include <initializer_list>

namespace dole {

/// So many places that sharers never wait for each other, as in a read-write lock.
inline constexpr std::int64_t unlimited = DOLE_UNLIMITED;

class Serializer;

namespace detail {
class NativeRules;
inline Serializer make_serializer(const std::shared_ptr<Owner> &owner, std::int64_t places);
} // namespace detail

/// A number of places that tasks take and give back. Made by Distributor::serializer.
class Serializer {
public:
    dole_serializer native_handle() const noexcept { return number_; }

private:
    friend class Rule;
    friend Serializer detail::make_serializer(const std::shared_ptr<detail::Owner> &, std::int64_t);
    Serializer(std::shared_ptr<detail::Owner> owner, dole_serializer number)
        : owner_(std::move(owner)), number_(number) {}

    std::shared_ptr<detail::Owner> owner_;
    dole_serializer number_;
};

/// One constraint on a task. Made by the functions below.
class Rule {
private:
    friend detail::NativeRules;
    friend Rule after(Id), input(Id), not_with(Id);
    friend Rule shared(const Serializer &), exclusive(const Serializer &);
    friend Rule in_order(const Serializer &);
    friend Rule priority(std::int64_t), on_rank(int), ranks(int);

    Rule(std::int32_t type, std::int64_t value) : rule_{type, value} {}
    Rule(std::int32_t type, const Serializer &serializer)
        : rule_{type, serializer.number_}, owner_(serializer.owner_.get()) {}

    dole_rule rule_;
    const detail::Owner *owner_ = nullptr; // Compared, never followed.
};

/// Starts once `task` has succeeded, and is cancelled if it does not.
inline Rule after(Id task) { return {DOLE_RULE_AFTER, task}; }
/// As `after`, and reads that task's result with Task::input.
inline Rule input(Id task) { return {DOLE_RULE_INPUT, task}; }
/// Never overlaps `task`; either may go first.
inline Rule not_with(Id task) { return {DOLE_RULE_NOT_WITH, task}; }
/// Takes one of the serializer's places.
inline Rule shared(const Serializer &serializer) { return {DOLE_RULE_SHARED, serializer}; }
/// Takes all of them.
inline Rule exclusive(const Serializer &serializer) { return {DOLE_RULE_EXCLUSIVE, serializer}; }
/// Takes all of them, in order of insertion.
inline Rule in_order(const Serializer &serializer) { return {DOLE_RULE_IN_ORDER, serializer}; }
/// Is offered before tasks of a lower level. The default is 0.
inline Rule priority(std::int64_t level) { return {DOLE_RULE_PRIORITY, level}; }
/// Runs on that rank.
inline Rule on_rank(int rank) { return {DOLE_RULE_ON_RANK, rank}; }
/// Runs on that many ranks at once, joined by Task::comm.
inline Rule ranks(int count) { return {DOLE_RULE_RANKS, count}; }

namespace detail {

/// A parameter that borrows one rule, a braced list or a vector of them for the length of a call.
class Rules {
public:
    Rules() = default;
    Rules(const Rule &rule) noexcept : Rules(&rule, 1) {}
    Rules(std::initializer_list<Rule> rules) noexcept : Rules(rules.begin(), rules.size()) {}
    Rules(const std::vector<Rule> &rules) noexcept : Rules(rules.data(), rules.size()) {}

    const Rule *begin() const noexcept { return first_; }
    const Rule *end() const noexcept { return first_ + count_; }

private:
    Rules(const Rule *first, std::size_t count) noexcept : first_(first), count_(count) {}

    const Rule *first_ = nullptr;
    std::size_t count_ = 0;
};

/// Rules as the C library takes them.
class NativeRules {
public:
    NativeRules(Rules rules, const Owner &owner) {
        for (const Rule &rule : rules) {
            if (rule.owner_ && rule.owner_ != &owner)
                throw Error(Status::argument, "the serializer belongs to another distributor; "
                                              "make it again on this one");
            buffer_.append(&rule.rule_, sizeof(dole_rule));
        }
    }

    const dole_rule *data() noexcept {
        return size() == 0 ? nullptr : reinterpret_cast<const dole_rule *>(buffer_.data());
    }
    std::size_t size() const noexcept { return buffer_.size() / sizeof(dole_rule); }

    static std::optional<Id> input_of(const Rule &rule) noexcept {
        if (rule.rule_.type == DOLE_RULE_INPUT)
            return rule.rule_.value;
        return std::nullopt;
    }

private:
    Buffer buffer_;
};

inline Serializer make_serializer(const std::shared_ptr<Owner> &owner, std::int64_t places) {
    dole_serializer number = 0;
    check(dole_serializer_create(owner->open(), places, &number));
    return {owner, number};
}

/// Inserts or spawns: the two C calls differ only in their handle.
template <class Call, class Handle, class Out, class... Args>
Id submit(Call call, Handle *handle, const Owner &owner, Rules rules,
          const Kind<Out(Args...)> &kind, const Exactly<Args> &...args) {
    const dole_kind number = Access::number(kind, owner);
    NativeRules native(rules, owner);
    Id id = 0;
    with_bytes(
        [&](const void *bytes, std::size_t size) {
            check(call(handle, number, bytes, size, native.data(), native.size(), &id));
        },
        args...);
    return id;
}

} // namespace detail
} // namespace dole

#endif
