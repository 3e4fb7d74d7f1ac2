# shellcheck shell=bash
# Sourced by the scripts that run several steps.

# stage TITLE COMMAND...: runs it, and says how long it took.
stage() {
    local start=$SECONDS
    echo "== $1"
    "${@:2}"
    echo "== $1: passed in $((SECONDS - start)) s"
}

# quietly LOG COMMAND...: shows its output only if it fails.
quietly() {
    mkdir -p "$(dirname "$1")"
    "${@:2}" >"$1" 2>&1 || { cat "$1" >&2 && return 1; }
}

# in_background LOG COMMAND... starts it quietly, and wait_for_all fails if any such command did.
# Builds run side by side, since much of each keeps only one core busy.
background=()
in_background() {
    quietly "$@" &
    background+=($!)
}

wait_for_all() {
    local job status=0
    for job in "${background[@]}"; do
        wait "$job" || status=1
    done
    background=()
    return "$status"
}
