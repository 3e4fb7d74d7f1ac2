/* What a journal restores, and what it must not. */
#include "cases.h"

static uint64_t unbroken(int which, int64_t count) {
    outcome ended = run_on(1, NULL, which, count);
    CHECK_EQ(ended.status, DOLE_OK);
    CHECK_EQ(take_visits(), count);
    return ended.digest;
}

static void resume(int ranks, const char *options, int which, int64_t count, uint64_t digest) {
    outcome ended = run_on(ranks, options, which, count);
    CHECK_EQ(ended.status, DOLE_OK);
    CHECK_EQ(ended.digest, digest);
}

static void a_finished_job_runs_only_a_sample_on_any_ranks(void) {
    char last_manages[64];
    snprintf(last_manages, sizeof last_manages, JOURNAL ", manager=%d", check_ranks() - 1);
    for (int which = 0; which < WORKLOADS; which++) {
        remove_journal();
        uint64_t digest = unbroken(which, 5000);
        resume(check_ranks(), JOURNAL, which, 5000, digest);
        check_visits(5000, 0, 1);
        size_t size = check_rank() == 0 ? read_file(JOURNAL_FILE).size : 0;
        resume(1, JOURNAL, which, 5000, digest);
        check_visits(0, 5000, GRAIN_OF(which));
        resume(check_ranks(), last_manages, which, 5000, digest);
        check_visits(0, 5000, GRAIN_OF(which));
        resume(check_ranks(), JOURNAL ", resume=trusted", which, 5000, digest);
        check_visits(0, 0, 1);
        if (check_rank() == 0)
            CHECK_EQ(read_file(JOURNAL_FILE).size, size);
    }
}

static void resume_from_cuts(int64_t count, size_t stride) {
    const char *const options[] = {JOURNAL ", schedule=dynamic", JOURNAL,
                                   JOURNAL ", schedule=static",
                                   JOURNAL ", schedule=guided, chunk=2, order=insertion"};
    for (int which = 0; which < WORKLOADS; which++) {
        remove_journal();
        uint64_t digest = unbroken(which, count);
        resume(check_ranks(), options[0], which, count, digest);
        take_visits();
        file_contents whole = check_rank() == 0 ? read_file(JOURNAL_FILE) : (file_contents){0};
        size_t size = (size_t)check_max((int64_t)whole.size);
        int64_t ran_before = count;
        for (size_t cut = 0; cut < size; cut += stride ? stride : 1 + mix(cut, 1) % (size / 3)) {
            replace_journal(whole.bytes, cut);
            int ranks = 1 + (int)(mix(cut, 2) % (uint64_t)check_ranks());
            resume(ranks, options[mix(cut, 3) % 4], which, count, digest);
            int64_t ran = take_visits();
            CHECK_LE(ran, ran_before + sample_limit(count, GRAIN_OF(which)));
            ran_before = ran;
            resume(1, JOURNAL ", resume=trusted", which, count, digest);
            check_visits(0, 0, 1);
        }
        free(whole.bytes);
    }
}

static void a_journal_cut_anywhere_gives_the_same_answer(void) { resume_from_cuts(100, 0); }
static void a_journal_cut_at_every_byte_gives_the_same_answer(void) { resume_from_cuts(14, 1); }

static void jobs_stopped_by_deadlines_repeat_only_samples(void) {
    enum { COUNT = 150 };
    for (int which = 0; which < WORKLOADS; which++) {
        remove_journal();
        uint64_t digest = unbroken(which, COUNT);
        visit_time = 0.005;
        for (int ranks = check_ranks(), job = 0; job < 2; ranks = 1, job++)
            CHECK_EQ(run_on(ranks, JOURNAL ", deadline=0.08", which, COUNT).status,
                     DOLE_ERR_DEADLINE);
        visit_time = 0;
        resume(check_ranks(), JOURNAL, which, COUNT, digest);
        CHECK_LE(take_visits(), COUNT + 2 * sample_limit(COUNT, GRAIN_OF(which)));
    }
}

