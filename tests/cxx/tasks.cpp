// Typed tasks and rules from C++.
#include "expect.hpp"

struct Mesh {
    std::string name;
    std::vector<double> nodes;
    bool operator==(const Mesh &other) const { return name == other.name && nodes == other.nodes; }
};

template <> struct dole::Codec<Mesh> {
    static void write(dole::Writer &out, const Mesh &mesh) {
        out.write(mesh.name);
        out.write(mesh.nodes);
    }
    static Mesh read(dole::Reader &in) {
        return {in.read<std::string>(), in.read<std::vector<double>>()};
    }
};

/// Writes as many bytes as it is told to, and always reads four.
struct Lopsided {
    std::size_t written;
};

template <> struct dole::Codec<Lopsided> {
    static void write(dole::Writer &out, const Lopsided &value) {
        out.write_bytes("12345678", value.written);
    }
    static Lopsided read(dole::Reader &in) { return in.read<std::int32_t>(), Lopsided{4}; }
};

namespace {

template <class T> void check_round_trip(dole::Distributor &d, std::initializer_list<T> values) {
    const auto echo = d.kind(typeid(T).name(), [](const T &value) { return value; });
    for (const T &value : values)
        check_gives(d, value, dole::constrain(echo, dole::on_rank(last_rank())), value);
}

void values_arrive_whole() {
    dole::Distributor d{MPI_COMM_WORLD};
    // With its length, the first of these fills the encoder's room on the stack exactly.
    check_round_trip<std::string>(d, {std::string(504, 'a'), std::string(505, 'b'), "",
                                      std::string("a\0b", 3), std::string(1 << 20, 'c')});
    using Nested = std::tuple<std::vector<Mesh>, std::optional<std::string>,
                              std::pair<std::vector<bool>, char>>;
    check_round_trip<Nested>(
        d, {Nested{},
            Nested{{{"", {}}, {"wing", std::vector(999, 0.5)}}, "", {{true, false, true}, 'x'}}});
}

void callbacks_of_every_shape_run() {
    dole::Distributor d{MPI_COMM_WORLD};
    check_gives(d, 2, d.kind("function", plus_one), 1);
    check_gives(d, 5,
                d.kind("move only", [p = std::make_unique<int>(5)]() noexcept { return *p; }));
    const auto label = [](const dole::Task &task, std::string &&text, long &n) mutable {
        return text + std::to_string(n + task.index());
    };
    auto callable = label;
    check_gives(d, std::string("n=6"), d.kind("several", callable), "n=", 7);

    // A plain struct is the same bytes that a C program would insert and read.
    const auto kind = d.kind("from C", plus_one);
    const int input = 41;
    if (d.is_manager())
        CHECK_OK(dole_insert(d.native_handle(), kind.native_handle(), &input, sizeof input, NULL));
    d.finish();
    if (d.is_manager())
        CHECK_EQ(*static_cast<const int *>(dole_next_result(d.native_handle())->bytes), 42);
}

void plain_tasks_allocate_nothing() {
    struct Point {
        double x[100];
    };
    dole::Distributor d{MPI_COMM_WORLD};
    const auto norm = d.kind("norm", [](const Point &p) { return p.x[99]; });
    const auto add = d.kind("add", [](double a, int b) { return a + b; });
    Point point{};
    point.x[99] = 2;
    const int64_t before = allocations;
    CHECK_GE(before, 1);
    for (int i = 0; d.is_manager() && i < 500; ++i) {
        d.insert(norm, point);
        d.insert_with({dole::priority(1)}, add, 1.0, 2);
    }
    d.finish();
    double total = 0;
    for (const dole::Result &result : d.results()) {
        CHECK_EQ(result.is(norm), result.id() % 2 == 0);
        total += result.value<double>();
    }
    CHECK_EQ(allocations, before);
    CHECK_EQ(total, d.is_manager() ? 2500 : 0);
}

void results_come_as_they_are_asked_for() {
    dole::Distributor d{MPI_COMM_WORLD, "order=insertion"};
    const auto next = d.kind("next", plus_one);
    const auto size = d.kind("size", [](const std::string &text) { return int(text.size()); });
    if (d.is_manager()) {
        CHECK_EQ(d.insert_many(next, {0, 1, 2}), 0);
        CHECK_EQ(d.insert_many(size, {"four", "fives"}), 3);
        d.insert_many(size, {});
        d.run(1, std::chrono::milliseconds(0));
        d.run(5);
        for (const dole::Result &result : d.results()) {
            CHECK_EQ(result.value<int>(), result.id() + 1);
            if (result.id() == 2)
                break;
        }
        CHECK_EQ(d.outstanding(), 2);
        CHECK_EQ(d.next_result()->value<int>(), 4);
        CHECK_EQ(d.next_result()->value<int>(), 5);
        CHECK(!d.next_result());
    }
    d.finish();
}

void a_failed_task_has_a_code_and_a_text() {
    dole::Distributor d{MPI_COMM_WORLD, "on_error=continue, order=insertion, retries=1"};
    const auto fails = d.kind("fails", [](int code) { throw dole::Failure(code, "diverged"); });
    const auto flaky = d.kind("flaky", [tries = 0]() mutable {
        return ++tries == 1 ? throw std::runtime_error("first try") : tries;
    });
    if (d.is_manager()) {
        const dole::Id failed = d.insert_with(dole::on_rank(last_rank()), fails, 7);
        d.cancel(d.insert_with(dole::after(d.insert_with(dole::after(failed), flaky)), flaky));
        d.insert_with(dole::on_rank(0),
                      flaky); // Or its last attempt would be another rank's first.
    }
    CHECK_ALL_THROW(Status::task, "diverged", d.finish());
    if (!d.is_manager())
        return;
    const dole::Result failed = *d.next_result();
    CHECK(failed.status() == Status::task && !failed.ok() && failed.message() == "diverged");
    CHECK_EQ(failed.code(), 7);
    CHECK_EQ(failed.rank(), last_rank());
    CHECK_THROWS(Status::task, "diverged", failed.value<void>());
    CHECK_THROWS(Status::cancelled, "task 1", d.next_result()->value<int>());
    CHECK(d.next_result()->status() == Status::cancelled);
    CHECK_EQ(d.next_result()->value<int>(), 2);
}

void a_running_task_hears_of_its_cancellation() {
    if (check_ranks() == 1)
        return;
    dole::Distributor d{MPI_COMM_WORLD};
    const auto waits = d.kind("waits", [](dole::Task &task) {
        MPI_Send(nullptr, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        while (!task.cancelled())
            check_sleep(1e-3);
        throw std::runtime_error("gave up");
    });
    if (d.is_manager()) {
        const dole::Id id = d.insert_with(dole::on_rank(1), waits);
        MPI_Request started;
        MPI_Irecv(nullptr, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &started);
        for (int done = 0; !done; MPI_Test(&started, &done, MPI_STATUS_IGNORE))
            d.run(1, std::chrono::milliseconds(1));
        d.cancel(id);
    }
    d.finish();
    if (d.is_manager())
        CHECK(d.next_result()->status() == Status::cancelled);
}

void inputs_pass_along_edges() {
    dole::Distributor d{MPI_COMM_WORLD, "order=insertion"};
    const auto word = d.kind("word", [](std::string text) { return text; });
    const auto join = d.kind("join", [](dole::Task &task) {
        std::string all;
        for (std::size_t n = 0; n < task.input_count(); ++n)
            all += task.input<std::string>(n);
        CHECK_THROWS(Status::argument, "", task.input<int>(task.input_count()));
        CHECK_THROWS(Status::argument, "do not hold the type", task.input<int>(0));
        return all;
    });
    // More rules than fit on the stack.
    std::string expected;
    std::vector<dole::Rule> rules;
    for (int i = 0; d.is_manager() && i < 40; ++i) {
        expected += std::to_string(i);
        rules.push_back(dole::input(d.insert(word, std::to_string(i))));
    }
    if (d.is_manager())
        d.insert_with(rules, join);
    d.finish();
    std::string last;
    for (const dole::Result &result : d.results())
        last = result.value<std::string>();
    CHECK(last == expected);
}

void rules_keep_tasks_apart() {
    using Span = std::pair<double, double>;
    dole::Distributor d{MPI_COMM_WORLD, "order=insertion"};
    const auto nap = d.kind("nap", [] {
        const double start = check_now();
        check_sleep(5e-3);
        return Span{start, check_now()};
    });
    const dole::Serializer table = d.serializer(dole::unlimited), turn = d.serializer();
    if (d.is_manager()) {
        d.insert_with(dole::not_with(d.insert(nap)), nap);
        d.insert_with(dole::shared(table), nap);
        d.insert_with(dole::exclusive(table), nap);
        d.insert_with(dole::in_order(turn), nap);
        d.insert_with({dole::in_order(turn), dole::priority(9)}, nap);
    }
    d.finish();
    while (const auto result = d.next_result()) {
        const bool ordered = result->id() == 4;
        const Span a = result->value<Span>(), b = d.next_result()->value<Span>();
        CHECK(a.second <= b.first || (!ordered && b.second <= a.first));
    }
}

void a_task_may_span_ranks() {
    dole::Distributor d{MPI_COMM_WORLD};
    const auto count = d.kind("count", [](dole::Task &task, int each) {
        MPI_Allreduce(MPI_IN_PLACE, &each, 1, MPI_INT, MPI_SUM, task.comm());
        return each;
    });
    const auto last_throws = d.kind("last throws", [] {
        if (on_last_rank())
            throw std::runtime_error("one member");
    });
    const dole::Rule everyone = dole::ranks(check_ranks());
    check_gives(d, 10, count, 10);
    check_gives(d, 10 * check_ranks(), dole::constrain(count, everyone), 10);
    check_fails(d, "one member", dole::constrain(last_throws, everyone));
}

struct ThrowsWhenCopied {
    ThrowsWhenCopied() = default;
    ThrowsWhenCopied(const ThrowsWhenCopied &) {
        if (on_last_rank())
            throw std::bad_alloc();
    }
    void operator()() const {}
};

void misuse_changes_nothing() {
    dole::Distributor d{MPI_COMM_WORLD}, other{MPI_COMM_WORLD};
    const auto next = d.kind("next", plus_one), strangers = other.kind("next", plus_one);
    const dole::Serializer lock = d.serializer(), strangers_lock = other.serializer();
    CHECK_ALL_THROW(Status::memory, "allocate", d.kind("copy", ThrowsWhenCopied()));
    CHECK_ALL_THROW(Status::argument, "null", d.kind("null", on_last_rank() ? nullptr : &plus_one));
    CHECK_ALL_THROW(Status::argument, "name", d.kind(nullptr, plus_one));
    CHECK_THROWS(Status::argument, "place", d.serializer(0));
    CHECK_THROWS(Status::argument, "empty", d.insert(dole::Kind<int(int)>(), 1));
    CHECK_THROWS(Status::argument, "another distributor", d.insert(strangers, 1));
    CHECK_THROWS(Status::argument, "another distributor", d.insert_many(strangers, {1}));
    CHECK_THROWS(Status::argument, "another distributor",
                 d.insert_with({dole::shared(lock), dole::shared(strangers_lock)}, next, 1));
    if (d.is_manager()) {
        CHECK_THROWS(Status::argument, "", d.insert_with(dole::after(5), next, 1));
        CHECK_THROWS(Status::argument, "", d.insert_with(dole::on_rank(check_ranks()), next, 1));
        CHECK_THROWS(Status::argument, "", d.insert_with(dole::ranks(check_ranks() + 1), next, 1));
        CHECK_THROWS(Status::argument, "", d.cancel(5));
    } else {
        CHECK_THROWS(Status::state, "manager", d.insert(next, 1));
        CHECK_THROWS(Status::state, "manager", d.insert_with({}, next, 1));
        CHECK_THROWS(Status::state, "manager", d.insert_many(next, {1}));
        CHECK_THROWS(Status::state, "manager", d.run());
        CHECK_THROWS(Status::state, "manager", d.cancel(0));
    }
    CHECK_EQ(d.outstanding(), 0);
    check_fails(d, "callback", d.kind("inserts", [&] { d.insert(next, 1); }));
    check_fails(d, "callback", d.kind("closes", [&] { d.close(); }));
    check_gives(d, 2, next, 1);
}

void results_are_not_misread() {
    dole::Distributor d{MPI_COMM_WORLD};
    const auto next = d.kind("next", plus_one);
    const auto one = d.kind("one", [](Lopsided) {});
    const auto several = d.kind("several", [](const std::vector<Lopsided> &) {});
    check_fails(d, "do not hold the type", one, Lopsided{3});
    check_fails(d, "do not hold the type", one, Lopsided{5});
    CHECK_THROWS(Status::argument, "no bytes", d.insert(several, {Lopsided{0}}));

    if (d.is_manager())
        d.insert_many(next, {1, 2});
    d.finish();
    const auto first = d.next_result(), second = d.next_result();
    if (d.is_manager()) {
        CHECK_THROWS(Status::state, "gone", first->value<int>());
        CHECK_THROWS(Status::state, "gone", first->message());
        CHECK_THROWS(Status::argument, "not of the type", second->value<float>());
    }
    d.close();
    if (second)
        CHECK_THROWS(Status::state, "gone", second->value<int>());
}

void an_input_can_be_read_where_it_lies() {
    using Table = std::array<double, 100>;
    dole::Distributor d{MPI_COMM_WORLD};
    const auto vector = d.kind("vector", [] { return std::vector<double>(1 << 17, 0.5); });
    const auto text = d.kind("text", [] { return std::string("unmoved"); });
    const auto table = d.kind("table", [] { return Table{1, 2, 3}; });
    const auto many = dole::bulk(d.kind("index", [](dole::Task &task) { return task.index(); }), 4);
    const auto look = d.kind("look", [](dole::Task &task) {
        const int64_t before = allocations;
        const dole::Span<const double> values = task.input_view<std::vector<double>>(0);
        CHECK(values.size() == 1 << 17 && values[values.size() - 1] == 0.5);
        CHECK(task.input_view<std::string>(1) == "unmoved");
        const void *bytes = nullptr;
        CHECK_OK(dole_task_input(task.native_handle(), 2, &bytes, nullptr));
        CHECK(&task.input_view<Table>(2) == bytes && task.input_view<Table>(2)[2] == 3);
        CHECK_EQ(task.input_view<dole::Many<int64_t>>(3)[3], 3);
        CHECK_EQ(allocations, before);
        CHECK_THROWS(Status::argument, "do not hold", task.input_view<double>(2));
        CHECK_THROWS(Status::argument, "do not hold", task.input_view<std::vector<int>>(1));
        CHECK_THROWS(Status::argument, "do not hold", task.input_view<std::vector<double>>(3));
        CHECK_THROWS(Status::argument, "no input 4", task.input_view<Table>(4));
    });
    if (d.is_manager()) {
        const std::vector rules{dole::input(d.insert(vector)), dole::input(d.insert(text)),
                                dole::input(d.insert(table)), dole::input(d.insert(many))};
        for (int reader = 0; reader < 8; ++reader)
            d.insert_with(rules, look);
    }
    d.finish();
    int succeeded = 0;
    for (const dole::Result &result : d.results())
        succeeded += result.ok() && result.is(look);
    CHECK_EQ(check_sum(succeeded), 8);
}

} // namespace

std::vector<check_case> task_cases() {
    return {CHECK_CASE(an_input_can_be_read_where_it_lies),
            CHECK_CASE(values_arrive_whole),
            CHECK_CASE(callbacks_of_every_shape_run),
            CHECK_CASE(plain_tasks_allocate_nothing),
            CHECK_CASE(results_come_as_they_are_asked_for),
            CHECK_CASE(a_failed_task_has_a_code_and_a_text),
            CHECK_CASE(a_running_task_hears_of_its_cancellation),
            CHECK_CASE(inputs_pass_along_edges),
            CHECK_CASE(rules_keep_tasks_apart),
            CHECK_CASE(a_task_may_span_ranks),
            CHECK_CASE(misuse_changes_nothing),
            CHECK_CASE(results_are_not_misread)};
}
