/* Two ranks send each other a large message while they have another thread, of the kind that the argument names.
 * If that thread is going to receive the message the program is correct. If not it is unsafe, and needs buffering. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

enum { LARGE = 1 << 20, DATA = 0, STOP = 1, LONGER_THAN_ANY_GUESS = 6 };

static const char *mode;
static char out[LARGE], in[LARGE];
static int word;
static sem_t woken;

static int is(const char *name) { return strcmp(mode, name) == 0; }

static void *send_data(void *unused) {
    MPI_Send(out, LARGE, MPI_BYTE, 1 - rank, DATA, MPI_COMM_WORLD);
    return unused;
}

static void *receive_data(void *unused) {
    MPI_Recv(in, LARGE, MPI_BYTE, 1 - rank, DATA, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return unused;
}

static void *exchange(void *unused) { return receive_data(send_data(unused)); }

static void *listen_for_stop(void *unused) {
    MPI_Recv(&word, 1, MPI_INT, 1 - rank, STOP, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return unused;
}

static void *keep_busy(void *unused) {
    while (sem_trywait(&woken) != 0) usleep(1000);
    return unused;
}

static void *stay_idle(void *unused) {
    while (sem_wait(&woken) != 0) {}
    return unused;
}

static void *receive_late(void *unused) {
    if (is("alarm")) stay_idle(NULL);
    else sleep(LONGER_THAN_ANY_GUESS);
    return receive_data(unused);
}

static void wake(int signal) { (void)signal, sem_post(&woken); }

int main(int argc, char **argv) {
    int provided, level = MPI_THREAD_MULTIPLE;
    pthread_t thread;
    MPI_Session session;
    mode = argv[1];
    if (is("single") || is("undeclared")) level = MPI_THREAD_SINGLE;
    if (is("funneled") || is("session")) level = MPI_THREAD_FUNNELED;
    MPI_Init_thread(&argc, &argv, level, &provided);
    if (is("session")) MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    memset(out, 1 + rank, LARGE);
    sem_init(&woken, 0, 0);

    if (is("alone")) {
        exchange(NULL);
    } else if (is("joined")) {
        pthread_create(&thread, NULL, exchange, NULL);
    } else if (is("single") || is("funneled") || is("idle") || is("checkpoint")) {
        if (is("checkpoint")) signal(SIGTERM, wake);
        pthread_create(&thread, NULL, level == MPI_THREAD_MULTIPLE ? stay_idle : keep_busy, NULL);
        exchange(NULL);
        sem_post(&woken);
    } else if (is("listener") || is("undeclared")) {
        pthread_create(&thread, NULL, listen_for_stop, NULL);
        if (rank == 0) send_data(NULL), receive_data(NULL);
        else receive_late(NULL), send_data(NULL);
        MPI_Send(&word, 1, MPI_INT, 1 - rank, STOP, MPI_COMM_WORLD);
    } else {
        if (is("alarm")) signal(SIGALRM, wake), alarm(LONGER_THAN_ANY_GUESS);
        pthread_create(&thread, NULL, receive_late, NULL);
        send_data(NULL);
    }
    if (!is("alone")) pthread_join(thread, NULL);

    CHECK(in[0] == 2 - rank && in[LARGE - 1] == 2 - rank);
    if (is("session")) MPI_Session_finalize(&session);
    if (rank == 0) puts("ok");
    return MPI_Finalize();
}
