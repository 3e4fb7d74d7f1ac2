/* Each manager inserts its part of a random batch, running, taking and cancelling as it goes.
 * Afterwards every result must be the model's, or a cancellation that something accounts for. */
#include "batch.h"

#include <math.h>

typedef struct {
    dole_id id;
    outcome expected;
    bool cancelled, yielded;
    int status, code;
    size_t size;
    uint64_t hash;
} record;

typedef struct {
    program *p;
    batch plan;
    dole_kind probe, probe_then[NODES];
    dole_serializer locks[LOCKS];
    record records[MOST_ITEMS];
    int places[MOST_ITEMS]; /* Of this rank's insertions. */
    int inserted, taken;
} run;

static void add_rule(item *it, int32_t type, int64_t value) {
    it->rules[it->rule_count++] = (dole_rule){type, value};
}

static void draw_rules(program *p, item *items, int place) {
    item *it = &items[place];
    int earlier = place - 1 - below(p, 6);
    for (int n = below(p, 3); n > 0 && earlier >= 0; n--, earlier -= 1 + below(p, 4))
        if (items[earlier].owner == it->owner)
            add_rule(it, ONE_OF(p, int, DOLE_RULE_AFTER, DOLE_RULE_INPUT, DOLE_RULE_NOT_WITH),
                     earlier);
    for (int n = below(p, 3), lock = below(p, LOCKS); n > 0; n--, lock = (lock + 1) % LOCKS)
        add_rule(it, ONE_OF(p, int, DOLE_RULE_SHARED, DOLE_RULE_EXCLUSIVE, DOLE_RULE_IN_ORDER),
                 lock);
    if (one_in(p, 4))
        add_rule(it, DOLE_RULE_PRIORITY, below(p, 7) - 3);
    if (one_in(p, 6))
        add_rule(it, DOLE_RULE_ON_RANK, below(p, check_ranks()));
    else if (one_in(p, 10))
        add_rule(it, DOLE_RULE_RANKS, 1 + below(p, check_ranks()));
}

static void draw_plan(program *p, batch *plan) {
    int ruled_one_in = ONE_OF(p, int, 0, 1, 4), composed_one_in = ONE_OF(p, int, 0, 2, 8);
    int failing_one_in = ONE_OF(p, int, 0, 0, 10, 100);
    plan->count = below(p, ruled_one_in || composed_one_in ? 80 : MOST_ITEMS);
    for (int lock = 0; lock < LOCKS; lock++)
        plan->places[lock] = ONE_OF(p, int64_t, 1, 2, 3, DOLE_UNLIMITED);
    int owner = p->manager == EVERY_RANK ? below(p, check_ranks()) : p->manager;
    int changes_one_in = ONE_OF(p, int, 2, 10, MOST_ITEMS);
    plan->p = p;
    for (int place = 0; place < plan->count; place++) {
        item *it = &plan->items[place];
        if (p->manager == EVERY_RANK && one_in(p, changes_one_in))
            owner = below(p, check_ranks());
        it->owner = owner;
        it->input_size = (size_t)ONE_OF(p, int, 4, 4, 8, 17, 64, 64, 300, 4097, 30000);
        if (composed_one_in && one_in(p, composed_one_in))
            it->sequel = &nodes[below(p, NODES)];
        if (failing_one_in && one_in(p, failing_one_in))
            it->failures = 1 + below(p, 3);
        if (ruled_one_in && one_in(p, ruled_one_in))
            draw_rules(p, plan->items, place);
    }
}

static void define(run *r) {
    char name[32];
    snprintf(name, sizeof name, "probe %llx", (unsigned long long)draw(r->p));
    CHECK_OK(dole_register(r->p->d, name, run_probe, &r->plan, &r->probe));
    for (int lock = 0; lock < LOCKS; lock++)
        CHECK_OK(dole_serializer_create(r->p->d, r->plan.places[lock], &r->locks[lock]));
    for (int n = 0; n < NODES; n++)
        CHECK_OK(dole_then(r->p->d, (dole_kind[]){r->probe, nodes[n].kind}, 2, &r->probe_then[n]));
}

static outcome predict(const run *r, const item *it, uint64_t input_hash) {
    if (it->failures > r->p->retries)
        return (outcome){.status = DOLE_ERR_TASK, .codes = 1u << PROBE_CODE};
    outcome probed = value_from(input_hash);
    if (!it->sequel)
        return probed;
    outcome whole = model(it->sequel, probed.bytes, probed.size, -1);
    free(probed.bytes);
    return whole;
}

static void insert_item(run *r, int place) {
    const item *it = &r->plan.items[place];
    char *input = malloc(it->input_size);
    fill_pattern(input, it->input_size, r->p->random);
    memcpy(input, &place, sizeof place);
    uint64_t hash = hash_bytes(input, it->input_size, 0);

    dole_rule rules[MOST_RULES];
    for (size_t n = 0; n < it->rule_count; n++) {
        dole_rule rule = it->rules[n];
        if (rule.type == DOLE_RULE_INPUT && r->records[rule.value].yielded)
            rule.type = DOLE_RULE_AFTER;
        if (rule.type == DOLE_RULE_INPUT) {
            const outcome *source = &r->records[rule.value].expected;
            hash = hash_bytes(source->bytes, source->size, hash);
        }
        if (rule.type <= DOLE_RULE_NOT_WITH)
            rule.value = r->records[rule.value].id;
        else if (rule.type <= DOLE_RULE_IN_ORDER)
            rule.value = r->locks[rule.value];
        rules[n] = rule;
    }
    dole_kind kind = it->sequel ? r->probe_then[it->sequel - nodes] : r->probe;
    dole_id id;
    CHECK_OK(it->rule_count ? dole_insert_with(r->p->d, kind, input, it->input_size, rules,
                                               it->rule_count, &id)
                            : dole_insert(r->p->d, kind, input, it->input_size, &id));
    free(input);
    r->records[place].id = id;
    r->places[r->inserted] = place;
    CHECK_EQ(id, r->records[r->places[0]].id + r->inserted++);
    r->records[place].expected = predict(r, it, hash);
}

