#!/usr/bin/env bash
# Runs scripts/resubmit.slurm under a mock of Slurm, whose queue holds one job, and
# which passes on no variable, as under --export=NONE.
#
# Usage: mock.sh openmpi|mpich JOB_PROGRAM
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/../jobs/common.sh"

mkdir bin
cat >bin/sbatch <<'END'
#!/usr/bin/env bash
[[ $1 == "--dependency=afternotok:$SLURM_JOB_ID" && $2 == --kill-on-invalid-dep=yes ]] || exit 1
[[ ! -e queued ]] || touch forked
printf '%q ' exec bash "${@:3}" >queued
END
cat >bin/squeue <<'END'
#!/usr/bin/env bash
case $* in
*%e) date +%s --date='+1 hour' ;;
*%E) [[ ! -e queued ]] || echo "afternotok:$SLURM_JOB_ID(unfulfilled)" ;;
esac
END
cat >bin/srun <<END
#!/usr/bin/env bash
[[ \${SLURM_EXPORT_ENV:-} == ALL ]] || unset DOLE_OPTIONS
exec "$root/scripts/launch" $mpi \$((SLURM_JOB_ID % 2 + 1)) "\${@:2}"
END
chmod +x bin/*
PATH=$PWD/bin:$PATH

# submit DEADLINE MOST_JOBS COMMAND...: runs jobs until one succeeds or none is queued.
submit() {
    sed "s/^deadline=[^ ]*/deadline=$1/; s/^most_jobs=.*/most_jobs=$2/" \
        "$root/scripts/resubmit.slurm" >edited.slurm
    printf '%q ' exec bash edited.slurm "${@:3}" >queued
    rm -rf journal log
    jobs=0 finished=0
    while [[ -e queued ]] && ((!finished)); do
        mv queued running
        jobs=$((jobs + 1))
        if SLURM_JOB_ID=$jobs bash running >>log 2>&1; then finished=1; fi
    done
}

job "" 1 tasks 150 >unbroken
submit 0.8 20 "$program" tasks 150 sleep=0.02 "ledger=a ledger"
((finished && jobs >= 2)) || fail "$jobs jobs, finished: $finished" log
expect log "^$(grep '^tasks ' unbroken)$"
# A job that resumes repeats only its sample.
(($(wc -l <"a ledger") <= 150 + 5 * (jobs - 1))) || fail "work was repeated" log
(($(find journal -type f | wc -l) == 3)) || fail "the journal has too many files"

submit 0.6 20 "$program" loop 50 sleep=0.01 kill=0.000001
((!finished && jobs == 2)) || fail "$jobs jobs for a program that gets nowhere" log
expect log "recorded nothing"

submit 60 20 bash -c 'mkdir -p journal && touch journal/running && false'
((!finished && jobs == 4)) || fail "$jobs jobs for a program that is always killed" log

submit 0.5 2 "$program" loop 10000 sleep=0.02
((!finished && jobs == 2)) || fail "$jobs jobs where 2 are allowed" log

# A job is requeued, after it has queued its successor or before.
requeued() {
    SLURM_JOB_ID=2 SLURM_RESTART_COUNT=1 bash "$root/scripts/resubmit.slurm" "$program" loop 5 \
        >log 2>&1 || fail "a requeued job failed" log
    [[ -e queued && ! -e forked ]] || fail "a requeued job has not exactly one successor" log
}
rm -r journal
requeued
requeued
