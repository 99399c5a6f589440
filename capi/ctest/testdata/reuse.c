/* ranks: 2. Objects that are made and freed again and again, and the answers that the shim keeps for them.
 * There are more of each than the library keeps, and more than the shim knows of. */
#include "check.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

enum { MANY = 2500, THREADS = 3, ROUNDS = 1500, CELLS = 4096 };

static int cells[CELLS];

/* The type must pick count ints, stride apart. */
static void check_column(MPI_Datatype type, int count, int stride) {
    int packed[64], position = 0, bytes;
    MPI_Aint lower, extent;
    MPI_Type_size(type, &bytes), MPI_Type_get_true_extent(type, &lower, &extent);
    CHECK(bytes == 4 * count && lower == 0 && extent == 4 * (1 + (count - 1) * stride));
    MPI_Pack(cells, 1, type, packed, sizeof packed, &position, MPI_COMM_SELF);
    CHECK(position == bytes);
    for (int i = 0; i < count; i++) CHECK(packed[i] == i * stride);
}

/* Each constructor makes the same column, and decodes as itself. */
static MPI_Datatype column(int way, int count, int stride) {
    static const int combiners[] = {MPI_COMBINER_VECTOR, MPI_COMBINER_HVECTOR, MPI_COMBINER_INDEXED, MPI_COMBINER_HINDEXED_BLOCK, MPI_COMBINER_STRUCT,
                                    MPI_COMBINER_SUBARRAY, MPI_COMBINER_SUBARRAY, MPI_COMBINER_RESIZED, MPI_COMBINER_VECTOR};
    int ones[64], places[64], combiner;
    MPI_Aint bytes[64];
    MPI_Count integers, addresses, counts, olds;
    MPI_Datatype type, inner, ints[64];
    for (int i = 0; i < count; i++) ones[i] = 1, places[i] = i * stride, bytes[i] = 4 * i * stride, ints[i] = MPI_INT;
    switch (way %= 9) {
    case 0: MPI_Type_vector(count, 1, stride, MPI_INT, &type); break;
    case 1: MPI_Type_create_hvector(count, 1, 4 * stride, MPI_INT, &type); break;
    case 2: MPI_Type_indexed(count, ones, places, MPI_INT, &type); break;
    case 3: MPI_Type_create_hindexed_block(count, 1, bytes, MPI_INT, &type); break;
    case 4: MPI_Type_create_struct(count, ones, bytes, ints, &type); break;
    case 5: MPI_Type_create_subarray(2, (int[]){count, stride}, (int[]){count, 1}, (int[]){0, 0}, MPI_ORDER_C, MPI_INT, &type); break;
    case 6: MPI_Type_create_subarray(2, (int[]){stride, count}, (int[]){1, count}, (int[]){0, 0}, MPI_ORDER_FORTRAN, MPI_INT, &type); break;
    case 7: inner = column(0, count, stride), MPI_Type_create_resized(inner, 0, 4, &type), MPI_Type_free(&inner); break;
    default: MPI_Type_vector_c(count, 1, stride, MPI_INT, &type);
    }
    MPI_Type_get_envelope_c(type, &integers, &addresses, &counts, &olds, &combiner);
    CHECK(combiner == combiners[way] && counts == (way == 8 ? 3 : 0) && olds == (way == 4 ? count : 1));
    MPI_Type_commit(&type);
    return type;
}

static void a_datatype_is_made_like_new(int key) {
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Datatype type, stale;
    void *value;
    int n, found;
    for (int round = 0; round < 6; round++) {
        MPI_Type_vector(3, 1, 2, MPI_INT, &type);
        if (round) FAILS(MPI_Type_size(stale, &n), MPI_ERR_TYPE);
        if (round) FAILS(MPI_Type_get_attr(stale, key, &value, &found), MPI_ERR_TYPE);
        FAILS(MPI_Send(cells, 1, type, MPI_PROC_NULL, 0, MPI_COMM_SELF), MPI_ERR_TYPE);
        MPI_Type_get_attr(type, key, &value, &found), MPI_Type_get_name(type, name, &n);
        CHECK(!found && n == 0);
        MPI_Type_commit(&type), MPI_Type_set_attr(type, key, name), MPI_Type_get_attr(type, key, &value, &found);
        if (round == 3) MPI_Type_set_name(type, "named");
        stale = type, MPI_Type_free(&type);
        FAILS(MPI_Type_free(&(MPI_Datatype){stale}), MPI_ERR_TYPE);
    }
    /* These two have one hash. */
    MPI_Type_vector(1, 8192, 2, MPI_INT, &type), MPI_Type_free(&type);
    MPI_Type_vector(2, 0, 2, MPI_INT, &type), MPI_Type_size(type, &n), MPI_Type_free(&type);
    CHECK(n == 0);
    FAILS(MPI_Type_indexed(2, NULL, cells, MPI_INT, &type), MPI_ERR_ARG);
    FAILS(MPI_Type_vector(-1, 1, 1, MPI_INT, &type), MPI_ERR_COUNT);
    FAILS(MPI_Type_create_struct(1, cells + 1, (MPI_Aint[]){0}, &stale, &type), MPI_ERR_TYPE);
}

