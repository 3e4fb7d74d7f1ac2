// The outcomes of insertions, as the manager takes them.
#ifndef DOLE_RESULT_HPP
#define DOLE_RESULT_HPP

#include "cursor.hpp"
#include "kind.hpp"

namespace dole {

/// How one insertion ended. Its value and message can be read until the next result is taken.
class Result {
public:
    Id id() const noexcept { return result_.id; }
    Status status() const noexcept { return static_cast<Status>(result_.status); }
    bool ok() const noexcept { return status() == Status::ok; }
    /// What a failed callback's dole::Failure carried, or 1 for another exception.
    int code() const noexcept { return result_.code; }
    /// Where it ran; -1 if it was restored from the journal.
    int rank() const noexcept { return result_.rank; }

    template <class Signature> bool is(const Kind<Signature> &kind) const {
        return detail::Access::owner(kind) == owner_ && kind.native_handle() == result_.kind;
    }

    std::string message() const { return current().message; }

    /// The value, which must be of the type that its kind gives. Throws the status if not ok().
    template <class T> T value() const {
        const dole_result &result = current();
        if (!ok())
            throw Error(status(), "task " + std::to_string(id()) + " has no value: " +
                                      (status() == Status::dropped ? "it was dropped" : message()));
        check_type(typeid(T));
        if constexpr (!std::is_void_v<T>)
            return detail::read_whole<std::remove_cv_t<T>>(Reader(result.bytes, result.size));
    }

private:
    friend class Results;

    Result(std::shared_ptr<detail::Owner> owner, const dole_result &result)
        : owner_(std::move(owner)), result_(result), turn_(owner_->results_taken) {}

    void check_type(const std::type_info &asked) const {
        // A kind made through the C interface has no entry.
        const auto found = owner_->kinds.find(result_.kind);
        if (found != owner_->kinds.end() && *found->second.gives != asked)
            throw Error(Status::argument,
                        "the result is not of the type asked for; ask for the "
                        "one that its kind gives, and tell kinds apart with is()");
    }

    const dole_result &current() const {
        if (!owner_->handle || owner_->results_taken != turn_)
            throw Error(Status::state, "the result's value and message are gone; read them before "
                                       "taking the next result or closing the distributor");
        return result_;
    }

    std::shared_ptr<detail::Owner> owner_;
    dole_result result_;
    std::uint64_t turn_;
};

/// The results that are ready, for a range-for. Leaving it early loses none.
class [[nodiscard]] Results {
public:
    using iterator = detail::Cursor<const Results, Result>;

    iterator begin() const { return iterator(*this); }
    iterator end() const { return {}; }

private:
    friend class Distributor;
    friend iterator;

    explicit Results(std::shared_ptr<detail::Owner> owner) : owner_(std::move(owner)) {}

    std::optional<Result> next() const {
        const dole_result *result = dole_next_result(owner_->open());
        ++owner_->results_taken;
        if (!result)
            return std::nullopt;
        return Result(owner_, *result);
    }

    std::shared_ptr<detail::Owner> owner_;
};

} // namespace dole

#endif
