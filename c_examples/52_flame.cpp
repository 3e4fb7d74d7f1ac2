// A flame burns along a channel that is split among the ranks. Each step exchanges halos, diffuses
// heat and fuel, and then integrates stiff chemistry in every cell. Only the cells of the front are
// costly, so one rank at a time has nearly all the work, until d.balance shares it.
//
//     mpicxx -std=c++17 -O2 52_flame.cpp $(pkg-config --cflags --libs dole)
//     mpiexec -n 4 ./a.out [ROWS]
#include <dole.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>

constexpr int columns = 40, steps = 180;

// Both run from 0 to 1, and burning turns fuel into as much heat. The unit of time is one step.
struct Cell {
    double heat, fuel;
};

// One backward Euler step of length h, solved by Newton's method. NaN if that does not converge.
static double burn(double fuel, double total, double h) {
    constexpr double fastest = 12, zeldovich = 8, expansion = 0.8;
    double left = fuel;
    for (int iteration = 0; iteration < 8; ++iteration) {
        const double chill = 1 - (total - left), temperature = 1 - expansion * chill;
        const double rate = fastest * std::exp(-zeldovich * chill / temperature); // Arrhenius's law
        const double slope = 1 + h * rate * (1 - left * zeldovich / (temperature * temperature));
        const double change = (left - fuel + h * rate * left) / slope;
        left -= change;
        if (std::abs(change) < 1e-12)
            return left;
    }
    return NAN;
}

// Substeps are as long as comparing one with two halves allows: one in cold gas, hundreds in flame.
static void react(Cell &cell) {
    const double total = cell.heat + cell.fuel;
    for (double remaining = 1, h = 1; remaining > 0;) {
        h = std::min(h, remaining);
        const double whole = burn(cell.fuel, total, h);
        const double halves = burn(burn(cell.fuel, total, h / 2), total, h / 2);
        if (const double error = std::abs(whole - halves); error < 1e-6) {
            cell = {total - halves, halves};
            remaining -= h;
            h *= error < 2e-7 ? 2 : 1;
        } else if (h /= 2; h < 1e-12) {
            throw std::runtime_error("the chemistry does not converge");
        }
    }
}

// This rank's columns, with a column of halo on either side. The walls let nothing through.
class Slab {
public:
    explicit Slab(int rows) : rows_(rows) {
        int rank, size;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        const int first = rank * columns / size;
        width_ = (rank + 1) * columns / size - first;
        left_ = rank > 0 ? rank - 1 : MPI_PROC_NULL;
        right_ = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
        cells_.resize((width_ + 2) * rows);
        for (int x = 1; x <= width_; ++x)
            for (int y = 0; y < rows; ++y) // Lit at the left end, along a wrinkled line.
                *at(x, y) = first + x < 4 + std::cos(0.4 * y) ? Cell{1, 0} : Cell{0, 1};
    }

    dole::Span<Cell> interior() { return {at(1, 0), std::size_t(width_ * rows_)}; }

    void exchange_halos() {
        std::copy_n(at(1, 0), rows_, at(0, 0)); // Stands where there is no neighbour.
        std::copy_n(at(width_, 0), rows_, at(width_ + 1, 0));
        MPI_Sendrecv(at(1, 0), 2 * rows_, MPI_DOUBLE, left_, 0, at(width_ + 1, 0), 2 * rows_,
                     MPI_DOUBLE, right_, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(at(width_, 0), 2 * rows_, MPI_DOUBLE, right_, 0, at(0, 0), 2 * rows_,
                     MPI_DOUBLE, left_, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }

    void diffuse() {
        std::vector<Cell> next = cells_;
        for (int x = 1; x <= width_; ++x)
            for (int y = 0; y < rows_; ++y)
                for (const Cell *near : {at(x - 1, y), at(x + 1, y), at(x, std::max(y - 1, 0)),
                                         at(x, std::min(y + 1, rows_ - 1))}) {
                    next[x * rows_ + y].heat += 0.20 * (near->heat - at(x, y)->heat);
                    next[x * rows_ + y].fuel += 0.18 * (near->fuel - at(x, y)->fuel);
                }
        cells_.swap(next);
    }

    // Collective. The mean over the whole channel.
    Cell mean() {
        Cell sum{0, 0};
        for (const Cell &cell : interior())
            sum = {sum.heat + cell.heat, sum.fuel + cell.fuel};
        MPI_Allreduce(MPI_IN_PLACE, &sum, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        return {sum.heat / (columns * rows_), sum.fuel / (columns * rows_)};
    }

private:
    Cell *at(int x, int y) { return &cells_[x * rows_ + y]; }

    int rows_, width_, left_, right_;
    std::vector<Cell> cells_;
};

static void step_without_dole(Slab &slab) {
    slab.exchange_halos();
    slab.diffuse();
    for (Cell &cell : slab.interior())
        react(cell);
}

static void step_with_dole(Slab &slab, dole::Distributor &d) {
    slab.exchange_halos();
    slab.diffuse();
    d.balance(slab.interior(), react); // The one line that changes.
}

template <class Step> static double seconds_to_solve(Step step) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int n = 0; n < steps; ++n)
        step();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Wtime() - start;
}

static bool run(int rows) {
    dole::Distributor d{MPI_COMM_WORLD};
    Slab plain(rows), balanced(rows);
    const double fuel_at_first = plain.mean().fuel;
    const double before = seconds_to_solve([&] { step_without_dole(plain); });
    const double after = seconds_to_solve([&] { step_with_dole(balanced, d); });

    const dole::Span<Cell> expected = plain.interior();
    int same =
        !std::memcmp(balanced.interior().data(), expected.data(), expected.size() * sizeof(Cell));
    MPI_Allreduce(MPI_IN_PLACE, &same, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    const Cell mean = balanced.mean();
    if (d.is_manager()) {
        std::printf("the front moved from column %.0f to %.0f of %d\n",
                    (1 - fuel_at_first) * columns, (1 - mean.fuel) * columns, columns);
        std::printf("without Dole %.2f s, with Dole %.2f s: %.0f%% of the time saved, %s bits\n",
                    before, after, 100 * (1 - after / before), same ? "the same" : "DIFFERENT");
    }
    const bool keeps_energy = std::abs(mean.heat + mean.fuel - 1) < 1e-10;
    return same && keeps_energy && mean.fuel < 0.25;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    char *rest = nullptr;
    const long rows = argc > 1 ? std::strtol(argv[1], &rest, 10) : 12;
    const bool usable =
        argc <= 2 && !(rest && *rest) && rows >= 1 && rows <= 100000 && size <= columns;
    if (!usable)
        std::fprintf(stderr, "give 1 to 100000 rows, and at most %d ranks\n", columns);
    const bool right = usable && run(int(rows));
    MPI_Finalize();
    return right ? 0 : 1;
}
