#include "batch.h"

static void enter(const batch *b, int place, dole_rule rule) {
    int other = (int)rule.value;
    switch (rule.type) {
    case DOLE_RULE_AFTER:
    case DOLE_RULE_INPUT:
        CHECK(board[SUCCEEDED + other] && !board[RUNNING + other]);
        break;
    case DOLE_RULE_NOT_WITH:
        CHECK(!board[RUNNING + other]);
        break;
    case DOLE_RULE_SHARED:
        CHECK_LE(++board[SHARERS + other], b->places[other]);
        CHECK_EQ(board[OWNERS + other], 0);
        break;
    case DOLE_RULE_IN_ORDER:
        CHECK_LE(atomic_exchange(&board[LAST_TURN + LOCKS * b->items[place].owner + other], place),
                 place);
        /* fall through */
    case DOLE_RULE_EXCLUSIVE:
        CHECK_EQ(++board[OWNERS + other], 1);
        CHECK_EQ(board[SHARERS + other], 0);
        break;
    case DOLE_RULE_ON_RANK:
        CHECK_EQ(check_rank(), other);
    }
}

static void leave(dole_rule rule) {
    if (rule.type == DOLE_RULE_NOT_WITH)
        CHECK(!board[RUNNING + rule.value]);
    if (rule.type == DOLE_RULE_SHARED)
        board[SHARERS + rule.value]--;
    if (rule.type == DOLE_RULE_EXCLUSIVE || rule.type == DOLE_RULE_IN_ORDER)
        board[OWNERS + rule.value]--;
}

static uint64_t hash_inputs(const dole_task *task, const void *input, size_t size) {
    uint64_t hash = hash_bytes(input, size, 0);
    for (size_t n = 0; n < dole_task_input_count(task); n++) {
        CHECK_OK(dole_task_input(task, n, &input, &size));
        hash = hash_bytes(input, size, hash);
    }
    return hash;
}

/* Checks that the whole group is here with the same bytes, and returns this rank's place in it. */
static int join_group(const dole_task *task, const item *it, uint64_t hash) {
    int members, member, expected = 1;
    for (size_t r = 0; r < it->rule_count; r++)
        if (it->rules[r].type == DOLE_RULE_RANKS)
            expected = (int)it->rules[r].value;
    MPI_Comm_size(dole_task_comm(task), &members);
    MPI_Comm_rank(dole_task_comm(task), &member);
    CHECK_EQ(members, expected);
    uint64_t sum;
    MPI_Request request;
    MPI_Iallreduce(&hash, &sum, 1, MPI_UINT64_T, MPI_SUM, dole_task_comm(task), &request);
    check_wait(&request);
    CHECK(sum == hash * (uint64_t)members);
    return member;
}

int run_probe(dole_task *task, const void *input, size_t size, void *user) {
    const batch *b = user;
    int place = *(const int *)input;
    const item *it = &b->items[place];
    CHECK_EQ(size, it->input_size);
    uint64_t hash = hash_inputs(task, input, size);
    if (join_group(task, it, hash) != 0)
        return 0;

    count_callback(b->p);
    CHECK_EQ(board[RUNNING + place]++, 0);
    for (size_t r = 0; r < it->rule_count; r++)
        enter(b, place, it->rules[r]);
    if (it->rule_count > 0 && hash % 4 == 0)
        check_sleep(100e-6);
    dawdle(hash);
    for (size_t r = 0; r < it->rule_count; r++)
        leave(it->rules[r]);
    board[RUNNING + place]--;

    if (board[CALLS + place]++ < it->failures)
        return PROBE_CODE;
    CHECK_EQ(board[SUCCEEDED + place]++, 0);
    outcome value = value_from(hash);
    CHECK_OK(dole_task_set_result(task, value.bytes, value.size));
    free(value.bytes);
    return 0;
}
