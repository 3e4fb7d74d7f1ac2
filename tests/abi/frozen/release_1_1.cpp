// A user's program, written against Dole 1.1. It is never edited. Run it on two ranks or more.
#include <dole.hpp>

#include <cstdio>
#include <string>
#include <vector>

#define EXPECT(...) expect((__VA_ARGS__), __LINE__)

namespace {

void expect(bool holds, int line) {
    if (!holds) {
        std::fprintf(stderr, "line %d failed\n", line);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

void owned_items(dole::Distributor &d, int rank) {
    std::vector<int> cells(3 + 5 * rank, rank);
    d.balance(cells, [](int &cell) { cell += 1; });
    d.balance_ranges(dole::Span<int>(cells.data(), 2), [](dole::Span<int> some) {
        for (int &cell : some)
            cell *= 10;
    });
    std::vector<double> halves = d.balance(cells, [](const int &cell) { return cell / 2.0; });
    EXPECT(halves.size() == cells.size() && halves[1] == 5 * (rank + 1));
    EXPECT(halves[2] == (rank + 1) / 2.0);
    d.balance_into(cells, halves, [](int cell) { return -1.0 * cell; });
    EXPECT(halves[2] == -(rank + 1));
    d.balance_ranges(cells, halves, [](dole::Span<const int> some, dole::Span<double> out) {
        for (std::size_t i = 0; i < some.size(); ++i)
            out[i] = some[i];
    });
    EXPECT(halves[2] == rank + 1);
}

void outputs(dole::Distributor &d) {
    std::vector<std::int64_t> squares(20);
    std::vector<int> parities(2);
    double total = 0.5;
    std::int64_t lowest = 100;
    const auto lower = [](std::int64_t a, std::int64_t b) { return a < b ? a : b; };
    d.set_key(7, 0.25, "outputs");
    for (auto [first, last] :
         d.chunks(10, 30, dole::gather(squares), dole::combine(parities), dole::combine(total),
                  dole::combine(lowest, INT64_MAX, lower)))
        for (std::int64_t i = first; i < last; ++i) {
            squares[i - 10] = i * i;
            ++parities[i % 2];
            total += double(i);
            lowest = lower(lowest, i);
        }
    EXPECT(squares[0] == 100 && squares[19] == 841 && parities[1] == 10);
    EXPECT(total == 390.5 && lowest == 10);
}

void best_value(dole::Distributor &d) {
    d.reset_best(1000);
    d.for_each(0, 50, [&](std::int64_t i) { d.offer_best(100.0 - double(i)); });
    EXPECT(d.best() == 51);
}

void every_rank_inserts(int rank) {
    dole::Distributor d{MPI_COMM_WORLD, "manager=all, order=insertion"};
    const auto table = d.kind("table", [](int value) { return std::vector<int>(1000, value); });
    const auto look = d.kind("look", [](dole::Task &task) {
        const dole::Span<const int> values = task.input_view<std::vector<int>>(0);
        return values[999] + int(values.size());
    });
    EXPECT(d.is_manager() && d.insert(table, rank) == 0);
    d.insert_with(dole::input(0), look);
    d.finish();
    EXPECT(d.next_result()->id() == 0 && d.next_result()->value<int>() == rank + 1000);
}

void stopping(dole::Distributor &d) {
    try {
        d.for_each(0, INT64_MAX, [&](std::int64_t) { d.stop(); });
        EXPECT(false);
    } catch (const dole::Error &error) {
        EXPECT(error.status() == dole::Status::deadline);
    }
}

} // namespace

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    dole::Distributor d{MPI_COMM_WORLD};
    owned_items(d, rank);
    outputs(d);
    best_value(d);
    every_rank_inserts(rank);
    stopping(d);
    d.close();
    MPI_Finalize();
}
