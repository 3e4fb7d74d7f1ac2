#include <dole.h>
#include <stdio.h>

static int square(int64_t index, void *result, void *user) {
    (void)user;
    *(int *)result = (int)(index * index);
    return 0;
}

int main(void) {
    int squares[100], sum = 0, ranks;
    dole_distributor *d;
    MPI_Init(NULL, NULL);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int status = dole_create(MPI_COMM_WORLD, NULL, &d);
    if (status == DOLE_OK) {
        status = dole_for(d, 0, 100, square, NULL, sizeof *squares, squares);
        dole_destroy(&d);
    }
    if (status == DOLE_OK) {
        for (int i = 0; i < 100; i++)
            sum += squares[i];
        printf("sum %d on %d ranks\n", sum, ranks);
    } else {
        printf("status %d: %s\n", status, dole_last_error());
    }
    MPI_Finalize();
    return 0;
}
