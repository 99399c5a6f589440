/* The twin of rank/main.go. */
#include <assert.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK = 1 << 18 };
static int rank, size;

static void exchange(void) {
    int *out = malloc(size * BLOCK * sizeof *out), *in = malloc(size * BLOCK * sizeof *in), sum = rank;
    MPI_Request *requests = malloc(2 * size * sizeof *requests);
    for (int i = 0; i < size * BLOCK; i++) out[i] = i * size + rank;
    for (int peer = 0; peer < size; peer++) {
        MPI_Irecv(in + peer * BLOCK, BLOCK, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[2 * peer]);
        MPI_Isend(out + peer * BLOCK, BLOCK, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[2 * peer + 1]);
    }
    for (int i = 0; i < 2 * size; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    for (int i = 0; i < size * BLOCK; i++) assert(in[i] == (rank * BLOCK + i % BLOCK) * size + i / BLOCK);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    assert(sum == size * (size - 1) / 2);
    free(out), free(in), free(requests);
}

static void repeat(void) {
    for (int enough = 0; !enough;) {
        enough = access("enough", F_OK) == 0;
        exchange();
        MPI_Allreduce(MPI_IN_PLACE, &enough, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
}

static void await_file(const char *name) {
    while (access(name, F_OK) != 0) usleep(10000);
}

static int wait_for_ever(void) {
    int never;
    return MPI_Recv(&never, 1, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void save(int number) {
    if (rank == 0) sleep(2), (void)!write(STDOUT_FILENO, "saved\n", 6);
    _exit(0);
}

int main(int argc, char **argv) {
    MPI_Comm neighbours;
    char host[256];
    int count;
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!strcmp(argv[1], "idle") || !strcmp(argv[1], "vanish")) {
        puts("joined");
        return rank == size - 1 && !strcmp(argv[1], "vanish") ? 3 : wait_for_ever();
    }
    if (!strcmp(argv[1], "late")) puts("joined"), await_file(argv[2]);
    if (!strcmp(argv[1], "checkpoint")) signal(SIGTERM, save);
    exchange();
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &neighbours);
    MPI_Comm_size(neighbours, &count);
    MPI_Barrier(MPI_COMM_WORLD);
    gethostname(host, sizeof host);
    printf("rank %d on %s with %d\n", rank, host, count);
    if (!strcmp(argv[1], "finish") || !strcmp(argv[1], "late")) return MPI_Finalize();
    if (!strcmp(argv[1], "pause")) return await_file(argv[2]), exchange(), MPI_Finalize();
    if (!strcmp(argv[1], "repeat")) return repeat(), MPI_Finalize();
    if (!strcmp(argv[1], "abort") && rank == size - 1) MPI_Abort(MPI_COMM_WORLD, 7);
    return wait_for_ever();
}
