// Loops in C++: map, reduce and chunks count primes, and an exception reaches every rank.
//
//     mpicxx -std=c++17 -O2 50_loops.cpp $(pkg-config --cflags --libs dole)
//     mpiexec -n 4 ./a.out
#include <dole.hpp>

#include <algorithm>
#include <cstdio>

static bool is_prime(std::int64_t n) {
    for (std::int64_t divisor = 2; divisor * divisor <= n; ++divisor)
        if (n % divisor == 0)
            return false;
    return n >= 2;
}

static bool run() {
    const std::int64_t n = 100000, primes_below_n = 9592;
    dole::Distributor d{MPI_COMM_WORLD};

    // Every rank gets all the values, and the total.
    std::vector<bool> mapped = d.map(0, n, is_prime);
    int count = d.reduce(0, n, 0, [](std::int64_t i) { return is_prime(i) ? 1 : 0; });

    // The body stays where it is. When the loop ends, every rank has all of `gathered`.
    std::vector<char> gathered(n);
    for (auto [first, last] : d.chunks(0, n, gathered.data()))
        for (std::int64_t i = first; i < last; ++i)
            gathered[i] = is_prime(i);

    bool heard = false;
    try {
        d.for_each(0, n, [](std::int64_t i) {
            if (i == 1234)
                throw std::runtime_error("negative density");
        });
    } catch (const dole::Error &error) {
        heard = std::string(error.what()).find("negative density") != std::string::npos;
    }

    if (d.is_manager())
        std::printf("%d primes below %lld\n", count, static_cast<long long>(n));
    return heard && count == primes_below_n &&
           std::count(mapped.begin(), mapped.end(), true) == primes_below_n &&
           std::equal(mapped.begin(), mapped.end(), gathered.begin());
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const bool right = run();
    MPI_Finalize();
    return right ? 0 : 1;
}
