// Code that must not compile. check_refused.cmake expects one error for each "refused:" comment,
// with those words in it, and no other error. Each line uses types of its own, since a compiler
// reports a template's failure only once.
#include <dole.hpp>

#include <bitset>
#include <complex>
#include <map>

using dole::Kind;
using std::int64_t;

struct View {
    int size;
    const double *values;
};
struct Nested {
    double origin[3];
    View view;
};
struct Owning {
    std::vector<int> cells;
};
struct Trusted {
    const void *scratch;
};
template <> inline constexpr bool dole::is_plain<Trusted> = true;

struct Large {
    double cells[1000];
    std::array<std::pair<int, char>, 2> corners;
};
struct Mixed : Large {
    int flag : 1;
};
struct Dual {
    template <class T> Dual(T) {}
};
struct Assorted {
    Dual slope{0};
    std::complex<double> phase;
    std::chrono::seconds age;
    std::optional<int> limit;
    std::pair<int, double> best;
    std::bitset<9> mask;
    union {
        int whole;
        float real;
    };
    const char name[4];
};
static_assert(dole::is_plain<Large> && dole::is_plain<std::array<Trusted, 2>>);
static_assert(dole::is_plain<Mixed> && dole::is_plain<Assorted>);
static_assert(!dole::is_plain<Nested> && !dole::is_plain<std::pair<int, char *>>);
static_assert(!dole::is_plain<std::array<int *, 99>> && !dole::is_plain<std::tuple<int &>>);
static_assert(!dole::is_plain<std::reference_wrapper<int>>);

void loops(dole::Distributor &d) {
    // refused: loop's values travel as bytes
    d.map(0, 1, [](int64_t) { return std::string(); });
    // refused: loop's values travel as bytes
    d.map(0, 1, [](int64_t) { return "a pointer"; });
    // refused: loop's values travel as bytes
    d.reduce(
        0, 1, Owning{}, [](int64_t, Owning &) {}, [](Owning a, Owning) { return a; });
    // refused: loop's values travel as bytes
    (void)d.chunks(0, 1, static_cast<View *>(nullptr));
    // refused: identity's type is narrower
    d.reduce(0, 1, 0, [](int64_t) { return 0.5; });
    // refused: identity's type is narrower
    d.reduce(0, 1, 0, [](int64_t i) { return i; });
}

void owned_items(dole::Distributor &d, std::vector<int> &cells, std::vector<std::string> &names) {
    // refused: would change a copy
    d.balance(cells, [](int cell) { ++cell; });
    // refused: cannot also change its item
    d.balance(cells, [](int &cell) { return ++cell; });
    // refused: neither const nor a temporary
    d.balance(std::vector<long>(3), [](long &cell) { ++cell; });
    // refused: loop's values travel as bytes
    d.balance(cells, [](int) { return std::vector<int>(); });
    // refused: loop's values travel as bytes
    d.balance(dole::Span(&names, 1), [](std::vector<std::string> &) {});
}

void outputs(const std::vector<double> &fixed) {
    // refused: neither const nor a temporary
    (void)dole::gather(fixed);
    // refused: neither const nor a temporary
    (void)dole::combine(0.0);
}

void views(dole::Task &task) {
    // refused: read without a copy
    task.input_view<std::vector<std::string>>(0);
    // refused: aligned to 8 at most
    task.input_view<std::vector<long double>>(0);
}

void tasks(dole::Distributor &d) {
    // refused: cannot travel between ranks
    d.kind("owning", [](const Owning &) {});
    // refused: cannot travel between ranks
    d.kind("view", [] { return std::string_view(); });
    // refused: cannot travel between ranks
    d.kind("hidden pointer", [](const std::vector<Nested> &) {});
    // refused: cannot travel between ranks
    d.kind("map", [] { return std::map<int, int>(); });
    // refused: name the type of every parameter
    d.kind("generic", [](auto x) { return x; });
}

void computations(dole::Distributor &d, Kind<int(int)> whole, Kind<double(double)> real,
                  Kind<double(int)> widen) {
    // refused: b must take exactly the type that a gives
    whole | real;
    // refused: must take the same types
    dole::when_all(whole, real);
    // refused: must give the same type
    dole::when_any(whole, widen);
    // refused: must give the same type
    dole::upon_error(widen, whole);
    // refused: must give T, Many<T> or nothing
    d.kind("parent", [&](dole::Parent<int> &parent) { parent.spawn(real, 1.0); });
    // refused: a tail call must give the type
    d.kind("tail", [&](dole::Task &task) -> dole::Next<int> { return task.tail_call(real, 1.0); });
}
