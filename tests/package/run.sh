#!/usr/bin/env bash
# Usage: run.sh SETTINGS CASE    Runs one test_CASE below, in an empty folder outside the checkout.
set -euo pipefail
declare source_dir build_dir libdir cargo_mpi_dir mpi other_mpi mpicc mpicxx mpifc
# shellcheck source=/dev/null
source "$1"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$source_dir/tests/package/consumer" .
prefix=$scratch/prefix
export PKG_CONFIG_PATH=$prefix/$libdir/pkgconfig
declare -A family=([openmpi]='Open MPI' [mpich]=MPICH)

fail() { echo "FAILED: $*" >&2 && exit 1; }

# Does the file `output` match? CMake folds its messages, so spacing does not count.
said() { grep -qE "$1" <<<"$(tr -s ' \n' ' ' <output)" || fail "no '$1' in: $(cat output)"; }

# refused PATTERN COMMAND...
refused() {
    if "${@:2}" >output 2>&1; then fail "'${*:2}' succeeded"; fi
    said "$1"
}

# Every use of the package is thus also a test that it can be moved.
install_and_move() {
    cmake --install "${1:-$build_dir}" --prefix "$scratch/first" >/dev/null
    mv first "$prefix"
}

# run_programs FOLDER LANGUAGE...
run_programs() {
    local language linkage
    for language in "${@:2}"; do
        for linkage in shared static; do
            DOLE_TIMEOUT=60 "$source_dir/scripts/launch" "$mpi" 2 "$1/${language}_$linkage" >output
            said '^(sum 328350 on 2 ranks ){2}$'
            readelf --dynamic "$1/${language}_$linkage" >output
            if [[ $linkage == shared ]]; then
                said '\[libdole\.so\.1\]'
            elif grep -q libdole output; then
                fail "${language}_static needs the shared library"
            fi
        done
    done
}

# configure 'LANGUAGE...' [CMAKE_OPTION...]
configure() {
    rm -rf build
    cmake -S consumer -B build -DLANGUAGES="${1// /;}" -DCMAKE_PREFIX_PATH="$prefix" "${@:2}"
}

# consume 'LANGUAGE...' [CMAKE_OPTION...]
consume() {
    local languages
    read -ra languages <<<"$1"
    configure "$@"
    cmake --build build
    run_programs build "${languages[@]}"
}

# These cases are about finding the sources, not about the optimiser, which takes most of a build.
spare_the_optimiser() {
    mkdir .cargo
    printf '[profile.release%s]\nopt-level = 0\ndebug = false\n' "$1" >.cargo/config.toml
}

# The consumer names no MPI: the package must bring its own, whichever is the machine's default.
test_install() {
    prefix="$scratch/a prefix"
    install_and_move
    if grep -rIF -e "$scratch" -e "$source_dir/" -e "$build_dir/" "$prefix" | grep -vF "${mpicc%/*}"; then
        fail "the installed files name a folder that will not last"
    fi
    consume C
    consume Fortran
    consume 'CXX Fortran'
}

test_make() {
    install_and_move
    make -C consumer MPICC="$mpicc" MPICXX="$mpicxx" MPIFC="$mpifc"
    run_programs consumer C CXX Fortran
}

# The README's own lines, with a CMake that takes this for a system that keeps libraries in lib64.
test_readme() {
    local modules
    modules=$(sed -n 's/^CMAKE_ROOT:INTERNAL=//p' "$build_dir/CMakeCache.txt")/Modules
    sed -E 's,"/etc/[a-z]+[-_](version|release)","/nowhere",' "$modules/GNUInstallDirs.cmake" \
        >GNUInstallDirs.cmake
    # shellcheck disable=SC2317 # the README's lines call these
    {
        cmake() {
            [[ $1 != -B ]] || set -- "$@" -S "$source_dir" -DCMAKE_MODULE_PATH="$scratch" \
                -DMPI_C_COMPILER="$mpicc" -DDOLE_CARGO_TARGET_DIR="${cargo_mpi_dir%/*}" \
                -DDOLE_FORTRAN=OFF
            command cmake "$@"
        }
        mpicc() { command "$mpicc" "$@"; }
        mpiexec() { DOLE_TIMEOUT=60 "$source_dir/scripts/launch" "$mpi" "${@:2}" && touch ran; }
    }
    cmake -B system -DBUILD_TESTING=OFF -DCMAKE_INSTALL_PREFIX=/usr
    grep -q '^CMAKE_INSTALL_LIBDIR:.*=lib64$' system/CMakeCache.txt || fail "/usr does not get lib64"

    ln -s "$source_dir/c_examples" .
    # shellcheck disable=SC2016 # these are sed's
    eval "$(sed -n '/^cmake -B/,/^```/{ /^```/q; s/$HOME/$scratch/g; p }' "$source_dir/README.md")"
    [[ -e ran ]] || fail "the README's steps ran no program"
}

