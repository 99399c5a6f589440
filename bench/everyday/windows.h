/* One-sided epochs, on a window from MPI_Win_allocate. */

enum { CONSTANT = 2, COUNTER, SLOTS }; /* the first two slots take puts */

static MPI_Win window;
static double *exposed;

/* The slots alternate, since the next epoch's put may land while this one's is being read. */
static void put_fence(long i) {
    out[0] = value(i, rank);
    MPI_Put(out, 1, MPI_DOUBLE, right, i % 2, 1, MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
    require(exposed[i % 2] == value(i, left), "put");
}

static void lock_get_unlock(long i) {
    (void)i;
    in[0] = -1;
    MPI_Win_lock(MPI_LOCK_SHARED, right, 0, window);
    MPI_Get(in, 1, MPI_DOUBLE, right, CONSTANT, 1, MPI_DOUBLE, window);
    MPI_Win_unlock(right, window);
    require(in[0] == right, "get");
}

/* Every rank draws tickets from one counter. */
static void fetch_and_add(long i) {
    (void)i;
    static long last = -1;
    long one = 1, ticket;
    MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, COUNTER, MPI_SUM, window);
    MPI_Win_flush(0, window);
    require(ticket > last, "ticket");
    last = ticket;
}

static void measure_windows(void) {
    MPI_Win_allocate(SLOTS * sizeof *exposed, sizeof *exposed, MPI_INFO_NULL, WORLD, &exposed, &window);
    memset(exposed, 0, SLOTS * sizeof *exposed);
    exposed[CONSTANT] = rank;
    MPI_Win_fence(0, window);
    MEASURE(put_fence);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MEASURE(lock_get_unlock);
    MPI_Win_lock_all(0, window);
    MEASURE(fetch_and_add);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}