static bool is_named(MPI_Datatype type, const char *wanted) {
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Type_get_name(type, name, &length);
    return !strcmp(name, wanted);
}

/* The name of the type that lies so many levels within another. */
static bool within_is_named(MPI_Datatype type, int levels, const char *wanted) {
    if (levels == 0) return is_named(type, wanted);
    MPI_Datatype old;
    MPI_Type_get_contents(type, 3, 0, 1, (int[3]){0}, NULL, &old);
    bool right = within_is_named(old, levels - 1, wanted);
    MPI_Type_free(&old);
    return right;
}

static void a_name_stays_with_its_type(void) {
    MPI_Datatype inner, first, outer, second, later, etype, view;
    MPI_File file;
    MPI_Offset offset;
    char path[] = "/tmp/sluice-reuse-XXXXXX", representation[MPI_MAX_DATAREP_STRING];
    close(mkstemp(path));
    CHECK(!MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file));
    MPI_Type_vector(5, 1, 7, MPI_INT, &inner), MPI_Type_commit(&inner);
    MPI_Type_contiguous(2, inner, &first), MPI_Type_contiguous(3, first, &outer);
    CHECK(!MPI_File_set_view(file, 0, MPI_INT, inner, "native", MPI_INFO_NULL));
    MPI_Type_free(&inner), MPI_Type_vector(5, 1, 7, MPI_INT, &inner);
    MPI_Type_contiguous(4, inner, &later), MPI_Type_set_name(inner, "reused");
    CHECK(within_is_named(first, 1, "") && within_is_named(outer, 2, "") && within_is_named(later, 1, "reused"));
    MPI_Type_free(&first), MPI_Type_contiguous(2, inner, &second), MPI_Type_free(&inner);
    CHECK(within_is_named(outer, 2, "") && within_is_named(second, 1, "reused"));
    MPI_File_get_view(file, &offset, &etype, &view, representation);
    CHECK(is_named(view, ""));
    MPI_Type_free(&view), MPI_Type_free(&outer), MPI_Type_free(&second), MPI_Type_free(&later), MPI_File_close(&file);
}

static int cache_key;

static void cache_on_the_type(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)in, (void)inout, (void)count;
    MPI_Type_set_attr(*type, cache_key, cells);
}

