/* ranks: 3
 * A program with one thread, whose operation is not safe on another, and which traps floating-point exceptions as
 * gfortran's -ffpe-trap does. */
#include "check.h"

#include <fenv.h>
#include <unistd.h>

enum { ROUNDS = 12, COUNT = 1 << 15 };

static _Thread_local int inside_mpi;
static int in[COUNT], out[2][COUNT];

static void add(void *left, void *right, int *count, MPI_Datatype *datatype) {
    CHECK(inside_mpi);
    for (int i = 0; i < *count; i++) ((int *)right)[i] += ((int *)left)[i];
}

#define MPI(call) (inside_mpi = 1, call, inside_mpi = 0)

int main(void) {
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Op op;
    MPI_File file;
    MPI_Request requests[3];
    char name[64];
    int job = getpid();
    MPI_Bcast(&job, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(name, sizeof name, "/tmp/sluice-one-thread-%d", job);
    MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_Op_create(add, 1, &op);
    MPI_Allreduce_init(in, out[1], COUNT, MPI_INT, op, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < COUNT; i++) in[i] = i + round;
        MPI(MPI_Iallreduce(in, out[0], COUNT, MPI_INT, op, MPI_COMM_WORLD, &requests[0]));
        MPI(MPI_Start(&requests[1]));
        /* A nonblocking file access has a thread of the library wait for messages, as a caller would. */
        requests[2] = MPI_REQUEST_NULL;
        if (round % 2) MPI(MPI_File_iwrite_at_all(file, rank * sizeof *in, in, 1, MPI_INT, &requests[2]));
        if (rank != round % size) usleep(20000); /* time for the background thread to go wrong */
        if (round % 4 < 2) {
            for (int done = 0; !done;) MPI(MPI_Testall(3, requests, &done, MPI_STATUSES_IGNORE));
        } else {
            /* Waiting for something else must advance the reductions too. */
            if (rank == 0) MPI(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
            if (rank == 0) MPI(MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD));
            if (rank == 1) MPI(MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
            MPI(MPI_Wait(&requests[2], MPI_STATUS_IGNORE));
            MPI(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
        }
        for (int i = 0; i < COUNT; i++) CHECK(out[0][i] == size * in[i] && out[1][i] == size * in[i]);
    }
    /* So must a collective file call that waits for the one before it, which the others start only after their reduction. */
    if (rank != 0) usleep(20000);
    MPI(MPI_Iallreduce(in, out[0], COUNT, MPI_INT, op, MPI_COMM_WORLD, &requests[0]));
    if (rank != 0) MPI(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    MPI(MPI_File_iwrite_at_all(file, rank * sizeof *in, in, 1, MPI_INT, &requests[2]));
    MPI(MPI_File_write_at_all(file, (size + rank) * sizeof *in, in, 1, MPI_INT, MPI_STATUS_IGNORE));
    MPI(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < COUNT; i++) CHECK(out[0][i] == size * in[i]);
    MPI_Request_free(&requests[1]);
    MPI_Op_free(&op);
    MPI_File_close(&file);
    return finish();
}
