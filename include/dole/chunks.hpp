// A loop whose body stays where it is, in a range-for.
#ifndef DOLE_CHUNKS_HPP
#define DOLE_CHUNKS_HPP

#include "cursor.hpp"
#include "owner.hpp"

#include <exception>
#include <utility>

namespace dole {

class Distributor;

/// The indices [begin, end).
struct Chunk {
    std::int64_t begin, end;
};

/// This rank's share of a loop. The ranks meet when their chunks run out, or when one leaves early.
class [[nodiscard]] Chunks {
public:
    using iterator = detail::Cursor<Chunks, Chunk>;

    Chunks(const Chunks &) = delete;
    Chunks &operator=(const Chunks &) = delete;

    /// After a `break` or `return` the other ranks throw Status::cancelled. This one must throw it
    /// too, or it would go on alone with a loop half done.
    ~Chunks() noexcept(false) {
        if (!open_)
            return;
        if (std::uncaught_exceptions() > exceptions_) {
            dole_loop_set_message(owner_->handle, "an exception left the body of the loop");
            end_loop(detail::exception_code);
        } else {
            detail::check(end_loop(0));
        }
    }

    iterator begin() { return iterator(*this); }
    iterator end() const { return {}; }

private:
    friend Distributor;
    friend iterator;

    struct Gather {
        std::size_t result_size;
        void *results;
    };

    Chunks(std::shared_ptr<detail::Owner> owner, Chunk range, std::optional<Gather> gather)
        : owner_(std::move(owner)), gather_(gather) {
        const auto begin_loop = gather_ ? dole_loop_begin_gather : dole_loop_begin;
        detail::check(begin_loop(owner_->open(), range.begin, range.end));
    }

    std::optional<Chunk> next() {
        if (!open_)
            return std::nullopt;
        if (Chunk chunk{}; dole_loop_next(owner_->handle, &chunk.begin, &chunk.end))
            return chunk;
        detail::check(end_loop(0));
        return std::nullopt;
    }

    int end_loop(int code) noexcept {
        open_ = false;
        if (gather_)
            return dole_loop_end_gather(owner_->handle, code, gather_->result_size,
                                        gather_->results);
        return dole_loop_end(owner_->handle, code);
    }

    std::shared_ptr<detail::Owner> owner_;
    std::optional<Gather> gather_;
    int exceptions_ = std::uncaught_exceptions();
    bool open_ = true;
};

} // namespace dole

#endif
