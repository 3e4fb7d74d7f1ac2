#include "core.h"

static dole_distributor *shared_distributor;
static int hosts[64];

const char *text(const char *format, ...) {
    static char buffers[8][1024];
    static size_t turn;
    char *buffer = buffers[turn++ % COUNT_OF(buffers)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer, sizeof buffers[0], format, arguments);
    va_end(arguments);
    return buffer;
}

static void find_hosts(void) {
    static bool found;
    if (found)
        return;
    found = true;
    CHECK_LE(check_ranks(), COUNT_OF(hosts));
    MPI_Comm host;
    MPI_Group here, world;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_group(host, &here);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_translate_ranks(here, 1, &(int){0}, world, &hosts[check_rank()]);
    MPI_Group_free(&world);
    MPI_Group_free(&here);
    MPI_Comm_free(&host);
    check_allreduce(hosts, check_ranks(), MPI_INT, MPI_SUM);
}

int host_of(int rank) { return hosts[rank]; }

bool has_mate(int rank) {
    for (int other = 0; other < check_ranks(); other++)
        if (other != rank && hosts[other] == hosts[rank])
            return true;
    return false;
}

dole_distributor *create(const char *options) {
    find_hosts();
    dole_distributor *d = NULL;
    CHECK_OK(dole_create(MPI_COMM_WORLD, options, &d));
    CHECK(d);
    return d;
}

dole_distributor *create_with_deadline(const char *options, double seconds) {
    double start = check_now();
    dole_distributor *d = create(options);
    seconds += check_now() - start;
    check_broadcast(&seconds, sizeof seconds, 0);
    CHECK_OK(dole_set_options(d, text("deadline=%.3f", seconds)));
    return d;
}

void muster(dole_distributor *d, dole_kind any) {
    if (!dole_is_manager(d))
        return;
    for (int rank = 1; rank < check_ranks(); rank++)
        CHECK_OK(dole_insert_with(d, any, NULL, 0, &(dole_rule){DOLE_RULE_ON_RANK, rank}, 1, NULL));
    CHECK_OK(dole_run(d, check_ranks() - 1, INFINITY));
    for (int rank = 1; rank < check_ranks(); rank++)
        CHECK(dole_next_result(d));
}

void destroy(dole_distributor *d) {
    CHECK_OK(dole_destroy(&d));
    CHECK(!d);
}

dole_distributor *shared(const char *options) {
    if (!shared_distributor)
        shared_distributor = create(NULL);
    CHECK_EQ(dole_outstanding(shared_distributor), 0);
    CHECK_OK(dole_set_options(shared_distributor,
                              "manager_works=auto, schedule=auto, chunk=auto, order=completion, "
                              "on_error=stop, retries=0"));
    CHECK_OK(dole_set_options(shared_distributor, options));
    board_clear();
    return shared_distributor;
}

void destroy_shared(void) { CHECK_OK(dole_destroy(&shared_distributor)); }

dole_kind enroll(dole_distributor *d, dole_task_fn run, void *user) {
    static int enrolled;
    dole_kind kind = 0;
    CHECK_OK(dole_register(d, text("kind %d", enrolled++), run, user, &kind));
    CHECK(kind != 0);
    return kind;
}

int mix_index(int64_t index, void *result, void *user) {
    (void)user;
    *(uint64_t *)result = mix((uint64_t)index);
    return 0;
}

int mix_range(int64_t begin, int64_t end, void *results, void *user) {
    for (int64_t i = begin; i < end; i++)
        mix_index(i, (uint64_t *)results + (i - begin), user);
    return 0;
}

int sum_mixes(int64_t begin, int64_t end, void *sum, void *user) {
    (void)user;
    for (int64_t i = begin; i < end; i++)
        *(uint64_t *)sum += mix((uint64_t)i);
    return 0;
}

void add(void *into, const void *from, void *user) {
    (void)user;
    *(uint64_t *)into += *(const uint64_t *)from;
}

int echo(dole_task *task, const void *input, size_t size, void *user) {
    (void)user;
    return dole_task_set_result(task, input, size);
}

dole_id insert_numbers(dole_distributor *d, dole_kind kind, int64_t count) {
    if (!dole_is_manager(d))
        return -1;
    int64_t *numbers = malloc((size_t)count * sizeof *numbers);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = i;
    dole_id first = -1;
    CHECK_OK(dole_insert_many(d, kind, numbers, sizeof *numbers, count, &first));
    free(numbers);
    return first;
}

void check_works(dole_distributor *d) {
    enum { COUNT = 50 };
    uint64_t results[COUNT] = {0}, sum = 0, expected = 0;
    CHECK_OK(dole_for(d, 0, COUNT, mix_index, NULL, sizeof *results, results));
    for (uint64_t i = 0; i < COUNT; i++) {
        CHECK(results[i] == mix(i));
        expected += mix(i);
    }
    CHECK_OK(dole_reduce(d, 0, COUNT, 0, sum_mixes, add, NULL, sizeof sum, &sum));
    CHECK(sum == expected);

    dole_id first = insert_numbers(d, enroll(d, echo, NULL), COUNT);
    CHECK_OK(dole_finish(d));
    uint64_t seen = 0;
    for (const dole_result *r; (r = dole_next_result(d));) {
        CHECK_EQ(r->status, DOLE_OK);
        CHECK_EQ(number_in(r->bytes), r->id - first);
        seen += (uint64_t)1 << (r->id - first);
    }
    CHECK(seen == (dole_is_manager(d) ? ((uint64_t)1 << COUNT) - 1 : 0));
}
