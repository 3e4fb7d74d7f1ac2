/* What Dole has promised to compiled programs. This compiles only while dole.h agrees with it.
 * Append what a release adds. Never change or remove a line. */
#include <dole.h>
#include <stddef.h>

#define CONSTANT(name, value) _Static_assert((name) == (value), #name " changed")
#define FIELD(record, name, type, offset)                                                          \
    _Static_assert(_Generic(((record *)0)->name, type                                              \
                            : offsetof(record, name) == (offset)),                                 \
                   #record "." #name " moved")

/* Release 1.0. Offsets are those of 64-bit machines. */

CONSTANT(DOLE_DROPPED, -1);
CONSTANT(DOLE_OK, 0);
CONSTANT(DOLE_ERR_ARGUMENT, 1);
CONSTANT(DOLE_ERR_STATE, 2);
CONSTANT(DOLE_ERR_TASK, 3);
CONSTANT(DOLE_ERR_CANCELLED, 4);
CONSTANT(DOLE_ERR_DEADLINE, 5);
CONSTANT(DOLE_ERR_DEADLOCK, 6);
CONSTANT(DOLE_ERR_MEMORY, 7);
CONSTANT(DOLE_ERR_IO, 8);
CONSTANT(DOLE_ERR_MPI, 9);
CONSTANT(DOLE_ERR_INTERNAL, 10);
CONSTANT(DOLE_RULE_AFTER, 1);
CONSTANT(DOLE_RULE_INPUT, 2);
CONSTANT(DOLE_RULE_NOT_WITH, 3);
CONSTANT(DOLE_RULE_SHARED, 4);
CONSTANT(DOLE_RULE_EXCLUSIVE, 5);
CONSTANT(DOLE_RULE_IN_ORDER, 6);
CONSTANT(DOLE_RULE_PRIORITY, 7);
CONSTANT(DOLE_RULE_ON_RANK, 8);
CONSTANT(DOLE_RULE_RANKS, 9);
CONSTANT(DOLE_UNLIMITED, INT64_MAX);

/* Programs make arrays of rules, so a rule cannot grow. A result is the library's, and can. */
CONSTANT(sizeof(dole_rule), 16);
FIELD(dole_rule, type, int32_t, 0);
FIELD(dole_rule, value, int64_t, 8);
FIELD(dole_result, id, int64_t, 0);
FIELD(dole_result, kind, int32_t, 8);
FIELD(dole_result, status, int32_t, 12);
FIELD(dole_result, code, int32_t, 16);
FIELD(dole_result, rank, int32_t, 20);
FIELD(dole_result, bytes, const void *, 24);
FIELD(dole_result, size, size_t, 32);
FIELD(dole_result, message, const char *, 40);

typedef struct dole_distributor dole_distributor;
typedef struct dole_task dole_task;
typedef int64_t dole_id;
typedef int32_t dole_kind;
typedef int64_t dole_serializer;
typedef int (*dole_index_fn)(int64_t, void *, void *);
typedef int (*dole_range_fn)(int64_t, int64_t, void *, void *);
typedef void (*dole_combine_fn)(void *, const void *, void *);
typedef int (*dole_task_fn)(dole_task *, const void *, size_t, void *);

int dole_create(MPI_Comm, const char *, dole_distributor **);
int dole_create_fortran(MPI_Fint, const char *, dole_distributor **);
int dole_set_options(dole_distributor *, const char *);
int dole_destroy(dole_distributor **);
int dole_abandon(dole_distributor **);
int dole_refuse(dole_distributor *, int, const char *);
bool dole_is_manager(const dole_distributor *);
const char *dole_last_error(void);

int dole_for(dole_distributor *, int64_t, int64_t, dole_index_fn, void *, size_t, void *);
int dole_for_range(dole_distributor *, int64_t, int64_t, dole_range_fn, void *, size_t, void *);
int dole_reduce(dole_distributor *, int64_t, int64_t, int64_t, dole_range_fn, dole_combine_fn,
                void *, size_t, void *);
int dole_loop_begin(dole_distributor *, int64_t, int64_t);
int dole_loop_begin_gather(dole_distributor *, int64_t, int64_t);
bool dole_loop_next(dole_distributor *, int64_t *, int64_t *);
int dole_loop_end(dole_distributor *, int);
int dole_loop_end_gather(dole_distributor *, int, size_t, void *);
int dole_loop_set_message(dole_distributor *, const char *);
bool dole_loop_failure(const dole_distributor *, size_t, int64_t *, int64_t *, int *);

int dole_register(dole_distributor *, const char *, dole_task_fn, void *, dole_kind *);
int dole_finish(dole_distributor *);
int dole_insert(dole_distributor *, dole_kind, const void *, size_t, dole_id *);
int dole_insert_many(dole_distributor *, dole_kind, const void *, size_t, int64_t, dole_id *);
int dole_insert_with(dole_distributor *, dole_kind, const void *, size_t, const dole_rule *, size_t,
                     dole_id *);
int dole_run(dole_distributor *, int64_t, double);
int dole_cancel(dole_distributor *, dole_id);
const dole_result *dole_next_result(dole_distributor *);
int64_t dole_outstanding(const dole_distributor *);

int dole_serializer_create(dole_distributor *, int64_t, dole_serializer *);
int dole_then(dole_distributor *, const dole_kind *, size_t, dole_kind *);
int dole_when_all(dole_distributor *, const dole_kind *, size_t, dole_kind *);
int dole_when_any(dole_distributor *, const dole_kind *, size_t, dole_kind *);
int dole_bulk(dole_distributor *, dole_kind, int64_t, dole_kind *);
int dole_upon_error(dole_distributor *, dole_kind, dole_kind, dole_kind *);
int dole_constrain(dole_distributor *, dole_kind, const dole_rule *, size_t, dole_kind *);

int dole_task_set_result(dole_task *, const void *, size_t);
int dole_task_set_message(dole_task *, const char *);
bool dole_task_cancelled(const dole_task *);
size_t dole_task_input_count(const dole_task *);
int dole_task_input(const dole_task *, size_t, const void **, size_t *);
MPI_Comm dole_task_comm(const dole_task *);
MPI_Fint dole_task_comm_fortran(const dole_task *);
int dole_task_spawn(dole_task *, dole_kind, const void *, size_t, const dole_rule *, size_t,
                    dole_id *);
int dole_task_drop(dole_task *);
int64_t dole_task_index(const dole_task *);
int dole_task_error(const dole_task *);

/* Release 1.1. */

typedef int (*dole_item_fn)(const void *, void *, void *);
typedef int (*dole_items_fn)(int64_t, const void *, void *, void *);

int dole_set_key(dole_distributor *, const void *, size_t);
void dole_stop(dole_distributor *);
void dole_abort_fortran(const char *, int, const char *);

int dole_balance(dole_distributor *, int64_t, const void *, size_t, dole_item_fn, void *, size_t,
                 void *);
int dole_balance_range(dole_distributor *, int64_t, const void *, size_t, dole_items_fn, void *,
                       size_t, void *);

int dole_loop_gather(dole_distributor *, size_t, void *);
int dole_loop_gather_strided(dole_distributor *, size_t, size_t, size_t, void *);
int dole_loop_combine(dole_distributor *, size_t, void *, dole_combine_fn, void *);

int dole_best_reset(dole_distributor *, double);
void dole_best_offer(dole_distributor *, double);
double dole_best(dole_distributor *);
