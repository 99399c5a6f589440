/* Calls that involve no other rank. */

static void pack_unpack(long i) {
    char packed[64];
    int written = 0, read = 0;
    out[2] = i;
    MPI_Pack(out, 3, MPI_DOUBLE, packed, sizeof packed, &written, WORLD);
    MPI_Unpack(packed, written, &read, in, 3, MPI_DOUBLE, WORLD);
    require(in[2] == i, "pack");
}

static int keyval;

static void get_attribute(long i) {
    (void)i;
    void *attribute;
    int found;
    MPI_Comm_get_attr(WORLD, keyval, &attribute, &found);
    require(found && attribute == &keyval, "attribute");
}

static MPI_Datatype triple;

static void size_and_extent(long i) {
    (void)i;
    MPI_Aint lower, extent;
    int bytes;
    MPI_Type_size(triple, &bytes);
    MPI_Type_get_extent(triple, &lower, &extent);
    require(bytes == 3 * sizeof(double) && lower == 0 && extent == bytes, "extent");
}

static void make_datatype(long i) {
    MPI_Datatype vector;
    MPI_Type_vector(10 + i % 9, 3, 8, MPI_DOUBLE, &vector);
    MPI_Type_commit(&vector);
    MPI_Type_free(&vector);
    require(vector == MPI_DATATYPE_NULL, "datatype");
}

static void cart_queries(long i) {
    int coordinates[2], found, source, destination, d = i % 2;
    MPI_Cart_coords(grid, right, 2, coordinates);
    MPI_Cart_rank(grid, coordinates, &found);
    MPI_Cart_shift(grid, d, 1, &source, &destination);
    require(found == right && source == neighbors[2 * d] && destination == neighbors[2 * d + 1], "grid");
}

static void measure_local_calls(void) {
    MEASURE(pack_unpack);

    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keyval, NULL);
    MPI_Comm_set_attr(WORLD, keyval, &keyval);
    MEASURE(get_attribute);

    MPI_Type_contiguous(3, MPI_DOUBLE, &triple);
    MEASURE(size_and_extent);
    MPI_Type_free(&triple);
    MEASURE(make_datatype);

    make_grid();
    MEASURE(cart_queries);
    MPI_Comm_free(&grid);
}
