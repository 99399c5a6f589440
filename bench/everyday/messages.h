/* Point-to-point patterns. Unless one says otherwise, a rank sends to its right and receives from its left. */

enum { FACES = 18, FACE = 40, SIDE = 200 };
enum { DATA_TAG = FACES, LATE_TAG, UNUSED_TAG, SPARSE_TAG };

static void iprobe_nothing(long i) {
    (void)i;
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, UNUSED_TAG, WORLD, &found, MPI_STATUS_IGNORE);
    require(!found, "iprobe");
}

static MPI_Request pending;

static void test_pending(long i) {
    (void)i;
    int done;
    MPI_Test(&pending, &done, MPI_STATUS_IGNORE);
    require(!done, "test");
}

static void sendrecv(long i) {
    out[0] = value(i, rank);
    MPI_Sendrecv(out, 1, MPI_DOUBLE, right, DATA_TAG, in, 1, MPI_DOUBLE, left, DATA_TAG, WORLD, MPI_STATUS_IGNORE);
    require(in[0] == value(i, left), "sendrecv");
}

/* The data has just been written, and each cache line of it is read on arrival. */
static void exchange(long i, int bytes, int to, int from) {
    MPI_Request r[2];
    int n = bytes / sizeof *out;
    double sent = value(i, rank), expected = value(i, from);
    for (int k = 0; k < n; k++) out[k] = sent;
    MPI_Irecv(in, n, MPI_DOUBLE, from, DATA_TAG, WORLD, &r[0]);
    MPI_Isend(out, n, MPI_DOUBLE, to, DATA_TAG, WORLD, &r[1]);
    MPI_Wait(&r[0], MPI_STATUS_IGNORE);
    MPI_Wait(&r[1], MPI_STATUS_IGNORE);
    for (int k = 0; k < n; k += 8) require(in[k] == expected, "exchange");
}

static void exchange_200B(long i) { exchange(i, 200, right, left); }
static void exchange_7kB(long i) { exchange(i, 7000, right, left); }
static void exchange_30kB(long i) { exchange(i, 30000, right, left); }
static void exchange_100kB(long i) { exchange(i, 100000, right, left); }
static void exchange_with_self(long i) { exchange(i, 7000, rank, rank); }

/* Many small faces go both ways, and each is used as it arrives. */
static void halo_waitany(long i) {
    MPI_Request receives[FACES], sends[FACES];
    for (int k = 0; k < FACES; k++) MPI_Irecv(in + FACE * k, FACE, MPI_DOUBLE, k % 2 ? right : left, k, WORLD, &receives[k]);
    for (int k = 0; k < FACES; k++) {
        out[FACE * k] = value(i + k, rank);
        MPI_Isend(out + FACE * k, FACE, MPI_DOUBLE, k % 2 ? left : right, k, WORLD, &sends[k]);
    }
    for (int arrived = 0, k; arrived < FACES; arrived++) {
        MPI_Waitany(FACES, receives, &k, MPI_STATUS_IGNORE);
        require(in[FACE * k] == value(i + k, k % 2 ? right : left), "halo");
    }
    MPI_Waitall(FACES, sends, MPI_STATUSES_IGNORE);
}

static MPI_Request persistent_pair[2];

static void persistent(long i) {
    out[0] = value(i, rank);
    MPI_Startall(2, persistent_pair);
    MPI_Waitall(2, persistent_pair, MPI_STATUSES_IGNORE);
    require(in[0] == value(i, left), "persistent");
}

static void probe_for_length(long i) {
    MPI_Request r;
    MPI_Status status;
    int n, length = 1 + i % 50;
    out[length - 1] = value(i, rank);
    MPI_Isend(out, length, MPI_DOUBLE, right, DATA_TAG, WORLD, &r);
    MPI_Probe(MPI_ANY_SOURCE, DATA_TAG, WORLD, &status);
    MPI_Get_count(&status, MPI_DOUBLE, &n);
    MPI_Recv(in, n, MPI_DOUBLE, status.MPI_SOURCE, DATA_TAG, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
    require(n == length && in[n - 1] == value(i, left), "probe");
}

static MPI_Datatype column;

static void strided_column(long i) {
    out[SIDE * (SIDE - 1)] = value(i, rank);
    MPI_Sendrecv(out, 1, column, right, DATA_TAG, in, 1, column, left, DATA_TAG, WORLD, MPI_STATUS_IGNORE);
    require(in[SIDE * (SIDE - 1)] == value(i, left), "column");
}

/* Rank 0 answers whoever asks next. */
static void manager_and_workers(long i) {
    long word = i;
    if (rank > 0) {
        MPI_Send(&word, 1, MPI_LONG, 0, DATA_TAG, WORLD);
        MPI_Recv(&word, 1, MPI_LONG, 0, DATA_TAG, WORLD, MPI_STATUS_IGNORE);
        require(word == i + rank, "task");
        return;
    }
    for (int asked = 1; asked < size; asked++) {
        MPI_Status status;
        MPI_Recv(&word, 1, MPI_LONG, MPI_ANY_SOURCE, DATA_TAG, WORLD, &status);
        word += status.MPI_SOURCE;
        MPI_Send(&word, 1, MPI_LONG, status.MPI_SOURCE, DATA_TAG, WORLD);
    }
}

/* No rank knows who will send to it: each polls until a nonblocking barrier says that every Issend was received.
 * A rank may be one step ahead of another, so the tags alternate. */
static void sparse_exchange(long i) {
    MPI_Request r;
    int received = 0, tag = SPARSE_TAG + i % 2;
    out[0] = value(i, rank);
    MPI_Issend(out, 4, MPI_DOUBLE, right, tag, WORLD, &r);
    for (int completed = 0, flag; completed < 2;) {
        MPI_Iprobe(MPI_ANY_SOURCE, tag, WORLD, &flag, MPI_STATUS_IGNORE);
        if (flag) MPI_Recv(in, 4, MPI_DOUBLE, MPI_ANY_SOURCE, tag, WORLD, MPI_STATUS_IGNORE), received++;
        MPI_Test(&r, &flag, MPI_STATUS_IGNORE);
        if (flag && ++completed == 1) MPI_Ibarrier(WORLD, &r);
    }
    require(received == 1 && in[0] == value(i, left), "sparse");
}

static void measure_messages(void) {
    MEASURE(iprobe_nothing);
    MPI_Irecv(in, 1, MPI_DOUBLE, left, LATE_TAG, WORLD, &pending);
    MEASURE(test_pending);
    MPI_Send(out, 1, MPI_DOUBLE, right, LATE_TAG, WORLD);
    MPI_Wait(&pending, MPI_STATUS_IGNORE);

    MEASURE(sendrecv);
    MEASURE(exchange_200B);
    MEASURE(exchange_7kB);
    MEASURE(exchange_30kB);
    MEASURE(exchange_100kB);
    MEASURE(exchange_with_self);
    MEASURE(halo_waitany);

    MPI_Recv_init(in, FACE, MPI_DOUBLE, left, DATA_TAG, WORLD, &persistent_pair[0]);
    MPI_Send_init(out, FACE, MPI_DOUBLE, right, DATA_TAG, WORLD, &persistent_pair[1]);
    MEASURE(persistent);
    MPI_Request_free(&persistent_pair[0]);
    MPI_Request_free(&persistent_pair[1]);

    MPI_Type_vector(SIDE, 1, SIDE, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);
    MEASURE(strided_column);
    MPI_Type_free(&column);

    MEASURE(probe_for_length);
    MEASURE(manager_and_workers);
    MEASURE(sparse_exchange);
}
