// Items and tasks that ranks own, from C++.
#include "expect.hpp"

namespace {

struct Cell {
    int owner, index;
    double value;
};

/// The last rank has most, and rank 0 has none unless it is alone.
std::vector<Cell> own_cells() {
    std::vector<Cell> cells(on_last_rank() ? 60 : 3 * check_rank());
    for (std::size_t i = 0; i < cells.size(); ++i)
        cells[i] = {check_rank(), int(i), 1};
    return cells;
}

double worth(const Cell &cell) { return 100.0 * cell.owner + cell.index; }
void gain(Cell &cell) { cell.value += worth(cell); }

void check_gained(const std::vector<Cell> &cells, int times) {
    for (std::size_t i = 0; i < cells.size(); ++i)
        CHECK(cells[i].value == 1 + times * (100.0 * check_rank() + double(i)));
}

void balance_changes_items_in_place_wherever_they_run() {
    dole::Distributor d{MPI_COMM_WORLD};
    std::vector<Cell> cells = own_cells();
    int64_t guests = 0;
    d.balance(cells, [&](Cell &cell) {
        check_sleep(2e-3);
        guests += cell.owner != check_rank();
        gain(cell);
    });
    CHECK_EQ(check_sum(guests) > 0, check_ranks() > 1);
    d.balance(cells, gain);
    d.balance(dole::Span(cells.data(), cells.size()), [](auto &cell) { gain(cell); });
    d.balance_ranges(cells, [](dole::Span<Cell> some) {
        for (Cell &cell : some)
            gain(cell);
    });
    check_gained(cells, 4);

    int numbers[] = {1, 2, 3, 4};
    d.balance(dole::Span(numbers + 1, 2), [](int &number) { number = -number; });
    d.balance(numbers, [](int &number) { number *= 10; });
    CHECK(numbers[0] == 10 && numbers[1] == -20 && numbers[2] == -30 && numbers[3] == 40);
}

void balance_returns_a_value_for_each_item() {
    dole::Distributor d{MPI_COMM_WORLD};
    const std::vector<Cell> cells = own_cells();
    std::vector<double> expected, filled(cells.size()), by_ranges(cells.size());
    for (const Cell &cell : cells)
        expected.push_back(worth(cell));
    CHECK(d.balance(cells, worth) == expected);
    CHECK(d.balance(own_cells(), [](const auto &cell) { return worth(cell); }) == expected);
    d.balance_into(cells, filled, worth);
    d.balance_ranges(cells, by_ranges, [](dole::Span<const Cell> some, dole::Span<double> out) {
        CHECK_EQ(some.size(), out.size());
        for (std::size_t i = 0; i < some.size(); ++i)
            out[i] = worth(some[i]);
    });
    CHECK(filled == expected && by_ranges == expected);
    CHECK(d.balance(std::array{1, 2}, [](int x) { return x > 1; }) == (std::vector{false, true}));
}

struct alignas(128) Line {
    explicit Line(int start) : count(start) {}
    int count;
};

void items_are_aligned_as_their_type_asks() {
    dole::Distributor d{MPI_COMM_WORLD};
    std::vector<Line> lines(on_last_rank() ? 20 : 0, Line(1));
    const auto next = [](const Line &line) {
        check_sleep(1e-3);
        CHECK_EQ(reinterpret_cast<std::uintptr_t>(&line) % alignof(Line), 0);
        return Line(line.count + 1);
    };
    d.balance(lines, [&](Line &line) { line = next(line); });
    for (const Line &line : d.balance(lines, next))
        CHECK_EQ(line.count, 3);
}

void an_exception_in_an_item_names_it_on_every_rank() {
    dole::Distributor d{MPI_COMM_WORLD, "on_error=continue"};
    std::vector<Cell> cells = own_cells();
    const auto picky = [](const Cell &cell) {
        return cell.index == 47 ? throw dole::Failure(9, "too hot") : worth(cell);
    };
    CHECK_ALL_THROW(Status::task, "too hot", d.balance(cells, [&](Cell &cell) { picky(cell); }));
    const std::vector<dole::FailedRange> failed = d.failures();
    CHECK_EQ(failed.size(), on_last_rank());
    CHECK(failed.empty() || (failed[0].begin == 47 && failed[0].end == 48 && failed[0].code == 9));

    std::vector<double> values(cells.size(), -1);
    CHECK_ALL_THROW(Status::task, "47", d.balance_into(cells, values, picky));
    for (const Cell &cell : cells)
        CHECK(cell.index == 47 || values[cell.index] == worth(cell));
    CHECK_ALL_THROW(Status::task, "not a std::exception",
                    d.balance_ranges(cells, [](auto) { throw 1; }));
}

void a_retry_sees_the_item_as_it_was() {
    dole::Distributor d{MPI_COMM_WORLD, "retries=2"};
    std::vector<Cell> cells = own_cells();
    std::set<double> seen;
    d.balance(cells, [&](Cell &cell) {
        gain(cell);
        if (cell.index == 5 && check_rank() == cell.owner && seen.insert(worth(cell)).second)
            throw std::runtime_error("once");
    });
    check_gained(cells, 1);
}

void a_bad_balance_on_one_rank_is_refused_on_all() {
    dole::Distributor d{MPI_COMM_WORLD};
    std::vector<Cell> cells = own_cells();
    std::vector<double> values(cells.size() + on_last_rank());
    CHECK_ALL_THROW(Status::argument, "60 items but room for 61",
                    d.balance_into(cells, values, worth));
    CHECK_ALL_THROW(Status::argument, "60 items but room for 61",
                    d.balance_ranges(cells, values, [](auto, auto) {}));
    CHECK_ALL_THROW(Status::argument, "null", d.balance(cells, on_last_rank() ? nullptr : gain));
    failing_allocation = on_last_rank() ? allocations + 1 : 0;
    CHECK_ALL_THROW(Status::memory, "cannot allocate", d.balance(cells, worth));
    d.balance(cells, gain);
    check_gained(cells, 1);
}

void every_rank_inserts_and_takes_its_own_results() {
    dole::Distributor d{MPI_COMM_WORLD, "manager=all, order=insertion"};
    CHECK(d.is_manager());
    const auto repeat = d.kind("repeat", [](int count) { return std::vector<int>(count, count); });
    const auto total =
        d.kind("total", [](const std::vector<int> &all) { return int(all.size()) * all[0]; });
    const auto read = d.kind("read", [](dole::Task &task) { return task.input<int>(0) + 1; });
    const auto squared = repeat | total;
    const dole::Serializer lock = d.serializer();
    const int own = 2 + check_rank();
    CHECK_EQ(d.insert(squared, own), 0);
    CHECK_EQ(d.insert_with({dole::input(0), dole::exclusive(lock)}, read), 1);
    d.run(2);
    CHECK_EQ(d.next_result().value().value<int>(), own * own);
    CHECK_EQ(d.next_result().value().value<int>(), own * own + 1);
    d.insert(repeat, 1000 * own);
    d.finish();
    CHECK(d.next_result().value().value<std::vector<int>>() ==
          std::vector<int>(1000 * own, 1000 * own));
    CHECK_EQ(d.outstanding(), 0);
}

void the_best_offer_reaches_every_rank() {
    dole::Distributor d{MPI_COMM_WORLD};
    const double infinity = std::numeric_limits<double>::infinity();
    CHECK(d.best() == infinity);
    d.reset_best(50);
    d.for_each(0, 100, [&](int64_t i) {
        d.offer_best(double((i - 70) * (i - 70) + 3));
        CHECK(d.best() <= 50);
    });
    CHECK(d.best() == 3);
    check_gives(d, -1.0, d.kind("offer", [&] { return d.offer_best(-1), d.best(); }));
    CHECK(d.best() == -1);
    d.reset_best();
    CHECK(d.best() == infinity);
}

} // namespace

std::vector<check_case> owned_cases() {
    return {CHECK_CASE(balance_changes_items_in_place_wherever_they_run),
            CHECK_CASE(balance_returns_a_value_for_each_item),
            CHECK_CASE(items_are_aligned_as_their_type_asks),
            CHECK_CASE(an_exception_in_an_item_names_it_on_every_rank),
            CHECK_CASE(a_retry_sees_the_item_as_it_was),
            CHECK_CASE(a_bad_balance_on_one_rank_is_refused_on_all),
            CHECK_CASE(every_rank_inserts_and_takes_its_own_results),
            CHECK_CASE(the_best_offer_reaches_every_rank)};
}
