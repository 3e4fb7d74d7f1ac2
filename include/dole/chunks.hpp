// A loop whose body stays where it is, in a range-for.
#ifndef DOLE_CHUNKS_HPP
#define DOLE_CHUNKS_HPP

#include "cursor.hpp"
#include "outputs.hpp"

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
            restore_outputs();
        } else {
            conclude(end_loop(0));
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

    template <class... Outputs>
    Chunks(std::shared_ptr<detail::Owner> owner, Chunk range, std::in_place_t, Outputs &...outputs)
        : owner_(std::move(owner)) {
        dole_distributor *handle = owner_->open();
        owner_->prepare([&] {
            (outputs_.push_back(std::make_unique<Outputs>(std::move(outputs))), ...);
            for (const auto &output : outputs_)
                output->prepare(detail::length_of(range.begin, range.end));
        });
        int status = DOLE_OK;
        for (const auto &output : outputs_)
            if (status == DOLE_OK)
                status = output->describe(handle);
        status = status == DOLE_OK ? dole_loop_begin(handle, range.begin, range.end)
                                   : dole_refuse(handle, status, dole_last_error());
        if (status != DOLE_OK)
            conclude(status);
    }

    std::optional<Chunk> next() {
        if (!open_)
            return std::nullopt;
        if (Chunk chunk{}; dole_loop_next(owner_->handle, &chunk.begin, &chunk.end))
            return chunk;
        conclude(end_loop(0));
        return std::nullopt;
    }

    int end_loop(int code) noexcept {
        open_ = false;
        if (gather_)
            return dole_loop_end_gather(owner_->handle, code, gather_->result_size,
                                        gather_->results);
        return dole_loop_end(owner_->handle, code);
    }

    void conclude(int status) {
        if (status != DOLE_OK)
            restore_outputs();
        detail::check(status);
        for (const auto &output : outputs_)
            output->complete();
    }

    void restore_outputs() noexcept {
        for (const auto &output : outputs_)
            output->restore();
    }

    std::shared_ptr<detail::Owner> owner_;
    std::vector<std::unique_ptr<detail::Output>> outputs_;
    std::optional<Gather> gather_;
    int exceptions_ = std::uncaught_exceptions();
    bool open_ = true;
};

} // namespace dole

#endif
