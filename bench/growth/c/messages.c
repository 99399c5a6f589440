/* Messages and requests. */
#include "growth.h"

enum { PAST_BUDGET = 2 << 10, RENDEZVOUS = 20 << 10 };

static char payload[RENDEZVOUS];

static void wait_in_order(int n, const int *order) { IN_ORDER(i) MPI_Wait(requests + i, MPI_STATUS_IGNORE); }

/* Every send has started before the first receive does. */
static void send_first(int n, int bytes) {
    if (me == SENDER) EACH(i) MPI_Isend(payload, bytes, MPI_BYTE, RECEIVER, i, WORLD, requests + i);
    MPI_Request barrier;
    MPI_Ibarrier(WORLD, &barrier);
    MPI_Wait(&barrier, MPI_STATUS_IGNORE);
}

static void finish_sends(int n) {
    if (me == SENDER) MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
}

static void receive_late(int n, const int *order, int bytes, int source) {
    send_first(n, bytes);
    if (me == RECEIVER) IN_ORDER(i) MPI_Recv(payload, bytes, MPI_BYTE, source, i, WORLD, MPI_STATUS_IGNORE);
    finish_sends(n);
}

/* The receives share a buffer, since nothing reads it. */
static void post_late(int n, const int *order, int bytes) {
    send_first(n, bytes);
    if (me == RECEIVER) IN_ORDER(i) MPI_Irecv(payload, bytes, MPI_BYTE, SENDER, i, WORLD, requests + i);
    MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
}

static void post_first(int n, const int *order, int bytes, int source) {
    if (me == RECEIVER) IN_ORDER(i) MPI_Irecv(payload, bytes, MPI_BYTE, source, i, WORLD, requests + i);
    send_first(n, bytes);
    MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
}

KIND(unexpected, .sends = 1) { receive_late(n, order, 8, SENDER); }
KIND(unexpected_any_source, .sends = 1) { receive_late(n, order, 8, MPI_ANY_SOURCE); }
KIND(unexpected_2k, .sends = 1) { receive_late(n, order, PAST_BUDGET, SENDER); }
KIND(unexpected_rendezvous, .sends = 1) { receive_late(n, order, RENDEZVOUS, SENDER); }
KIND(posted_late, .sends = 1) { post_late(n, order, 8); }
KIND(posted_late_2k, .sends = 1) { post_late(n, order, PAST_BUDGET); }
KIND(posted_late_rendezvous, .sends = 1) { post_late(n, order, RENDEZVOUS); }
KIND(posted, .sends = 1) { post_first(n, order, 8, SENDER); }
KIND(posted_any_source, .sends = 1) { post_first(n, order, 8, MPI_ANY_SOURCE); }
KIND(posted_rendezvous, .sends = 1) { post_first(n, order, RENDEZVOUS, SENDER); }

