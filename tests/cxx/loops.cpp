// Loops from C++: their values, and what an exception in each sort of callback does.
#include "expect.hpp"

#include <complex>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace {

int64_t square(int64_t i) { return i * i; }

void for_each_visits_every_index_once() {
    dole::Distributor d{MPI_COMM_WORLD};
    std::vector<int> visits(1000);
    d.for_each(-500, 500, [&](int64_t i) { ++visits[i + 500]; });
    d.for_ranges(0, 1000, [&](int64_t first, int64_t last) {
        for (int64_t i = first; i < last; ++i)
            ++visits[i];
    });
    check_allreduce(visits.data(), 1000, MPI_INT, MPI_SUM);
    CHECK(visits == std::vector<int>(1000, 2));
}

struct alignas(64) Wide {
    explicit Wide(int64_t i) : value(i) {}
    int64_t value;
};

void map_gives_every_rank_every_value() {
    dole::Distributor d{MPI_COMM_WORLD};
    CHECK(d.map(2, 5, square) == (std::vector<int64_t>{4, 9, 16}));
    CHECK(d.map(5, 2, &square).empty());
    CHECK(d.map(0, 3, [](auto i) { return i != 1; }) == (std::vector<bool>{true, false, true}));
    const auto wide = d.map(INT64_MAX - 100, INT64_MAX, [](int64_t i) { return Wide(i); });
    CHECK_EQ(wide.size(), 100);
    for (int i = 0; i < 100; ++i)
        CHECK_EQ(wide[i].value, INT64_MAX - 100 + i);

    std::vector<int64_t> squares(100, -1);
    d.map_into(0, 100, on_last_rank() ? squares.data() : nullptr, square);
    CHECK_EQ(squares[99], on_last_rank() ? 99 * 99 : -1);
}

void reduce_keeps_its_order_and_its_bits() {
    dole::Distributor d{MPI_COMM_WORLD}, alone{MPI_COMM_SELF};
    const auto term = [](int64_t i) { return std::complex<double>(1.0 / double(i), 1); };
    const auto total = d.reduce(1, 20001, std::complex<double>(), term);
    CHECK(total == alone.reduce(1, 20001, std::complex<double>(), term));
    CHECK(total.imag() == 20000);

    using Span = std::pair<int64_t, int64_t>;
    const Span none{-1, -1};
    const auto join = [&](Span earlier, Span later) {
        if (earlier == none || later == none)
            return earlier == none ? later : earlier;
        CHECK_EQ(earlier.second, later.first);
        return Span{earlier.first, later.second};
    };
    const auto unit = [](int64_t i) { return Span{i, i + 1}; };
    CHECK(d.reduce(0, 1000, none, unit, join, 7) == Span(0, 1000));
    CHECK(d.reduce(0, 0, none, unit, join) == none);

    const auto accumulate = [](int64_t i, int64_t &sum) { sum += i; };
    CHECK_EQ(d.reduce(0, 1000, int64_t{0}, accumulate), 499500);
}

void chunks_cover_the_range_and_gather() {
    dole::Distributor d{MPI_COMM_WORLD};
    int64_t sum = 0;
    for (auto [first, last] : d.chunks(0, 1000))
        for (int64_t i = first; i < last; ++i)
            sum += i;
    CHECK_EQ(check_sum(sum), 499500);

    std::vector<int64_t> rows(3 * 200, -1);
    for (dole::Chunk chunk : d.chunks(10, 210, rows.data(), 3))
        for (int64_t k = 3 * (chunk.begin - 10); k < 3 * (chunk.end - 10); ++k)
            rows[k] = k;
    for (int k = 0; k < 600; ++k)
        CHECK_EQ(rows[k], k);
}

#ifdef _OPENMP
void callbacks_may_use_openmp() {
    dole::Distributor d{MPI_COMM_WORLD, "schedule=dynamic, chunk=50"};
    std::vector<int> threads(200, -1);
    d.map_ranges(0, 200, threads.data(), [](int64_t first, int64_t last, int *out) {
#pragma omp parallel for num_threads(2) schedule(static, 1)
        for (int64_t i = first; i < last; ++i)
            out[i - first] = omp_get_thread_num();
    });
    for (int i = 0; i < 200; ++i)
        CHECK_EQ(threads[i], i % 2);
}
#endif

int64_t throws_at_37(int64_t i) { return i == 37 ? throw std::domain_error("no %s root") : i; }

