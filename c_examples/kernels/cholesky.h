/* The tiled Cholesky factorisation A = L L' as a task graph, with tiles passed along its edges.
 * Tiles are square and stored by rows. Only those on and below the diagonal exist. */
#ifndef CHOLESKY_H
#define CHOLESKY_H

#include <dole.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    int tiles; /* along one side of the matrix */
    int side;  /* of one tile */
} cholesky;

/* Step k on tile (i, j), with k <= j <= i. Step j is its last, and leaves a tile of L. */
typedef struct {
    int i, j, k;
} cholesky_step;

/* A is symmetric, and positive definite since 1 / (1 + distance) is convex and falls to 0. */
static inline double cholesky_entry(int row, int column) {
    return 1.0 / (1 + abs(row - column)) + (row == column ? 1 + row % 7 : 0);
}

static inline size_t cholesky_tile_bytes(const cholesky *c) {
    return (size_t)c->side * (size_t)c->side * sizeof(double);
}

static inline double *cholesky_tile(const cholesky *c, double *factor, int i, int j) {
    return factor + (size_t)(i * (i + 1) / 2 + j) * (size_t)c->side * (size_t)c->side;
}

/* Room for L, to be freed with free(). */
static inline double *cholesky_allocate(const cholesky *c) {
    double *factor = (double *)calloc(c->tiles * (c->tiles + 1) / 2, cholesky_tile_bytes(c));
    if (!factor)
        abort();
    return factor;
}

/* Four sums, so that the additions need not wait for one another. */
static inline double cholesky_dot(const double *a, const double *b, int count) {
    double sums[4] = {0};
    int n = 0;
    for (; n + 4 <= count; n += 4)
        for (int lane = 0; lane < 4; lane++)
            sums[lane] += a[n + lane] * b[n + lane];
    for (; n < count; n++)
        sums[0] += a[n] * b[n];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* Does LAPACK's potrf, or the BLAS's trsm, syrk or gemm, in place. Step 0 first fills the tile
 * from A. `left` is tile (i, k) of L and `right` is (j, k); neither is read if it is this one. */
static inline void cholesky_apply(const cholesky *c, cholesky_step step, double *tile,
                                  const double *left, const double *right) {
    int side = c->side, diagonal = step.i == step.j;
    for (int y = 0; y < side; y++) {
        double *row = tile + y * side;
        int width = diagonal ? y + 1 : side;
        for (int x = 0; step.k == 0 && x < side; x++)
            row[x] = x < width ? cholesky_entry(step.i * side + y, step.j * side + x) : 0;
        for (int x = 0; x < width; x++) {
            if (step.k < step.j) {
                row[x] -= cholesky_dot(left + y * side, right + x * side, side);
                continue;
            }
            const double *pivots = (diagonal ? tile : right) + x * side;
            double rest = row[x] - cholesky_dot(row, pivots, x);
            row[x] = diagonal && x == y ? sqrt(rest) : rest / pivots[x];
        }
    }
}

static inline void cholesky_serially(const cholesky *c, double *factor) {
    for (int k = 0; k < c->tiles; k++)
        for (int j = k; j < c->tiles; j++)
            for (int i = j; i < c->tiles; i++) {
                cholesky_step step = {i, j, k};
                cholesky_apply(c, step, cholesky_tile(c, factor, i, j),
                               cholesky_tile(c, factor, i, k), cholesky_tile(c, factor, j, k));
            }
}

/* |A - L L'| / |A| in the Frobenius norm, over the lower triangle. */
static inline double cholesky_residual(const cholesky *c, double *factor) {
    double error = 0, norm = 0;
    for (int row = 0, side = c->side; row < c->tiles * side; row++)
        for (int column = 0; column <= row; column++) {
            double entry = cholesky_entry(row, column), rest = entry;
            for (int k = 0; k <= column / side; k++)
                rest -= cholesky_dot(
                    cholesky_tile(c, factor, row / side, k) + row % side * side,
                    cholesky_tile(c, factor, column / side, k) + column % side * side, side);
            error += rest * rest;
            norm += entry * entry;
        }
    return sqrt(error / norm);
}

static inline const double *cholesky_input(const dole_task *task, size_t n) {
    const void *bytes = NULL;
    size_t size;
    dole_task_input(task, n, &bytes, &size);
    return (const double *)bytes;
}

/* One step, with a `cholesky` as `user`. Its inputs are those that cholesky_insert names. */
static inline int cholesky_task(dole_task *task, const void *input, size_t size, void *user) {
    (void)size;
    const cholesky *c = (const cholesky *)user;
    cholesky_step step = *(const cholesky_step *)input;
    double *tile = (double *)malloc(cholesky_tile_bytes(c));
    if (!tile)
        return DOLE_ERR_MEMORY;
    size_t n = 0;
    if (step.k > 0)
        memcpy(tile, cholesky_input(task, n++), cholesky_tile_bytes(c));
    const double *left = step.k < step.j ? cholesky_input(task, n++) : NULL;
    const double *right = step.j < step.i ? cholesky_input(task, n) : left;
    cholesky_apply(c, step, tile, left, right);
    int status = dole_task_set_result(task, tile, cholesky_tile_bytes(c));
    free(tile);
    return status;
}

/* Inserts every step. latest[i * tiles + j] is the last task so far that changes tile (i, j). */
static inline int cholesky_insert(dole_distributor *d, dole_kind kind, int tiles, dole_id *latest) {
    int status = DOLE_OK;
    for (int k = 0; k < tiles; k++)
        for (int j = k; j < tiles; j++)
            for (int i = j; i < tiles && status == DOLE_OK; i++) {
                /* Finishing the leftmost column first releases the most work. */
                dole_rule rules[4] = {{DOLE_RULE_PRIORITY, -j}};
                size_t count = 1;
                if (k > 0)
                    rules[count++] = (dole_rule){DOLE_RULE_INPUT, latest[i * tiles + j]};
                if (k < j)
                    rules[count++] = (dole_rule){DOLE_RULE_INPUT, latest[i * tiles + k]};
                if (j < i)
                    rules[count++] = (dole_rule){DOLE_RULE_INPUT, latest[j * tiles + k]};
                cholesky_step step = {i, j, k};
                status = dole_insert_with(d, kind, &step, sizeof step, rules, count,
                                          &latest[i * tiles + j]);
            }
    return status;
}

/* Collective, with cholesky_task registered as `kind`. Fills `factor` on the manager. */
static inline int cholesky_factorise(dole_distributor *d, dole_kind kind, const cholesky *c,
                                     double *factor) {
    if (!dole_is_manager(d))
        return dole_finish(d);
    dole_id *latest = (dole_id *)calloc((size_t)c->tiles * (size_t)c->tiles, sizeof *latest);
    int status = latest ? cholesky_insert(d, kind, c->tiles, latest) : DOLE_ERR_MEMORY;

    /* Taking results as they come lets Dole free each tile once its readers have ended. */
    while (status == DOLE_OK && dole_outstanding(d) > 0) {
        status = dole_run(d, 1, INFINITY);
        for (const dole_result *r; (r = dole_next_result(d));)
            for (int n = 0; n < c->tiles * c->tiles && r->status == DOLE_OK; n++)
                if (latest[n] == r->id && n % c->tiles <= n / c->tiles)
                    memcpy(cholesky_tile(c, factor, n / c->tiles, n % c->tiles), r->bytes, r->size);
    }
    free(latest);
    int finished = dole_finish(d);
    return status == DOLE_OK ? finished : status;
}

#endif
