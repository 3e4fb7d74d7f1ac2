/* A journal beside the program's own restart file. A job that restarts at step 4 runs its first
 * loop on other data than the job that began at step 0, so it tells Dole the step with a key. Then
 * it gets back what the last job recorded of that step, and of no other. Each distributor here
 * plays one job, which dole_stop ends early as a deadline would.
 *
 *     mpicc 43_restart_files.c $(pkg-config --cflags --libs dole) -o restart
 *     mpiexec -n 4 ./restart
 */
#include <dole.h>
#include <stdio.h>
#include <string.h>

enum { POINTS = 500, STEPS = 8, MOST_JOBS = 100 };

typedef struct {
    int64_t step;
    uint64_t values[POINTS];
} state;

typedef struct {
    dole_distributor *d;
    state now;
    int calls_left;
} job;

static void require(bool success) {
    if (!success) {
        fprintf(stderr, "failed; Dole's last error: %s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static uint64_t advanced(const state *s, int64_t i) {
    return s->values[i] * 31 + s->values[(i + 1) % POINTS] + (uint64_t)i;
}

static int advance(int64_t i, void *result, void *user) {
    job *j = user;
    if (--j->calls_left == 0)
        dole_stop(j->d);
    *(uint64_t *)result = advanced(&j->now, i);
    return 0;
}

static void read_restart_file(int rank, state *s) {
    FILE *file = rank == 0 ? fopen("restart.dat", "rb") : NULL;
    if (file)
        require(fread(s, sizeof *s, 1, file) == 1 && fclose(file) == 0);
    MPI_Bcast(s, sizeof *s, MPI_BYTE, 0, MPI_COMM_WORLD);
}

static void write_restart_file(const state *s) {
    FILE *file = fopen("restart.new", "wb");
    require(file && fwrite(s, sizeof *s, 1, file) == 1 && fclose(file) == 0);
    require(rename("restart.new", "restart.dat") == 0);
}

static int run_job(int rank, job *j) {
    read_restart_file(rank, &j->now);
    int status = dole_create(MPI_COMM_WORLD, "journal=restart.journal", &j->d);
    while (status == DOLE_OK && j->now.step < STEPS) {
        state next = {.step = j->now.step + 1};
        status = dole_set_key(j->d, &j->now.step, sizeof j->now.step);
        if (status == DOLE_OK)
            status = dole_for(j->d, 0, POINTS, advance, j, sizeof *next.values, next.values);
        if (status == DOLE_OK)
            j->now = next;
        if (status == DOLE_OK && rank == 0 && next.step % 2 == 0)
            write_restart_file(&next);
    }
    dole_destroy(&j->d);
    return status;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, ranks, jobs = 0, status = DOLE_ERR_DEADLINE;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    static job j;
    while (status == DOLE_ERR_DEADLINE && jobs++ < MOST_JOBS) {
        j = (job){.calls_left = 1 + 3 * POINTS / ranks};
        status = run_job(rank, &j);
    }
    require(status == DOLE_OK);

    static state unbroken, before;
    while (unbroken.step < STEPS) {
        before = unbroken;
        for (int i = 0; i < POINTS; i++)
            unbroken.values[i] = advanced(&before, i);
        unbroken.step++;
    }
    bool same = memcmp(&j.now, &unbroken, sizeof unbroken) == 0;
    if (rank == 0)
        printf("%d steps in %d jobs: %s an unbroken run\n", STEPS, jobs,
               same ? "the same as" : "DIFFERENT FROM");
    MPI_Finalize();
    return !same;
}
