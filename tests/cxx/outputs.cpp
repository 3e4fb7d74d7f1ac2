// The outputs of a loop in place, from C++.
#include "expect.hpp"

#include <algorithm>

namespace {

void every_rank_gets_every_output() {
    dole::Distributor d{MPI_COMM_WORLD};
    std::vector<int> pairs(2 * 100);
    std::array<int64_t, 100> indices{};
    char signs[100] = {};
    long histogram[4] = {1000, 0, 0, 0}, total = 7;
    int64_t highest = 20;
    const auto higher = [](int64_t a, int64_t b) { return std::max(a, b); };
    for (auto [first, last] :
         d.chunks(-50, 50, dole::gather(pairs, 2), dole::gather(indices), dole::gather(&signs[0]),
                  dole::combine(histogram), dole::combine(total),
                  dole::combine(highest, INT64_MIN, higher)))
        for (int64_t i = first; i < last; ++i) {
            pairs[2 * (i + 50) + 1] = int(i);
            indices[i + 50] = i;
            signs[i + 50] = i < 0 ? '-' : '+';
            ++histogram[i & 3];
            total += i;
            highest = higher(highest, i);
        }
    for (int i = 0; i < 100; ++i)
        CHECK(pairs[2 * i + 1] == i - 50 && indices[i] == i - 50 &&
              signs[i] == (i < 50 ? '-' : '+'));
    // What a variable held before counts once, as in a serial loop.
    CHECK(histogram[0] == 1025 && histogram[3] == 25 && total == 7 - 50 && highest == 49);

    for (auto chunk : d.chunks(5, 2, dole::gather(dole::Span<int>()), dole::combine(total)))
        total += chunk.end;
    CHECK_EQ(total, 7 - 50);
}

struct Run {
    int64_t begin, end;
};

void parts_are_joined_in_order_with_the_same_bits_on_any_ranks() {
    const auto follow = [](Run a, Run b) {
        CHECK(a.begin < 0 || b.begin < 0 || a.end == b.begin);
        return Run{a.begin < 0 ? b.begin : a.begin, b.begin < 0 ? a.end : b.end};
    };
    const auto harmonic = [&](MPI_Comm comm) {
        dole::Distributor d{comm};
        double sum = 0;
        Run run{0, 1};
        for (auto [first, last] :
             d.chunks(1, 5000, dole::combine(sum), dole::combine(run, {-1, -1}, follow))) {
            for (int64_t i = first; i < last; ++i)
                sum += 1.0 / double(i);
            run = follow(run, {first, last});
        }
        CHECK(run.begin == 0 && run.end == 5000);
        return sum;
    };
    const double shared = harmonic(MPI_COMM_WORLD);
    CHECK(shared == harmonic(MPI_COMM_SELF) && shared > 9.09 && shared < 9.1);
}

template <class... Outputs> void count_into(dole::Distributor &d, int &total, Outputs... outputs) {
    for (auto [first, last] : d.chunks(0, 10, outputs...))
        total += int(last - first);
}

void a_loop_that_fails_leaves_its_values_as_they_were() {
    dole::Distributor d{MPI_COMM_WORLD};
    int total = 3;
    std::vector<int> array(on_last_rank() ? 30 : 10);
    const auto sum = dole::combine(total);
    CHECK_ALL_THROW(Status::argument, "has 30 elements",
                    count_into(d, total, sum, dole::gather(array)));
    CHECK_ALL_THROW(Status::argument, "overflows",
                    count_into(d, total, sum, dole::gather(array, SIZE_MAX)));
    CHECK_ALL_THROW(
        Status::argument, "null",
        count_into(d, total, sum, dole::gather(on_last_rank() ? nullptr : array.data())));
    if (check_ranks() > 1)
        CHECK_ALL_THROW(Status::argument, "output",
                        count_into(d, total, sum, dole::gather(array, array.size() / 10)));
    const auto clash = [](int, int) -> int { throw std::runtime_error("no common ground"); };
    CHECK_ALL_THROW(Status::task, "no common ground",
                    count_into(d, total, dole::combine(total, 0, clash)));
    failing_allocation = on_last_rank() ? allocations + 1 : 0;
    CHECK_ALL_THROW(Status::memory, "cannot allocate", count_into(d, total, sum));
    CHECK_THROWS(Status::task, "", {
        for (auto chunk : d.chunks(0, 10, sum))
            if (total += 100; chunk.begin == 0)
                throw dole::Error(Status::task, "left");
    });
    CHECK_EQ(total, 3);
    count_into(d, total, sum);
    CHECK_EQ(total, 13);
}

} // namespace

std::vector<check_case> output_cases() {
    return {CHECK_CASE(every_rank_gets_every_output),
            CHECK_CASE(parts_are_joined_in_order_with_the_same_bits_on_any_ranks),
            CHECK_CASE(a_loop_that_fails_leaves_its_values_as_they_were)};
}