void an_exception_reaches_every_rank() {
    dole::Distributor d{MPI_COMM_WORLD};
    const auto ranges = [](int64_t first, int64_t last) {
        while (first < last)
            throws_at_37(first++);
    };
    const auto no_sum = [](int64_t a, int64_t b) {
        return a + b > 4000 ? throw std::overflow_error("too much") : a + b;
    };
    CHECK_ALL_THROW(Status::task, "no %s root", d.for_each(0, 100, throws_at_37));
    CHECK_ALL_THROW(Status::task, "no %s root", d.for_ranges(0, 100, ranges));
    CHECK_ALL_THROW(Status::task, "no %s root", d.map(0, 100, throws_at_37));
    CHECK_ALL_THROW(Status::task, "no %s root", d.reduce(0, 100, int64_t{0}, throws_at_37));
    CHECK_ALL_THROW(Status::task, "too much",
                    d.reduce(
                        0, 100, int64_t{0}, [](int64_t i) { return i; }, no_sum, 1));
    CHECK_ALL_THROW(Status::task, "not a std::exception",
                    d.for_each(0, 9, [](int64_t) { throw 1; }));
    CHECK_EQ(d.map(0, 4, square)[3], 9);
}

void failures_name_single_indices() {
    dole::Distributor d{MPI_COMM_WORLD, "on_error=continue"};
    std::vector<int64_t> values(100, -1);
    const auto body = [](int64_t i) {
        if (i == 60 || i == 80)
            throw dole::Failure(i == 60 ? 42 : 0, "later");
        return throws_at_37(i);
    };
    CHECK_ALL_THROW(Status::task, "no %s root", d.map_into(0, 100, values.data(), body));
    std::vector<int64_t> failed;
    for (auto [begin, end, code] : d.failures())
        failed.insert(failed.end(), {begin, end, code});
    CHECK(failed == (std::vector<int64_t>{37, 38, 1, 60, 61, 42, 80, 81, 1}));
    for (int i = 0; i < 100; ++i)
        CHECK(values[i] == i || i == 37 || i == 60 || i == 80);
}

void leaving_chunks_early_stops_every_rank() {
    dole::Distributor d{MPI_COMM_WORLD};
    CHECK_ALL_THROW(Status::cancelled, "", {
        for (dole::Chunk chunk : d.chunks(0, 1000))
            if (chunk.begin == 0)
                break;
    });

    bool threw_here = false;
    try {
        for (dole::Chunk chunk : d.chunks(0, 1000))
            if (chunk.begin == 0)
                throw std::logic_error("mine");
        FAIL("the loop ended well");
    } catch (const std::logic_error &) {
        threw_here = true;
    } catch (const dole::Error &error) {
        CHECK(error.status() == Status::task);
        CHECK_CONTAINS(error.what(), "an exception left the body");
    }
    CHECK_EQ(check_sum(threw_here), 1);
    CHECK_EQ(d.map(0, 4, square)[3], 9);
}

void bad_loops_fail_on_every_rank() {
    dole::Distributor d{MPI_COMM_WORLD};
    const bool odd_one = on_last_rank();
    double cell = 0;
    CHECK_ALL_THROW(Status::memory, "allocate", d.map(0, odd_one ? int64_t{1} << 58 : 4, square));
    CHECK_ALL_THROW(Status::memory, "allocate", d.map(INT64_MIN, INT64_MAX, square));
    CHECK_ALL_THROW(Status::argument, "null", d.for_each(0, 4, odd_one ? nullptr : &square));
    CHECK_ALL_THROW(Status::argument, "null", (void)d.chunks(0, 1, odd_one ? nullptr : &cell));
    CHECK_ALL_THROW(Status::argument, "overflows", (void)d.chunks(0, 1, &cell, SIZE_MAX / 2));
    CHECK_ALL_THROW(Status::argument, "grain",
                    d.reduce(0, 4, int64_t{0}, square, std::plus<>(), -1));
    CHECK_ALL_THROW(Status::task, "callback",
                    d.for_each(0, 1, [&](int64_t) { d.map(0, 1, square); }));
    if (check_ranks() > 1) {
        CHECK_ALL_THROW(Status::argument, "", d.map(0, odd_one ? 5 : 4, square));
        CHECK_ALL_THROW(Status::state, "", odd_one ? d.finish() : d.for_each(0, 4, square));
    }
    CHECK_EQ(d.map(0, 4, square)[3], 9);
}

} // namespace

std::vector<check_case> loop_cases() {
    return {CHECK_CASE(for_each_visits_every_index_once),
            CHECK_CASE(map_gives_every_rank_every_value),
            CHECK_CASE(reduce_keeps_its_order_and_its_bits),
            CHECK_CASE(chunks_cover_the_range_and_gather),
#ifdef _OPENMP
            CHECK_CASE(callbacks_may_use_openmp),
#endif
            CHECK_CASE(an_exception_reaches_every_rank),
            CHECK_CASE(failures_name_single_indices),
            CHECK_CASE(leaving_chunks_early_stops_every_rank),
            CHECK_CASE(bad_loops_fail_on_every_rank)};
}
