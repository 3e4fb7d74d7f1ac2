/* The same numbered items, handed to Dole in each way that it offers. */
#ifndef DOLE_TESTS_FORMS_H
#define DOLE_TESTS_FORMS_H

#include "core.h"

typedef enum {
    BY_INDEX,
    BY_RANGE,
    AS_A_REDUCTION,
    IN_PLACE,
    WITH_OUTPUTS,
    AS_TASKS,
    AS_MANY_TASKS,
    AS_A_BULK,
    OWNED, /* Each rank owns an equal block. */
    OWNED_RANGES,
    FORMS
} form;

extern const char *const form_names[FORMS];

/* Returns 0, or a code for failure. */
typedef int (*item_fn)(int64_t index);

/* Collective. Runs items 0 to count - 1, and returns Dole's status. Each has `bytes` of result, a
 * multiple of 8, and as many of input if the form has inputs. On success these are checked. */
int run_items(dole_distributor *d, form how, int64_t count, size_t bytes, item_fn item);

#endif
