// Runs the C++ cases, and checks what happens before MPI_Init and after MPI_Finalize.
#include "expect.hpp"

std::vector<check_case> loop_cases(), output_cases(), owned_cases(), lifetime_cases(), task_cases(),
    computation_cases();

/// Calls of operator new on this thread. The library's own memory does not come from there.
thread_local int64_t allocations = 0;
/// The call with this number fails.
thread_local int64_t failing_allocation = 0;

void *operator new(std::size_t size) {
    void *memory = ++allocations == failing_allocation ? nullptr : malloc(size == 0 ? 1 : size);
    return memory ? memory : throw std::bad_alloc();
}
void operator delete(void *memory) noexcept { free(memory); }
void operator delete(void *memory, std::size_t) noexcept { free(memory); }

int main(int argc, char **argv) {
    CHECK_THROWS(Status::state, "MPI_Init", dole::Distributor{MPI_COMM_WORLD});
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);

    std::vector<check_case> cases;
    for (const auto &group : {loop_cases(), output_cases(), owned_cases(), lifetime_cases(),
                              task_cases(), computation_cases()})
        cases.insert(cases.end(), group.begin(), group.end());
    check_run(argc, argv, cases.data(), cases.size());

    static dole::Distributor outlives_main{MPI_COMM_WORLD};
    dole::Distributor outlives_mpi{MPI_COMM_WORLD}, closed_late{MPI_COMM_WORLD};
    MPI_Finalize();
    CHECK_THROWS(Status::state, "MPI_Finalize", outlives_mpi.for_each(0, 1, [](int64_t) {}));
    CHECK_THROWS(Status::state, "MPI_Finalize", closed_late.close());
    CHECK_THROWS(Status::state, "MPI_Finalize", dole::Distributor{MPI_COMM_WORLD});
    try {
        const dole::Distributor unwinds = std::move(outlives_mpi);
        throw std::logic_error("after MPI_Finalize");
    } catch (const std::logic_error &) {
        return 0;
    }
}