KIND(unexpected_any_tag, .sends = 1) {
    send_first(n, 8);
    if (me == RECEIVER) EACH(i) {
        MPI_Probe(SENDER, n - 1, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(payload, 8, MPI_BYTE, SENDER, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    }
    finish_sends(n);
}

KIND(probes, .sends = 1) {
    send_first(n, 8);
    if (me == RECEIVER) IN_ORDER(i) {
        MPI_Probe(SENDER, i, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(payload, 8, MPI_BYTE, SENDER, i, WORLD, MPI_STATUS_IGNORE);
    }
    finish_sends(n);
}

KIND(matched_probes, .sends = 1) {
    MPI_Message *messages = objects;
    send_first(n, 8);
    if (me == RECEIVER) {
        EACH(i) MPI_Mprobe(SENDER, i, WORLD, messages + i, MPI_STATUS_IGNORE);
        IN_ORDER(i) MPI_Mrecv(payload, 8, MPI_BYTE, messages + i, MPI_STATUS_IGNORE);
    }
    finish_sends(n);
}

static void receive_values(int n, const int *order) {
    IN_ORDER(i) MPI_Recv(values + i, 1, MPI_INT, SENDER, i, WORLD, MPI_STATUS_IGNORE);
    check_values(n);
}

KIND(synchronous, .sends = 1) {
    if (me == RECEIVER) return receive_values(n, order);
    EACH(i) MPI_Issend(values + i, 1, MPI_INT, RECEIVER, i, WORLD, requests + i);
    wait_in_order(n, order);
}

KIND(freed_sends) {
    if (me == RECEIVER) return receive_values(n, order);
    EACH(i) MPI_Issend(values + i, 1, MPI_INT, RECEIVER, i, WORLD, requests + i);
    IN_ORDER(i) MPI_Request_free(requests + i);
}

KIND(to_self) {
    EACH(i) MPI_Isend(order + i, 1, MPI_INT, me, order[i], WORLD, requests + i);
    EACH(i) MPI_Recv(values + i, 1, MPI_INT, me, i, WORLD, MPI_STATUS_IGNORE);
    wait_in_order(n, order);
    check_values(n);
}

KIND(cancelled_receives) {
    EACH(i) MPI_Irecv(values + i, 1, MPI_INT, !me, i, WORLD, requests + i);
    IN_ORDER(i) MPI_Cancel(requests + i);
    wait_in_order(n, order);
}

KIND(cancelled_sends) {
    if (me == RECEIVER) return;
    EACH(i) MPI_Issend(values + i, 1, MPI_INT, RECEIVER, i, WORLD, requests + i);
    IN_ORDER(i) MPI_Cancel(requests + i);
    wait_in_order(n, order);
}

KIND(isendrecv) {
    int *got = objects;
    if (me == SENDER) EACH(i) MPI_Isendrecv(values + i, 1, MPI_INT, !me, i, got + i, 1, MPI_INT, !me, i, WORLD, requests + i);
    else IN_ORDER(i) MPI_Isendrecv(order + i, 1, MPI_INT, !me, i, values + i, 1, MPI_INT, !me, i, WORLD, requests + i);
    wait_in_order(n, order);
    check_values(n);
}

KIND(with_gaps) {
    MPI_Datatype pair;
    MPI_Type_vector(2, 1, 2, MPI_BYTE, &pair);
    MPI_Type_commit(&pair);
    if (me == RECEIVER) IN_ORDER(i) MPI_Irecv(values + i, 1, pair, SENDER, i, WORLD, requests + i);
    else EACH(i) MPI_Isend(values + i, 1, pair, RECEIVER, i, WORLD, requests + i);
    wait_in_order(n, order);
    MPI_Type_free(&pair);
}

KIND(persistent) {
    if (me == RECEIVER) EACH(i) MPI_Recv_init(values + i, 1, MPI_INT, SENDER, i, WORLD, requests + i);
    else IN_ORDER(i) MPI_Send_init(values + i, 1, MPI_INT, RECEIVER, i, WORLD, requests + turn);
    MPI_Startall(n, requests);
    MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
    IN_ORDER(i) MPI_Request_free(requests + i);
    check_values(n);
}

KIND(partitioned) {
    if (me == RECEIVER) EACH(i) MPI_Precv_init(values + i, 1, 1, MPI_INT, SENDER, i, WORLD, MPI_INFO_NULL, requests + i);
    else EACH(i) MPI_Psend_init(values + i, 1, 1, MPI_INT, RECEIVER, i, WORLD, MPI_INFO_NULL, requests + i);
    MPI_Startall(n, requests);
    if (me == SENDER) IN_ORDER(i) MPI_Pready(0, requests[i]);
    wait_in_order(n, order);
    IN_ORDER(i) MPI_Request_free(requests + i);
    check_values(n);
}

KIND(partitions) {
    if (me == RECEIVER) MPI_Precv_init(values, n, 1, MPI_INT, SENDER, 0, WORLD, MPI_INFO_NULL, requests);
    else MPI_Psend_init(values, n, 1, MPI_INT, RECEIVER, 0, WORLD, MPI_INFO_NULL, requests);
    MPI_Start(requests);
    IN_ORDER(i) {
        if (me == SENDER) MPI_Pready(i, *requests);
        else for (int arrived = 0; !arrived;) MPI_Parrived(*requests, i, &arrived);
    }
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    MPI_Request_free(requests);
    check_values(n);
}

/* With flushes, each send is followed by one. */
static void send_buffered(int n, const int *order, int bytes, int flushes) {
    if (me == RECEIVER) {
        MPI_Barrier(WORLD);
        IN_ORDER(i) MPI_Recv(payload, bytes, MPI_BYTE, SENDER, i, WORLD, MPI_STATUS_IGNORE);
        return;
    }
    void *buffer;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    EACH(i) {
        MPI_Bsend(payload, bytes, MPI_BYTE, RECEIVER, i, WORLD);
        if (flushes) MPI_Buffer_iflush(requests + i);
    }
    MPI_Barrier(WORLD);
    if (flushes) wait_in_order(n, order);
    MPI_Buffer_detach(&buffer, &bytes);
}

KIND(buffered) { send_buffered(n, order, 8, 0); }
KIND(buffered_2k) { send_buffered(n, order, PAST_BUDGET, 0); }
KIND(buffer_flushes) { send_buffered(n, order, PAST_BUDGET, 1); }

static int query(void *state, MPI_Status *status) { return MPI_SUCCESS; }
static int release(void *state) { return MPI_SUCCESS; }
static int cancel(void *state, int complete) { return MPI_SUCCESS; }

KIND(generalized) {
    EACH(i) MPI_Grequest_start(query, release, cancel, NULL, requests + i);
    IN_ORDER(i) {
        MPI_Grequest_complete(requests[i]);
        MPI_Waitany(n, requests, indices, MPI_STATUS_IGNORE);
        require(indices[0] == i, "an index");
    }
}

KIND(ibarrier) {
    EACH(i) MPI_Ibarrier(WORLD, requests + i);
    wait_in_order(n, order);
}

KIND(iallreduce) {
    EACH(i) MPI_Iallreduce(MPI_IN_PLACE, values + i, 1, MPI_INT, MPI_MAX, WORLD, requests + i);
    wait_in_order(n, order);
    check_values(n);
}

KIND(persistent_collectives) {
    EACH(i) MPI_Bcast_init(values + i, 1, MPI_INT, SENDER, WORLD, MPI_INFO_NULL, requests + i);
    IN_ORDER(i) MPI_Start(requests + i);
    MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
    IN_ORDER(i) MPI_Request_free(requests + i);
    check_values(n);
}
