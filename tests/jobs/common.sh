# shellcheck shell=bash
# Sourced by the scripts of this folder, whose first arguments are openmpi|mpich and a program.
set -euo pipefail
mpi=$1 program=$(realpath "$2")
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit
# Open MPI otherwise waits a second or two between the signals with which it ends a failed job.
export OMPI_MCA_odls_base_sigkill_timeout=0

# job OPTIONS LAYOUT ARG...
job() { DOLE_OPTIONS=$1 "$root/scripts/launch" "$mpi" "$2" "$program" "${@:3}"; }

# fail MESSAGE [FILE...]
fail() {
    echo "FAILED: $1" >&2
    (($# == 1)) || tail -n 40 -v "${@:2}" >&2
    exit 1
}

# expect FILE PATTERN
expect() { grep -aqE -- "$2" "$1" || fail "no line matches '$2'" "$1"; }

# holds FILE CONDITION
holds() { jq -e "$2" "$1" >/dev/null || fail "not true: $2" "$1"; }

# in_background SCENARIO ARG...: scenarios mostly sleep, so several run at once, each in a folder.
started=()
seed_with() { RANDOM=$1; }
in_background() {
    local folder="${seed:+seed $seed }$*" own_seed=$RANDOM
    mkdir "$folder"
    (cd "$folder" && seed_with "$own_seed" && "$@") &
    started+=($!)
}

await_all() {
    local scenario failed=0
    for scenario in "${started[@]}"; do
        wait "$scenario" || failed=1
    done
    started=()
    ((!failed)) || fail "see above${seed:+, at seed $seed}"
}
