#!/usr/bin/env bash
# Seeded histories of one folder: kills, deadlines, edited parameters, restart files and changed
# ranks. The program checks every step that succeeds against a plain computation.
#
# Usage: histories.sh openmpi|mpich HISTORY_PROGRAM [FIRST_SEED [LAST_SEED]]
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"
first_seed=${3:-1} last_seed=${4:-${3:-6}}
layouts=(1 2 3 2x1:messages 2x1:rma)
styles=(one many keyed) habits=(restarts replays)

# run OPTIONS INPUT: sets `status`, and leaves the output in `latest`.
run() {
    local layout=${layouts[RANDOM % ${#layouts[@]}]}
    echo "$2" >input
    echo "seed $seed: ${arguments[*]} on $layout, input '$2', options '$1'" >>log
    status=0
    job "journal=journal, $1" "$layout" "${arguments[@]}" >latest 2>&1 || status=$?
    cat latest >>log
    ! grep -aq FAIL log || fail "a step was wrong" log
}

history() {
    local parameter=1 arguments=("${styles[seed % 3]}" "${habits[seed / 3 % 2]}")
    RANDOM=$seed
    for _ in 1 2 3; do
        case $((RANDOM % 3)) in
        0)
            run "deadline=0.$((1 + RANDOM % 4))" "$parameter 0 0"
            # Across hosts, Intel's launcher may give 255 in place of the program's status.
            [[ $status =~ ^(0|5|255)$ ]] || fail "status $status under a deadline" log
            ((status == 0)) || expect latest '^history: the deadline passed'
            ;;
        *)
            run "" "$parameter $RANDOM $((1 + RANDOM % 150))"
            ((status != 124)) || fail "a job hung" log
            ;;
        esac
        ((RANDOM % 3)) || parameter=$((1 + RANDOM % 3))
    done
    run "" "$parameter 0 0"
    ((status == 0)) || fail "the last job ended with status $status" log

    # The restart file is of step 4 by now, so this repeats the last step or all of them.
    run "report=report.json" "$parameter 0 0"
    ((status == 0)) || fail "a finished job ended with status $status" log
    if [[ ${arguments[1]} == replays || ${arguments[0]} == keyed ]]; then
        jq -se 'map(.journal) | all(.recorded == 0 and .restored >= 155 and .checked < .restored / 5)' \
            report*.json >/dev/null || fail "a finished job was not restored" log report*.json
    fi
}

for ((seed = first_seed; seed <= last_seed; seed++)); do
    in_background history
    ((${#started[@]} < 3)) || await_all
done
await_all
