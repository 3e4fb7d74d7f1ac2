/* Seeded random computations against a sequential interpreter of the contract.
 *
 * Races cannot change an outcome here: all errors have one code, and the parts of a when_any that
 * can give a value are the same kind. */
#include "graphs.h"

enum { DEPTH = 4, MOST_PARTS = 3, MOST_NODES = 4096, CALLBACKS = 48, LEAVES = 6, NONE = -1 };
enum { ROUNDS = 40, TREES = 8 };

typedef enum { LEAF, SPAWN, THEN, WHEN_ALL, WHEN_ANY, BULK, UPON_ERROR, CONSTRAIN, FORMS } form;

typedef struct node {
    form form;
    dole_kind kind;
    size_t count;
    const struct node *parts[MOST_PARTS];
    /* Of a spawn: whether it sets a result, and the sibling that each child takes as input. */
    bool has_result;
    int input_of[MOST_PARTS];
} node;

/* An outcome, with the ends of the parts that a next step can read apart. */
typedef struct {
    int status;
    size_t size, part_count, ends[MOST_PARTS + 1];
    unsigned char bytes[8 << 2 * DEPTH];
} outcome;

static node nodes[MOST_NODES];
static size_t node_count, callback_count;
static dole_kind callback_kinds[CALLBACKS];
static const node *callback_nodes[CALLBACKS];
static dole_serializer mutexes[DEPTH + 1];

static uint64_t absorb(uint64_t hash, const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at++)
        hash = mix(hash ^ ((const unsigned char *)bytes)[at]);
    return mix(hash + size);
}

static uint64_t first_hash(const node *n, int64_t index, int error) {
    return mix(mix((uint64_t)(n - nodes)) + (uint64_t)(100 * index + error));
}

/* Nodes 0 and 1 always fail and drop; other leaves sometimes do. */
static int leaf_status(const node *n, uint64_t hash) {
    uint64_t fate = n - nodes < 2 ? (uint64_t)(n - nodes) : hash % 25;
    return fate == 0 ? DOLE_ERR_TASK : fate == 1 ? DOLE_DROPPED : DOLE_OK;
}

static size_t size_for(uint64_t hash) { return (hash >> 32) % 9; }

static int run_node(dole_task *task, const void *input, size_t size, void *slot) {
    const node *n = *(const node **)slot;
    uint64_t hash =
        absorb(first_hash(n, dole_task_index(task), dole_task_error(task)), input, size);
    for (size_t i = 0; i < dole_task_input_count(task); i++) {
        CHECK_OK(dole_task_input(task, i, &input, &size));
        CHECK(size == 0 || is_aligned(input, 16));
        hash = absorb(hash, input, size);
    }
    if (n->form == LEAF && leaf_status(n, hash) != DOLE_OK)
        return leaf_status(n, hash) == DOLE_DROPPED ? dole_task_drop(task) : CODE;
    for (size_t i = 0; i < n->count; i++)
        spawn(task, n->parts[i]->kind, (int64_t)(hash + i), &RULE(INPUT, n->input_of[i]),
              n->input_of[i] != NONE);
    return n->has_result ? dole_task_set_result(task, &hash, size_for(hash)) : 0;
}

static outcome value_of(uint64_t number, size_t size) {
    outcome value = {.size = size};
    memcpy(value.bytes, &number, size);
    return value;
}

/* when_all: an error outranks a cancellation, and a drop is no bytes. */
static void join(outcome *whole, const outcome *part, bool is_output) {
    if (whole->status != DOLE_ERR_TASK && part->status > DOLE_OK)
        whole->status = part->status;
    if (!is_output)
        return;
    size_t size = part->status == DOLE_OK ? part->size : 0;
    memcpy(whole->bytes + whole->size, part->bytes, size);
    whole->ends[whole->part_count++] = whole->size += size;
}

/* All that a first callback is told. Its further inputs are the parts of `inputs`. */
typedef struct {
    const outcome *input, *inputs;
    int64_t index;
    int error;
} call;

static outcome interpret(const node *n, call c);

static outcome interpret_callback(const node *n, call c) {
    uint64_t hash = absorb(first_hash(n, c.index, c.error), c.input->bytes, c.input->size);
    for (size_t i = 0, start = 0; i < c.inputs->part_count; start = c.inputs->ends[i++])
        hash = absorb(hash, c.inputs->bytes + start, c.inputs->ends[i] - start);
    outcome own = value_of(hash, size_for(hash)), whole = {0}, children[MOST_PARTS];
    if (n->form == LEAF) {
        own.status = leaf_status(n, hash);
        return own;
    }
    join(&whole, &own, n->has_result);
    for (size_t i = 0; i < n->count; i++) {
        outcome input = value_of(hash + i, 8), inputs = {0};
        int from = n->input_of[i];
        if (from != NONE)
            join(&inputs, &children[from], true);
        if (from != NONE && children[from].status != DOLE_OK)
            children[i] = (outcome){.status = DOLE_ERR_CANCELLED};
        else
            children[i] = interpret(n->parts[i], (call){&input, &inputs, c.index, c.error});
        bool taken = false;
        for (size_t sibling = 0; sibling < n->count; sibling++)
            taken |= n->input_of[sibling] == (int)i;
        join(&whole, &children[i], !taken);
    }
    return n->count == 1 && !n->has_result ? children[0] : whole;
}

