// A pipeline and a stream: read blocks, skip the blank ones, compress in parallel, write in order.
//
//     mpicxx -std=c++17 -O2 64_pipeline.cpp $(pkg-config --cflags --libs dole)
//     mpiexec -n 4 ./a.out
#include <dole.hpp>

#include <algorithm>
#include <cstdio>

static std::string run_lengths(const std::string &block) {
    std::string packed;
    for (std::size_t start = 0, end; start < block.size(); start = end) {
        end = std::min(block.find_first_not_of(block[start], start), block.size());
        packed += std::to_string(end - start) + block[start];
    }
    return packed;
}

static bool has_text(const std::string &block) {
    return block.find_first_not_of(' ') != std::string::npos;
}

static bool run() {
    const std::string source = "aaaaaabb        cccccccc        ddeeeeff";
    const std::size_t block_size = 8;
    std::string archive; // Stands for a file that rank 0 has open.

    dole::Distributor d{MPI_COMM_WORLD, "order=insertion"};
    const auto read = d.kind("read", [&](std::size_t at) { return source.substr(at, block_size); });
    const auto compress = d.kind("compress", run_lengths);
    const auto write = d.kind("write", [&](const std::string &packed) {
        archive += packed;
        return packed.size();
    });

    const auto skip_blank = dole::stream::filter(d, "skip blank", has_text);
    const auto end_offset = dole::stream::scan(
        d, "offset", std::size_t{0}, [](std::size_t end, std::size_t size) { return end + size; });
    const auto pack = dole::pipeline(4, dole::stage::serial(read), skip_blank | compress,
                                     dole::stage::in_order(write, 0), end_offset);

    if (d.is_manager())
        for (std::size_t at = 0; at < source.size(); at += block_size)
            d.insert(pack, at);
    d.finish();

    std::vector<std::size_t> index;
    for (const dole::Result &result : d.results())
        if (result.status() != dole::Status::dropped)
            index.push_back(result.value<std::size_t>());
    if (!d.is_manager())
        return true;
    std::printf("%s\n", archive.c_str());
    return archive == "6a2b8c2d4e2f" && index == std::vector<std::size_t>{4, 6, 12};
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const bool right = run();
    MPI_Finalize();
    return right ? 0 : 1;
}
