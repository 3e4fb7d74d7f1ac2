// From equal blocks to Dole: stiff chemistry in each cell of a line, whose hot end costs the most.
//
//     mpicxx -std=c++17 -O2 51_chemistry.cpp $(pkg-config --cflags --libs dole)
//     mpiexec -n 4 ./a.out
#include <dole.hpp>

#include <cmath>
#include <cstdio>

constexpr int cells = 2000;

// A decays to B, which decays to C, at Arrhenius rates. Gives C's share after one unit of time.
// An explicit step is stable only if it is short beside the fast rate, so hot cells take many.
static double react(std::int64_t cell) {
    const double temperature = 900 + 1100.0 * double(cell) / cells;
    const double slow = 30 * std::exp(-4000 / temperature);
    const double fast = 2e7 * std::exp(-12000 / temperature);
    const int steps = 100 + int(2 * fast);
    const double dt = 1.0 / steps;
    double a = 1, b = 0;
    for (int step = 0; step < steps; ++step) {
        b += dt * (slow * a - fast * b);
        a -= dt * slow * a;
    }
    return 1 - a - b;
}

static std::vector<double> in_equal_blocks() {
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int block = (cells + size - 1) / size;
    std::vector<double> product(block * size);
    for (int cell = rank * block; cell < (rank + 1) * block && cell < cells; ++cell)
        product[cell] = react(cell);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DOUBLE, product.data(), block, MPI_DOUBLE, MPI_COMM_WORLD);
    product.resize(cells);
    return product;
}

static bool run() {
    dole::Distributor d{MPI_COMM_WORLD};

    const double start = MPI_Wtime();
    const std::vector<double> before = in_equal_blocks();
    const double middle = MPI_Wtime();
    const std::vector<double> after = d.map(0, cells, react); // All that is left of the above.
    const double end = MPI_Wtime();

    if (d.is_manager())
        std::printf("equal blocks %.3f s, Dole %.3f s\n", middle - start, end - middle);
    // In the hottest cell B is gone as soon as it forms, so C follows A's decay.
    const double limit = 1 - std::exp(-30 * std::exp(-2.0));
    return after == before && std::abs(after.back() - limit) < 1e-3;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const bool right = run();
    MPI_Finalize();
    return right ? 0 : 1;
}
