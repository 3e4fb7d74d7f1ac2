// Computations, pipelines and streams from C++: the types that they have, and the values.
#include "expect.hpp"

namespace {

using dole::Kind;
using dole::Many;
using dole::Maybe;
using Ints = std::vector<int>;

int fail(int x) { throw dole::Failure(x, "refused"); }
std::string spell(int x) { return std::to_string(x); }
std::optional<int> if_even(int x) { return x % 2 == 0 ? std::optional(x) : std::nullopt; }
int plus_index(dole::Task &task, int x) { return x + int(task.index()); }
void ignore(int) {}

int sum(const Many<int> &terms) {
    int total = 0;
    for (int term : terms)
        total += term;
    return total;
}

/// A distributor with small kinds to compose.
struct Kit {
    dole::Distributor d{MPI_COMM_WORLD, "order=insertion"};
    Kind<int(int)> next = d.kind("next", plus_one), fails = d.kind("fails", fail);
    Kind<int(int)> indexed = d.kind("indexed", plus_index);
    Kind<std::string(int)> spelt = d.kind("spelt", spell);
    Kind<Maybe<int>(int)> even = d.kind("even", if_even);
    Kind<void(int)> sink = d.kind("sink", ignore);
    Kind<int(Many<int>)> total = d.kind("total", sum);

