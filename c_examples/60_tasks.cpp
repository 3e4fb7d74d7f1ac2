// Typed tasks: bisection for several roots at once, where each result decides the next insertion.
//
//     mpicxx -std=c++17 -O2 60_tasks.cpp $(pkg-config --cflags --libs dole)
//     mpiexec -n 4 ./a.out
#include <dole.hpp>

#include <cmath>
#include <cstdio>

struct Bracket {
    double low, high;
};

static Bracket halve(Bracket bracket) {
    const double middle = (bracket.low + bracket.high) / 2;
    if (std::sin(bracket.low) * std::sin(middle) > 0)
        return {middle, bracket.high};
    return {bracket.low, middle};
}

static bool run() {
    dole::Distributor d{MPI_COMM_WORLD};
    const dole::Kind<Bracket(Bracket)> step = d.kind("halve", halve);

    std::vector<double> roots;
    if (d.is_manager())
        d.insert_many(step, {{3, 4}, {6, 7}, {9, 10}});
    while (d.outstanding() > 0) {
        d.run();
        for (const dole::Result &result : d.results()) {
            const auto bracket = result.value<Bracket>();
            if (bracket.high - bracket.low > 1e-9)
                d.insert(step, bracket);
            else
                roots.push_back(bracket.low);
        }
    }
    d.finish();

    if (!d.is_manager())
        return true;
    double sum = 0;
    for (double root : roots) {
        std::printf("sin(%.8f) = 0\n", root);
        sum += root;
    }
    return std::abs(sum - 6 * std::acos(-1.0)) < 1e-8;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const bool right = run();
    MPI_Finalize();
    return right ? 0 : 1;
}
