/* Collectives of one double for each rank, unless one says otherwise. The root is rank 0. */

enum { LONGEST_BLOCK = 24, VECTOR = 500 };

/* The sum of what the first n ranks send in step i. */
static double sum_of_values(long i, int n) { return (double)i * size * n + n * (n - 1) / 2; }

static void barrier(long i) {
    (void)i;
    MPI_Barrier(WORLD);
}

static void bcast(long i) {
    double x = value(i, rank);
    MPI_Bcast(&x, 1, MPI_DOUBLE, 0, WORLD);
    require(x == value(i, 0), "bcast");
}

static void bcast_4kB(long i) {
    in[VECTOR - 1] = value(i, rank);
    MPI_Bcast(in, VECTOR, MPI_DOUBLE, 0, WORLD);
    require(in[VECTOR - 1] == value(i, 0), "bcast");
}

/* The ranks take turns at being 5 microseconds late. Where none waits for more than it needs, their delays overlap. */
static void bcast_uneven(long i) {
    if (rank == i / 4 % size)
        for (double until = now() + 5e-6; now() < until;) {}
    bcast(i);
}

static void reduce(long i) {
    double x = value(i, rank), sum = -1;
    MPI_Reduce(&x, &sum, 1, MPI_DOUBLE, MPI_SUM, 0, WORLD);
    require(rank || sum == sum_of_values(i, size), "reduce");
}

