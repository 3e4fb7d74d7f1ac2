// Branch and bound: the shortest tour of some towns. A tour found on any rank prunes the search on
// all of them. The towns lie on a circle, out of order, so the answer is known.
//
//     mpicxx -std=c++17 -O2 66_branch_and_bound.cpp $(pkg-config --cflags --libs dole)
//     mpiexec -n 4 ./a.out
#include <dole.hpp>

#include <cmath>
#include <cstdio>

constexpr int towns = 11, spawned_levels = 3;

static double distance(int a, int b) { return 2 * std::abs(std::sin(M_PI * 4 * (a - b) / towns)); }

struct Path {
    double length;
    unsigned visited; // A bit for each town.
    short last, count;
};

// Offers a finished tour, or calls `go_on` with each longer path that could still be the best.
template <class GoOn> static void branch(dole::Distributor &d, Path path, GoOn go_on) {
    if (path.count == towns)
        d.offer_best(path.length + distance(path.last, 0));
    for (short town = 1; town < towns; ++town) {
        const double length = path.length + distance(path.last, town);
        if (!(path.visited >> town & 1) && length + distance(town, 0) < d.best())
            go_on(Path{length, path.visited | 1u << town, town, short(path.count + 1)});
    }
}

static void search(dole::Distributor &d, Path path) {
    branch(d, path, [&](Path next) { search(d, next); });
}

static bool run() {
    dole::Distributor d{MPI_COMM_WORLD};
    dole::Kind<void(Path)> explore;
    explore = d.kind("explore", [&](dole::Parent<void> &parent, Path path) {
        if (path.count == spawned_levels)
            search(d, path);
        else
            branch(d, path, [&](Path next) { parent.spawn(explore, next); });
    });

    d.reset_best();
    if (d.is_manager())
        d.insert(explore, {0, 1, 0, 1});
    d.finish();

    if (d.is_manager())
        std::printf("the shortest tour is %.6f long\n", d.best());
    return std::abs(d.best() - 2 * towns * std::sin(M_PI / towns)) < 1e-12;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const bool right = run();
    MPI_Finalize();
    return right ? 0 : 1;
}
