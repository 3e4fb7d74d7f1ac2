/* A program with a restart file of its own, and a journal for the steps since it was written. The
 * key tells the journal which step a loop is, and which rate it used. Kill the program at any
 * moment and start it again: it loses almost nothing. Remove cooling.* to start afresh.
 *
 *     mpicc 43_restart_file.c $(pkg-config --cflags --libs dole) -lm -o cooling
 *     mpiexec -n 4 ./cooling
 */
#include <dole.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { CELLS = 1000, STEPS = 25, STEPS_PER_FILE = 10 };
static const double rate = 0.1;

static struct {
    int step;
    double heat[CELLS];
} now;

static void must(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static int cool(int64_t cell, void *result, void *user) {
    (void)user;
    *(double *)result = now.heat[cell] * (1 - rate);
    return 0;
}

static void load(void) {
    FILE *file = fopen("cooling.restart", "rb");
    if (!file || fread(&now, sizeof now, 1, file) != 1) {
        now.step = 0;
        for (int cell = 0; cell < CELLS; cell++)
            now.heat[cell] = cell;
    }
    if (file)
        fclose(file);
}

/* Under another name first, so that a kill never leaves half a file. */
static void save(void) {
    FILE *file = fopen("cooling.new", "wb");
    if (!file || fwrite(&now, sizeof now, 1, file) != 1 || fclose(file) != 0 ||
        rename("cooling.new", "cooling.restart") != 0) {
        perror("cooling.restart");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    /* The key holds the rate, so a program rebuilt with another may keep the folder. */
    must(dole_create(MPI_COMM_WORLD, "journal=cooling.journal, resume=checked", &d));
    load();
    for (; now.step < STEPS; now.step++) {
        const double key[] = {now.step, rate};
        must(dole_set_key(d, key, sizeof key));
        if (dole_is_manager(d) && now.step % STEPS_PER_FILE == 0)
            save();
        double next[CELLS];
        must(dole_for(d, 0, CELLS, cool, NULL, sizeof *next, next));
        memcpy(now.heat, next, sizeof next);
    }
    if (dole_is_manager(d))
        printf("after %d steps, cell 1 has %g\n", now.step, now.heat[1]);
    must(dole_destroy(&d));
    MPI_Finalize();
    return fabs(now.heat[1] - pow(1 - rate, STEPS)) > 1e-12;
}
