/* ranks: 1. The calls that take a list of requests, on lists too long for each call to read; and more threads than get a P. */
#include "check.h"

#include <pthread.h>

enum { N = 3000, STRIDE = 1777, THREADS = 150 };

static MPI_Request requests[N];
static MPI_Status statuses[N];
static int values[N], indices[N];

/* Odd entries are persistent. */
static void post(void) {
    for (int i = 0; i < N; i++) {
        values[i] = -1;
        if (i % 2 == 0) MPI_Irecv(values + i, 1, MPI_INT, 0, i, MPI_COMM_SELF, requests + i);
        else MPI_Recv_init(values + i, 1, MPI_INT, 0, i, MPI_COMM_SELF, requests + i), MPI_Start(requests + i);
    }
}

static void send_tag(int tag) { MPI_Send(&tag, 1, MPI_INT, 0, tag, MPI_COMM_SELF); }

static void check_all_inactive(void) {
    int index, flag, count;
    MPI_Testany(N, requests, &index, &flag, MPI_STATUS_IGNORE);
    MPI_Waitsome(N, requests, &count, indices, MPI_STATUSES_IGNORE);
    CHECK(flag && index == MPI_UNDEFINED && count == MPI_UNDEFINED);
    for (int i = 0; i < N; i++) {
        CHECK((requests[i] == MPI_REQUEST_NULL) == (i % 2 == 0));
        if (i % 2) MPI_Request_free(requests + i);
    }
}

static void one_at_a_time(void) {
    post();
    for (int turn = 0; turn < N; turn++) {
        int tag = turn * STRIDE % N, index = -1, found;
        MPI_Testall(N, requests, &found, MPI_STATUSES_IGNORE);
        CHECK(!found);
        send_tag(tag);
        while (!found) switch (turn % 6) {
            case 0: MPI_Waitany(N, requests, &index, statuses), found = 1; break;
            case 1: MPI_Testany(N, requests, &index, &found, statuses); break;
            case 2: MPI_Waitsome(N, requests, &found, indices, statuses), index = indices[0]; break;
            case 3: MPI_Testsome(N, requests, &found, indices, statuses), index = indices[0]; break;
            case 4: MPI_Request_get_status_any(N, requests, &index, &found, statuses); break;
            case 5: MPI_Request_get_status_some(N, requests, &found, indices, statuses), index = indices[0]; break;
        }
        CHECK(found == 1 && index == tag && statuses[0].MPI_TAG == tag && values[tag] == tag);
        if (turn % 6 >= 4) MPI_Wait(requests + tag, MPI_STATUS_IGNORE);
    }
    check_all_inactive();
}

/* One call reports all that have finished, in order, and goes on past one that has failed. */
static void with_an_error(void) {
    enum { TRUNCATED = N / 2 };
    int count, flag = 0, two[2] = {0};
    post();
    MPI_Testsome(N, requests, &count, indices, statuses);
    CHECK(count == 0);
    for (int tag = N - 1; tag >= 0; tag--)
        if (tag == TRUNCATED) MPI_Send(two, 2, MPI_INT, 0, tag, MPI_COMM_SELF);
        else send_tag(tag);
    while (!flag) MPI_Request_get_status(requests[0], &flag, MPI_STATUS_IGNORE);
    FAILS(MPI_Waitsome(N, requests, &count, indices, statuses), MPI_ERR_IN_STATUS);
    CHECK(count == N);
    for (int i = 0; i < N; i++) CHECK(indices[i] == i && class_of(statuses[i].MPI_ERROR) == (i == TRUNCATED ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
    check_all_inactive();
}

/* Each thread waits for its predecessor, and makes calls through cgo too. */
static void *pass_on(void *argument) {
    int tag = (int)(long)argument, got;
    MPI_Message message;
    MPI_Probe(0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Mprobe(0, tag, MPI_COMM_SELF, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(&got, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    CHECK(got == tag);
    send_tag(tag + 1);
    return NULL;
}

static void in_many_threads(void) {
    pthread_t threads[THREADS];
    for (long tag = 0; tag < THREADS; tag++) CHECK(pthread_create(threads + tag, NULL, pass_on, (void *)tag) == 0);
    send_tag(0);
    MPI_Recv(values, 1, MPI_INT, 0, THREADS, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    for (int tag = 0; tag < THREADS; tag++) pthread_join(threads[tag], NULL);
}

int main(void) {
    start();
    one_at_a_time();
    with_an_error();
    in_many_threads();
    return finish();
}
