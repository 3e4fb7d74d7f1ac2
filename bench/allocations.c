/* Counts heap allocations, Dole's and MPI's, while tasks stream through a warm distributor.
 * A program of its own, since it stands in front of glibc's allocator. */
#include "task_methods.h"

#include <errno.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static _Thread_local int64_t allocations;

void *malloc(size_t size) { return allocations++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return allocations++, __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return allocations++, __libc_realloc(old, size); }

int posix_memalign(void **out, size_t alignment, size_t size) {
    allocations++;
    *out = __libc_memalign(alignment, size);
    return *out ? 0 : ENOMEM;
}

static void steady(const void *unused) {
    (void)unused;
    batch b = open_batch((workload){sized(500000), 0, NULL, spin}, sizeof(record));
    attach(&b, NULL);
    int64_t before = allocations;
    dole_kind another;
    ok(dole_register(b.d, "a name to keep", run_task, &b, &another));
    require(allocations > before, "Dole's allocations are not being counted");

    dole_streamed_tasks(&b);
    before = allocations;
    dole_streamed_tasks(&b);
    figure(over_ranks(MPI_SUM, (double)(allocations - before)) / (double)b.load.count, "per_task");
    ok(dole_destroy(&b.d));
    close_batch(&b);
}

int main(int argc, char **argv) {
    const bench_case cases[] = {{"steady", steady, NULL}};
    return bench_main(argc, argv, cases, COUNT_OF(cases));
}