/* Runs `echo` on these inputs, and returns a bit for each that was restored. */
static int restored_of(const char *name, const int64_t *inputs, int count, int64_t failing) {
    dole_distributor *d = create(JOURNAL ", on_error=continue");
    dole_kind kind;
    CHECK_OK(dole_register(d, name, echo, &failing, &kind));
    if (dole_is_manager(d))
        CHECK_OK(dole_insert_many(d, kind, inputs, sizeof *inputs, count, NULL));
    CHECK_EQ(dole_finish(d), failing < 0 ? DOLE_OK : DOLE_ERR_TASK);
    int restored = 0;
    for (const dole_result *r; (r = dole_next_result(d));) {
        CHECK(r->kind == kind && r->message && (uintptr_t)r->bytes % 16 == 0);
        CHECK(inputs[r->id] == failing || *(const int64_t *)r->bytes == inputs[r->id]);
        restored |= (r->rank == -1) << r->id;
    }
    end_job(&d);
    restored = (int)check_sum(restored);
    int recorded = __builtin_popcount((unsigned)restored);
    check_visits(count - recorded, recorded, 1);
    return restored;
}

static void insertions_are_recognised_by_name_input_and_turn(void) {
    remove_journal();
    CHECK_EQ(restored_of("echo", (int64_t[]){1, 2, 2, 3}, 4, 3), 0x0);
    CHECK_EQ(restored_of("echo", (int64_t[]){9, 2, 3, 2, 1, 2}, 6, -1), 0x1a);
    CHECK_EQ(restored_of("echo", (int64_t[]){2, 2, 2, 3}, 4, -1), 0xf);
    CHECK_EQ(restored_of("other", (int64_t[]){1, 2}, 2, -1), 0x0);
}

/* Runs a chain of two and a `then`, and returns a bit for each that was restored. */
static int64_t restored_of_chain(int64_t source, size_t steps) {
    dole_distributor *d = create(JOURNAL);
    dole_kind kind, chain;
    CHECK_OK(dole_register(d, "echo", echo, NULL, &kind));
    CHECK_OK(dole_then(d, (dole_kind[]){kind, kind, kind}, steps, &chain));
    if (dole_is_manager(d)) {
        dole_rule rule = {DOLE_RULE_INPUT, 0};
        CHECK_OK(dole_insert(d, kind, &source, sizeof source, &rule.value));
        CHECK_OK(dole_insert_with(d, kind, "b", 1, &rule, 1, &rule.value));
        CHECK_OK(dole_insert_with(d, chain, "c", 1, &rule, 1, NULL));
    }
    CHECK_OK(dole_finish(d));
    int restored = 0;
    for (const dole_result *r; (r = dole_next_result(d));)
        restored |= (r->rank == -1) << r->id;
    end_job(&d);
    take_visits();
    return check_sum(restored);
}

static void an_edit_reruns_what_depends_on_it(void) {
    remove_journal();
    CHECK_EQ(restored_of_chain(1, 2), 0);
    CHECK_EQ(restored_of_chain(2, 2), 0);
    CHECK_EQ(restored_of_chain(1, 3), 3);
    CHECK_EQ(restored_of_chain(1, 2), 7);
}

/* Each result decides the next insertion, so the job only retraces its steps if they are right. */
static void an_adaptive_search_with_large_results_retraces_its_steps(void) {
    static unsigned char input[3 << 20];
    remove_journal();
    for (int job = 0, length = 4; job < 2; job++, length = 7) {
        dole_distributor *d = create(JOURNAL);
        dole_kind kind;
        CHECK_OK(dole_register(d, "echo", echo, NULL, &kind));
        for (size_t size = 3, turn = 0; dole_is_manager(d) && (int)turn < length; turn++) {
            memset(input, (int)turn + 1, size);
            CHECK_OK(dole_insert(d, kind, input, size, NULL));
            CHECK_OK(dole_run(d, 1, 1e9));
            const dole_result *r = dole_next_result(d);
            CHECK(r && r->size == size && memcmp(r->bytes, input, size) == 0);
            size = r->size * 10;
        }
        CHECK_OK(dole_finish(d));
        end_job(&d);
        check_visits(job == 0 ? 4 : 3, job == 0 ? 0 : 4, 1);
    }
}

