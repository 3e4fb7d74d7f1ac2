#!/usr/bin/env bash
# Progress, report and trace of a program that knows nothing of them.
#
# Usage: outputs.sh openmpi|mpich JOB_PROGRAM
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

spans='[.traceEvents[] | select(.ph == "X")]'

job "" 2 all 20 >out 2>err
[[ ! -s err && $(echo *) == "err out" ]] || fail "something was written unasked" err

job "progress=yes, report=yes" 3 tasks 300 sleep=0.015 >out 2>err
expect err '^dole: tasks: [0-9]+/300 \([0-9]+%\), [0-9.]+/s, 00:00:[0-9]{2} left$'
expect err '^dole: tasks: 300/300 \(100%\), [0-9.]+/s, done in '
expect err '^Dole report: 3 ranks on 1 host'
expect err '^  efficiency +[0-9.]+% \(scheduling [0-9.]+%, idle [0-9.]+%\)$'
expect err '^  link +[a-z]+.* [a-z]+'
expect err '^  work +tasks: 300 tasks, [0-9.]+ ms on average$'
expect err '^  slowest +[0-9.]+ m?s: tasks, task [0-9]+, on rank [012]$'
expect err '^  2( +[0-9.]+ [num]?s){3}$'
(($(grep -c '^Dole report' err) == 1 && $(grep -c '^dole: ' err) < 8)) || fail "too much" err
! grep -q '[[:cntrl:]]' err || fail "a log has control characters" err
! grep -qi dole out || fail "standard output is the program's" out

# Launchers give ranks a pipe for standard error, so the rank is put on a terminal of its own.
DOLE_OPTIONS=progress=yes "$root/scripts/launch" "$mpi" 1 \
    script --quiet --return --command "'$program' loop 60 sleep=0.01" terminal >/dev/null </dev/null
expect terminal $'\r''loop 0 \[#+-+\] [0-9]+/60 .* left *'$'\r''loop 0 \[#+\] 60/60 \(100%\)'

for layout in 3 2x2:messages 2x2:rma; do
    job "report=report.json, trace=trace.json" "$layout" all 40 sleep=0.002 >out 2>err
    # Open MPI's launcher warns when it loses a race with a daemon that it has just started.
    ! grep -qv 'plm:[rs]sh: Warning: setpgid' err || fail "a report to a file also printed" err
    holds report.json '.loops.items == 80 and .total.items == 80 + 40 + 40 + 6 * 40'
    holds report.json '[.kinds[] | {(.name): .items}] | add
        == {tasks: 40, graph: 40, computation: 40, spawn: 40, step: 160}'
    holds report.json '.total.busy >= 200 * 0.002 and .slowest[0].seconds >= 0.002'
    holds report.json '.efficiency * .seconds * (.ranks | length) / .total.busy - 1 | fabs < 1e-6'
    holds report.json ".seconds <= $(sed -n 's/^seconds //p' out) + 1 and .total.idle > 0"
    holds trace.json "[${spans}[] | select(.name == \"tasks\").args.id] | sort == [range(40)]"
    holds trace.json "[${spans}[] | select(.name == \"loop 0\").args | range(.first; .first + .items)]
        | sort == [range(-7; 33)]"
    holds trace.json "$spans | group_by(.tid) | all(. as \$row
        | range(1; length) | \$row[. - 1].ts + \$row[. - 1].dur <= \$row[.].ts + 1e-4)"
    holds trace.json "($spans | map(.dur) | add) / 1e6 / $(jq .total.busy report.json) - 1 | fabs < 1e-6"
    holds trace.json "[.traceEvents[] | select(.name == \"thread_name\").tid]
        == $(jq -c '[.ranks[].rank]' report.json)"
    if [[ $layout == *:* ]]; then
        holds report.json ".hosts == 2 and .exchanges > 0 and (.link | startswith(\"${layout#*:}\"))"
    fi
done

job "report=report.json, trace=trace.json" 2 tasks 400000 >out
holds report.json '.total.items == 400000 and (.advice | startswith("tasks are too short"))'
holds trace.json "$spans | length <= 2 * 65536 and (map(.args.items // 1) | add) == 400000"

for workload in loop tasks; do
    options="journal=$workload, resume=checked, progress=yes" status=0
    job "$options, deadline=1" 2 "$workload" 1000 sleep=0.01 >out 2>err || status=$?
    ((status == 5)) || fail "status $status at the deadline" err
    expect err "^dole: $workload.*: [0-9]{1,3}/1000 .* stopped after "
    job "$options" 3 "$workload" 1000 >out 2>err
    expect err "^dole: $workload.*: 1000/1000 \(100%\), [1-9][0-9]* restored"
done
