// A computation that reads like senders: a fork and a join, with a recovery from an error.
//
//     mpicxx -std=c++17 -O2 62_senders.cpp $(pkg-config --cflags --libs dole)
//     mpiexec -n 4 ./a.out
#include <dole.hpp>

#include <cmath>
#include <cstdio>

using Line = std::vector<double>; // One line of an image.

static Line read_line(const std::string &name) {
    if (name != "step")
        throw std::runtime_error("there is no image called " + name);
    return {0, 0, 0, 4, 4, 4};
}

static Line convolve(const Line &in, double left, double centre, double right) {
    Line out(in.size() - 2);
    for (std::size_t i = 0; i < out.size(); ++i)
        out[i] = left * in[i] + centre * in[i + 1] + right * in[i + 2];
    return out;
}

static Line add_edges(Line blurred, const Line &edges) {
    for (std::size_t i = 0; i < blurred.size(); ++i)
        blurred[i] += std::abs(edges[i]);
    return blurred;
}

static bool run() {
    dole::Distributor d{MPI_COMM_WORLD, "order=insertion"};
    const auto read = d.kind("read", read_line);
    const auto blur = d.kind("blur", [](const Line &in) { return convolve(in, 0.25, 0.5, 0.25); });
    const auto edges = d.kind("edges", [](const Line &in) { return convolve(in, -1, 0, 1); });
    const auto merge = d.kind("merge", add_edges);
    const auto blank = d.kind("blank", [](const std::string &) { return Line(); });

    const auto enhance = read | dole::when_all(blur, edges) | merge;
    const auto enhance_or_blank = dole::upon_error(enhance, blank);

    if (d.is_manager())
        d.insert_many(enhance_or_blank, {"step", "missing"});
    d.finish();

    std::vector<Line> lines;
    for (const dole::Result &result : d.results()) {
        lines.push_back(result.value<Line>());
        std::printf("image %d has %zu pixels\n", int(result.id()), lines.back().size());
    }
    return !d.is_manager() || lines == std::vector<Line>{{0, 5, 7, 4}, {}};
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const bool right = run();
    MPI_Finalize();
    return right ? 0 : 1;
}
