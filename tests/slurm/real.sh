#!/usr/bin/env bash
# Runs scripts/resubmit.slurm under a real Slurm of one node, as root. Slurm gets a network and a
# process table of its own, so nothing can reach it, and nothing outlives this script.
#
# Usage: real.sh openmpi|mpich JOB_PROGRAM
# shellcheck source-path=SCRIPTDIR
if (($$ != 1)); then
    source "$(dirname "$0")/../../scripts/support/require.sh"
    require_packages slurmctld slurmd slurm-client iproute2
    exec unshare --net --uts --pid --mount-proc --kill-child "$0" "$@"
fi
source "$(dirname "$0")/../jobs/common.sh"
PATH=$PATH:/usr/sbin

hostname localhost
ip link set lo up
# Slurm resolves no name on a machine that has no address but loopback's.
ip link add private up type veth && ip address add 192.0.2.1/24 dev private

declare -A plugin=([openmpi]=pmix [mpich]=pmi2)
export SLURM_CONF=$scratch/slurm.conf
mkdir state spool
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1
SlurmdParameters=config_overrides
MpiDefault=${plugin[$mpi]}
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES
END
slurmctld -D >slurmctld.log 2>&1 &
daemons=($!)
slurmd -D >slurmd.log 2>&1 &
daemons+=($!)
trap 'kill "${daemons[@]}"; wait; rm -rf "$scratch"' EXIT

# await WHAT COMMAND...
await() {
    local until=$((SECONDS + 120))
    until "${@:2}"; do
        ((SECONDS < until)) || fail "waited in vain for $1: $(squeue)" "$scratch"/*.log ./*.out
        sleep 0.5
    done
}
is_idle() { [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }
has_queued() { (($(squeue --noheader | wc -l) == $1)); }
have_started() { (($(cat ./*.out 2>/dev/null | grep -c '^Job ') == $1)); }
await "the node" is_idle

# submit FOLDER SED_SCRIPT ARG...: there, with an edited script. Sets `first` to the job's id.
submit() {
    mkdir "$scratch/$1" && cd "$scratch/$1"
    sed -e "s/--ntasks=.*/--ntasks=2/; $2" \
        -e "/^set -e/a export SLURM_CONF=$SLURM_CONF UCX_NET_DEVICES=lo OMPI_MCA_pml=ob1" \
        "$root/scripts/resubmit.slurm" >edited.slurm
    first=$(sbatch --parsable edited.slurm "$program" "${@:3}")
}
await_the_end() {
    await "the chain to end" has_queued 0
    cat ./*.out >log
}
no_export='/--ntasks/a #SBATCH --export=NONE'

answer=$(job "" 1 tasks 150 | grep '^tasks ')
submit resumes "s/^deadline=[^ ]*/deadline=1/; s/^options=[^ ]*/options=report=yes/; $no_export" \
    tasks 150 sleep=0.04
await_the_end
expect log '^Job 2 '
expect log '2 ranks'
expect log "^$answer$"
echo "ok: a chain under --export=NONE has its ranks and its options, and finishes"

submit gets_nowhere "$no_export" loop 50 sleep=0.01 kill=0.000001
await_the_end
expect log 'recorded nothing'
have_started 1 || fail "a program that gets nowhere ran again" log
echo "ok: it stops when nothing is recorded"

# With a limit of a minute, each job has a few seconds.
submit runs_out "s/--time=.*/--time=1/; s/^deadline=[^ ]*/deadline=end-54s/
    s/^most_jobs=.*/most_jobs=2/; $no_export" loop 100000 sleep=0.02
await_the_end
(($(grep -c 'the deadline passed' log) == 2)) || fail "not two jobs that met their deadline" log
echo "ok: it stops at most_jobs, and each job before its end"

submit warned 's/^options=[^ ]*/options=stop_on=USR1/' tasks 150 sleep=0.1 ledger=ledger
await "some work" test -s ledger
scancel --signal=USR1 "$first"
await_the_end
expect log '^job: .*cancelled'
expect log "^$answer$"
have_started 2 || fail "not one job that was warned, and one that finished" log
echo "ok: a warning signal stops a job, and the next finishes"

submit requeued '' loop 100000 sleep=0.02
await "the job" have_started 1
scontrol requeue "$first"
await "the node" is_idle
scontrol update "JobId=$first" StartTime=now
await "the job again" have_started 2
has_queued 2 || fail "a requeued job has not exactly one successor: $(squeue)" ./*.out
scancel --name=dole
await_the_end
have_started 2 || fail "scancel did not end the chain" log
echo "ok: a requeued job keeps its one successor, and scancel ends the chain"
