/* Preloaded by scripts/launch into MPICH jobs that run over TCP.
 *
 * In MPI_Finalize, MPICH closes its UCX endpoints, which takes an answer from each peer, and then
 * waits at the launcher's barrier, where it answers nobody. So the slower rank can wait for ever,
 * in any MPI program. Here an endpoint counts as closed at once, and UCX frees it with its worker
 * after that barrier. The rest of MPI_Finalize runs, and the exit status is the program's own. */
#include <stddef.h>

void *ucp_disconnect_nb(void *endpoint) {
    (void)endpoint;
    return NULL; /* UCS_OK */
}
