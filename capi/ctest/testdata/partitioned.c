/* ranks: 2. Partitioned transfers: unequal partitions, early arrival, and matching by the order of creation. */
#include "check.h"

enum { TOTAL = 3 * 7 * 1000 };
static int data[TOTAL];

static void transfer(int sent, int received) {
    MPI_Request request;
    MPI_Status status;
    int count, arrived = 0;
    if (rank == 0) MPI_Psend_init(data, sent, TOTAL / sent, MPI_INT, 1, 5, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(data, received, TOTAL / received, MPI_INT, 0, 5, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int round = 1; round <= 3; round++) {
        MPI_Start(&request);
        if (rank == 0) {
            for (int i = 0; i < TOTAL; i++) data[i] = i * round;
            MPI_Pready_range(1, sent - 1, request);
            FAILS(MPI_Pready(1, request), MPI_ERR_REQUEST);
            FAILS(MPI_Pready(sent, request), MPI_ERR_ARG);
            MPI_Recv(NULL, 0, MPI_INT, 1, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Pready_list(1, (int[]){0}, request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            continue;
        }
        for (arrived = 0; !arrived;) MPI_Parrived(request, received - 1, &arrived);
        CHECK(data[TOTAL - 1] == (TOTAL - 1) * round);
        MPI_Parrived(request, 0, &arrived);
        CHECK(!arrived);
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE);
        CHECK(!arrived);
        MPI_Send(NULL, 0, MPI_INT, 0, 5, MPI_COMM_WORLD);
        MPI_Wait(&request, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        CHECK(status.MPI_SOURCE == 0 && status.MPI_TAG == 5 && count == TOTAL);
        for (int i = 0; i < TOTAL; i++) CHECK(data[i] == i * round);
    }
    MPI_Request_free(&request);
}

static void order(void) {
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) {
        data[i] = rank == 0 ? 10 + i : 0;
        if (rank == 0) MPI_Psend_init(&data[i], 1, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[i]);
        else MPI_Precv_init(&data[i], 1, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[i]);
    }
    for (int i = 0; i < 2; i++) {
        MPI_Start(&requests[rank == 0 ? 1 - i : i]);
        if (rank == 0) MPI_Pready(0, requests[1 - i]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(data[0] == 10 && data[1] == 11);
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

static void empty_partitions_wait_for_the_sender(void) {
    MPI_Request requests[2];
    int arrived;
    MPI_Psend_init(NULL, 2, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(NULL, 2, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < 2; round++) {
        MPI_Startall(2, requests);
        MPI_Parrived(requests[1], 0, &arrived);
        CHECK(!arrived);
        MPI_Pready_range(0, 1, requests[0]);
        while (!arrived) MPI_Parrived(requests[1], 0, &arrived);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

static void complete_once_all_have_arrived(void) {
    MPI_Request request;
    if (rank == 0) MPI_Psend_init(data, 8, 8, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else MPI_Precv_init(data, 8, 8, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int round = 0, done; round < 2000; round++) {
        MPI_Start(&request);
        if (rank == 0) {
            MPI_Pready_range(0, 7, request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            continue;
        }
        for (int partition = 0; partition < 8; partition += done) MPI_Parrived(request, partition, &done);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(done);
    }
    MPI_Request_free(&request);
}

int main(void) {
    start();
    transfer(3, 7), transfer(7, 3), transfer(1000, 21), order(), empty_partitions_wait_for_the_sender();
    complete_once_all_have_arrived();
    return finish();
}
