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
