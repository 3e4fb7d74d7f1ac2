#include <cstdio>
#include <dole.hpp>
#include <numeric>

int main() {
    int ranks;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    try {
        dole::Distributor d{MPI_COMM_WORLD};
        auto squares = d.map(0, 100, [](std::int64_t i) { return static_cast<int>(i * i); });
        int sum = std::accumulate(squares.begin(), squares.end(), 0);
        std::printf("sum %d on %d ranks\n", sum, ranks);
    } catch (const dole::Error &error) {
        std::printf("status %d: %s\n", static_cast<int>(error.status()), error.what());
    }
    MPI_Finalize();
}
