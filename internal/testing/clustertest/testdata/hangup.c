/* hangup ENDING: prints a line when libpmix closes its connection. With LINKED that must not be before the process
 * exits. Without, the program does not refer to MPI_Session_init, and it must be in MPI_Finalize. */
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int hangups;

/* Only libpmix comes here, since Go makes its own system calls. */
int shutdown(int socket, int how) {
    assert(write(1, "hung up\n", 8) == 8);
    hangups++;
    return (int)syscall(SYS_shutdown, socket, how);
}

int main(int argc, char **argv) {
    const char *ending = argv[argc - 1];
#ifdef LINKED
    int expected = 0;
    __typeof__(MPI_Session_init) *start_session = MPI_Session_init;
#else
    int expected = 1;
    __typeof__(MPI_Session_init) *start_session = dlsym(RTLD_DEFAULT, "MPI_Session_init");
#endif
    MPI_Init(NULL, NULL);
    MPI_Finalize();
    if (!strcmp(ending, "session")) {
        MPI_Session session;
        start_session(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Session_finalize(&session);
    }
    if (!strcmp(ending, "fork")) {
        if (fork() == 0) exit(0);
        wait(NULL);
    }
    assert(hangups == expected);
    if (!strcmp(ending, "_exit")) _exit(0);
    if (!strcmp(ending, "quick_exit")) quick_exit(0);
    if (!strcmp(ending, "pthread_exit")) pthread_exit(NULL);
    if (!strcmp(ending, "exec")) return execlp("true", "true", NULL);
    return 0;
}
