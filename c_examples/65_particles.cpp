// Every rank inserts: each owns clusters of particles, of any size, and the last rank's are large.
// A cluster is advanced wherever there is time, and returns to its owner.
//
//     mpicxx -std=c++17 -O2 65_particles.cpp $(pkg-config --cflags --libs dole)
//     mpiexec -n 4 ./a.out
#include <dole.hpp>

#include <cmath>
#include <cstdio>

struct Particle {
    double x, v;
    bool operator==(const Particle &other) const { return x == other.x && v == other.v; }
};
using Cluster = std::vector<Particle>;

static Cluster advance(Cluster cluster, double dt) {
    for (Particle &one : cluster)
        for (const Particle &other : cluster) {
            const double r = other.x - one.x;
            one.v += dt * r / std::pow(r * r + 0.01, 1.5);
        }
    for (Particle &one : cluster)
        one.x += dt * one.v;
    return cluster;
}

static bool run() {
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    std::vector<Cluster> clusters(24);
    for (int c = 0; c < 24; ++c)
        for (int p = 0; p < c + (rank == size - 1 ? 150 : 0); ++p)
            clusters[c].push_back({std::sin(p + c + rank), 0});
    const std::vector<Cluster> before = clusters;
    const double dt = 1e-3;

    dole::Distributor d{MPI_COMM_WORLD, "manager=all"};
    const auto step = d.kind("advance", advance);
    for (const Cluster &cluster : clusters)
        d.insert(step, cluster, dt); // Each rank's ids count from 0.
    d.finish();
    int away = 0;
    for (const dole::Result &result : d.results()) {
        clusters[result.id()] = result.value<Cluster>();
        away += result.rank() != rank;
    }

    if (rank == size - 1)
        std::printf("%d of rank %d's %zu clusters ran elsewhere\n", away, rank, clusters.size());
    bool right = true;
    for (std::size_t c = 0; c < clusters.size(); ++c)
        right &= clusters[c] == advance(before[c], dt);
    return right;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const bool right = run();
    MPI_Finalize();
    return right ? 0 : 1;
}
