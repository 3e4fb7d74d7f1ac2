/* Fills the rings, whatever room /dev/shm has. Run by the script small-shm. */
#include "core.h"

#include <sys/statvfs.h>

/* Takes all but `spare` bytes of /dev/shm, until the returned file is closed. */
static int crowd_shared_memory(off_t spare) {
    struct statvfs space;
    CHECK(statvfs("/dev/shm", &space) == 0);
    off_t room = (off_t)(space.f_bavail * space.f_frsize);
    CHECK_LE(room, 64 << 20); /* Never the machine's own. */
    int file = open("/dev/shm", O_TMPFILE | O_RDWR, 0600);
    CHECK(file >= 0 && (room <= spare || posix_fallocate(file, 0, room - spare) == 0));
    return file;
}

static void check_fills_rings(const char *options, off_t spare) {
    enum { SIZE = 3000, COUNT = 3000 };
    check_barrier();
    int ballast = check_rank() == 0 ? crowd_shared_memory(spare) : -1;
    check_barrier();
    dole_distributor *d = NULL;
    int status = dole_create(MPI_COMM_WORLD, options, &d);
    if (check_rank() == 0)
        printf("%lld KB free, '%s': %s\n", (long long)spare / 1024, options,
               status ? dole_last_error() : "runs");
    if (status == DOLE_OK) {
        check_works(d);
        dole_kind kind = enroll(d, echo, NULL);
        static char input[SIZE];
        for (uint64_t i = 0; dole_is_manager(d) && i < COUNT; i++) {
            fill_pattern(input, SIZE, i % 50);
            CHECK_OK(dole_insert(d, kind, input, SIZE, NULL));
        }
        CHECK_OK(dole_finish(d));
        for (const dole_result *r; (r = dole_next_result(d));)
            CHECK(has_pattern(r->bytes, SIZE, (uint64_t)r->id % 50));
        CHECK_OK(dole_for(d, 0, 1000000, mix_index, NULL, 8, NULL));
        destroy(d);
    } else {
        CHECK_ALL(status, DOLE_ERR_MEMORY, "shared memory");
        CHECK_LE(spare, 16 << 20);
    }
    check_barrier();
    if (ballast >= 0)
        close(ballast);
}

static void little_shared_memory_is_an_error_or_a_slower_path(void) {
    check_fills_rings("", 32 << 20);
    check_fills_rings("task_slots=10000", 16 << 20);
    check_fills_rings("", 2 << 20);
    check_fills_rings("ranks_per_host=2", 2 << 20);
    check_fills_rings("ranks_per_host=1, transport=rma", 2 << 20);
}

int main(int argc, char **argv) {
    const check_case cases[] = {CHECK_CASE(little_shared_memory_is_an_error_or_a_slower_path)};
    return CHECK_MAIN(argc, argv, cases);
}
