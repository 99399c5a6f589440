/* ranks: 1. The edges of the direct calls, where they hand over to the ordinary functions or must agree with them. */
#include "check.h"

enum { MOST = 4200, UNTOUCHED = 99 };
enum how { WAIT, TEST, WAITANY, TESTANY, WAITALL, TESTALL, HOWS };

static int in[MOST], index_of_any;
static MPI_Request requests[MOST];
static MPI_Status statuses[MOST];

/* The calls on one request get the one at a place. All must be ready to complete, or become so by themselves. */
static int complete(enum how how, int n, int place) {
    int flag = 0, code = MPI_SUCCESS;
    memset(statuses, 0x55, n * sizeof *statuses);
    statuses[place].MPI_ERROR = UNTOUCHED;
    if (how == WAIT) return MPI_Wait(&requests[place], &statuses[place]);
    if (how == WAITANY) return MPI_Waitany(n, requests, &index_of_any, &statuses[place]);
    if (how == WAITALL) return MPI_Waitall(n, requests, statuses);
    while (!flag && code == MPI_SUCCESS)
        code = how == TEST      ? MPI_Test(&requests[place], &flag, &statuses[place])
               : how == TESTANY ? MPI_Testany(n, requests, &index_of_any, &flag, &statuses[place])
                                : MPI_Testall(n, requests, &flag, statuses);
    return code;
}

static int says(const MPI_Status *status, int source, int tag, int count, int cancelled) {
    int got, was_cancelled;
    MPI_Get_count(status, MPI_INT, &got);
    MPI_Test_cancelled(status, &was_cancelled);
    return was_cancelled == cancelled && (cancelled || (status->MPI_SOURCE == source && status->MPI_TAG == tag && got == count));
}

static void null_and_inactive(enum how how) {
    requests[0] = MPI_REQUEST_NULL;
    MPI_Recv_init(in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Send_init(in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[2]);
    for (int place = 0; place < 3; place++) {
        complete(how, 3, place);
        CHECK(says(&statuses[place], MPI_ANY_SOURCE, MPI_ANY_TAG, 0, 0) && statuses[place].MPI_ERROR == MPI_SUCCESS);
        CHECK((how != WAITANY && how != TESTANY) || index_of_any == MPI_UNDEFINED);
    }
    MPI_Request_free(&requests[1]), MPI_Request_free(&requests[2]);
}

static void null_process(enum how how) {
    MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 5, MPI_COMM_WORLD, requests);
    complete(how, 1, 0);
    CHECK(says(statuses, MPI_PROC_NULL, MPI_ANY_TAG, 0, 0) && requests[0] == MPI_REQUEST_NULL);
    for (int sends = 0; sends < 2; sends++) {
        if (sends) MPI_Send_init(in, 1, MPI_INT, MPI_PROC_NULL, 5, MPI_COMM_WORLD, requests);
        else MPI_Recv_init(in, 1, MPI_INT, MPI_PROC_NULL, 5, MPI_COMM_WORLD, requests);
        MPI_Start(requests), complete(how, 1, 0);
        CHECK(sends || says(statuses, MPI_PROC_NULL, MPI_ANY_TAG, 0, 0));
        MPI_Start(requests), MPI_Request_free(requests);
    }
}

enum fate { RECEIVED, TRUNCATED, CANCELLED, FATES };

