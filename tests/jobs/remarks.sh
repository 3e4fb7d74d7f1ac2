#!/usr/bin/env bash
# What progress, report and trace say of owned items, a hung item, a broken rank and a fine grain.
#
# Usage: remarks.sh openmpi|mpich OBSERVED_PROGRAM
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/common.sh"

# Each of these takes WORK LAYOUT.
owned_items_are_counted() {
    job "progress=yes, report=report.json, trace=trace.json" "$2" "$1" none 2>err || fail "$*" err
    expect err '^dole: (balance 0|tasks): 90/90 \(100%\)'
    holds report.json '.movement.items == 90 and .movement.moved == 90 - .ranks[1].items'
    holds report.json '.movement | .moved > 20 and (.imbalance_before - 3 | fabs) < 1e-6 and .imbalance_after < 2.5'
    holds trace.json '[.traceEvents[] | select(.ph == "X").args | select(.owner == 1)
        | .id // range(.first; .first + .items)] | sort == [range(90)]'
}

a_hung_item_is_named() {
    job progress=yes "$2" "$1" hangs 2>err || fail "$*" err
    expect err '^dole: .*/90 .* nothing has ended for .*; (index|task) [0-9]+( of rank 1)? has run [0-9.]+ s on rank 2$'
}

a_broken_rank_is_named() {
    job "retries=1, report=yes" "$2" "$1" broken 2>err || fail "$*" err
    expect err '^  retired +rank 2 was given no more work'
}

a_better_grain_is_advised() {
    job report=yes "$2" "$1" none 2>err || fail "$*" err
    expect err '^  advice +.* 4000 values of 262144 bytes; try a grain of 63 instead of 1'
}

for work in balance all; do
    in_background owned_items_are_counted "$work" 3
    in_background owned_items_are_counted "$work" 3x1:messages
done
await_all
for work in loop in_place balance tasks all; do
    in_background a_hung_item_is_named "$work" 3
done
in_background a_hung_item_is_named loop 3x1:messages
in_background a_hung_item_is_named tasks 3x1:messages
await_all
for work in loop balance tasks; do
    in_background a_broken_rank_is_named "$work" 3
done
await_all
a_better_grain_is_advised tally 2
