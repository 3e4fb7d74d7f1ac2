#!/usr/bin/env bash
# Runs a program in as many Slurm jobs as it needs, each resuming from Dole's journal.
#
# Usage: sbatch resubmit.slurm PROGRAM [ARG...]
#
# Copy this file and edit the settings in it: later jobs do not inherit sbatch's command line. The
# program must exit with status 0 only when its work is complete. See docs/batch.md.
#
#SBATCH --job-name=dole
#SBATCH --nodes=2
#SBATCH --time=04:00:00
set -euo pipefail

deadline=03:45:00 # the time limit, less start-up, the longest callback and the program's own ending
journal=journal   # on a file system that every node sees
most_jobs=50

if (($# == 0)) || [[ ! ${SLURM_JOB_ID:-} ]]; then
    echo "usage: sbatch resubmit.slurm PROGRAM [ARG...]" >&2
    exit 2
fi

recorded=0
for file in "$journal"/*.journal; do
    # Each file starts with a line of 15 bytes, even if it holds no record.
    [[ ! -s $file ]] || recorded=$((recorded + $(wc -c <"$file") - 15))
done
if [[ $recorded == "${RESUBMIT_RECORDED:-}" ]]; then
    echo "The last job failed and recorded nothing, so this one stops. See its log." >&2
    exit 1
fi

# The next job is queued first, so that it also follows a time-out or the loss of this node.
# Slurm drops it if this one succeeds.
number=${RESUBMIT_NUMBER:-1}
if ((number < most_jobs)); then
    RESUBMIT_NUMBER=$((number + 1)) RESUBMIT_RECORDED=$recorded \
        sbatch --dependency="afternotok:$SLURM_JOB_ID" --kill-on-invalid-dep=yes "$0" "$@" ||
        echo "No job will follow this one; if it does not finish, submit it again." >&2
fi

echo "Job $number of at most $most_jobs, with $recorded bytes recorded."
DOLE_OPTIONS="journal=$journal,deadline=$deadline,${DOLE_OPTIONS:-progress=yes}" \
    srun --kill-on-bad-exit=1 "$@"