/* One receive of n, the last but two, has a fate of its own. Only its communicator returns errors, and that is freed. */
static void one_of_many(enum how how, int n, enum fate fate, int persistent) {
    int odd = n > 2 ? n - 3 : 0, all = how >= WAITALL;
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int i = 0; i < n; i++)
        if (i == odd && persistent) MPI_Recv_init(&in[i], 1, MPI_INT, 0, i, comm, &requests[i]), MPI_Start(&requests[i]);
        else MPI_Irecv(&in[i], 1, MPI_INT, 0, i, i == odd ? comm : MPI_COMM_WORLD, &requests[i]);
    if (fate == CANCELLED) MPI_Cancel(&requests[odd]);
    else MPI_Send((int[]){odd, 0}, 1 + (fate == TRUNCATED), MPI_INT, 0, odd, comm);
    MPI_Comm_free(&comm);
    for (int i = 0; i < n && all; i++)
        if (i != odd) MPI_Send(&i, 1, MPI_INT, 0, i, MPI_COMM_WORLD);

    int class = class_of(complete(how, n, odd));
    CHECK(class == (fate != TRUNCATED ? MPI_SUCCESS : all ? MPI_ERR_IN_STATUS : MPI_ERR_TRUNCATE));
    CHECK(says(&statuses[odd], 0, odd, 1, fate == CANCELLED) && (requests[odd] != MPI_REQUEST_NULL) == persistent);
    CHECK(all || (statuses[odd].MPI_ERROR == UNTOUCHED && (how < WAITANY || index_of_any == odd)));
    for (int i = 0; i < n; i++) {
        if (class == MPI_ERR_IN_STATUS) CHECK(class_of(statuses[i].MPI_ERROR) == (i == odd ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
        if (i == odd) continue;
        if (!all) MPI_Send(&i, 1, MPI_INT, 0, i, MPI_COMM_WORLD), MPI_Wait(&requests[i], &statuses[i]);
        CHECK(in[i] == i && says(&statuses[i], 0, i, 1, 0) && requests[i] == MPI_REQUEST_NULL);
    }
    if (persistent) MPI_Request_free(&requests[odd]);
}

/* Sends that have left at once may share a handle, and each must still be completed on its own. */
static void sends_that_have_left(enum how how) {
    int flag, n, indices[5];
    for (int i = 0; i < 5; i++) {
        MPI_Isend(&i, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[i]);
        MPI_Recv(in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(in[0] == i && MPI_Request_fromint(MPI_Request_toint(requests[i])) == requests[i]);
    }
    FAILS(MPI_Start(&requests[4]), MPI_ERR_REQUEST);
    MPI_Request_free(&requests[4]);
    MPI_Cancel(&requests[0]);
    MPI_Request_get_status(requests[1], &flag, MPI_STATUS_IGNORE);
    complete(how, 2, 0);
    CHECK(flag && requests[0] == MPI_REQUEST_NULL && says(statuses, MPI_ANY_SOURCE, MPI_ANY_TAG, 0, 0));
    MPI_Waitsome(5, requests, &n, indices, MPI_STATUSES_IGNORE);
    CHECK(n == (how >= WAITALL ? 2 : 3) && indices[n - 1] == 3 && requests[3] == MPI_REQUEST_NULL);
}

/* Every other receive of n has its message, and the last of those is truncated or not. */
static void some_of_many(int blocks, int n, int truncated) {
    static int indices[MOST];
    int last = (n - 1) / 2 * 2, got;
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int i = 0; i < n; i++) MPI_Irecv(&in[i], 1, MPI_INT, 0, i, comm, &requests[i]);
    for (int i = 0; i < n; i += 2) MPI_Ssend((int[]){i, 0}, 1 + (truncated && i == last), MPI_INT, 0, i, comm);
    int class = class_of((blocks ? MPI_Waitsome : MPI_Testsome)(n, requests, &got, indices, statuses));
    CHECK(class == (truncated ? MPI_ERR_IN_STATUS : MPI_SUCCESS) && got == (n + 1) / 2);
    for (int k = 0; k < got; k++) {
        int i = indices[k];
        CHECK(i % 2 == 0 && in[i] == i && says(&statuses[k], 0, i, 1, 0) && requests[i] == MPI_REQUEST_NULL);
        CHECK(!truncated || class_of(statuses[k].MPI_ERROR) == (i == last ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
    }
    MPI_Testsome(n, requests, &got, indices, statuses);
    CHECK(got == (n > 1 ? 0 : MPI_UNDEFINED));
    for (int i = 1; i < n; i += 2) MPI_Send(&i, 1, MPI_INT, 0, i, comm), MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
}

static void startall_stops_at_an_active_request(int n) {
    for (int i = 0; i < n; i++) MPI_Recv_init(&in[i], 1, MPI_INT, 0, i, MPI_COMM_WORLD, &requests[i]);
    MPI_Start(&requests[n - 2]);
    FAILS(MPI_Startall(n, requests), MPI_ERR_REQUEST);
    for (int i = 0; i < n - 1; i++) MPI_Send(&i, 1, MPI_INT, 0, i, MPI_COMM_WORLD);
    MPI_Waitall(n, requests, statuses);
    for (int i = 0; i < n; i++) {
        CHECK(statuses[i].MPI_TAG == (i < n - 1 ? i : MPI_ANY_TAG));
        MPI_Request_free(&requests[i]);
    }
}

static void large_counts(void) {
    const MPI_Count wide = (MPI_Count)1 << 32; /* which is zero if it is narrowed */
    int out = 7;
    MPI_Isend_c(&out, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Recv_c(in, wide, MPI_INT, 0, 0, MPI_COMM_WORLD, &statuses[0]);
    MPI_Irecv_c(in + 1, wide, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Ssend_c(&out, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Sendrecv_c(&out, 1, MPI_INT, 0, 1, in + 2, wide, MPI_INT, 0, 1, MPI_COMM_WORLD, &statuses[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(in[0] == 7 && in[1] == 7 && in[2] == 7 && says(&statuses[0], 0, 0, 1, 0) && says(&statuses[1], 0, 1, 1, 0));
    FAILS(MPI_Send_c(&out, -wide, MPI_INT, 0, 0, MPI_COMM_WORLD), MPI_ERR_COUNT);
}

static void blocking_calls_are_truncated(int count) {
    static int out[MOST * 10] = {7};
    MPI_Isend(out, count, MPI_INT, 0, 3, MPI_COMM_WORLD, requests);
    for (int i = 0; i < 2; i++) {
        in[0] = in[1] = statuses[0].MPI_ERROR = UNTOUCHED;
        if (i) FAILS(MPI_Sendrecv(out, count, MPI_INT, 0, 3, in, 1, MPI_INT, 0, 3, MPI_COMM_WORLD, statuses), MPI_ERR_TRUNCATE);
        else FAILS(MPI_Recv(in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, statuses), MPI_ERR_TRUNCATE);
        CHECK(in[0] == 7 && in[1] == UNTOUCHED && says(statuses, 0, 3, 1, 0) && statuses[0].MPI_ERROR == UNTOUCHED);
    }
    MPI_Wait(requests, MPI_STATUS_IGNORE);
}

int main(void) {
    static const int lengths[] = {1, 8, 20, 64, 67, 140, MOST};
    start();
    for (enum how how = 0; how < HOWS; how++) null_and_inactive(how), null_process(how), sends_that_have_left(how);
    startall_stops_at_an_active_request(2), startall_stops_at_an_active_request(20), startall_stops_at_an_active_request(70);
    large_counts(), blocking_calls_are_truncated(2), blocking_calls_are_truncated(MOST * 10);
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
        for (enum how how = 0; how < HOWS; how++)
            for (enum fate fate = 0; fate < FATES; fate++) one_of_many(how, lengths[i], fate, 0), one_of_many(how, lengths[i], fate, 1);
    for (size_t i = 0; i < sizeof lengths / sizeof *lengths; i++)
        for (int blocks = 0; blocks < 2; blocks++) some_of_many(blocks, lengths[i], 0), some_of_many(blocks, lengths[i], 1);
    return finish();
}