static int take(run *r, int most) {
    int count = 0;
    for (const dole_result *result; count < most && (result = dole_next_result(r->p->d)); count++) {
        int64_t n = result->id - r->records[r->places[0]].id;
        CHECK(0 <= n && n < r->inserted && (!r->p->yields_in_order || n == r->taken));
        record *got = &r->records[r->places[n]];
        CHECK(!got->yielded && result->message);
        got->yielded = true;
        got->status = result->status;
        got->code = result->code;
        got->size = result->size;
        got->hash = hash_bytes(result->bytes, result->size, 0);
        r->taken++;
    }
    CHECK_EQ(dole_outstanding(r->p->d), r->inserted - r->taken);
    return count;
}

static void run_and_take(run *r, int count, double seconds) {
    int left = r->inserted - r->taken, status = dole_run(r->p->d, count, seconds);
    if (status != DOLE_ERR_DEADLINE || !r->p->may_run_out)
        CHECK_OK(status);
    int taken = take(r, count);
    CHECK(seconds != INFINITY || status != DOLE_OK || taken == (count < left ? count : left));
}

static void manage(run *r, program *dice) {
    int runs_one_in = ONE_OF(dice, int, 3, 30, 1000), cancels_one_in = ONE_OF(dice, int, 8, 1000);
    for (int place = 0; place < r->plan.count; place++) {
        if (r->plan.items[place].owner != check_rank())
            continue;
        insert_item(r, place);
        if (one_in(dice, cancels_one_in)) {
            int back = below(dice, r->inserted < 10 ? r->inserted : 10);
            record *victim = &r->records[r->places[r->inserted - 1 - back]];
            CHECK_OK(dole_cancel(r->p->d, victim->id));
            victim->cancelled = true;
        }
        if (one_in(dice, runs_one_in)) {
            int count = below(dice, 10);
            run_and_take(r, count, ONE_OF(dice, double, 0, 1e-3, INFINITY));
        }
    }
    /* Some programs only ever poll. */
    for (bool polls = one_in(dice, 4); polls && r->taken < r->inserted; check_work(20e-6))
        run_and_take(r, 10, 0);
}

static void judge(const run *r, int place, bool stopped) {
    const item *it = &r->plan.items[place];
    const record *got = &r->records[place];
    bool blocked = false;
    for (size_t n = 0; n < it->rule_count; n++)
        if (it->rules[n].type <= DOLE_RULE_INPUT)
            blocked |= r->records[it->rules[n].value].status != DOLE_OK;
    if (blocked) {
        CHECK(got->status == DOLE_ERR_CANCELLED && board[CALLS + place] == 0);
        return;
    }
    CHECK_LE(board[CALLS + place], 1 + r->p->retries);
    if ((stopped || got->cancelled) && got->status == DOLE_ERR_CANCELLED)
        return;
    if (got->status != got->expected.status)
        FAIL("item %d ended with %d, not %d (form %d, cancelled %d, stopped %d)", place,
             got->status, got->expected.status, it->sequel ? (int)it->sequel->form : -1,
             got->cancelled, stopped);
    if (got->status == DOLE_ERR_TASK)
        CHECK(0 < got->code && got->code < 32 && (got->expected.codes >> got->code & 1));
    if (got->status == DOLE_OK) {
        CHECK_EQ(got->size, got->expected.size);
        CHECK(got->hash == hash_bytes(got->expected.bytes, got->expected.size, 0));
        CHECK_EQ(board[CALLS + place], 1 + it->failures);
    }
}

int run_batch(program *p) {
    run *r = calloc(1, sizeof *r);
    r->p = p;
    draw_plan(p, &r->plan);
    define(r);
    program managers_dice = {.random = draw(p) + (uint64_t)check_rank()};
    if (dole_is_manager(p->d))
        manage(r, &managers_dice);
    int status = dole_finish(p->d);
    bool ran_out = p->may_run_out && status == DOLE_ERR_DEADLINE;
    if (status != DOLE_OK && status != DOLE_ERR_TASK && !ran_out)
        FAIL("dole_finish gave %d: %s", status, dole_last_error());
    CHECK_SAME_TEXT(status ? dole_last_error() : "");
    take(r, MOST_ITEMS + 1);
    CHECK_EQ(r->taken, r->inserted);

    bool failed = false;
    for (int n = 0; n < r->inserted; n++)
        failed |= r->records[r->places[n]].status == DOLE_ERR_TASK;
    failed = check_max(failed);
    if (!ran_out)
        CHECK_EQ(status, failed ? DOLE_ERR_TASK : DOLE_OK);
    for (int n = 0; n < r->inserted; n++)
        judge(r, r->places[n], ran_out || (failed && p->stops_on_error));
    for (int place = 0; place < r->plan.count; place++)
        free(r->records[place].expected.bytes);
    free(r);
    return status;
}
