// A user's program, written against Dole 1.0. It is never edited. Run it on two ranks or more.
#include <dole.hpp>

#include <cstdio>
#include <string>
#include <vector>

#define EXPECT(...) expect((__VA_ARGS__), __LINE__)

namespace {

void expect(bool holds, int line) {
    if (!holds) {
        std::fprintf(stderr, "line %d failed\n", line);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

template <class Call> bool throws(dole::Status status, const char *text, Call call) {
    try {
        call();
    } catch (const dole::Error &error) {
        return error.status() == status &&
               std::string(error.what()).find(text) != std::string::npos;
    }
    return false;
}

template <class T> T next_value(dole::Distributor &d) { return d.next_result().value().value<T>(); }

void loops(dole::Distributor &d) {
    std::vector<std::int64_t> y = d.map(-10, 40, [](std::int64_t i) { return i * i; });
    EXPECT(y.size() == 50 && y.front() == 100 && y.back() == 1521);
    d.map_into(0, 50, y.data(), [](std::int64_t i) { return -i; });
    EXPECT(y[49] == -49);
    d.map_ranges(0, 50, y.data(), [](std::int64_t first, std::int64_t last, std::int64_t *out) {
        for (std::int64_t i = first; i < last; ++i)
            out[i - first] = 2 * i;
    });
    EXPECT(y[49] == 98);
    for (auto [first, last] : d.chunks(0, 50, y.data()))
        for (std::int64_t i = first; i < last; ++i)
            y[i] = 3 * i;
    EXPECT(y[1] == 3 && y[49] == 147);
    EXPECT(d.reduce(1, 1001, 0.0, [](std::int64_t i) { return double(i); }) == 500500);

    std::int64_t count = 0;
    d.for_ranges(0, 100, [&](std::int64_t first, std::int64_t last) { count += last - first; });
    for (auto [first, last] : d.chunks(0, 10))
        count += last - first;
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    EXPECT(count == 110);

    EXPECT(throws(dole::Status::task, "unlucky", [&] {
        d.for_each(0, 50, [](std::int64_t i) {
            if (i == 7)
                throw dole::Failure(42, "unlucky");
        });
    }));
    const std::vector<dole::FailedRange> failed = d.failures();
    EXPECT(failed.size() == 1 && failed[0].begin == 7 && failed[0].code == 42);
}

struct Point {
    int x, y;
};

void tasks(dole::Distributor &d) {
    auto area = d.kind("area", [](Point p) { return p.x * p.y; });
    auto label = d.kind("label", [](dole::Task &task, std::string unit) {
        return std::to_string(task.input<int>(0)) + unit;
    });
    auto reject = d.kind("reject", [](int) -> int { throw dole::Failure(17, "rejected"); });
    auto members = d.kind("members", [](dole::Task &task) {
        int size;
        MPI_Comm_size(task.comm(), &size);
        return size;
    });
    const dole::Serializer mutex = d.serializer(), lock = d.serializer(dole::unlimited);

    if (d.is_manager()) {
        const dole::Id first = d.insert_many(area, {{2, 3}, {4, 5}});
        d.insert_with({dole::input(first + 1), dole::not_with(first), dole::exclusive(mutex),
                       dole::shared(lock), dole::priority(5), dole::on_rank(0)},
                      label, " m2");
        d.insert_with(dole::ranks(2), members);
        d.cancel(d.insert_with(dole::after(d.insert(reject, 0)), area, Point{1, 1}));
        EXPECT(d.outstanding() == 6);
        d.run();
        EXPECT(next_value<int>(d) == 6);
    }
    EXPECT(throws(dole::Status::task, "rejected", [&] { d.finish(); }));
    if (d.is_manager()) {
        EXPECT(next_value<int>(d) == 20);
        EXPECT(next_value<std::string>(d) == "20 m2");
        EXPECT(next_value<int>(d) == 2);
        const dole::Result failure = d.next_result().value();
        EXPECT(failure.is(reject) && !failure.ok() && failure.code() == 17);
        for (const dole::Result &result : d.results())
            EXPECT(result.id() == 5 && result.status() == dole::Status::cancelled);
    }
    EXPECT(d.outstanding() == 0);
}

void computations(dole::Distributor &d) {
    auto square = d.kind("square", [](int x) { return x * x; });
    auto negate = dole::stream::map(d, "negate", [](int x) { return -x; });
    auto add = d.kind("add", [](int a, int b) { return a + b; });
    auto place = d.kind("place", [](dole::Task &task, int) { return int(task.index()); });
    auto total = d.kind("total", [](std::vector<int> parts) { return parts.at(1) + parts.back(); });
    auto fail = d.kind("fail", [](int x) -> int { throw dole::Failure(x, "no"); });
    auto rescue = d.kind("rescue", [](dole::Task &task, int) { return task.error(); });
    auto fork = d.kind("fork", [=](dole::Parent<int> &parent, int x) {
        parent.give(x);
        parent.spawn(square, x);
    });
    auto branch = d.kind("branch", [=](dole::Task &task, int x) -> dole::Next<int> {
        if (x < 0)
            return x;
        return task.tail_call(negate, x);
    });
    auto odd = dole::stream::filter(d, "odd", [](int x) { return x % 2 != 0; });
    auto running = dole::stream::scan(d, "running", 0, [](int sum, int x) { return sum + x; });

    const dole::Kind<int(int)> kinds[] = {
        dole::when_all(square, negate) | add,
        dole::bulk(place, 5) | total,
        fork | total,
        dole::upon_error(fail, rescue),
        dole::constrain(dole::when_any(branch), dole::in_order(d.serializer())),
    };
    auto stream = dole::pipeline(2, odd, dole::stage::serial(square), running);
    if (d.is_manager()) {
        for (const auto &kind : kinds)
            d.insert(kind, 3);
        d.insert_many(stream, {1, 2, 3});
    }
    d.finish();
    if (d.is_manager()) {
        for (int expected : {6, 5, 18, 3, -3, 1})
            EXPECT(next_value<int>(d) == expected);
        EXPECT(d.next_result()->status() == dole::Status::dropped);
        EXPECT(next_value<int>(d) == 10);
    }
}

} // namespace

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    EXPECT(throws(dole::Status::argument, "schedule", [] {
        dole::Distributor{MPI_COMM_WORLD, "shedule=static"};
    }));
    dole::Distributor d{MPI_COMM_WORLD, "manager=1, order=insertion"};
    loops(d);
    d.set_options("on_error=continue");
    tasks(d);
    computations(d);
    d.close();
    MPI_Finalize();
}