static void allreduce(long i) {
    double x = value(i, rank);
    MPI_Allreduce(MPI_IN_PLACE, &x, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    require(x == sum_of_values(i, size), "allreduce");
}

static void allreduce_maxloc(long i) {
    struct { double value; int rank; } mine = {value(i, rank), rank}, most;
    MPI_Allreduce(&mine, &most, 1, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    require(most.value == value(i, size - 1) && most.rank == size - 1, "maxloc");
}

static void scan(long i) {
    double x = value(i, rank), sum;
    MPI_Scan(&x, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    require(sum == sum_of_values(i, rank + 1), "scan");
}

static void require_one_from_each(long i) {
    for (int r = 0; r < size; r++) require(in[r] == value(i, r), "a value from each rank");
}

static void gather(long i) {
    out[0] = value(i, rank);
    MPI_Gather(out, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, 0, WORLD);
    if (rank == 0) require_one_from_each(i);
}

static void scatter(long i) {
    for (int r = 0; rank == 0 && r < size; r++) out[r] = value(i, r);
    MPI_Scatter(out, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, 0, WORLD);
    require(in[0] == value(i, rank), "scatter");
}

static void allgather(long i) {
    out[0] = value(i, rank);
    MPI_Allgather(out, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, WORLD);
    require_one_from_each(i);
}

static void alltoall(long i) {
    for (int r = 0; r < size; r++) out[r] = value(i, rank);
    MPI_Alltoall(out, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, WORLD);
    require_one_from_each(i);
}

/* In the v forms, rank r's block has counts[r] doubles. In Alltoallv, this rank and r trade pair_counts[r]. */
static int *counts, *pair_counts, *places;

static void require_block_from_each(long i, const int *lengths) {
    for (int r = 0; r < size; r++) require(in[places[r] + lengths[r] - 1] == value(i, r), "a block from each rank");
}

static void gatherv(long i) {
    out[counts[rank] - 1] = value(i, rank);
    MPI_Gatherv(out, counts[rank], MPI_DOUBLE, in, counts, places, MPI_DOUBLE, 0, WORLD);
    if (rank == 0) require_block_from_each(i, counts);
}

static void scatterv(long i) {
    for (int r = 0; rank == 0 && r < size; r++) out[places[r] + counts[r] - 1] = value(i, r);
    MPI_Scatterv(out, counts, places, MPI_DOUBLE, in, counts[rank], MPI_DOUBLE, 0, WORLD);
    require(in[counts[rank] - 1] == value(i, rank), "scatterv");
}

static void allgatherv(long i) {
    out[counts[rank] - 1] = value(i, rank);
    MPI_Allgatherv(out, counts[rank], MPI_DOUBLE, in, counts, places, MPI_DOUBLE, WORLD);
    require_block_from_each(i, counts);
}

static void alltoallv(long i) {
    for (int r = 0; r < size; r++) out[places[r] + pair_counts[r] - 1] = value(i, rank);
    MPI_Alltoallv(out, pair_counts, places, MPI_DOUBLE, in, pair_counts, places, MPI_DOUBLE, WORLD);
    require_block_from_each(i, pair_counts);
}

static void ibcast(long i) {
    MPI_Request r;
    double x = value(i, rank);
    MPI_Ibcast(&x, 1, MPI_DOUBLE, 0, WORLD, &r);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
    require(x == value(i, 0), "ibcast");
}

static void igather(long i) {
    MPI_Request r;
    out[0] = value(i, rank);
    MPI_Igather(out, 1, MPI_DOUBLE, in, 1, MPI_DOUBLE, 0, WORLD, &r);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
    if (rank == 0) require_one_from_each(i);
}

static void iallreduce(long i) {
    MPI_Request r;
    double x = value(i, rank);
    MPI_Iallreduce(MPI_IN_PLACE, &x, 1, MPI_DOUBLE, MPI_SUM, WORLD, &r);
    MPI_Wait(&r, MPI_STATUS_IGNORE);
    require(x == sum_of_values(i, size), "iallreduce");
}

static MPI_Comm grid;
static int neighbors[4];

/* A periodic 2-D grid of all ranks. */
static void make_grid(void) {
    int dims[2] = {0, 0}, periodic[2] = {1, 1};
    MPI_Dims_create(size, 2, dims);
    MPI_Cart_create(WORLD, 2, dims, periodic, 0, &grid);
    for (int d = 0; d < 2; d++) MPI_Cart_shift(grid, d, 1, &neighbors[2 * d], &neighbors[2 * d + 1]);
}

static void neighbor_alltoall(long i) {
    for (int k = 0; k < 4; k++) out[k * LONGEST_BLOCK] = value(i, rank);
    MPI_Neighbor_alltoall(out, LONGEST_BLOCK, MPI_DOUBLE, in, LONGEST_BLOCK, MPI_DOUBLE, grid);
    for (int k = 0; k < 4; k++) require(in[k * LONGEST_BLOCK] == value(i, neighbors[k]), "neighbor");
}

/* A communicator that is made, used once and freed. */
static void comm_split(long i) {
    MPI_Comm reversed;
    double x = value(i, rank);
    MPI_Comm_split(WORLD, 0, size - rank, &reversed);
    MPI_Bcast(&x, 1, MPI_DOUBLE, 0, reversed);
    MPI_Comm_free(&reversed);
    require(x == value(i, size - 1), "split");
}

static void measure_collectives(void) {
    counts = touched(size * sizeof(int)), pair_counts = touched(size * sizeof(int)), places = touched(size * sizeof(int));
    for (int r = 0; r < size; r++) {
        counts[r] = 1 + 7 * r % LONGEST_BLOCK;
        pair_counts[r] = 1 + 7 * (r + rank) % LONGEST_BLOCK;
        places[r] = r * LONGEST_BLOCK;
    }
    MEASURE(barrier);
    MEASURE(bcast);
    MEASURE(bcast_4kB);
    MEASURE(bcast_uneven);
    MEASURE(reduce);
    MEASURE(allreduce);
    MEASURE(allreduce_maxloc);
    MEASURE(scan);
    MEASURE(gather);
    MEASURE(scatter);
    MEASURE(allgather);
    MEASURE(alltoall);
    MEASURE(gatherv);
    MEASURE(scatterv);
    MEASURE(allgatherv);
    MEASURE(alltoallv);
    MEASURE(ibcast);
    MEASURE(igather);
    MEASURE(iallreduce);
    make_grid();
    MEASURE(neighbor_alltoall);
    MPI_Comm_free(&grid);
    MEASURE(comm_split);
}