static void an_attribute_of_a_freed_type_stays_with_it(int key) {
    MPI_Datatype type;
    MPI_Op op;
    MPI_Request request;
    int sums[3], found;
    void *value;
    cache_key = key;
    MPI_Op_create(cache_on_the_type, 1, &op), MPI_Type_contiguous(3, MPI_INT, &type), MPI_Type_commit(&type);
    MPI_Allreduce_init(cells, sums, 1, type, op, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Type_free(&type), MPI_Op_free(&op);
    MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_Request_free(&request);
    MPI_Type_contiguous(3, MPI_INT, &type), MPI_Type_get_attr(type, key, &value, &found), MPI_Type_free(&type);
    CHECK(!found);
}

static void many_at_once(int key) {
    static MPI_Datatype types[MANY];
    for (int round = 0; round < 2; round++) {
        for (intptr_t i = 0; i < MANY; i++) types[i] = column(i, 1 + i % 20, 1 + i % 11), MPI_Type_set_attr(types[i], key, (void *)(i + round));
        for (intptr_t i = 0; i < 2 * MANY; i++) {
            void *value;
            int found, k = i / 2;
            check_column(types[k], 1 + k % 20, 1 + k % 11);
            MPI_Type_get_attr(types[k], key, &value, &found);
            CHECK(found && (intptr_t)value == k + round);
        }
        for (int i = 0; i < MANY; i++) MPI_Type_free(&types[i]);
    }
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    for (int i = 0; i < *count; i++) ((int *)inout)[i] += ((int *)in)[i] + (*type != MPI_INT);
}

static void other_objects(int round) {
    MPI_Group world, one;
    MPI_Op op;
    MPI_Info info;
    char key[16], text[4];
    int n, sum = 1, found, member = round / 3 % 2;
    MPI_Comm_group(MPI_COMM_WORLD, &world), MPI_Group_incl(world, 1, &member, &one);
    MPI_Group_rank(one, &n);
    CHECK(n == (member == rank ? 0 : MPI_UNDEFINED));
    MPI_Group_translate_ranks(one, 1, (int[]){0}, world, &n);
    CHECK(n == member);
    int both[2];
    MPI_Group_translate_ranks(world, 2, (int[]){0, 1}, one, both), MPI_Group_translate_ranks(world, 1, &rank, one, &n);
    CHECK(both[member] == 0 && both[!member] == MPI_UNDEFINED && n == both[rank]);
    MPI_Group_free(&one), MPI_Group_free(&world);

    MPI_Op_create(add, member, &op), MPI_Op_commutative(op, &n), MPI_Reduce_local(&round, &sum, 1, MPI_INT, op), MPI_Op_free(&op);
    MPI_Reduce_local(&round, &sum, 1, MPI_INT, MPI_SUM);
    CHECK(n == member && sum == 2 * round + 1);

    MPI_Info_create(&info), MPI_Info_get_nkeys(info, &n);
    CHECK(n == 0);
    for (int i = 0; i < round % 23; i++) sprintf(key, "key%d", i), MPI_Info_set(info, key, key + 1);
    n = sizeof text, MPI_Info_get_string(info, "key12", &n, text, &found);
    CHECK(found == (round % 23 > 12) && (!found || (n == 5 && !strcmp(text, "ey1"))));
    MPI_Info_free(&info);
}

static void freed_handles_are_refused(void) {
    MPI_Group group, stale_group;
    MPI_Op op, stale_op;
    MPI_Datatype type;
    int n = 0;
    MPI_Comm_group(MPI_COMM_WORLD, &group), stale_group = group, MPI_Group_free(&group), MPI_Comm_group(MPI_COMM_WORLD, &group);
    FAILS(MPI_Group_size(stale_group, &n), MPI_ERR_GROUP);
    MPI_Op_create(add, 1, &op), stale_op = op, MPI_Op_free(&op), MPI_Op_create(add, 1, &op);
    FAILS(MPI_Reduce_local(cells, &n, 1, MPI_INT, stale_op), MPI_ERR_OP);
    for (int round = 0; round < 2; round++) {
        MPI_Type_contiguous(1, MPI_INT, &type);
        FAILS(MPI_Reduce_local(cells, &n, 1, type, op), MPI_ERR_TYPE);
        MPI_Type_commit(&type), MPI_Reduce_local(cells, &n, 1, type, op), MPI_Type_free(&type);
    }
    CHECK(n == 2);
    MPI_Op_free(&op), MPI_Group_free(&group);
}

static int keys[THREADS];
static atomic_intptr_t stored[THREADS];

/* Each thread counts up under its own key, and must never read less under another than has been stored there. */
static void *churn(void *opaque) {
    int own = (int)(intptr_t)opaque;
    for (intptr_t round = 1; round <= ROUNDS; round++) {
        int count = 1 + round % 13, stride = 1 + round % (own ? 3 : 200), other = round % THREADS, found;
        MPI_Datatype type = column(round / 2, count, stride);
        check_column(type, count, stride);
        MPI_Type_free(&type);
        other_objects(round);

        if (round % 7 == 0) MPI_Comm_delete_attr(MPI_COMM_WORLD, keys[own]);
        MPI_Comm_set_attr(MPI_COMM_WORLD, keys[own], (void *)(round * THREADS + own));
        stored[own] = round;
        intptr_t least = stored[other], value;
        MPI_Comm_get_attr(MPI_COMM_WORLD, keys[other], &value, &found);
        CHECK(found ? value % THREADS == other && value / THREADS >= least : other != own);
    }
    return NULL;
}

static MPI_Datatype in_use;

/* The message comes from a call that goes on to receive with the datatype. */
static void *free_during_a_call(void *unused) {
    MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Type_set_name(in_use, "no spare"), MPI_Type_free(&in_use);
    for (int i = 0; i < 200; i++) {
        MPI_Datatype type = column(4, 60, 2);
        MPI_Type_set_name(type, "garbage"), MPI_Type_free(&type);
    }
    MPI_Send(cells, 40, MPI_INT, 0, 2, MPI_COMM_SELF);
    return unused;
}

int main(void) {
    pthread_t threads[THREADS];
    int key, n, got[120];
    void *value;
    start();
    for (int i = 0; i < CELLS; i++) cells[i] = i;
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN, &key, NULL);
    a_datatype_is_made_like_new(key);
    a_name_stays_with_its_type();
    an_attribute_of_a_freed_type_stays_with_it(key);
    many_at_once(key);
    freed_handles_are_refused();
    FAILS(MPI_Type_get_attr((MPI_Datatype)0, 0, &value, &n), MPI_ERR_TYPE);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &value, &n);
    FAILS(MPI_Comm_get_attr(MPI_COMM_NULL, MPI_TAG_UB, &value, &n), MPI_ERR_COMM);

    for (int i = 0; i < THREADS; i++) MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keys[i], NULL);
    for (intptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, churn, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);

    MPI_Datatype type = in_use = column(0, 40, 3);
    pthread_create(&threads[0], NULL, free_during_a_call, NULL);
    MPI_Sendrecv(NULL, 0, MPI_INT, 0, 1, got, 1, type, 0, 2, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    pthread_join(threads[0], NULL);
    for (int i = 0; i < 40; i++) CHECK(got[3 * i] == i);
    FAILS(MPI_Type_size(type, &n), MPI_ERR_TYPE);
    return finish();
}
