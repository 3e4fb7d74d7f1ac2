/* The MPI whose header this build saw, for flavor.rs. */
#include <mpi.h>

#define TEXT(number) #number
#define VERSION(major, minor, release) TEXT(major) "." TEXT(minor) "." TEXT(release)

const char *flavor_built_with(void) {
#if defined(OPEN_MPI)
    return "Open MPI " VERSION(OMPI_MAJOR_VERSION, OMPI_MINOR_VERSION, OMPI_RELEASE_VERSION);
#elif defined(MPICH_VERSION)
    return "MPICH " MPICH_VERSION;
#else
    return "an MPI of no known family";
#endif
}
