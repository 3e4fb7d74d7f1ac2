/* An object made by a call that is missing here shows when it is freed, as a negative count. */
#include "census.h"

#include <mpi.h>

census alive;

#define MAKES(sort, is_made, name, parameters, arguments)                                          \
    int MPI_##name parameters {                                                                    \
        int status = PMPI_##name arguments;                                                        \
        alive.sort += status == MPI_SUCCESS && (is_made);                                          \
        return status;                                                                             \
    }
#define FREES(sort, name, type)                                                                    \
    int MPI_##name(type *object) {                                                                 \
        alive.sort--;                                                                              \
        return PMPI_##name(object);                                                                \
    }
#define COMMUNICATOR(...) MAKES(communicators, *out != MPI_COMM_NULL, __VA_ARGS__)
#define WINDOW(...) MAKES(windows, 1, __VA_ARGS__)
#define GROUP(...) MAKES(groups, 1, __VA_ARGS__)
#define REQUEST(...) MAKES(requests, 1, __VA_ARGS__)

/* clang-format off */
typedef MPI_Datatype T;
typedef MPI_Comm C;
typedef MPI_Request R;

COMMUNICATOR(Comm_dup, (C c, C *out), (c, out))
COMMUNICATOR(Comm_split, (C c, int colour, int key, C *out), (c, colour, key, out))
COMMUNICATOR(Comm_split_type, (C c, int type, int key, MPI_Info i, C *out), (c, type, key, i, out))
COMMUNICATOR(Comm_create_group, (C c, MPI_Group g, int tag, C *out), (c, g, tag, out))
FREES(communicators, Comm_free, C)

WINDOW(Win_allocate, (MPI_Aint size, int unit, MPI_Info i, C c, void *base, MPI_Win *out),
       (size, unit, i, c, base, out))
WINDOW(Win_allocate_shared, (MPI_Aint size, int unit, MPI_Info i, C c, void *base, MPI_Win *out),
       (size, unit, i, c, base, out))
FREES(windows, Win_free, MPI_Win)

GROUP(Comm_group, (C c, MPI_Group *out), (c, out))
GROUP(Group_incl, (MPI_Group g, int n, const int ranks[], MPI_Group *out), (g, n, ranks, out))
FREES(groups, Group_free, MPI_Group)

MAKES(infos, 1, Info_create, (MPI_Info *out), (out))
FREES(infos, Info_free, MPI_Info)

REQUEST(Isend, (const void *b, int n, T t, int to, int tag, C c, R *r), (b, n, t, to, tag, c, r))
REQUEST(Issend, (const void *b, int n, T t, int to, int tag, C c, R *r), (b, n, t, to, tag, c, r))
REQUEST(Irecv, (void *b, int n, T t, int from, int tag, C c, R *r), (b, n, t, from, tag, c, r))
REQUEST(Ibarrier, (C c, R *r), (c, r))
REQUEST(Ibcast, (void *b, int n, T t, int root, C c, R *r), (b, n, t, root, c, r))
REQUEST(Iallreduce, (const void *in, void *out, int n, T t, MPI_Op op, C c, R *r),
        (in, out, n, t, op, c, r))
REQUEST(Ireduce, (const void *in, void *out, int n, T t, MPI_Op op, int root, C c, R *r),
        (in, out, n, t, op, root, c, r))
REQUEST(Igather, (const void *in, int n, T t, void *out, int m, T u, int root, C c, R *r),
        (in, n, t, out, m, u, root, c, r))
REQUEST(Iscatter, (const void *in, int n, T t, void *out, int m, T u, int root, C c, R *r),
        (in, n, t, out, m, u, root, c, r))
FREES(requests, Request_free, R)
/* clang-format on */

int MPI_Test(MPI_Request *request, int *done, MPI_Status *status) {
    int was_active = *request != MPI_REQUEST_NULL, result = PMPI_Test(request, done, status);
    alive.requests -= was_active && *request == MPI_REQUEST_NULL;
    return result;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    alive.requests -= *request != MPI_REQUEST_NULL;
    return PMPI_Wait(request, status);
}
