#include "kinds.h"

enum { LEAVES = 4, HEAVIEST = 30 };

node nodes[NODES];

static int deliver(dole_task *task, outcome o) {
    if (o.status == DOLE_OK)
        CHECK_OK(dole_task_set_result(task, o.bytes, o.size));
    if (o.status == DOLE_DROPPED)
        CHECK_OK(dole_task_drop(task));
    free(o.bytes);
    return o.status == DOLE_ERR_TASK ? __builtin_ctz(o.codes) : 0;
}

static int run_leaf(dole_task *task, const void *input, size_t size, void *n) {
    dawdle(hash_bytes(input, size, (uint64_t)check_rank()));
    return deliver(task, leaf_outcome(n, input, size, dole_task_index(task)));
}

static int run_constant(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    return deliver(task, value_from(0));
}

static int run_spawn(dole_task *task, const void *input, size_t size, void *user) {
    const node *n = user;
    uint64_t hash = hash_bytes(input, size, n->salt);
    if (n->sets_result)
        deliver(task, value_from(hash));
    for (int i = 0; i < n->count; i++, hash++) {
        const dole_rule rules[] = {{DOLE_RULE_PRIORITY, i}, {DOLE_RULE_NOT_WITH, i - 1}};
        CHECK_OK(dole_task_spawn(task, n->parts[i]->kind, &hash, sizeof hash, rules,
                                 hash % (i > 0 ? 3 : 2), NULL));
    }
    return 0;
}

static void draw_parts(program *p, node *n) {
    do {
        n->count = n->form == UPON_ERROR ? 2 : 1 + below(p, MOST_PARTS);
        n->weight = n->count;
        for (int i = 0; i < n->count; i++) {
            n->parts[i] = n->form == BULK && i ? n->parts[0] : &nodes[below(p, (int)(n - nodes))];
            n->weight += n->parts[i]->weight;
        }
    } while (n->weight > HEAVIEST);
}

/* Each node has a serializer of its own and contains only earlier nodes, so none can deadlock. */
static void define_constrain(program *p, node *n) {
    dole_serializer lock;
    CHECK_OK(dole_serializer_create(p->d, 1 + below(p, 3), &lock));
    const dole_rule rules[] = {{one_in(p, 2) ? DOLE_RULE_SHARED : DOLE_RULE_EXCLUSIVE, lock},
                               {DOLE_RULE_PRIORITY, 1}};
    CHECK_OK(dole_constrain(p->d, n->parts[0]->kind, rules, 1 + (size_t)below(p, 2), &n->kind));
}

static void define(program *p, node *n, dole_kind constant) {
    char name[32];
    snprintf(name, sizeof name, "node %d", (int)(n - nodes));
    dole_kind parts[MOST_PARTS] = {0};
    size_t count = (size_t)n->count;
    for (size_t i = 0; i < count; i++)
        parts[i] = n->parts[i]->kind;
    switch (n->form) {
    case LEAF:
    case SPAWN:
        CHECK_OK(dole_register(p->d, name, n->form == LEAF ? run_leaf : run_spawn, n, &n->kind));
        break;
    case THEN:
        CHECK_OK(dole_then(p->d, parts, count, &n->kind));
        break;
    case WHEN_ALL:
        CHECK_OK(dole_when_all(p->d, parts, count, &n->kind));
        break;
    case WHEN_ANY:
        for (size_t i = 0; i < count; i++)
            CHECK_OK(dole_then(p->d, (dole_kind[]){parts[i], constant}, 2, &parts[i]));
        CHECK_OK(dole_when_any(p->d, parts, count, &n->kind));
        break;
    case BULK:
        CHECK_OK(dole_bulk(p->d, parts[0], n->count, &n->kind));
        break;
    case UPON_ERROR:
        CHECK_OK(dole_upon_error(p->d, parts[0], parts[1], &n->kind));
        break;
    default:
        define_constrain(p, n);
    }
}

void define_kinds(program *p) {
    dole_kind constant;
    CHECK_OK(dole_register(p->d, "constant", run_constant, NULL, &constant));
    for (node *n = nodes; n < nodes + NODES; n++) {
        *n = (node){.salt = draw(p), .weight = 1};
        if (n < nodes + LEAVES) {
            n->fails_one_in = ONE_OF(p, int, 0, 0, 4, 40);
            n->drops_one_in = ONE_OF(p, int, 0, 0, 10);
        } else {
            n->form = (form)(1 + below(p, FORMS - 1));
            n->sets_result = one_in(p, 2);
            draw_parts(p, n);
        }
        define(p, n, constant);
    }
}
