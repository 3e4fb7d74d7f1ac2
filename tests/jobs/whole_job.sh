#!/usr/bin/env bash
# What spans a job's distributors and its resubmissions: the program, the deadline, the reports,
# and the search for an item that kills its process.
#
# Usage: whole_job.sh openmpi|mpich JOB_PROGRAM HISTORY_PROGRAM
# shellcheck source-path=SCRIPTDIR
history=$(realpath "$3")
source "$(dirname "$0")/common.sh"

# ends_with STATUS OPTIONS LAYOUT ARG...
ends_with() {
    local status=0
    job "${@:2}" >out 2>err || status=$?
    ((status == $1)) || fail "status $status, not $1, under '$2'" err
}

another_program_is_refused() {
    ends_with 0 journal=j 2 loop 50
    ! grep -q dole: err || fail "a first job spoke of its journal" err
    ends_with 8 journal=j 1 loop 60
    expect err 'were \["loop", "50"\] and are now \["loop", "60"\].*new folder.*resume=checked'
    { cat "$program" && echo; } >rebuilt && chmod +x rebuilt
    program=$PWD/rebuilt
    ends_with 8 journal=j 1 loop 50
    expect err 'the executable differs\.'
    ends_with 0 "journal=j, resume=checked, report=yes" 2 loop 50
    expect err '^dole: journal: restoring work from .*loop 0'
    expect err '^  journal +50 restored, 0 set aside, 1 rerun as checks, 0 recorded$'
}

the_variable_speaks_of_all_distributors() {
    program=$history
    echo 1 0 0 >input
    # On one rank each of the five distributors needs 0.15 s.
    ends_with 5 deadline=0.5 1 many replays
    echo old >report.json
    ends_with 0 "journal=j, report=report.json, trace=trace" 2 many replays
    [[ $(LC_ALL=C && echo report* trace*) == "$(echo report.{2..5}.json report.json trace trace.{2..5})" ]] ||
        fail "the distributors wrote $(echo report* trace*)"
    jq -se 'all(.journal.recorded == 155)' report* >/dev/null || fail "a report is wrong" report*
    echo 2 0 0 >input
    ends_with 0 "journal=j, report=yes" 2 many replays
    expect err '^dole: journal: set aside recorded results of loop 1, .*index [0-9]+ gave other bytes'
    expect err '^  journal +0 restored, 155 set aside'
}

keys_and_outputs_of_version_2_are_recognised() {
    program=$history
    echo 1 0 0 >input
    cp -r --no-preserve=mode "$root/tests/fixtures/keyed-v2" j
    ends_with 0 "journal=j, resume=checked, report=yes" 3 keyed replays
    expect err '^  journal +155 restored, 0 set aside'
}

# a_deadly_item_is_left_alone_and_named WORKLOAD LAYOUT NAME
a_deadly_item_is_left_alone_and_named() {
    for _ in 1 2 3; do
        ! job journal=j "$2" "$1" 20 sleep=0.12 deadly=9 >out 2>err || fail "nothing died" err
    done
    expect err "^dole: journal: .*starting now: $3, which"
    ends_with 0 "journal=j, resume=checked, report=yes" 1 "$1" 20
    expect err '^  journal +19 restored'
}

in_background another_program_is_refused
in_background keys_and_outputs_of_version_2_are_recognised
in_background the_variable_speaks_of_all_distributors
in_background a_deadly_item_is_left_alone_and_named loop 3 "index 2"
in_background a_deadly_item_is_left_alone_and_named tasks 3x1:messages 'task 9 of kind "tasks"'
await_all
