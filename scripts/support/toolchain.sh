# shellcheck shell=bash
# Sourced by scripts/test-conda. `use_toolchain NAME` installs an MPI or a set of compilers under
# build/conda, exports what scripts/test needs to use it, and sets `family` for scripts/launch.
# `unfit` names the tests in which that MPI itself crashes, for want of memory.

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

# Flang cannot read the modules of an MPI that gfortran built, nor its flags. So this one has a
# module made from mpif.h, and ignores those flags.
flang_for_mpich() {
    mkdir -p "$prefix"
    cat >"$prefix/flang" <<'END'
#!/usr/bin/env bash
for word; do
    [[ $word == -fallow-* || $word == -ffile-prefix-map=* || $word == -fstack-* ]] ||
        words+=("$word")
done
exec flang-22 -I"${0%/*}" "${words[@]}"
END
    chmod +x "$prefix/flang"
    printf '%s\n' 'module mpi' "include 'mpif.h'" end >"$prefix/mpi.f90"
    flang-22 -fsyntax-only -w -I"$(pkg-config --variable=includedir mpich)" \
        -module-dir "$prefix" "$prefix/mpi.f90"
}

# shellcheck disable=SC2034 # for the script that sources this
use_toolchain() {
    local prefix=$PWD/build/conda/$1
    family=mpich unfit='^$'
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
        unfit='^limits_caps/2$'
        ;;
    intel) # Intel's own packages are on PyPI. They use this machine's compilers.
        from_conda pip
        [[ -x $MPICC ]] || "$prefix/bin/pip" install --quiet impi-devel==2021.18.1
        # Its wrapper looks for gfortran's modules one folder too high.
        ln -sfn mpi/gfortran "$prefix/include/gfortran"
        export I_MPI_ROOT=$prefix FI_PROVIDER_PATH=$prefix/lib I_MPI_PIN=off
        export IPATH_NO_BACKTRACE=1 # or libpsm_infinipath, if it is loaded, exits on SIGTERM
        unfit='^limits_caps/2$|^core_small_shm/'
        ;;
    llvm) # Debian's, with its MPICH.
        require_build "${MPICH[@]}" clang-22 flang-22 libomp-22-dev
        flang_for_mpich
        export MPICC=mpicc.mpich CC=clang-22 CXX=clang++-22 FC=$prefix/flang MPICH_FC=$prefix/flang
        ;;
    esac
}
