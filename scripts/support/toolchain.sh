# shellcheck shell=bash
# Sourced by scripts/test-conda. `use_toolchain NAME` installs an MPI or a set of compilers under
# build/conda, exports what scripts/test needs to use it, and sets `family` for scripts/launch.

source scripts/support/require.sh

# from_conda PACKAGE...
from_conda() {
    if ! command -v micromamba >/dev/null; then
        echo "This needs micromamba on PATH: see https://mamba.readthedocs.io." >&2
        exit 1
    fi
    [[ -d $prefix/conda-meta ]] ||
        micromamba create --quiet --yes --prefix "$prefix" --override-channels \
            --channel conda-forge "$@"
    export PATH=$prefix/bin:$PATH MPICC=$prefix/bin/mpicc LDFLAGS=-Wl,-rpath,$prefix/lib
}

# shellcheck disable=SC2034 # for the script that sources this
use_toolchain() {
    local prefix=$PWD/build/conda/$1
    family=mpich
    export DOLE_BUILD_DIR=build/conda/$1.build
    export FI_PROVIDER=tcp FI_TCP_IFACE=lo # libfabric stays on loopback
    case $1 in
    openmpi | mpich)
        from_conda "$1=5" gcc gxx gfortran
        export FC=$prefix/bin/gfortran
        family=$1
        ;;
    mvapich)
        from_conda mvapich=4 gcc gxx gfortran
        # Over TCP, its UCX device fails in MPI_Init.
        export FC=$prefix/bin/gfortran MPIR_CVAR_CH4_NETMOD=ofi
        ;;
    intel) # Intel's own packages are on PyPI. They use this machine's compilers.
        from_conda pip
        [[ -x $MPICC ]] || "$prefix/bin/pip" install --quiet impi-devel==2021.18.1
        # Its wrapper looks for gfortran's modules one folder too high.
        ln -sfn mpi/gfortran "$prefix/include/gfortran"
        export I_MPI_ROOT=$prefix FI_PROVIDER_PATH=$prefix/lib I_MPI_PIN=off
        ;;
    llvm) # Debian's, with its MPICH. Flang cannot read that MPI's modules, so it gets its own.
        require_build "${MPICH[@]}" clang-22 flang-22 libomp-22-dev
        mkdir -p "$prefix"
        printf "module mpi\\ninclude 'mpif.h'\\nend module\\n" >"$prefix/mpi.f90"
        flang-22 -fsyntax-only -w "$(pkg-config --cflags-only-I mpich | xargs)" \
            -module-dir "$prefix" "$prefix/mpi.f90"
        export MPICC=mpicc.mpich CC=clang-22 CXX=clang++-22 FC="flang-22 -I$prefix"
        ;;
    esac
}
