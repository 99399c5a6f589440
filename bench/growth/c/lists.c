/* Calls that take a list of requests. Each of these functions makes one, and returns how many it has completed. */
#include "growth.h"

static int by_waitany(int n) {
    MPI_Waitany(n, requests, indices, MPI_STATUS_IGNORE);
    return 1;
}

static int by_testany(int n) {
    int done;
    MPI_Testany(n, requests, indices, &done, MPI_STATUS_IGNORE);
    return done;
}

static int by_waitsome(int n) {
    MPI_Waitsome(n, requests, &n, indices, MPI_STATUSES_IGNORE);
    return n;
}

static int by_testsome(int n) {
    MPI_Testsome(n, requests, &n, indices, MPI_STATUSES_IGNORE);
    return n;
}

static int by_testall(int n) {
    int done;
    MPI_Testall(n, requests, &done, MPI_STATUSES_IGNORE);
    return done * n;
}

static int by_waitall(int n) {
    MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
    return n;
}

static int by_status_any(int n) {
    int done;
    MPI_Request_get_status_any(n, requests, indices, &done, MPI_STATUS_IGNORE);
    if (done) MPI_Wait(requests + indices[0], MPI_STATUS_IGNORE);
    return done;
}

static int by_status_some(int n) {
    MPI_Request_get_status_some(n, requests, &n, indices, MPI_STATUSES_IGNORE);
    EACH(i) MPI_Wait(requests + indices[i], MPI_STATUS_IGNORE);
    return n;
}

static void post(int n) { EACH(i) MPI_Irecv(values + i, 1, MPI_INT, SENDER, i, WORLD, requests + i); }

/* The messages come as fast as they can. */
static void stream(int n, const int *order, int (*complete)(int)) {
    if (me == RECEIVER) post(n);
    MPI_Barrier(WORLD);
    if (me == SENDER) IN_ORDER(i) MPI_Send(values + i, 1, MPI_INT, RECEIVER, i, WORLD);
    else for (int done = 0; done < n;) done += complete(n);
    check_values(n);
}

/* Each message is sent only once the last has been answered, so each call finds one at most. */
static void answer_each(int n, const int *order, int (*complete)(int)) {
    if (me == RECEIVER) post(n);
    IN_ORDER(i) {
        if (me == SENDER) {
            MPI_Sendrecv(values + i, 1, MPI_INT, RECEIVER, i, NULL, 0, MPI_INT, RECEIVER, 0, WORLD, MPI_STATUS_IGNORE);
            continue;
        }
        while (!complete(n)) continue;
        require(indices[0] == i, "an index");
        MPI_Send(NULL, 0, MPI_INT, SENDER, 0, WORLD);
    }
    check_values(n);
}

KIND(waitall) { stream(n, order, by_waitall); }
KIND(testall) { stream(n, order, by_testall); }
KIND(waitany) { stream(n, order, by_waitany); }
KIND(testany) { stream(n, order, by_testany); }
KIND(waitsome) { stream(n, order, by_waitsome); }
KIND(testsome) { stream(n, order, by_testsome); }
KIND(get_status_any) { stream(n, order, by_status_any); }
KIND(get_status_some) { stream(n, order, by_status_some); }
KIND(waitany_answered) { answer_each(n, order, by_waitany); }
KIND(testany_answered) { answer_each(n, order, by_testany); }
KIND(waitsome_answered) { answer_each(n, order, by_waitsome); }
KIND(testsome_answered) { answer_each(n, order, by_testsome); }

/* The last request moves into the place of each that completes. */
KIND(waitany_compacted) {
    if (me == SENDER) IN_ORDER(i) MPI_Ssend(values + i, 1, MPI_INT, RECEIVER, i, WORLD);
    else {
        post(n);
        for (int left = n; left > 0; requests[indices[0]] = requests[--left]) by_waitany(left);
    }
    check_values(n);
}

KIND(waitany_persistent) {
    EACH(i) {
        if (me == SENDER) MPI_Ssend_init(values + i, 1, MPI_INT, RECEIVER, i, WORLD, requests + i);
        else MPI_Recv_init(values + i, 1, MPI_INT, SENDER, i, WORLD, requests + i);
    }
    if (me == SENDER) IN_ORDER(i) MPI_Start(requests + i);
    else MPI_Startall(n, requests);
    EACH(i) by_waitany(n);
    IN_ORDER(i) MPI_Request_free(requests + i);
    check_values(n);
}
