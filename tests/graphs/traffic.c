#include "../core/core.h"

#include "traffic.h"

/* The board's last counters hold each host's kilobytes. */
enum { RECEIVED = BOARD_SIZE - 64, KILOBYTE = 1024 };

int64_t bytes_that_reached(int host) { return (int64_t)board[RECEIVED + host] * KILOBYTE; }

static void note(MPI_Group group, int peer, bool outwards, int count, MPI_Datatype type) {
    MPI_Group world;
    int size, other;
    MPI_Type_size(type, &size);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_translate_ranks(group, 1, &peer, world, &other);
    MPI_Group_free(&world);
    MPI_Group_free(&group);
    if (board && host_of(other) != host_of(check_rank()))
        board[RECEIVED + host_of(outwards ? other : check_rank())] +=
            (int32_t)((int64_t)count * size / KILOBYTE);
}

static MPI_Group of_communicator(MPI_Comm comm) {
    MPI_Group group;
    MPI_Comm_group(comm, &group);
    return group;
}

static MPI_Group of_window(MPI_Win window) {
    MPI_Group group;
    MPI_Win_get_group(window, &group);
    return group;
}

#define SEND(name)                                                                                 \
    int MPI_##name(const void *bytes, int count, MPI_Datatype type, int to, int tag,               \
                   MPI_Comm comm, MPI_Request *request) {                                          \
        note(of_communicator(comm), to, true, count, type);                                        \
        return PMPI_##name(bytes, count, type, to, tag, comm, request);                            \
    }
#define ACCESS(name, pointer, outwards)                                                            \
    int MPI_##name(pointer bytes, int count, MPI_Datatype type, int peer, MPI_Aint at,             \
                   int peer_count, MPI_Datatype peer_type, MPI_Win window) {                       \
        note(of_window(window), peer, outwards, count, type);                                      \
        return PMPI_##name(bytes, count, type, peer, at, peer_count, peer_type, window);           \
    }

SEND(Isend)
SEND(Issend)
ACCESS(Put, const void *, true)
ACCESS(Get, void *, false)