test_components() {
    install_and_move
    refused 'Fortran is missing.*enable_language\(Fortran\)' configure C -DCOMPONENTS=Fortran
    refused 'Python is missing.*C, CXX and Fortran' configure C -DCOMPONENTS=Python
    refused 'Fortran is missing: no MPI was found that works with' configure 'C Fortran' \
        -DMPI_C_COMPILER="$mpicc" -DMPI_Fortran_COMPILER=/bin/false
}

test_subdirectory() {
    local options=(-DDOLE_FOLDER="$source_dir" -DDOLE_CARGO_TARGET_DIR="${cargo_mpi_dir%/*}")
    consume Fortran "${options[@]}" -DMPI_Fortran_COMPILER="$mpifc"
    consume 'C CXX' "${options[@]}" -DMPI_C_COMPILER="$mpicc"
    [[ ! -e build/dole/tests ]] || fail "Dole's tests became part of the user's project"
}

test_git() {
    git init --quiet --initial-branch main repository
    (cd "$source_dir" && git ls-files -z | xargs -0 cp --parents --target-directory "$scratch/repository")
    git -C repository add --all
    git -C repository -c user.name=test -c user.email=test@localhost commit --quiet --message test

    # A copy of the dependencies that are built already. Dole itself is compiled from the clone.
    mkdir cargo
    cp -a "$cargo_mpi_dir" cargo
    spare_the_optimiser .package.dole
    consume 'C CXX Fortran' -DDOLE_URL="file://$scratch/repository" -DMPI_C_COMPILER="$mpicc" \
        -DDOLE_CARGO_TARGET_DIR="$scratch/cargo"
}

# Built with no crate cache, no network and no Fortran, so the consumer compiles the module.
test_tarball() {
    tar --extract --file "$("$source_dir/scripts/make-tarball" .)"
    spare_the_optimiser ''
    export CARGO_PROFILE_RELEASE_LTO=off
    cmake -S dole-*/ -B dole -DBUILD_TESTING=OFF -DDOLE_FORTRAN=OFF -DMPI_C_COMPILER="$mpicc"
    CARGO_HOME=$scratch/empty CARGO_NET_OFFLINE=true cmake --build dole
    install_and_move dole
    [[ ! -e dole/tests && ! -e $prefix/include/dole.mod ]] || fail "it built what was switched off"
    rm -rf dole dole-*
    consume 'C CXX Fortran'
}

configure_dole() { cmake -S "$source_dir" -B dole -DBUILD_TESTING=OFF -DDOLE_FORTRAN=OFF "$@"; }

test_missing_tools() {
    printf '#!/bin/sh\necho cargo 1.63.0\n' >old-cargo
    chmod +x old-cargo
    refused 'Dole needs MPI.*-DMPI_C_COMPILER' configure_dole -DMPI_C_COMPILER=/bin/false
    rm -r dole
    refused 'Dole needs Rust.*found no cargo.*rustup' \
        configure_dole -DMPI_C_COMPILER="$mpicc" -DDOLE_CARGO="$scratch/no-cargo"
    refused 'Dole needs Rust.*is 1.63.0.*rustup' configure_dole -DDOLE_CARGO="$scratch/old-cargo"
    LIBCLANG_PATH=$scratch refused 'Dole needs libclang.*libclang-dev' configure_dole -UDOLE_CARGO
}

test_change_of_mpi() {
    configure_dole -DMPI_C_COMPILER="$mpicc"
    configure_dole -DMPI_C_COMPILER="mpicc.$other_mpi"
    cp dole/dole.pc output
    said "built with ${family[$other_mpi]}"
    local folders=(dole/cargo/*)
    ((${#folders[@]} == 2)) || fail "two MPIs share cargo's folder: ${folders[*]}"
}

both_names="Dole was built with ${family[$mpi]}[^;]*, but [^;]*${family[$other_mpi]}"

test_wrong_mpi_at_configure() {
    install_and_move
    refused "$both_names" configure C -DMPI_C_COMPILER="mpicc.$other_mpi"
    refused "$both_names" configure CXX -DMPI_CXX_COMPILER="mpicxx.$other_mpi"
    # A compiler that cannot read the other MPI's files knows it only by its wrapper.
    refused "$both_names|${both_names%but *}but [^;]*another MPI [^;]*mpif90.$other_mpi" \
        configure Fortran -DMPI_Fortran_COMPILER="mpif90.$other_mpi"
    refused "$both_names" configure C -DCMAKE_C_COMPILER="mpicc.$other_mpi"
}

test_wrong_mpi_at_compile_and_run() {
    install_and_move
    local program make=(make -C consumer
        MPICC="mpicc.$other_mpi" MPICXX="mpicxx.$other_mpi" MPIFC="mpif90.$other_mpi")
    refused "$both_names" "${make[@]}" C_shared
    refused "$both_names" "${make[@]}" CXX_shared

    rm "$prefix/include/dole_mpi.h" # as if the headers came from elsewhere
    "${make[@]}" MODULE=dole.o
    for program in consumer/{C,CXX,Fortran}_{shared,static}; do
        MPIEXEC='' DOLE_TIMEOUT=60 "$source_dir/scripts/launch" "$other_mpi" 2 "$program" >output
        said "(status 9: [^;]*$both_names.*){2}"
    done
}

"test_$2"
