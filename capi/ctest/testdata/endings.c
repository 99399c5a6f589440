/* Ends a job of two ranks in the way that the argument names. Only rank 0 goes wrong. */
#include "check.h"

#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv) {
    const char *how = argv[argc - 1];
    int data[2] = {0};
    void *unreadable = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Comm stale, copy;
    MPI_Win win;
    setvbuf(stdout, NULL, _IOFBF, 4096);
    puts("buffered");
    if (!strcmp(how, "early")) MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(how, "setting")) MPI_Error_class(0, data), setenv("SLUICE_BUDGET", "plenty", 1); /* after Go has loaded */
    start();
    if (!strcmp(how, "late")) MPI_Finalize(), MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) MPI_Send(data, 2, MPI_INT, 0, 0, MPI_COMM_WORLD), pause();

    MPI_Comm_dup(MPI_COMM_SELF, &stale);
    copy = stale;
    MPI_Comm_free(&copy);
    if (!strcmp(how, "rank")) MPI_Send(data, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
    if (!strcmp(how, "count")) MPI_Recv(data, -1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!strcmp(how, "handle")) MPI_Barrier(stale);
    if (!strcmp(how, "null")) MPI_Send(NULL, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (!strcmp(how, "wild")) MPI_Send(unreadable, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (!strcmp(how, "pack")) MPI_Pack((void *)0x12340, 3, MPI_INT, (int[3]){0}, 12, &(int){0}, MPI_COMM_WORLD);
    if (!strcmp(how, "truncate")) MPI_Recv(data, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!strcmp(how, "window")) {
        int *part;
        MPI_Win_allocate(4 * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_SELF, &part, &win);
        MPI_Win_fence(0, win);
        MPI_Put(part, 2, MPI_INT, 0, 3, 2, MPI_INT, win);
    }
    if (!strcmp(how, "abort")) MPI_Abort(MPI_COMM_WORLD, 42);
    if (!strcmp(how, "crash")) *(volatile int *)unreadable = 1;
    return 0;
}
