/* Objects that are still in use after their last handle has ended, while another thread keeps the collector busy. */
#include "check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

enum { REQUESTS = 12000, SCATTER = 4999 /* prime */, ROUNDS = 6, HANDLERS = 100000 };

static atomic_bool done;

static void *make_garbage(void *unused) {
    static int places[4096];
    while (!done) {
        MPI_Datatype type;
        MPI_Type_create_indexed_block(4096, 0, places, MPI_INT, &type), MPI_Type_set_name(type, "no spare"), MPI_Type_free(&type);
    }
    return unused;
}

/* Each layout passes from a persistent request to the receive that it starts, and then has no other owner. */
static void freed_while_active(void) {
    static MPI_Request requests[REQUESTS];
    static int got[REQUESTS][3];
    memset(got, 0, sizeof got);
    for (int i = 0; i < REQUESTS; i++) {
        MPI_Datatype type;
        MPI_Type_vector(2, 1, 2, MPI_INT, &type), MPI_Type_set_name(type, "no spare"), MPI_Type_commit(&type);
        MPI_Recv_init(got[i], 1, type, 0, 0, MPI_COMM_SELF, &requests[i]), MPI_Type_free(&type);
    }
    for (int i = 0; i < REQUESTS; i++) MPI_Start(&requests[i * SCATTER % REQUESTS]), MPI_Request_free(&requests[i * SCATTER % REQUESTS]);
    for (int i = 0; i < REQUESTS; i++) MPI_Ssend((int[]){i, -i}, 2, MPI_INT, 0, 0, MPI_COMM_SELF);
    for (int i = 0; i < REQUESTS; i++) CHECK(!memcmp(got[i * SCATTER % REQUESTS], (int[]){i, 0, -i}, sizeof *got));
}

static void freed_while_the_collector_runs(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, make_garbage, NULL);
    for (int round = 0; round < ROUNDS; round++) freed_while_active();
    done = true;
    pthread_join(thread, NULL);
}

static void ignore(MPI_Comm *comm, int *code, ...) { (void)comm, (void)code; }

static void *replace_handlers(void *comm) {
    for (int i = 0; i < HANDLERS; i++) {
        MPI_Errhandler handler;
        MPI_Comm_create_errhandler(ignore, &handler), MPI_Comm_set_errhandler(*(MPI_Comm *)comm, handler), MPI_Errhandler_free(&handler);
    }
    done = true;
    return NULL;
}

/* The communicator has the only reference to each handler. */
static void asked_for_while_replaced(void) {
    pthread_t thread;
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    pthread_create(&thread, NULL, replace_handlers, &comm);
    while (!done) {
        MPI_Errhandler handler;
        MPI_Comm_get_errhandler(comm, &handler), MPI_Errhandler_free(&handler);
    }
    pthread_join(thread, NULL);
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv) {
    start();
    if (argc > 1 && !strcmp(argv[1], "handlers")) asked_for_while_replaced();
    else freed_while_the_collector_runs();
    return finish();
}
