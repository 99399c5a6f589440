/* chained_faults call|raise buffer|own: a handler passes a fault on to the one before it, by calling that or by
 * restoring it and raising the signal. The fault is in a buffer given to MPI, or in the program's own code. */
#include "check.h"

#include <signal.h>
#include <unistd.h>

static struct sigaction before;
static int calls;

static void pass_on(int number, siginfo_t *info, void *context) {
    CHECK(write(STDERR_FILENO, "caught\n", 7) == 7);
    if (calls) before.sa_sigaction(number, info, context);
    else sigaction(number, &before, NULL), raise(number);
}

int main(int argc, char **argv) {
    int *volatile wild = (int *)8192, word, position = 0;
    start();
    calls = !strcmp(argv[1], "call");
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_NODEFER}, &before);
    if (!strcmp(argv[2], "buffer")) MPI_Pack(wild, 1, MPI_INT, &word, sizeof word, &position, MPI_COMM_WORLD);
    else *wild = 1;
    return finish();
}
