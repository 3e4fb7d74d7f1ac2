/* Every rank inserts. Each owns the particles in its slab of a shield, and each particle starts a
 * shower whose list of deposits has a length that nobody knows in advance. The first slab has most
 * particles. With manager=all any rank may follow a shower, and the list goes to the owner.
 *
 *     mpicc 14_particles.c $(pkg-config --cflags --libs dole) -o particles
 *     mpiexec -n 4 ./particles
 */
#include <dole.h>
#include <stdio.h>

enum { MOST_ENERGY = 2000, THRESHOLD = 10 };

typedef struct {
    uint64_t random;
    int64_t energy;
} particle;

static void must(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static int64_t draw(uint64_t *random, int64_t most) {
    *random = *random * 6364136223846793005u + 1442695040888963407u;
    return 1 + (int64_t)(*random >> 33) % most;
}

/* A particle splits until its pieces are too weak to. Returns the end of the list. */
static int64_t *split(uint64_t *random, int64_t energy, int64_t *deposits) {
    if (energy < THRESHOLD) {
        *deposits = energy;
        return deposits + 1;
    }
    int64_t part = draw(random, energy - 1);
    return split(random, energy - part, split(random, part, deposits));
}

static int shower(dole_task *task, const void *input, size_t size, void *user) {
    (void)size, (void)user;
    particle p = *(const particle *)input;
    int64_t deposits[MOST_ENERGY], *end = split(&p.random, p.energy, deposits);
    return dole_task_set_result(task, deposits, (size_t)(end - deposits) * sizeof *deposits);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    static particle particles[3000];
    int count = 3000 / ((rank + 1) * (rank + 1) * (rank + 1));
    uint64_t random = (uint64_t)rank;
    for (int i = 0; i < count; i++) {
        particles[i].energy = draw(&random, MOST_ENERGY);
        particles[i].random = ~random;
    }

    dole_distributor *d;
    dole_kind kind;
    must(dole_create(MPI_COMM_WORLD, "manager=all", &d));
    must(dole_register(d, "shower", shower, NULL, &kind));
    must(dole_insert_many(d, kind, particles, sizeof *particles, count, NULL));
    must(dole_finish(d));

    int conserved = 0, elsewhere = 0;
    for (const dole_result *r; (r = dole_next_result(d));) {
        int64_t energy = 0;
        for (size_t n = 0; n < r->size / sizeof energy; n++)
            energy += ((const int64_t *)r->bytes)[n];
        conserved += energy == particles[r->id].energy; /* Ids are this rank's own. */
        elsewhere += r->rank != rank;
    }
    printf("rank %d: %d showers, of which other ranks followed %d\n", rank, count, elsewhere);
    must(dole_destroy(&d));
    MPI_Finalize();
    return conserved != count;
}
