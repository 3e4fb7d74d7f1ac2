// A loop that stays in place and names its outputs: the forces between charges on a line, their
// energy and the closest approach. Each step has a key, by which a journal knows its work.
//
//     mpicxx -std=c++17 -O2 53_outputs_and_key.cpp $(pkg-config --cflags --libs dole)
//     DOLE_OPTIONS=journal=charges mpiexec -n 4 ./a.out
#include <dole.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>

static bool run() {
    const int n = 300, steps = 20;
    const double dt = 0.01;
    dole::Distributor d{MPI_COMM_WORLD};
    std::vector<double> x(n), force(n), energies;
    for (int i = 0; i < n; ++i)
        x[i] = i;

    const auto lower = [](double a, double b) { return std::min(a, b); };
    double closest = INFINITY;
    for (int step = 0; step < steps; ++step) {
        d.set_key(step, dt);
        double energy = 0;
        for (auto [first, last] : d.chunks(0, n, dole::gather(force), dole::combine(energy),
                                           dole::combine(closest, INFINITY, lower)))
            for (std::int64_t i = first; i < last; ++i) {
                force[i] = 0;
                for (int j = 0; j < n; ++j)
                    if (const double r = x[i] - x[j]; j != i) {
                        force[i] += 1 / (r * std::abs(r));
                        energy += 0.5 / std::abs(r);
                        closest = lower(closest, std::abs(r));
                    }
            }
        // Every rank has all three.
        for (int i = 0; i < n; ++i)
            x[i] += dt * force[i];
        energies.push_back(energy);
    }

    if (d.is_manager())
        std::printf("the energy fell from %.4f to %.4f\n", energies.front(), energies.back());
    double at_first = 0; // There are n - r pairs at each distance r.
    for (int r = 1; r < n; ++r)
        at_first += double(n - r) / r;
    return std::abs(energies.front() - at_first) < 1e-8 && energies.back() < at_first &&
           std::abs(closest - 1) < 1e-9 && std::abs(x.front() + x.back() - (n - 1)) < 1e-9;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const bool right = run();
    MPI_Finalize();
    return right ? 0 : 1;
}
