/* Unbalanced Tree Search (Olivier and others, 2006): count the nodes of a random tree whose shape
 * comes from SHA-1, and so cannot be known without walking it. */
#ifndef UTS_H
#define UTS_H

#include <dole.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    bool geometric; /* otherwise binomial */
    uint32_t seed;
    int64_t nodes; /* the published count */
} uts_tree;

static const uts_tree UTS_T1 = {"T1", true, 19, 4130071};
static const uts_tree UTS_T3 = {"T3", false, 42, 4112897};

typedef struct {
    uint32_t state[5];
    int32_t depth;
} uts_node;

/* The nodes that have been counted, and whose children have not. */
typedef struct {
    uts_node *nodes;
    size_t count, room;
} uts_stack;

static inline uint32_t uts_rotate(uint32_t word, int by) { return word << by | word >> (32 - by); }

/* SHA-1 (FIPS 180-4) of at most 13 big-endian words, which fit one block. */
static inline void uts_sha1(const uint32_t *message, int words, uint32_t digest[5]) {
    const uint32_t initial[5] = {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0};
    uint32_t w[16] = {0};
    memcpy(w, message, (size_t)words * sizeof *w);
    w[words] = 0x80000000;
    w[15] = 32 * (uint32_t)words;
    uint32_t a = initial[0], b = initial[1], c = initial[2], d = initial[3], e = initial[4];
    for (int t = 0; t < 80; t++) {
        if (t >= 16)
            w[t % 16] =
                uts_rotate(w[(t - 3) % 16] ^ w[(t - 8) % 16] ^ w[(t - 14) % 16] ^ w[t % 16], 1);
        uint32_t mixed = t < 20   ? ((b & c) | (~b & d)) + 0x5a827999
                         : t < 40 ? (b ^ c ^ d) + 0x6ed9eba1
                         : t < 60 ? ((b & c) | (b & d) | (c & d)) + 0x8f1bbcdc
                                  : (b ^ c ^ d) + 0xca62c1d6;
        mixed += uts_rotate(a, 5) + e + w[t % 16];
        e = d, d = c, c = uts_rotate(b, 30), b = a, a = mixed;
    }
    const uint32_t last[5] = {a, b, c, d, e};
    for (int i = 0; i < 5; i++)
        digest[i] = initial[i] + last[i];
}

static inline uts_node uts_root(const uts_tree *tree) {
    const uint32_t message[5] = {0, 0, 0, 0, tree->seed};
    uts_node root = {{0}, 0};
    uts_sha1(message, 5, root.state);
    return root;
}

static inline uts_node uts_child(const uts_node *parent, int number) {
    uint32_t message[6];
    memcpy(message, parent->state, sizeof parent->state);
    message[5] = (uint32_t)number;
    uts_node child = {{0}, parent->depth + 1};
    uts_sha1(message, 6, child.state);
    return child;
}

static inline int uts_children(const uts_tree *tree, const uts_node *node) {
    double u = (node->state[4] & 0x7fffffff) / 2147483648.0;
    if (tree->geometric)
        return node->depth < 10 ? (int)fmin(100, floor(log(1 - u) / log(1 - 1.0 / 5))) : 0;
    return node->depth == 0 ? 2000 : u < 0.124875 ? 8 : 0;
}

static inline void uts_push(uts_stack *stack, uts_node node) {
    if (stack->count == stack->room) {
        stack->room = 2 * stack->room + 64;
        stack->nodes = (uts_node *)realloc(stack->nodes, stack->room * sizeof node);
        if (!stack->nodes)
            abort();
    }
    stack->nodes[stack->count++] = node;
}

/* Searches until it has found `bound` more nodes or the stack is empty, and returns how many.
 * It is not inlined, so that the serial search and the tasks run the same machine code. */
__attribute__((noinline)) static int64_t uts_explore(const uts_tree *tree, uts_stack *stack,
                                                     int64_t bound) {
    int64_t found = 0;
    while (stack->count > 0 && found < bound) {
        uts_node parent = stack->nodes[--stack->count];
        int children = uts_children(tree, &parent);
        for (int number = 0; number < children; number++) {
            uts_node child = uts_child(&parent, number);
            if (uts_children(tree, &child) > 0)
                uts_push(stack, child);
        }
        found += children;
    }
    return found;
}

static inline int64_t uts_count_serially(const uts_tree *tree) {
    uts_stack stack = {NULL, 0, 0};
    uts_push(&stack, uts_root(tree));
    int64_t nodes = 1 + uts_explore(tree, &stack, INT64_MAX);
    free(stack.nodes);
    return nodes;
}

/* The `user` of uts_task, which is registered as `kind`. */
typedef struct {
    const uts_tree *tree;
    int64_t bound; /* how many nodes a task explores before it hands the rest to children */
    dole_kind kind;
} uts_search;

/* Input: nodes to search below. Result: how many it found, followed by its children's results. */
static inline int uts_task(dole_task *task, const void *input, size_t size, void *user) {
    const uts_search *search = (const uts_search *)user;
    uts_stack stack = {NULL, 0, 0};
    for (size_t n = 0; n < size / sizeof(uts_node); n++)
        uts_push(&stack, ((const uts_node *)input)[n]);
    int64_t found = uts_explore(search->tree, &stack, search->bound);
    int status = dole_task_set_result(task, &found, sizeof found);

    /* Nodes near the root have more below them, so deal the rest out like cards. */
    for (size_t first = 0; first < 2 && first < stack.count && status == DOLE_OK; first++) {
        uts_stack hand = {NULL, 0, 0};
        for (size_t n = first; n < stack.count; n += 2)
            uts_push(&hand, stack.nodes[n]);
        status = dole_task_spawn(task, search->kind, hand.nodes, hand.count * sizeof(uts_node),
                                 NULL, 0, NULL);
        free(hand.nodes);
    }
    free(stack.nodes);
    return status;
}

/* Collective. On the manager, sets the size of the tree, and how many tasks it took. */
static inline int uts_count(dole_distributor *d, const uts_search *search, int64_t *nodes,
                            int64_t *tasks) {
    uts_node root = uts_root(search->tree);
    int inserted = DOLE_OK;
    if (dole_is_manager(d))
        inserted = dole_insert(d, search->kind, &root, sizeof root, NULL);
    int status = dole_finish(d);
    const dole_result *result = dole_next_result(d);
    *nodes = 1;
    *tasks = result ? (int64_t)(result->size / sizeof(int64_t)) : 0;
    for (int64_t n = 0; n < *tasks; n++)
        *nodes += ((const int64_t *)result->bytes)[n];
    return inserted == DOLE_OK ? status : inserted;
}

#endif
