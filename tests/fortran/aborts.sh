#!/usr/bin/env bash
# Usage: aborts.sh LAUNCH MPI PROGRAM COMPILER_ID
# Without stat=, an error prints its message and ends every rank.
set -euo pipefail
launch=("$1" "$2" 2 "$3")

aborts() {
    local output status=0
    output=$("${launch[@]}" "$1" 2>&1) || status=$?
    if ((status == 0 || status == 124)) || [[ ! $output =~ $2 || $output == *"reached the end"* ]]; then
        echo "$1: expected an abort with '$2', but got status $status and: $output"
        exit 1
    fi
}

[[ $("${launch[@]}" none) == *"reached the end"* ]]
aborts early "dole_create failed: .*MPI_Init"
aborts local "dole_insert failed on world rank 1: .*manager"
aborts collective "dole_loop_end failed on world rank .*gather has extent 3"
[[ $4 != GNU ]] || aborts external "must take its array by assumed shape"
