/* A sequential interpreter of computations. It never calls Dole. */
#include "kinds.h"

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t salt) {
    for (size_t i = 0; i < size; i++)
        salt = (salt ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3u;
    return mix(salt + size);
}

outcome value_from(uint64_t hash) {
    const size_t sizes[] = {0, 1, 8, 8, 8, 24, 64, 64, 99, 700, 5000, 20000};
    size_t size = sizes[mix(hash) % COUNT_OF(sizes)];
    outcome value = {DOLE_OK, 0, malloc(size + 1), size};
    fill_pattern(value.bytes, size, hash);
    return value;
}

outcome leaf_outcome(const node *n, const void *input, size_t size, int64_t index) {
    uint64_t hash = hash_bytes(input, size, n->salt + (uint64_t)index);
    if (n->fails_one_in && hash % (uint64_t)n->fails_one_in == 0)
        return (outcome){.status = DOLE_ERR_TASK, .codes = 2u << (hash >> 60)};
    if (n->drops_one_in && (hash >> 20) % (uint64_t)n->drops_one_in == 0)
        return (outcome){.status = DOLE_DROPPED};
    return value_from(hash);
}

/* Adds a part to the outcome of a when_all. */
static void absorb(outcome *whole, outcome part) {
    if (part.status == DOLE_ERR_TASK) {
        whole->status = DOLE_ERR_TASK;
        whole->codes |= part.codes;
    } else if (part.size > 0) {
        whole->bytes = realloc(whole->bytes, whole->size + part.size);
        memcpy(whole->bytes + whole->size, part.bytes, part.size);
        whole->size += part.size;
    }
    free(part.bytes);
}

static outcome model_then(const node *n, const void *input, size_t size, int64_t index) {
    outcome last = model(n->parts[0], input, size, index);
    for (int i = 1; i < n->count && last.status == DOLE_OK; i++) {
        outcome next = model(n->parts[i], last.bytes, last.size, index);
        free(last.bytes);
        last = next;
    }
    return last;
}

static outcome model_when_any(const node *n, const void *input, size_t size, int64_t index) {
    outcome lowest = {0};
    for (int i = n->count - 1; i >= 0; i--) {
        lowest = model(n->parts[i], input, size, index);
        free(lowest.bytes);
        if (lowest.status == DOLE_OK)
            return value_from(0);
    }
    return (outcome){.status = lowest.status, .codes = lowest.codes};
}

static outcome model_spawn(const node *n, const void *input, size_t size, int64_t index) {
    uint64_t hash = hash_bytes(input, size, n->salt);
    if (n->count == 1 && !n->sets_result)
        return model(n->parts[0], &hash, sizeof hash, index);
    outcome whole = n->sets_result ? value_from(hash) : (outcome){0};
    for (int i = 0; i < n->count; i++, hash++)
        absorb(&whole, model(n->parts[i], &hash, sizeof hash, index));
    return whole;
}

outcome model(const node *n, const void *input, size_t size, int64_t index) {
    outcome whole = {0};
    switch (n->form) {
    case LEAF:
        return leaf_outcome(n, input, size, index);
    case SPAWN:
        return model_spawn(n, input, size, index);
    case THEN:
        return model_then(n, input, size, index);
    case WHEN_ALL:
        for (int i = 0; i < n->count; i++)
            absorb(&whole, model(n->parts[i], input, size, index));
        return whole;
    case WHEN_ANY:
        return model_when_any(n, input, size, index);
    case BULK:
        for (int i = 0; i < n->count; i++)
            absorb(&whole, model(n->parts[0], input, size, i));
        return whole;
    case UPON_ERROR:
        whole = model(n->parts[0], input, size, index);
        if (whole.status != DOLE_ERR_TASK)
            return whole;
        free(whole.bytes);
        return model(n->parts[1], input, size, index);
    default:
        return model(n->parts[0], input, size, index);
    }
}
