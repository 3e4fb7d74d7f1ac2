#!/usr/bin/env bash
# Runs a program in as many Slurm jobs as it needs, each resuming from Dole's journal.
#
# Usage: sbatch resubmit.slurm PROGRAM [ARG...]
#
# Copy this file and edit the settings in it: later jobs do not inherit sbatch's command line. The
# program must exit with status 0 only when its work is complete. See docs/batch.md.
#
#SBATCH --job-name=dole
#SBATCH --ntasks=64
#SBATCH --time=04:00:00
#SBATCH --open-mode=append
set -euo pipefail

deadline=end-15min   # leaves room for the longest callback and the program's own ending
journal=journal      # on a file system that every node sees
options=progress=yes # any others; DOLE_OPTIONS adds to them
most_jobs=50

# A job tells the next about itself in an argument, since --export may drop any variable.
number=1 fruitless=0 recorded_before=
if [[ ${1:-} =~ ^--job=([0-9]+),([0-9]+),([0-9]+)$ ]]; then
    number=${BASH_REMATCH[1]} fruitless=${BASH_REMATCH[2]} recorded_before=${BASH_REMATCH[3]}
    shift
fi
if (($# == 0)) || [[ ! ${SLURM_JOB_ID:-} ]]; then
    echo "usage: sbatch resubmit.slurm PROGRAM [ARG...]" >&2
    exit 2
fi

recorded=0
for file in "$journal"/*.journal; do
    # Each file starts with a line of 15 bytes, even if it holds no record.
    [[ ! -s $file ]] || recorded=$((recorded + $(wc -c <"$file") - 15))
done
[[ $recorded == "$recorded_before" ]] && fruitless=$((fruitless + 1)) || fruitless=0
# After a kill, Dole may need three jobs to get past the item that caused it.
[[ -e $journal/running ]] && patience=3 || patience=1
if ((fruitless >= patience)); then
    echo "The last job failed and recorded nothing, so this one stops. See its log." >&2
    exit 1
fi

# A requeued job runs this script again, and its successor may be waiting already. If Slurm does
# not say, it is better to end the chain than to fork it.
has_successor() {
    local waiting
    ((${SLURM_RESTART_COUNT:-0} > 0)) || return 1
    waiting=$(squeue --noheader --user="$(id -un)" --states=PENDING --format=%E) || return 0
    grep -qw "afternotok:$SLURM_JOB_ID" <<<"$waiting"
}

# The next job is queued first, so that it also follows a time-out or the loss of this node.
# Slurm drops it if this one succeeds.
if ((number < most_jobs)) && ! has_successor; then
    env -u SLURM_RESTART_COUNT sbatch --dependency="afternotok:$SLURM_JOB_ID" \
        --kill-on-invalid-dep=yes "$0" "--job=$((number + 1)),$fruitless,$recorded" "$@" ||
        echo "No job will follow this one; if it does not finish, submit it again." >&2
fi

# Slurm sets this itself from version 23.02.
if [[ $deadline == end* && ! ${SLURM_JOB_END_TIME:-} ]]; then
    SLURM_JOB_END_TIME=$(SLURM_TIME_FORMAT=%s squeue --noheader --jobs="$SLURM_JOB_ID" --format=%e)
    export SLURM_JOB_END_TIME
fi

echo "Job $number of at most $most_jobs, with $recorded bytes recorded."
# srun would inherit sbatch's --export, and hide the options from the program.
DOLE_OPTIONS="journal=$journal,deadline=$deadline,$options,${DOLE_OPTIONS:-}" SLURM_EXPORT_ENV=ALL \
    srun --kill-on-bad-exit=1 "$@"
