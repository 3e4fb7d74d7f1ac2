/* The options string and DOLE_OPTIONS, judged by their effects. */
#include "core.h"

static int count_and_fail(int64_t index, void *result, void *user) {
    (void)index, (void)result;
    ++*(int64_t *)user;
    return 1;
}

static int64_t retries_in_force(dole_distributor *d) {
    int64_t calls = 0;
    CHECK_STATUS(dole_for(d, 0, 1, count_and_fail, &calls, 0, NULL), DOLE_ERR_TASK, "");
    return check_sum(calls) - 1;
}

static void case_spaces_and_a_trailing_comma_do_not_matter(void) {
    const char *spellings[] = {"retries=3",       "RETRIES=3",
                               "  Retries = 3  ", "retries=3,",
                               "retries=3 , ",    "\tretries\t=\t3\r\n",
                               "retries=3e0",     "chunk=1e3;report=none\nretries=3",
                               "retries=03",      "On_Error=CONTINUE,schedule = Guided,retries=3"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        CHECK_EQ(retries_in_force(shared(spellings[i])), 3);
}

static void options_not_named_are_left(void) {
    dole_distributor *d = shared("retries=2");
    const char *others[] = {NULL, "", " ", "schedule=dynamic"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        CHECK_OK(dole_set_options(d, others[i]));
        CHECK_EQ(retries_in_force(d), 2);
    }
}

static void bad_options_are_named_and_change_nothing(void) {
    const struct {
        const char *option, *in_message;
    } bad[] = {
        {"shedule=static", "did you mean"},
        {"shedule=static", "schedule"},
        {"schedule=dynamik", "dynamic"},
        {"colour=red", "colour"},
        {"%s%n=1", "%s%n"},
        {"chunk", "chunk"},
        {"chunk=", "chunk"},
        {"=4", ""},
        {"chunk=0", "chunk"},
        {"chunk=-1", "-1"},
        {"chunk=1.5", "1.5"},
        {"chunk=4x", "4x"},
        {"chunk=99999999999999999999", "99999999999999999999"},
        {"chunk=4 schedule=static", "chunk"},
        {"deadline=1:30", "ambiguous"},
        {"report=$SCRATCH/r", "$SCRATCH"},
        {"stop_on=KILL", "TERM"},
        {"chunk=1,000", "000"},
        {"manager=-1", "manager"},
        {"manager_works=maybe", "maybe"},
        {"transport=pigeon", "messages"},
        {"ranks_per_host=0", "ranks_per_host"},
        {"order=random", "insertion"},
        {"task_slots=0", "task_slots"},
        {"task_bytes=-8", "task_bytes"},
        {"result_bytes=many", "many"},
        {"on_error=ignore", "continue"},
        {"deadline=soon", "soon"},
        {"deadline=nan", "nan"},
        {"deadline=-1", "deadline"},
        {"deadline=1:61:00", "1:61:00"},
        {"progress=sometimes", "sometimes"},
        {"schedule=\xff\xfe", ""},
    };
    dole_distributor *d = shared("retries=1"), *other = NULL;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        const char *both = check_context = text("retries=5, %s", bad[i].option);
        CHECK_ALL(dole_set_options(d, both), DOLE_ERR_ARGUMENT, bad[i].in_message);
    }
    check_context = __func__;
    CHECK_EQ(retries_in_force(d), 1);
    CHECK_ALL(dole_create(MPI_COMM_WORLD, "shedule=static", &other), DOLE_ERR_ARGUMENT, "schedule");
    CHECK(!strstr(dole_last_error(), "on rank"));
    CHECK_ALL(dole_create(MPI_COMM_WORLD, text("manager=%d", check_ranks()), &other),
              DOLE_ERR_ARGUMENT, "manager");
    CHECK(!other);
}

static void messages_carry_no_control_characters(void) {
    CHECK_ALL(dole_set_options(shared(""), "sch\033[2Jed\tule=1"), DOLE_ERR_ARGUMENT, "ule");
    CHECK(!strpbrk(dole_last_error(), "\033\t"));
}

static void huge_rings_are_refused_at_once(void) {
    const char *huge[] = {"task_slots=9223372036854775807", "task_bytes=9223372036854775807",
                          "task_slots=1000000, result_bytes=1000000000"};
    dole_distributor *d = NULL;
    for (size_t i = 0; i < COUNT_OF(huge); i++)
        CHECK_ALL(dole_create(MPI_COMM_WORLD, huge[i], &d), DOLE_ERR_ARGUMENT, "_");
}

