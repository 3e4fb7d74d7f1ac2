/* Counters that every rank sees at once, behind the back of MPI and of Dole. They let a test count
 * callbacks and order them without a clock. This works because all test hosts are one machine. */
#ifndef DOLE_TESTS_BOARD_H
#define DOLE_TESTS_BOARD_H

#include "check.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BOARD_SIZE = 1 << 17, BOARD_PATIENCE_SECONDS = 30 };

__attribute__((weak)) _Atomic int32_t *board;

static inline void board_open(void) {
    char path[] = "/tmp/dole-board-XXXXXX";
    size_t bytes = BOARD_SIZE * sizeof *board;
    if (check_rank() == 0) {
        int file = mkstemp(path);
        CHECK(file >= 0 && ftruncate(file, (off_t)bytes) == 0 && close(file) == 0);
    }
    check_broadcast(path, sizeof path, 0);
    int file = open(path, O_RDWR);
    board = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(board != MAP_FAILED && close(file) == 0);
    check_barrier();
    if (check_rank() == 0)
        unlink(path);
}

/* Collective. Sets every counter to zero. */
static inline void board_clear(void) {
    if (!board)
        board_open();
    check_barrier();
    if (check_rank() == 0)
        memset((void *)board, 0, BOARD_SIZE * sizeof *board);
    check_barrier();
}

/* Waits until a counter has reached `value`, and fails the test if it never does. */
#define BOARD_AWAIT(index, value) AWAIT(board[index] >= (value))

#define AWAIT(condition)                                                                           \
    for (double give_up = check_now() + BOARD_PATIENCE_SECONDS; !(condition); check_work(200e-6))  \
    (check_now() < give_up ? (void)0 : FAIL("%s never came true", #condition))

#endif
