// Recursion: N-Queens spawns a task for each placement in the first rows, and adds up the counts.
//
//     mpicxx -std=c++17 -O2 63_spawn.cpp $(pkg-config --cflags --libs dole)
//     mpiexec -n 4 ./a.out
#include <dole.hpp>

#include <cstdio>
#include <numeric>

constexpr int size = 12, spawned_rows = 2;

// The squares of the next row that queens attack, as bits.
struct Board {
    int row;
    unsigned down, left, right;
};

template <class Visit> static void for_each_move(Board board, Visit visit) {
    for (unsigned square = 1; square < 1u << size; square <<= 1)
        if (!(square & (board.down | board.left | board.right)))
            visit(Board{board.row + 1, board.down | square, (board.left | square) << 1,
                        (board.right | square) >> 1});
}

static long count_serially(Board board) {
    long count = board.row == size;
    for_each_move(board, [&](Board next) { count += count_serially(next); });
    return count;
}

static bool run() {
    dole::Distributor d{MPI_COMM_WORLD};

    dole::Kind<long(Board)> count;
    const auto expand = d.kind("expand", [&](dole::Parent<long> &parent, Board board) {
        if (board.row == spawned_rows)
            parent.give(count_serially(board));
        else
            for_each_move(board, [&](Board next) { parent.spawn(count, next); });
    });
    const auto sum = d.kind("sum", [](const dole::Many<long> &counts) {
        return std::accumulate(counts.begin(), counts.end(), 0L);
    });
    count = expand | sum;

    if (d.is_manager())
        d.insert(count, Board{});
    d.finish();

    if (!d.is_manager())
        return true;
    const long solutions = d.next_result()->value<long>();
    std::printf("%d queens: %ld solutions\n", size, solutions);
    return solutions == 14200;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    const bool right = run();
    MPI_Finalize();
    return right ? 0 : 1;
}
