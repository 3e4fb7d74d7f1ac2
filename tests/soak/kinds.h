/* Random computations: as Dole runs them (kinds.c), and as the contract says they end (model.c). */
#ifndef DOLE_SOAK_KINDS_H
#define DOLE_SOAK_KINDS_H

#include "soak.h"

enum { NODES = 14, MOST_PARTS = 3 };

/* when_any's parts each end in the same constant, so that it does not matter which one wins. */
typedef enum { LEAF, SPAWN, THEN, WHEN_ALL, WHEN_ANY, BULK, UPON_ERROR, CONSTRAIN, FORMS } form;

typedef struct node {
    form form;
    dole_kind kind;
    uint64_t salt;
    int count;                            /* of parts, copies or children */
    const struct node *parts[MOST_PARTS]; /* earlier nodes */
    int weight;                           /* at most so many callbacks run */
    int fails_one_in, drops_one_in;       /* LEAF, by its input; 0 for never */
    bool sets_result;                     /* SPAWN */
} node;

extern node nodes[NODES];

/* Collective. Fills `nodes`, and defines their kinds. */
void define_kinds(program *p);

typedef struct {
    int status;
    uint32_t codes; /* Of an error: a bit for each code that may be the first reported. */
    char *bytes;    /* Owned. */
    size_t size;
} outcome;

/* `index` is the place in the nearest bulk, or -1. */
outcome model(const node *n, const void *input, size_t size, int64_t index);

/* The pure functions that the callbacks and the model both compute. */
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t salt);
outcome value_from(uint64_t hash);
outcome leaf_outcome(const node *n, const void *input, size_t size, int64_t index);

#endif