static void some_options_are_fixed_at_creation(void) {
    dole_distributor *d = shared("");
    const char *fixed[][2] = {{"ranks_per_host", "7"},
                              {"task_slots", "7"},
                              {"task_bytes", "77"},
                              {"result_bytes", "77"},
                              {"journal", "never-made"}};
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        CHECK_ALL(dole_set_options(d, text("retries=4, %s=%s", fixed[i][0], fixed[i][1])),
                  DOLE_ERR_STATE, fixed[i][0]);
    if (check_ranks() > 1)
        CHECK_ALL(dole_set_options(d, "manager=1"), DOLE_ERR_STATE, "manager");
    if (check_max(getenv("DOLE_OPTIONS") && strstr(getenv("DOLE_OPTIONS"), "transport")) == 0)
        CHECK_ALL(dole_set_options(d, "transport=messages"), DOLE_ERR_STATE, "transport");
    CHECK(access("never-made", F_OK) != 0);
    CHECK_OK(dole_set_options(d, "manager=0, ranks_per_host=auto")); /* No change. */
    CHECK_EQ(retries_in_force(d), 0);
}

static void order_is_fixed_while_results_are_outstanding(void) {
    dole_distributor *d = shared("");
    insert_numbers(d, enroll(d, echo, NULL), 1);
    CHECK_ALL(dole_set_options(d, "order=insertion"), DOLE_ERR_STATE, "order");
    CHECK_OK(dole_finish(d));
    CHECK_ALL(dole_set_options(d, "order=insertion"), DOLE_ERR_STATE, "order");
    CHECK_OK(dole_set_options(d, "order=completion"));
    dole_next_result(d);
    CHECK_OK(dole_set_options(d, "order=insertion"));
}

/* Adds to what the launcher put in DOLE_OPTIONS, for one dole_create. */
static int create_under(const char *variable, const char *given, dole_distributor **d) {
    const char *now = getenv("DOLE_OPTIONS"), *before = text("%s", now ? now : "");
    setenv("DOLE_OPTIONS", text("%s, %s", variable, before), 1);
    int status = dole_create(MPI_COMM_WORLD, given, d);
    setenv("DOLE_OPTIONS", before, 1);
    return status;
}

static void the_variable_on_rank_0_overrides_the_program(void) {
    dole_distributor *d;
    CHECK_OK(create_under(check_rank() == 0 ? "Retries = 2" : "nonsense",
                          text("retries=7, manager=%d", check_ranks() - 1), &d));
    CHECK_EQ(retries_in_force(d), 2);
    CHECK_OK(dole_set_options(d, "retries=5"));
    CHECK_EQ(retries_in_force(d), 2);
    destroy(d);
}

static void the_variable_may_not_change_what_the_program_sees(void) {
    const char *refused[] = {"manager=0", "order=insertion", "on_error=continue", "colour=red"};
    dole_distributor *d = NULL;
    CHECK_ALL(create_under("trace=caf\xe9", NULL, &d), DOLE_ERR_ARGUMENT, "UTF-8");
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        CHECK_ALL(create_under(refused[i], NULL, &d), DOLE_ERR_ARGUMENT, "DOLE_OPTIONS");
        CHECK_CONTAINS(dole_last_error(), text("%.*s", (int)strcspn(refused[i], "="), refused[i]));
    }
}

static void deadlines_are_read_as_seconds_or_as_slurm_writes_them(void) {
    dole_distributor *d = create(NULL);
    const char *far[] = {"3600", "1000.5", "00:30:00", "36:00:00", "2-00:00:00", "4h", "1-12"};
    for (size_t i = 0; i < COUNT_OF(far); i++) {
        CHECK_OK(dole_set_options(d, text("deadline=%s", far[i])));
        CHECK_EQ(retries_in_force(d), 0);
    }
    check_sleep(0.02);
    CHECK_OK(dole_set_options(d, "deadline=0.01"));
    CHECK_ALL(dole_for(d, 0, 9, mix_index, NULL, 8, NULL), DOLE_ERR_DEADLINE, "deadline");
    destroy(d);
}

SUITE(options, CHECK_CASE(case_spaces_and_a_trailing_comma_do_not_matter),
      CHECK_CASE(options_not_named_are_left), CHECK_CASE(bad_options_are_named_and_change_nothing),
      CHECK_CASE(messages_carry_no_control_characters), CHECK_CASE(huge_rings_are_refused_at_once),
      CHECK_CASE(some_options_are_fixed_at_creation),
      CHECK_CASE(order_is_fixed_while_results_are_outstanding),
      CHECK_CASE(the_variable_on_rank_0_overrides_the_program),
      CHECK_CASE(the_variable_may_not_change_what_the_program_sees),
      CHECK_CASE(deadlines_are_read_as_seconds_or_as_slurm_writes_them));