    /// Collective. Finishes, and checks the values of what was not dropped.
    void check_yields(const Ints &expected) {
        d.finish();
        Ints values;
        for (const dole::Result &result : d.results())
            if (result.status() != Status::dropped)
                values.push_back(result.value<int>());
        CHECK(!d.is_manager() || values == expected);
    }
};

void steps_and_forks_carry_their_types() {
    Kit kit;
    const auto merge =
        kit.d.kind("merge", [](const std::string &left, int middle, std::string right) {
            return left + "," + spell(middle) + "," + right;
        });
    const Kind<std::string(int)> whole =
        kit.next | dole::when_all(kit.spelt, kit.next, kit.sink, kit.next | kit.spelt) | merge;
    check_gives(kit.d, std::string("9,10,10"), whole, 8);
    check_gives(kit.d, 2, dole::when_all(kit.sink, kit.next), 1);

    const Kind<Maybe<int>(int)> filtered = kit.even | kit.next;
    if (kit.d.is_manager())
        kit.d.insert_many(filtered, {1, 2, 3, 4});
    kit.check_yields({3, 5});
}

void parts_of_varying_length_stay_apart() {
    Kit kit;
    const Kind<Many<int>(int)> three = dole::bulk(kit.indexed, 3);
    check_gives(kit.d, Many<int>{5, 6, 7}, three, 5);
    check_gives(kit.d, Many<int>{}, dole::bulk(kit.indexed, 0), 5);
    check_gives(kit.d, Many<int>{6}, dole::bulk(kit.indexed | kit.even, 3), 5);
    check_gives(kit.d, Many<int>{}, dole::bulk(kit.even, 1), 5);
    check_gives(kit.d, 36, dole::bulk(three, 2) | kit.total, 5);
    check_gives(kit.d, 7, three | kit.d.kind("last", [](const Ints &all) { return all.back(); }),
                5);

    using Fields = std::tuple<Ints, std::optional<int>, Ints, std::optional<int>>;
    const Kind<Fields(int)> mixed =
        dole::when_all(three, kit.even, kit.even | three, kit.even | kit.sink, kit.next | kit.even);
    check_gives(kit.d, Fields{{1, 2, 3}, {}, {}, 2}, mixed, 1);
    check_gives(kit.d, Fields{{2, 3, 4}, 2, {2, 3, 4}, {}}, mixed, 2);
}

void errors_skip_recover_and_lose_races() {
    Kit kit;
    const auto handler =
        kit.d.kind("handler", [](dole::Task &task, int x) { return 100 * task.error() + x; });
    check_fails(kit.d, "refused", kit.fails | kit.next, 1);
    check_fails(kit.d, "refused", dole::when_all(kit.next, kit.fails), 1);
    check_gives(kit.d, 403, dole::upon_error(kit.next | kit.fails, handler), 3);
    check_gives(kit.d, 4, dole::upon_error(kit.next, handler), 3);
    const Kind<Maybe<int>(int)> race = dole::when_any(kit.fails, kit.even, kit.next);
    check_gives(kit.d, 4, race, 3);
}

void parents_gather_their_children() {
    Kit kit;
    Kind<int(int)> fibonacci;
    fibonacci = kit.d.kind("fibonacci", [&](dole::Parent<int> &parent, int n) {
        if (n < 2)
            return parent.give(n);
        parent.spawn(fibonacci, n - 1);
        parent.spawn(fibonacci, n - 2);
    }) | kit.total;
    check_gives(kit.d, 55, fibonacci, 10);

    const auto length = kit.d.kind(
        "length", [](dole::Task &task) { return int(task.input<std::string>(0).size()); });
    const auto graph = kit.d.kind("graph", [&](dole::Parent<int> &parent, bool connect) {
        parent.give(-1);
        const dole::Id text = parent.spawn_input({}, kit.spelt, 12345);
        if (connect)
            parent.spawn_with({dole::input(text), dole::after(parent.spawn(kit.sink, 0))}, length);
        parent.give(-2);
    });
    check_gives(kit.d, Many<int>{-1, -2, 5}, graph, true);
    check_fails(kit.d, "no sibling takes", graph, false);

    const auto lone =
        kit.d.kind("lone", [&](dole::Parent<int> &parent) { parent.spawn(kit.even, 1); });
    check_gives(kit.d, Many<int>{}, lone);
    const Kind<void()> fails_below =
        kit.d.kind("void", [&, child = kit.fails | kit.sink](dole::Parent<void> &parent) {
            parent.spawn(child, 1);
        });
    check_fails(kit.d, "refused", fails_below);
}

void tail_calls_branch_and_loop() {
    Kit kit;
    Kind<int(int, int)> collatz;
    collatz = kit.d.kind("collatz", [&](dole::Task &task, int n, int steps) -> dole::Next<int> {
        if (n == 1)
            return steps;
        return task.tail_call(collatz, n % 2 == 0 ? n / 2 : 3 * n + 1, steps + 1);
    });
    check_gives(kit.d, 111, collatz, 27, 0);

    const auto branch =
        kit.d.kind("branch", [&](dole::Task &task, int x) -> dole::Next<Maybe<int>> {
            if (x == 0)
                return std::nullopt;
            if (x == 1)
                return -1;
            return task.tail_call(kit.next, x);
        });
    if (kit.d.is_manager())
        kit.d.insert_many(branch, {0, 1, 2});
    kit.check_yields({-1, 3});

    const auto forgets = kit.d.kind("forgets", [&](dole::Task &task) -> dole::Next<void> {
        (void)task.tail_call(kit.sink, 1);
        return {};
    });
    check_fails(kit.d, "did not return it", forgets);
}

void bad_compositions_are_refused() {
    Kit kit, other;
    const Kind<int(int)> empty;
    CHECK_THROWS(Status::argument, "empty", empty | kit.next);
    CHECK_THROWS(Status::argument, "empty", dole::stage::serial(empty));
    CHECK_THROWS(Status::argument, "another", kit.next | other.next);
    CHECK_THROWS(Status::argument, "another", dole::when_all(kit.next, other.next));
    CHECK_THROWS(Status::argument, "another", dole::when_any(kit.next, other.next));
    CHECK_THROWS(Status::argument, "another", dole::upon_error(kit.next, other.next));
    CHECK_THROWS(Status::argument, "another",
                 dole::constrain(kit.next, dole::shared(other.d.serializer())));
    CHECK_THROWS(Status::argument, "", dole::bulk(kit.next, -1));
    CHECK_THROWS(Status::argument, "", dole::constrain(kit.next, dole::after(0)));
    CHECK_THROWS(Status::argument, "", dole::pipeline(0, kit.next));
    check_fails(kit.d, "empty",
                kit.d.kind("orphan", [&](dole::Parent<int> &parent) { parent.spawn(empty, 1); }));
}

void nested_rules_can_deadlock() {
    Kit kit;
    const dole::Rule lock = dole::exclusive(kit.d.serializer());
    const auto stuck = dole::constrain(kit.next | dole::constrain(kit.next, lock), lock);
    if (kit.d.is_manager())
        kit.d.insert(stuck, 1);
    CHECK_ALL_THROW(Status::deadlock, "next", kit.d.finish());
}

int nap(int x) { return check_sleep(x % 3 == 0 ? 4e-3 : 0), x; }

void a_pipeline_keeps_its_order_and_its_bound() {
    Kit kit;
    int in_flight = 0, most_in_flight = 0;
    Ints written;
    const auto read = kit.d.kind("read", [&](int x) {
        most_in_flight = std::max(most_in_flight, ++in_flight);
        return x;
    });
    const auto write = kit.d.kind("write", [&](int x) {
        --in_flight;
        written.push_back(x);
        return x;
    });
    const auto line = dole::pipeline(3, dole::stage::serial(read, last_rank()),
                                     dole::stage::parallel(kit.d.kind("nap", nap), 2),
                                     dole::stage::in_order(write, last_rank()));
    const Ints items{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
    if (kit.d.is_manager())
        kit.d.insert_many(line, items);
    kit.check_yields(items);
    CHECK(written == (on_last_rank() ? items : Ints{}));
    CHECK_LE(most_in_flight, 3);
}

void streams_filter_merge_split_and_scan() {
    namespace stream = dole::stream;
    Kit kit;
    const auto positive = stream::filter(kit.d, "positive", [](int x) { return x > 0; });
    const auto parse =
        stream::map(kit.d, "parse", [](std::string text) { return std::stoi(text); });
    const auto digits = stream::scan(
        kit.d, "digits", 0, [](int total, int x) { return 10 * total + x; }, last_rank());
    const auto [numbers, words] =
        stream::merge(stream::split(kit.sink, digits), kit.d.kind("nap", nap) | positive, parse);
    if (kit.d.is_manager()) {
        kit.d.insert(numbers, 3);
        kit.d.insert(words, "1");
        kit.d.insert(numbers, -9);
        kit.d.insert(numbers, 4);
        kit.d.insert(words, "2");
    }
    kit.check_yields({3, 31, 314, 3142});
}

} // namespace

std::vector<check_case> computation_cases() {
    return {CHECK_CASE(steps_and_forks_carry_their_types),
            CHECK_CASE(parts_of_varying_length_stay_apart),
            CHECK_CASE(errors_skip_recover_and_lose_races),
            CHECK_CASE(parents_gather_their_children),
            CHECK_CASE(tail_calls_branch_and_loop),
            CHECK_CASE(bad_compositions_are_refused),
            CHECK_CASE(nested_rules_can_deadlock),
            CHECK_CASE(a_pipeline_keeps_its_order_and_its_bound),
            CHECK_CASE(streams_filter_merge_split_and_scan)};
}
