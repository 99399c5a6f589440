/* ranks: 2. A thread that has been cancelled finishes its calls. There are enough to contend for the engine's lock. */
#include "check.h"

#include <pthread.h>

enum { THREADS = 30, ROUNDS = 30 };

static int rounds[THREADS];

static void *exchange(void *opaque) {
    int *round = opaque, tag = (int)(round - rounds), out[2] = {tag, rank}, in[2], peer = 1 - rank;
    pthread_cancel(pthread_self());
    for (; *round < ROUNDS; ++*round) {
        int room = 1 + *round % 2;
        int code = MPI_Sendrecv(out, 2, MPI_INT, peer, tag, in, room, MPI_INT, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(room == 2 ? code == MPI_SUCCESS && in[0] == tag && in[1] == peer : class_of(code) == MPI_ERR_TRUNCATE);
    }
    pthread_testcancel();
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    void *result;
    start();
    set_handlers(MPI_ERRORS_RETURN);
    for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, exchange, &rounds[i]) == 0);
    for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], &result) == 0 && result == PTHREAD_CANCELED && rounds[i] == ROUNDS);
    return finish();
}
