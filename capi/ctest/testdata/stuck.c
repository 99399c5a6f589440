/* Two ranks wait for each other. The argument says what other thread there is. */
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

static int rank, word;

/* The test closes standard input once it has seen the warning. */
static void *send_later(void *unused) {
    char byte;
    while (read(0, &byte, 1) > 0) {}
    MPI_Send(&word, 1, MPI_INT, 1, 7, MPI_COMM_WORLD);
    return unused;
}

int main(int argc, char **argv) {
    int provided, funneled = strcmp(argv[1], "funneled") == 0, other = strcmp(argv[1], "none") != 0;
    int level = funneled ? MPI_THREAD_FUNNELED : strcmp(argv[1], "single") == 0 ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE;
    pthread_t thread;
    MPI_Init_thread(&argc, &argv, level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (other && rank == 0) pthread_create(&thread, NULL, send_later, NULL);
    MPI_Send(&word, 1, MPI_INT, 1 - rank, 8, MPI_COMM_WORLD);
    MPI_Recv(&word, 1, MPI_INT, 1 - rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&word, 1, MPI_INT, 0, 7, MPI_COMM_WORLD);
    else pthread_join(thread, NULL);
    return MPI_Finalize();
}