static int fail_at(int64_t index, void *result, void *failing) {
    count_visit(index);
    if (result)
        *(char *)result = (char)index;
    return failing && index == *(int64_t *)failing;
}

static void loops_are_recognised_by_ordinal_range_and_size(void) {
    const struct {
        int64_t end, size, failing, calls; /* a sample is one call */
    } jobs[][4] = {{{10, 1, -1, 10}, {10, 1, 4, 10}, {10, 1, -1, 10}, {10, 0, -1, 10}},
                   {{10, 1, -1, 1}, {10, 1, -1, 2}, {11, 1, -1, 11}, {10, 0, -1, 10}},
                   {{10, 2, -1, 10}, {10, 1, -1, 1}, {10, 1, -1, 1}, {10, 1, -1, 10}}};
    remove_journal();
    for (size_t job = 0; job < COUNT_OF(jobs); job++) {
        dole_distributor *d = create(JOURNAL ", on_error=continue");
        for (size_t n = 0; n < COUNT_OF(jobs[job]); n++) {
            char results[22] = {0};
            int64_t size = jobs[job][n].size, failing = jobs[job][n].failing;
            /* Only the last rank wants the results, so the manager has no array to record from. */
            bool wanted = size > 0 && check_rank() == check_ranks() - 1;
            int status = dole_for(d, 0, jobs[job][n].end, fail_at, &failing, (size_t)size,
                                  wanted ? results : NULL);
            CHECK_EQ(status, failing < 0 ? DOLE_OK : DOLE_ERR_TASK);
            CHECK_EQ(take_visits(), jobs[job][n].calls);
            for (int64_t index = 0; wanted && index < 10; index++)
                CHECK(index == failing || results[index * size] == index);
        }
        int64_t taken = 0;
        CHECK_OK(dole_loop_begin(d, 0, 10));
        for (int64_t begin, end; dole_loop_next(d, &begin, &end);)
            taken += end - begin;
        CHECK_OK(dole_loop_end(d, 0));
        CHECK_EQ(check_sum(taken), 10);
        end_job(&d);
    }
}

static void ranks_must_agree_on_a_key(void) {
    dole_distributor *d = create(NULL);
    int own = check_rank();
    CHECK_OK(dole_set_key(d, NULL, 0));
    CHECK_ALL(dole_set_key(d, &own, sizeof own), DOLE_ERR_ARGUMENT, "ranks disagree");
    CHECK_ALL(dole_set_key(d, own ? "k" : NULL, 1), DOLE_ERR_ARGUMENT, "NULL");
    CHECK_OK(dole_destroy(&d));
}

/* No sample is run, so only the key keeps the steps apart. */
static void work_is_known_by_its_key_and_its_order_since(void) {
    const int keys[][4] = {{1, 2, 2, 3}, {3, 2, 4, 2}}, fresh[][4] = {{1, 1, 1, 1}, {0, 0, 1, 0}};
    remove_journal();
    for (size_t job = 0; job < COUNT_OF(keys); job++) {
        dole_distributor *d = create(JOURNAL ", resume=trusted");
        for (size_t n = 0; n < COUNT_OF(keys[job]); n++) {
            CHECK_OK(dole_set_key(d, &keys[job][n], sizeof keys[job][n]));
            CHECK_OK(workloads[LOOP].run(d, 10, count_visit).status);
            CHECK_OK(workloads[LOOP].run(d, 10, count_visit).status);
            CHECK_EQ(take_visits(), 20 * fresh[job][n]);
        }
        end_job(&d);
    }
}

