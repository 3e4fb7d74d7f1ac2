// A distributor's beginning and end: moves, unwinding, deadlines and resuming.
#include "expect.hpp"

#include <dirent.h>
#include <thread>
#include <unistd.h>

namespace {

static_assert(!std::is_copy_constructible_v<dole::Distributor>);
static_assert(std::is_nothrow_move_constructible_v<dole::Distributor>);
static_assert(std::is_nothrow_move_assignable_v<dole::Distributor>);
static_assert(std::is_base_of_v<std::exception, dole::Error>);

int64_t twice(int64_t i) { return 2 * i; }

void options_are_checked() {
    CHECK_ALL_THROW(Status::argument, "schedule",
                    dole::Distributor(MPI_COMM_WORLD, "shedule=auto"));
    CHECK_THROWS(Status::argument, "", dole::Distributor{MPI_COMM_NULL});
    dole::Distributor d{MPI_COMM_WORLD, "manager=" + std::to_string(last_rank())};
    CHECK_EQ(d.is_manager(), on_last_rank());
    CHECK_ALL_THROW(Status::argument, "retries", d.set_options("retries=many"));
    d.set_options(nullptr);
}

void check_unusable(dole::Distributor &d, const dole::Kind<int64_t(int64_t)> &kind,
                    const char *why) {
    int64_t cell = 0;
    CHECK_THROWS(Status::state, why, d.set_options(""));
    CHECK_THROWS(Status::state, why, d.is_manager());
    CHECK_THROWS(Status::state, why, d.native_handle());
    CHECK_THROWS(Status::state, why, d.for_each(0, 1, twice));
    CHECK_THROWS(Status::state, why, d.for_ranges(0, 1, std::plus<>()));
    CHECK_THROWS(Status::state, why, d.map(0, 1, twice));
    CHECK_THROWS(Status::state, why, d.map_into(0, 1, &cell, twice));
    CHECK_THROWS(Status::state, why, d.map_ranges(0, 1, &cell, [](auto...) {}));
    CHECK_THROWS(Status::state, why, d.reduce(0, 1, cell, twice));
    CHECK_THROWS(Status::state, why, (void)d.chunks(0, 1));
    CHECK_THROWS(Status::state, why, (void)d.chunks(0, 1, &cell));
    CHECK_THROWS(Status::state, why, d.failures());
    CHECK_THROWS(Status::state, why, d.kind("twice", twice));
    CHECK_THROWS(Status::state, why, d.serializer());
    CHECK_THROWS(Status::state, why, d.insert(kind, 1));
    CHECK_THROWS(Status::state, why, d.insert_with({}, kind, 1));
    CHECK_THROWS(Status::state, why, d.insert_many(kind, {1, 2}));
    CHECK_THROWS(Status::state, why, d.run());
    CHECK_THROWS(Status::state, why, d.cancel(0));
    CHECK_THROWS(Status::state, why, d.finish());
    CHECK_THROWS(Status::state, why, d.next_result());
    CHECK_THROWS(Status::state, why, d.results().begin());
    CHECK_THROWS(Status::state, why, d.outstanding());
    d.close();
}

void moved_and_closed_distributors_say_so() {
    dole::Distributor first{MPI_COMM_WORLD}, second{MPI_COMM_WORLD};
    const auto kind = first.kind("twice", twice);
    second = std::move(first);
    check_unusable(first, kind, "moved from");
    dole::Distributor third = std::move(second);
    check_gives(third, int64_t{8}, kind, 4);

    third.close();
    check_unusable(third, kind, "closed");
    CHECK_THROWS(Status::state, "closed", kind | kind);
    CHECK_THROWS(Status::state, "closed", dole::bulk(kind, 2));
    CHECK_THROWS(Status::state, "closed", dole::upon_error(kind, kind));
    CHECK_THROWS(Status::state, "closed", dole::constrain(kind, {}));
}

void callbacks_end_with_their_distributor() {
    const auto captured = std::make_shared<int>();
    dole::Kind<void()> outlives;
    {
        dole::Distributor d{MPI_COMM_WORLD};
        const auto inner = d.kind("inner", twice);
        outlives = d.kind("holds a kind", [captured, inner] {});
        CHECK_EQ(captured.use_count(), 2);
    }
    CHECK_EQ(captured.use_count(), 1);
}

/// `leaver` throws past its distributor while the other ranks make `call`.
void check_unwinding(int leaver, void (*call)(dole::Distributor &)) {
    try {
        dole::Distributor d{MPI_COMM_WORLD};
        if (check_rank() == leaver)
            throw std::logic_error("alone");
        CHECK_THROWS(Status::state, ("rank " + std::to_string(leaver)).c_str(), call(d));
        d.close();
    } catch (const std::logic_error &) {
        CHECK_EQ(check_rank(), leaver);
    }
}

void one_rank_unwinding_fails_the_others() {
    check_unwinding(last_rank(), [](dole::Distributor &d) { d.map(0, 100, twice); });
    check_unwinding(0, [](dole::Distributor &d) { d.finish(); });
}

void one_rank_returning_early_fails_the_others() {
    dole::Distributor d{MPI_COMM_WORLD};
    if (on_last_rank())
        return;
    CHECK_THROWS(Status::state, "", d.map(0, 100, twice));
    CHECK_THROWS(Status::state, "", d.finish());
}

/// Fails each allocation of a small program in turn, on one rank, until none is left to fail.
void no_failed_allocation_strands_the_others() {
    for (int64_t nth = 1;; ++nth) {
        failing_allocation = on_last_rank() ? allocations + nth : 0;
        bool threw = false;
        try {
            dole::Distributor d{MPI_COMM_WORLD};
            CHECK_EQ(d.map(0, 4, twice)[3], 6);
            const auto kind = d.kind("twice", twice);
            check_gives(d, int64_t{12}, kind | kind, 3);
            d.close();
        } catch (const std::exception &) {
            threw = true;
        }
        const bool failed = check_max(on_last_rank() && allocations >= failing_allocation);
        failing_allocation = 0;
        CHECK_EQ(threw, failed);
        if (!failed)
            return CHECK_GE(nth, 5);
    }
}

void a_deadline_is_an_exception() {
    dole::Distributor d{MPI_COMM_WORLD, "deadline=0.05"};
    CHECK_ALL_THROW(Status::deadline, "",
                    d.for_each(0, 100000, [](int64_t) { check_sleep(1e-3); }));
}

void one_rank_stops_all_of_them() {
    dole::Distributor d{MPI_COMM_WORLD};
    CHECK_ALL_THROW(Status::deadline, "", d.for_each(0, INT64_MAX, [&](int64_t i) {
        if (i == 0)
            std::thread([&] { d.stop(); }).join();
    }));
    dole::Distributor moved = std::move(d);
    moved.close();
    d.stop();
    moved.stop();
}

void remove_folder(const char *path) {
    DIR *folder = opendir(path);
    while (const dirent *entry = readdir(folder))
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    CHECK_EQ(rmdir(path), 0);
}

/// Calls `attempt(d, resumed)` twice on one journal, as a job that is stopped and then run again.
template <class Attempt> void with_resume(const char *options, Attempt attempt) {
    char folder[] = "cxx-journal-XXXXXX";
    if (check_rank() == 0)
        CHECK(mkdtemp(folder));
    check_broadcast(folder, sizeof folder, 0);
    for (const bool resumed : {false, true}) {
        dole::Distributor d{MPI_COMM_WORLD, std::string("journal=") + folder + options};
        attempt(d, resumed);
        d.stop();
        CHECK_ALL_THROW(Status::deadline, "", d.for_each(0, 5, [](int64_t) {}));
    }
    check_barrier();
    if (check_rank() == 0)
        remove_folder(folder);
}

void a_journal_restores_loops_and_typed_tasks() {
    with_resume("", [](dole::Distributor &d, bool resumed) {
        int64_t calls = 0, total = 1;
        const auto counted = [&](int64_t i) { return ++calls, twice(i); };
        CHECK_EQ(d.map(0, 500, counted)[499], 998);
        CHECK_EQ(d.reduce(0, 500, int64_t{0}, counted), 499 * 500);
        for (auto [first, last] : d.chunks(0, 500, dole::combine(total)))
            for (int64_t i = first; i < last; ++i)
                total += counted(i);
        CHECK_EQ(total, 1 + 499 * 500);
        const auto shout = d.kind("shout", [&](std::string text) { return ++calls, text + "!"; });
        check_gives(d, std::string("again!!"), shout | shout, "again");
        calls = check_sum(calls);
        CHECK(resumed ? calls < 250 : calls == 1502);
    });
}

void padding_does_not_make_work_run_again() {
#if __has_builtin(__builtin_clear_padding)
    struct Padded {
        char letter;
        double number;
    };
    with_resume("", [](dole::Distributor &d, bool resumed) {
        Padded dirty;
        memset(&dirty, 1 + 2 * check_rank() + resumed, sizeof dirty);
        dirty.letter = 'x', dirty.number = 1.5;
        d.set_key(dirty);
        int64_t calls = 0;
        CHECK(d.map(0, 500, [&](int64_t) -> Padded & { return ++calls, dirty; })[9].letter == 'x');
        const auto keep = d.kind("keep", [&](Padded) -> Padded & { return ++calls, dirty; });
        for (int n = 0; d.is_manager() && n < 500; ++n)
            d.insert(keep, dirty);
        d.finish();
        calls = check_sum(calls);
        CHECK(resumed ? calls < 250 : calls == 1000);
    });
#endif
}

void a_resumed_scan_counts_every_item() {
    with_resume("", [](dole::Distributor &d, bool resumed) {
        const auto add = [](int total, int x) { return total + x; };
        const auto running = dole::pipeline(2, dole::stream::scan(d, "running", 0, add));
        for (int n = 1; n <= (resumed ? 6 : 5); ++n)
            check_gives(d, n * (n + 1) / 2, running, n);
    });
}

/// Nothing is checked under resume=trusted, so only the key tells the loops apart.
void work_is_restored_under_the_same_key_only() {
    with_resume(", resume=trusted", [](dole::Distributor &d, bool resumed) {
        const auto is_fresh = [&]() -> bool {
            return d.map(0, 3, [&](int64_t) { return resumed; })[2];
        };
        if (resumed)
            d.set_key(3, std::string("mesh"), std::vector{0.5, 0.25});
        else
            d.set_key(3, "mesh", std::vector{0.5, 0.25});
        CHECK(!is_fresh());
        d.set_key(4, resumed ? 0.5 : 0.25);
        CHECK_EQ(is_fresh(), resumed);
        d.set_key(resumed ? "ab" : "a", resumed ? "c" : "bc");
        CHECK_EQ(is_fresh(), resumed);
        CHECK_ALL_THROW(Status::argument, "null", d.set_key(on_last_rank() ? nullptr : "mesh"));
        if (check_ranks() > 1)
            CHECK_ALL_THROW(Status::argument, "key", d.set_key(check_rank()));
    });
}

} // namespace

std::vector<check_case> lifetime_cases() {
    return {CHECK_CASE(options_are_checked),
            CHECK_CASE(moved_and_closed_distributors_say_so),
            CHECK_CASE(callbacks_end_with_their_distributor),
            CHECK_CASE(one_rank_unwinding_fails_the_others),
            CHECK_CASE(one_rank_returning_early_fails_the_others),
            CHECK_CASE(no_failed_allocation_strands_the_others),
            CHECK_CASE(a_deadline_is_an_exception),
            CHECK_CASE(one_rank_stops_all_of_them),
            CHECK_CASE(a_journal_restores_loops_and_typed_tasks),
            CHECK_CASE(padding_does_not_make_work_run_again),
            CHECK_CASE(a_resumed_scan_counts_every_item),
            CHECK_CASE(work_is_restored_under_the_same_key_only)};
}
