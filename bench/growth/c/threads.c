/* Threads, each blocked in its own call, and coroutines. */
#include "growth.h"

#include <pthread.h>
#include <ucontext.h>

enum { ROUNDS = 10, STACK_BYTES = 64 << 10, RENDEZVOUS = 20 << 10 };

static void (*play)(int tag);

static void *play_rounds(void *tag) {
    for (int round = 0; round < ROUNDS; round++) play((long)tag);
    return NULL;
}

/* The sender starts its threads in the given order, so the receiver's wait for long. */
static void in_threads(int n, const int *order, void (*round)(int)) {
    pthread_t *threads = objects;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 4 * STACK_BYTES);
    play = round;
    if (me == SENDER) MPI_Barrier(WORLD);
    EACH(i) require(pthread_create(threads + i, &small, play_rounds, (void *)(long)(me == SENDER ? order[i] : i)) == 0, "pthread_create");
    if (me == RECEIVER) MPI_Barrier(WORLD);
    EACH(i) pthread_join(threads[i], NULL);
}

static void ping_pong(int tag) {
    if (me == SENDER) MPI_Send(values + tag, 1, MPI_INT, RECEIVER, tag, WORLD);
    MPI_Recv(values + tag, 1, MPI_INT, !me, tag, WORLD, MPI_STATUS_IGNORE);
    if (me == RECEIVER) MPI_Send(values + tag, 1, MPI_INT, SENDER, tag, WORLD);
    require(values[tag] == tag, "a value");
}

static void probe_first(int tag) {
    if (me == RECEIVER) MPI_Probe(SENDER, tag, WORLD, MPI_STATUS_IGNORE);
    ping_pong(tag);
}

static void send_long(int tag) {
    char payload[RENDEZVOUS] = {0};
    if (me == RECEIVER) MPI_Send(payload, sizeof payload, MPI_BYTE, SENDER, tag, WORLD);
    else MPI_Recv(payload, sizeof payload, MPI_BYTE, RECEIVER, tag, WORLD, MPI_STATUS_IGNORE);
}

static void free_a_request(int tag) {
    MPI_Request request;
    MPI_Recv_init(NULL, 0, MPI_INT, !me, tag, WORLD, &request);
    MPI_Request_free(&request);
    ping_pong(tag);
}

static MPI_Comm *comms;

static void reduce(int tag) { MPI_Allreduce(MPI_IN_PLACE, values + tag, 1, MPI_INT, MPI_MAX, comms[tag]); }

KIND(threads, .fewer = 15, .sends = 1) { in_threads(n, order, ping_pong); }
KIND(threads_probing, .fewer = 15) { in_threads(n, order, probe_first); }
KIND(threads_sending, .fewer = 15) { in_threads(n, order, send_long); }
KIND(threads_freeing, .fewer = 15) { in_threads(n, order, free_a_request); }

KIND(threads_reducing, .fewer = 15) {
    comms = touched(n * sizeof *comms);
    EACH(i) MPI_Comm_dup(WORLD, comms + i);
    in_threads(n, order, reduce);
    EACH(i) MPI_Comm_free(comms + i);
    free(comms);
    check_values(n);
}

static ucontext_t home, *coroutines;

/* MPI_Comm_compare is there because it goes through cgo. */
static void exchange(int tag) {
    int same;
    if (me == SENDER) MPI_Isend(values + tag, 1, MPI_INT, RECEIVER, tag, WORLD, requests + tag);
    else MPI_Irecv(values + tag, 1, MPI_INT, SENDER, tag, WORLD, requests + tag);
    swapcontext(coroutines + tag, &home);
    MPI_Comm_compare(WORLD, MPI_COMM_SELF, &same);
    MPI_Wait(requests + tag, MPI_STATUS_IGNORE);
}

KIND(user_level_threads, .fewer = 3) {
    char *stacks = malloc((size_t)n * STACK_BYTES);
    coroutines = touched(n * sizeof *coroutines);
    EACH(i) {
        getcontext(coroutines + i);
        coroutines[i].uc_stack = (stack_t){.ss_sp = stacks + (size_t)i * STACK_BYTES, .ss_size = STACK_BYTES};
        coroutines[i].uc_link = &home;
        makecontext(coroutines + i, (void (*)(void))exchange, 1, i);
        swapcontext(&home, coroutines + i);
    }
    IN_ORDER(i) swapcontext(&home, coroutines + i);
    free(coroutines), free(stacks);
    check_values(n);
}
