#!/usr/bin/env bash
# Usage: resumes.sh LAUNCH MPI PROGRAM
# After deadlines, kills, restart files and edited inputs, the answer has the bits of an unbroken run.
set -euo pipefail
launch=("$1" "$2") program=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
fail() { echo "FAILED: $*" >&2 && exit 1; }

# job LAYOUT SCENE INPUT OPTIONS: sets answer and computed, or else leaves them empty at a deadline.
job() {
    echo "$3" >input
    local said
    said=$(DOLE_OPTIONS=$4 "${launch[@]}" "$1" "$program" "$2" </dev/null)
    answer='' computed=''
    [[ $said == "status 5" ]] || read -r _ answer _ computed <<<"$said"
    [[ $said == "status 5" || $computed ]] || fail "$2 said: $said"
}

# until_done SCENE INPUT INDICES EXPECTED: on three and two ranks in turn. The deadline grows, so
# that a busy machine gets there too.
until_done() {
    rm -rf journal restart
    for ((jobs = 1; jobs <= 30; jobs++)); do
        job $((2 + jobs % 2)) "$1" "$2" "journal=journal, deadline=$((3 + jobs))e-1"
        [[ ! $answer ]] || break
    done
    [[ $answer == "$4" ]] || fail "$1 gave '$answer' after $jobs jobs, and not $4"
    ((jobs > 1)) || fail "no deadline stopped $1"
    ((computed < $3)) || fail "the last job of $1 started from nothing"
}

job 1 sums "0 0.1 99" ""
sums=$answer
until_done sums "8 0.1 99" 300 "$sums"

rm -rf journal
if (job 2 sums "20 0.1 1.5" journal=journal) 2>/dev/null; then fail "the job was not killed"; fi
job 3 sums "0 0.1 99" journal=journal
[[ $answer == "$sums" ]] || fail "the sums differ after a kill"
((computed < 280)) || fail "after a kill, $computed of 300 indices ran again"

job 1 edited "0 0.2 99" ""
marched=$answer
rm -rf journal
job 2 edited "0 0.1 99" journal=journal
job 2 edited "0 0.2 99" journal=journal
[[ $answer == "$marched" ]] || fail "an edited input got the old answer"

for scene in restart keyed phases; do
    until_done "$scene" "16 0.2 99" 96 "$marched"
done