static int spawn_under(dole_task *task, const void *rule, size_t size, void *kind) {
    (void)size;
    return dole_task_spawn(task, *(dole_kind *)kind, "x", 1, rule, 1, NULL);
}

static void the_rules_of_spawned_children_count(void) {
    remove_journal();
    for (int job = 0; job < 2; job++) {
        dole_distributor *d = create(JOURNAL);
        dole_kind child, parent;
        dole_rule rules[2];
        memset(rules, 0, sizeof rules);
        rules[0].type = DOLE_RULE_ON_RANK, rules[1].type = DOLE_RULE_EXCLUSIVE;
        CHECK_OK(dole_register(d, "child", echo, NULL, &child));
        CHECK_OK(dole_register(d, "parent", spawn_under, &child, &parent));
        CHECK_OK(dole_serializer_create(d, 1, &rules[1].value));
        if (dole_is_manager(d))
            CHECK_OK(dole_insert_many(d, parent, rules, sizeof *rules, 2, NULL));
        CHECK_OK(dole_finish(d));
        for (const dole_result *r; (r = dole_next_result(d));)
            CHECK_EQ(r->rank == -1, job == 1 && r->id == 1);
        CHECK_EQ(take_visits(), job == 0 ? 2 : 1);
        end_job(&d);
    }
}

static int run_a_distributor(int64_t index, void *result, void *user) {
    (void)index, (void)user;
    dole_distributor *inner;
    CHECK_OK(dole_create(MPI_COMM_SELF, NULL, &inner));
    *(uint64_t *)result = workloads[LOOP].run(inner, 5, count_visit).digest;
    return dole_destroy(&inner);
}

static void a_distributor_in_a_callback_takes_no_journal_from_the_variable(void) {
    remove_journal();
    char *before = strdup(getenv("DOLE_OPTIONS") ? getenv("DOLE_OPTIONS") : "");
    setenv("DOLE_OPTIONS", JOURNAL, true);
    for (int job = 0; job < 2; job++) {
        uint64_t digests[4];
        dole_distributor *d = create(NULL);
        CHECK_OK(dole_for(d, 0, 4, run_a_distributor, NULL, sizeof *digests, digests));
        CHECK_EQ(take_visits(), job == 0 ? 20 : 5);
        end_job(&d);
    }
    setenv("DOLE_OPTIONS", before, true);
    free(before);
}

/* The first job finds only after its last chunk that one index went wrong. */
static void a_loop_that_failed_at_its_end_is_not_restored(void) {
    enum { COUNT = 1000, SPOILT = 7 };
    remove_journal();
    for (int job = 0; job < 2; job++) {
        dole_distributor *d = create(JOURNAL);
        int64_t values[COUNT];
        int code = 0;
        CHECK_OK(dole_loop_gather(d, sizeof *values, values));
        CHECK_OK(dole_loop_begin(d, 0, COUNT));
        for (int64_t begin, end; dole_loop_next(d, &begin, &end);)
            for (int64_t i = begin; i < end; i++) {
                values[i] = job == 0 && i == SPOILT ? -1 : i;
                code |= values[i] < 0;
            }
        CHECK_EQ(dole_loop_end(d, code), job == 0 ? DOLE_ERR_TASK : DOLE_OK);
        CHECK(job == 0 || values[SPOILT] == SPOILT);
        end_job(&d);
    }
}

static int keep_cell(const void *input, void *result, void *user) {
    (void)input, (void)result, (void)user;
    return 0;
}

