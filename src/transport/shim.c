/* What only C can see: constants that mpi.h defines as macros, and the clock and sleep, which
 * come from SimGrid under SMPI. All that differs in a simulation is in this file. */
#define _POSIX_C_SOURCE 200809L
#define DOLE_SHIM /* for bench/smpi/mpi.h */
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include <mpi.h>
#ifdef SMPI_H
#include <simgrid/actor.h>
#include <simgrid/engine.h>
#endif

#pragma GCC visibility push(hidden)

MPI_Comm shim_comm_self(void) { return MPI_COMM_SELF; }

int shim_world_size(void) {
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}

/* MPI cannot be asked whether a session is open. But without MPI_Init, only a session can have made
 * a communicator that is not predefined. Open MPI 5 has sessions under MPI_VERSION 3. */
#if MPI_VERSION >= 4 || defined(MPI_SESSION_NULL)
#define HAS_SESSIONS true
#else
#define HAS_SESSIONS false
#endif

bool shim_may_be_of_a_session(MPI_Comm comm) {
    return HAS_SESSIONS && comm && comm != MPI_COMM_WORLD && comm != MPI_COMM_SELF &&
           comm != MPI_COMM_NULL;
}

bool shim_fortran_may_be_of_a_session(MPI_Fint handle) {
#ifdef OPEN_MPI
    /* Its MPI_Comm_f2c aborts until MPI starts. It numbers the world, self and null from 0. */
    return HAS_SESSIONS && handle > 2;
#else
    return HAS_SESSIONS && shim_may_be_of_a_session(MPI_Comm_f2c(handle));
#endif
}

/* Open MPI's MPI_COMM_NULL_COPY_FN is a symbol, and would keep a program that has the wrong MPI
 * from linking and being told so. */
static int copy_nothing(MPI_Comm comm, int key, void *state, void *from, void *to, int *copied) {
    (void)comm, (void)key, (void)state, (void)from, (void)to;
    *copied = 0;
    return MPI_SUCCESS;
}

int shim_on_finalize(MPI_Comm_delete_attr_function *hook) {
    int key;
    int code = MPI_Comm_create_keyval(copy_nothing, hook, &key, NULL);
    if (code != MPI_SUCCESS)
        return code;
    code = MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key); /* The attribute keeps it alive. */
    return code;
}

#ifndef SMPI_H

static uint64_t read_clock(clockid_t which) {
    struct timespec now;
    clock_gettime(which, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

uint64_t shim_now(void) { return read_clock(CLOCK_MONOTONIC); }
uint64_t shim_tick(void) { return read_clock(CLOCK_MONOTONIC_COARSE); }

void shim_sleep(uint64_t nanoseconds) {
    struct timespec span = {(time_t)(nanoseconds / 1000000000u), (long)(nanoseconds % 1000000000u)};
    nanosleep(&span, NULL);
}

/* One turn of a spinning wait. */
void shim_spin(void) {}

#else

uint64_t shim_now(void) { return (uint64_t)(simgrid_get_clock() * 1e9); }

/* As coarse as that of a Linux kernel at 250 Hz. */
uint64_t shim_tick(void) { return shim_now() / 4000000 * 4000000; }

void shim_sleep(uint64_t nanoseconds) { sg_actor_sleep_for((double)nanoseconds * 1e-9); }

/* Simulated time passes only in a sleep. */
void shim_spin(void) { shim_sleep(10000); }

/* SMPI gives a null handler where the default is in force, and then refuses to set it again. */
int MPI_Comm_get_errhandler(MPI_Comm comm, MPI_Errhandler *handler) {
    int code = PMPI_Comm_get_errhandler(comm, handler);
    if (code == MPI_SUCCESS && *handler == MPI_ERRHANDLER_NULL)
        *handler = MPI_ERRORS_ARE_FATAL;
    return code;
}

#endif

#pragma GCC visibility pop