static outcome interpret(const node *n, call c) {
    if (n->form == LEAF || n->form == SPAWN)
        return interpret_callback(n, c);
    outcome result = {0};
    if (n->form == WHEN_ALL || n->form == BULK) {
        for (size_t i = 0; i < n->count; i++) {
            c.index = n->form == BULK ? (int64_t)i : c.index;
            outcome part = interpret(n->parts[n->form == BULK ? 0 : i], c);
            join(&result, &part, true);
        }
        return result;
    }
    result = interpret(n->parts[0], c);
    if (n->form == UPON_ERROR && result.status == DOLE_ERR_TASK)
        return interpret(n->parts[1], (call){c.input, c.inputs, c.index, CODE});
    for (size_t i = 1; i < n->count; i++) {
        outcome before = result;
        if (n->form == THEN && result.status == DOLE_OK)
            result = interpret(n->parts[i], (call){&before, &before, c.index, c.error});
        if (n->form == WHEN_ANY && (result = interpret(n->parts[i], c)).status != DOLE_OK)
            result = before;
    }
    return result;
}

static node *new_node(form f) {
    CHECK(node_count < MOST_NODES);
    node *n = &nodes[node_count++];
    *n = (node){.form = f, .has_result = true};
    if (f == LEAF || f == SPAWN) {
        callback_nodes[callback_count] = n;
        n->kind = callback_kinds[callback_count++];
    }
    return n;
}

static const node *grow(uint64_t *dice, int depth) {
    form f = depth == 0 ? LEAF : (form)roll(dice, FORMS);
    if (f == LEAF || (f == SPAWN && callback_count == CALLBACKS))
        return &nodes[2 + roll(dice, LEAVES - 2)];
    node *n = new_node(f);
    n->count = f == UPON_ERROR ? 2 : f == CONSTRAIN ? 1 : 1 + roll(dice, MOST_PARTS);
    n->has_result = roll(dice, 2);
    const node *first = grow(dice, depth - 1);
    dole_kind kinds[MOST_PARTS];
    for (size_t i = 0; i < n->count; i++) {
        if (f == WHEN_ANY)
            n->parts[i] = roll(dice, 2) ? first : &nodes[roll(dice, 2)];
        else
            n->parts[i] = i == 0 || f == BULK ? first : grow(dice, depth - 1);
        n->input_of[i] = i > 0 && roll(dice, 2) ? (int)roll(dice, i) : NONE;
        kinds[i] = n->parts[i]->kind;
    }
    /* A mutex for each depth, so that they always nest in one order. */
    dole_rule rules[] = {RULE(SHARED, mutexes[depth]), RULE(PRIORITY, depth), RULE(ON_RANK, 0)};
    if (f == THEN || f == WHEN_ALL || f == WHEN_ANY)
        n->kind = (f == THEN ? then : f == WHEN_ALL ? when_all : when_any)(kinds, n->count);
    else if (f == BULK)
        n->kind = bulk(kinds[0], (int64_t)(n->count -= roll(dice, 2)));
    else if (f == UPON_ERROR)
        n->kind = upon_error(kinds[0], kinds[1]);
    else if (f == CONSTRAIN)
        n->kind = constrain(kinds[0], rules, 1 + roll(dice, COUNT_OF(rules)));
    return n;
}

static void random_trees_give_what_the_interpreter_does(void) {
    begin("");
    for (size_t slot = 0; slot < CALLBACKS; slot++)
        callback_kinds[slot] = enroll(d, run_node, &callback_nodes[slot]);
    for (int depth = 0; depth <= DEPTH; depth++)
        mutexes[depth] = serializer(1);
    uint64_t dice = 0, statuses_seen = 0;
    for (int round = 0; round < ROUNDS; round++) {
        for (node_count = callback_count = 0; node_count < LEAVES;)
            new_node(LEAF);
        outcome expected[TREES];
        int verdict = DOLE_OK;
        for (int tree = 0; tree < TREES; tree++) {
            const node *root = grow(&dice, DEPTH);
            outcome input = value_of((uint64_t)tree, 8);
            expected[tree] = interpret(root, (call){&input, &input, -1, 0});
            statuses_seen |= 1u << (expected[tree].status + 1);
            verdict = expected[tree].status == DOLE_ERR_TASK ? DOLE_ERR_TASK : verdict;
            insert(root->kind, tree, NO_RULES);
        }
        CHECK_EQ(dole_finish(d), verdict);
        for (const outcome *e = expected; e < expected + TREES; e++)
            expect(__FILE__, __LINE__, e->status, e->status == DOLE_OK ? e->bytes : NULL, e->size);
    }
    CHECK_EQ(__builtin_popcountll(statuses_seen), 4);
}

SUITE(trees, CHECK_CASE(random_trees_give_what_the_interpreter_does));