static void a_deadline_says_what_cannot_be_resumed(void) {
    remove_journal();
    dole_distributor *d = create(JOURNAL ", deadline=0");
    char results[3];
    int64_t none = -1;
    CHECK_ALL(dole_for(d, 0, 3, fail_at, &none, 0, NULL), DOLE_ERR_DEADLINE, "cannot resume");
    CHECK_ALL(dole_for(d, 0, 3, fail_at, &none, 1, results), DOLE_ERR_DEADLINE, "3 of the loop's");
    CHECK(!strstr(dole_last_error(), "journal"));
    CHECK_ALL(dole_balance(d, 3, results, 1, keep_cell, NULL, 1, results), DOLE_ERR_DEADLINE,
              "cannot resume dole_balance");
    dole_kind kind;
    CHECK_OK(dole_register(d, "echo", echo, NULL, &kind));
    if (dole_is_manager(d))
        CHECK_OK(dole_insert_with(d, kind, NULL, 0, &(dole_rule){DOLE_RULE_ON_RANK, 0}, 1, NULL));
    CHECK_ALL(dole_finish(d), DOLE_ERR_DEADLINE, "ON_RANK");
    CHECK_OK(dole_destroy(&d));
}

static void check_resumes_whole(const char *file, const char *answers_file, const char *options) {
    enum { COUNT = 40 };
    file_contents fixture = read_file(file), answers = read_file(answers_file);
    replace_journal(fixture.bytes, fixture.size);
    dole_distributor *d = create(options);
    for (const workload *w = workloads; w < workloads + WORKLOADS; w++) {
        outcome ended = w->run(d, COUNT, count_visit);
        CHECK_EQ(ended.status, DOLE_OK);
        check_visits(0, strstr(options, "trusted") ? 0 : COUNT, GRAIN_OF(w - workloads));
        char line[64];
        snprintf(line, sizeof line, "%s %016llx", w->name, (unsigned long long)ended.digest);
        if (dole_is_manager(d))
            CHECK_CONTAINS(answers.bytes, line);
    }
    end_job(&d);
}

static void a_journal_of_version_1_resumes_whole(void) {
    const char *file = FIXTURES "/program-v1/000001.journal";
    check_resumes_whole(file, FIXTURES "/program-v1/answers", JOURNAL);
    check_resumes_whole(file, FIXTURES "/program-v1/answers", JOURNAL ", resume=trusted");
}

/* Another program wrote it. */
static void a_journal_of_version_2_resumes_whole(void) {
    const char *file = FIXTURES "/program-v2/000001.journal";
    check_resumes_whole(file, FIXTURES "/program-v2/answers", JOURNAL ", resume=checked");
}

int main(int argc, char **argv) {
    const check_case cases[] = {
        CHECK_CASE(a_finished_job_runs_only_a_sample_on_any_ranks),
        CHECK_CASE(a_journal_cut_anywhere_gives_the_same_answer),
        CHECK_LONG_CASE(a_journal_cut_at_every_byte_gives_the_same_answer),
        CHECK_CASE(jobs_stopped_by_deadlines_repeat_only_samples),
        CHECK_CASE(insertions_are_recognised_by_name_input_and_turn),
        CHECK_CASE(an_edit_reruns_what_depends_on_it),
        CHECK_CASE(an_adaptive_search_with_large_results_retraces_its_steps),
        CHECK_CASE(loops_are_recognised_by_ordinal_range_and_size),
        CHECK_CASE(ranks_must_agree_on_a_key),
        CHECK_CASE(work_is_known_by_its_key_and_its_order_since),
        CHECK_CASE(the_rules_of_spawned_children_count),
        CHECK_CASE(a_distributor_in_a_callback_takes_no_journal_from_the_variable),
        CHECK_CASE(a_loop_that_failed_at_its_end_is_not_restored),
        CHECK_CASE(a_deadline_says_what_cannot_be_resumed),
        CHECK_CASE(a_journal_of_version_1_resumes_whole),
        CHECK_CASE(a_journal_of_version_2_resumes_whole),
    };
    return CHECK_MAIN(argc, argv, cases);
}
