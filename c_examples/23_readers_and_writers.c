/* A read-write lock and a semaphore. A table of accounts lies in a file. Audits read it, at most
 * three at a time; a transfer changes it in two steps, between which no audit may look.
 * Run it in a folder that all ranks share.
 *
 *     mpicc -O2 23_readers_and_writers.c $(pkg-config --cflags --libs dole) -lm -o
 * readers_and_writers mpiexec -n 4 ./readers_and_writers
 */
#include <dole.h>
#include <stdio.h>

static void must(int status) {
    if (status != DOLE_OK) {
        fprintf(stderr, "%s\n", dole_last_error());
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

enum { ACCOUNTS = 8, TASKS = 200 };

static const char *const PATH = "accounts.bin";

static bool load(long *balances) {
    FILE *file = fopen(PATH, "rb");
    size_t count = file ? fread(balances, sizeof *balances, ACCOUNTS, file) : 0;
    return file && fclose(file) == 0 && count == ACCOUNTS;
}

static bool store(const long *balances) {
    FILE *file = fopen(PATH, "wb");
    size_t count = file ? fwrite(balances, sizeof *balances, ACCOUNTS, file) : 0;
    return file && fclose(file) == 0 && count == ACCOUNTS;
}

static bool credit(int account, long amount) {
    long balances[ACCOUNTS];
    if (!load(balances))
        return false;
    balances[account] += amount;
    return store(balances);
}

/* Moves money from one of the other accounts to the first. */
static int transfer(dole_task *task, const void *input, size_t size, void *user) {
    (void)task, (void)size, (void)user;
    int amount = *(const int *)input;
    return !(credit(1 + amount % (ACCOUNTS - 1), -amount) && credit(0, amount));
}

static int audit(dole_task *task, const void *input, size_t size, void *user) {
    (void)input, (void)size, (void)user;
    long balances[ACCOUNTS] = {0}, total = 0;
    bool loaded = load(balances);
    for (int account = 0; account < ACCOUNTS; account++)
        total += balances[account];
    if (loaded && total == 0)
        return 0;
    dole_task_set_message(task, "the books do not balance");
    return 1;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    dole_distributor *d;
    must(dole_create(MPI_COMM_WORLD, NULL, &d));
    dole_kind writer, reader;
    must(dole_register(d, "transfer", transfer, NULL, &writer));
    must(dole_register(d, "audit", audit, NULL, &reader));

    long balances[ACCOUNTS] = {0}, moved = 0;
    int wrong = 0;
    if (dole_is_manager(d)) {
        wrong = !store(balances);
        dole_serializer table, auditors;
        must(dole_serializer_create(d, DOLE_UNLIMITED, &table));
        dole_rule writing = {DOLE_RULE_EXCLUSIVE, table};
        dole_rule reading = {DOLE_RULE_SHARED, table};

        must(dole_serializer_create(d, 3, &auditors));
        dole_rule auditing[] = {{DOLE_RULE_SHARED, auditors}, reading};

        for (int n = 0; n < TASKS; n++)
            if (n % 5 == 0) {
                must(dole_insert_with(d, writer, &n, sizeof n, &writing, 1, NULL));
                moved += n;
            } else {
                must(dole_insert_with(d, reader, NULL, 0, auditing, 2, NULL));
            }
    }
    must(dole_finish(d));

    if (dole_is_manager(d)) {
        wrong |= !load(balances) || balances[0] != moved || remove(PATH) != 0;
        printf("every audit passed; %ld of %ld arrived\n", balances[0], moved);
    }
    dole_destroy(&d);
    MPI_Finalize();
    return wrong;
}
