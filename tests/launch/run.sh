#!/usr/bin/env bash
# Usage: run.sh LAUNCH MPI LAYOUT MISBEHAVE    The layout has two ranks.
set -uo pipefail
ids=$(mktemp)
trap 'rm -f "$ids"' EXIT
fail() { echo "FAILED: $*" >&2 && exit 1; }

"$@"
status=$?
# Intel's launcher gives 255 for a rank on another host.
((status == 3 || status == 255)) || fail "the status of a rank that failed was lost"

DOLE_TIMEOUT=3 "$@" "$ids"
(($? == 124)) || fail "a job that hung was not reported"
[[ -s $ids ]] || fail "no rank started"
for _ in {1..50}; do
    ps -o state= -p "$(paste -sd, "$ids")" | grep -qv Z || exit 0
    sleep 0.1
done
fail "ranks outlived the launch"
