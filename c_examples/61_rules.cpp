// Rules: solvers of two ranks each, at most two at once, feed a task that waits for them all.
//
//     mpicxx -std=c++17 -O2 61_rules.cpp $(pkg-config --cflags --libs dole)
//     mpiexec -n 4 ./a.out
#include <dole.hpp>

#include <algorithm>
#include <cmath>
#include <cstdio>

// Integrates x^power over [0, 1] by the midpoint rule, on all the ranks of its task.
static double integrate(dole::Task &task, int power) {
    const int points = 100000;
    int rank, size;
    MPI_Comm_rank(task.comm(), &rank);
    MPI_Comm_size(task.comm(), &size);
    double sum = 0;
    for (int i = rank; i < points; i += size)
        sum += std::pow((i + 0.5) / points, power) / points;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, task.comm());
    return sum;
}

static double add_inputs(dole::Task &task) {
    double sum = 0;
    for (std::size_t n = 0; n < task.input_count(); ++n)
        sum += task.input<double>(n);
    return sum;
}

static bool run() {
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int group = std::min(size, 2);

    dole::Distributor d{MPI_COMM_WORLD};
    const auto solve = d.kind("solve", integrate);
    const auto add = d.kind("add", add_inputs);
    const dole::Serializer licences = d.serializer(2);

    if (d.is_manager()) {
        std::vector<dole::Rule> inputs;
        for (int power = 0; power < 4; ++power) {
            dole::Id id = d.insert_with({dole::ranks(group), dole::shared(licences)}, solve, power);
            inputs.push_back(dole::input(id));
        }
        d.insert_with(inputs, add);
    }
    d.finish();

    double total = 0;
    for (const dole::Result &result : d.results())
        if (result.is(add))
            total = result.value<double>();
    if (!d.is_manager())
        return true;
    std::printf("1 + 1/2 + 1/3 + 1/4 = %.6f\n", total);
    return std::abs(total - 25.0 / 12) < 1e-8;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const bool right = run();
    MPI_Finalize();
    return right ? 0 : 1;
}
