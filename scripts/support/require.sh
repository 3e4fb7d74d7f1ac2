# shellcheck shell=bash
# Sourced by the scripts that build Dole. Installs what they lack on Debian and its relatives, and
# elsewhere says what to install.
#
#   require_build [PACKAGE...]   Rust, CMake, a C compiler and libclang, and these Debian packages
#   require_packages PACKAGE...  only these
#   "${OPENMPI[@]}", "${MPICH[@]}" are the packages of each MPI.

# shellcheck disable=SC2034 # for the scripts that source this
OPENMPI=(libopenmpi-dev openmpi-bin) MPICH=(libmpich-dev mpich)

is_debian() { command -v apt-get >/dev/null && command -v dpkg-query >/dev/null; }

require_packages() {
    if ! is_debian; then
        echo "This is not Debian. If the build fails, install the equivalents of: $*" >&2
        return
    fi
    local package missing=() as_root=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    echo "Installing ${missing[*]}" >&2
    ((EUID == 0)) || as_root=(sudo)
    if ! "${as_root[@]}" apt-get update -qq >&2 ||
        ! "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
            apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null; then
        echo "Could not install them. As root, run: apt-get install ${missing[*]}" >&2
        exit 1
    fi
}

# Is version $1 at least $2?
at_least() { [[ $1 ]] && printf '%s\n' "$2" "$1" | sort --version-sort --check=quiet; }

# Debian's `cargo` is too old, but Debian also packages a recent Rust for its web browsers.
require_rust() {
    local needed have packaged
    needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$(dirname "${BASH_SOURCE[0]}")/../../Cargo.toml")
    PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    have=$(cargo --version 2>/dev/null | cut -d' ' -f2) || true
    at_least "$have" "$needed" && return

    if [[ ! $have ]] && is_debian; then
        require_packages ca-certificates
        packaged=$(apt-cache policy cargo-web | sed -n 's/ *Candidate: \([0-9.]*\).*/\1/p')
        if at_least "$packaged" "$needed"; then
            require_packages cargo-web rustc-web rustfmt-web rust-web-clippy
            return
        fi
    fi
    echo "Dole needs Rust $needed or later${have:+, and this is $have}." \
        "Install it as https://rustup.rs says, or run 'rustup update', and try again." >&2
    exit 1
}

require_build() {
    require_packages gcc g++ libc6-dev make cmake pkg-config libclang-dev procps "$@"
    require_rust
}
