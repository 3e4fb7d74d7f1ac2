#!/usr/bin/env bash
# Kills jobs with SIGKILL at seeded moments, and resumes each on other ranks. The answer must be
# that of an unbroken run, and of what ended well before a kill only a sample may run again.
#
# Usage: kills.sh openmpi|mpich JOB_PROGRAM [FIRST_SEED [LAST_SEED]]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"
first_seed=${3:-1} last_seed=${4:-${3:-1}}
items=900
# The moment of the kill is among the arguments, so they differ from job to job.
journal="journal=journal, resume=checked"
# The promise is about a second; the rest is room for a loaded machine.
grace=1.8
layouts=(1 2 3 4 2x1:messages 2x2:messages 2x1:rma 2x2:rma)

# killed_job WORKLOAD LAYOUT VICTIM MILLISECONDS [SETTING...]
killed_job() {
    local ranks=${2%:*} status=0
    ranks=$((${ranks/x/*}))
    runs=$((runs + 1))
    touch "ledger.$runs"
    echo "$*" >>history
    job "$journal" "$2" "$1" "$items" "${@:5}" "sleep=$((5 * ranks))e-3" "kill=$4e-3" \
        "victim=$(($3 < 0 ? -1 : $3 % ranks))" "ledger=ledger.$runs" >log 2>&1 || status=$?
    # Survivors may report an MPI error before the launcher ends them.
    if ((status == 0 || status == 124)) || grep -q '^job: .*journal' log; then
        fail "the job ended with status $status, and not by the kill" history log
    fi
}

# last_job WORKLOAD LAYOUT
last_job() {
    local grain=1
    [[ $1 != reduction ]] || grain=3
    touch "ledger.$((runs + 1))"
    echo "$*" >>history
    job "$journal" "$2" "$1" "$items" "ledger=ledger.$((runs + 1))" >log 2>&1 ||
        fail "the job did not resume" history log
    expect log "^$(grep "^$1 " ../unbroken)$"
    awk -v grace="$grace" -v items="$items" -v sampled=$((runs * 8 * grain)) \
        -v name="${PWD##*/}" '
        $1 in age { repeats++; old += age[$1] > grace }
        !($1 in age) { distinct++ }
        { age[$1] = $2; settled += $2 > grace }
        END {
            printf "%s: %d of %d ran; %d repeats, of which %d ended long before a kill\n",
                name, distinct, items, repeats, old
            if (!settled) print "no item ended early enough to show anything"
            exit distinct != items || old > sampled || !settled
        }' ledger.* || fail "work was lost or repeated" history
}

any_layout() { layout=${layouts[RANDOM % ${#layouts[@]}]}; }

# Three kills in a row, the first late enough that there is work that must not be repeated.
kill_repeatedly() {
    any_layout
    killed_job "$1" "$layout" $((RANDOM % 5 - 1)) $((2500 + RANDOM % 700)) from_created=yes
    for _ in 1 2; do
        any_layout
        killed_job "$1" "$layout" $((RANDOM % 5 - 1)) $((1 + RANDOM % 900))
    done
    any_layout
    last_job "$1" "$layout"
}

# A rank that is stuck in a callback must not sit on what it finished before. The manager, which
# writes in batches, can only know to write first if its callbacks have been long.
kill_in_long_callback() {
    killed_job "$1" "$2" "$3" 3000 stall=0.9 from_created=yes "${@:4}"
    last_job "$1" 2
}

job "" 2 all "$items" >unbroken
runs=0
for ((seed = first_seed; seed <= last_seed; seed++)); do
    RANDOM=$seed
    for workload in loop reduction tasks graph computation; do
        in_background kill_repeatedly "$workload"
    done
    await_all
    for workload in loop reduction tasks; do
        in_background kill_in_long_callback "$workload" 1 0 sleep=0.15
        in_background kill_in_long_callback "$workload" 3 2
    done
    await_all
done
