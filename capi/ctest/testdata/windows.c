/* ranks: 3
 * Windows of each flavor, through direct calls and the glue. */
#include "check.h"

#include <sched.h>

enum { WORDS = 64, TURNS = 2000 };

static int deleted, handled;

static int count_deletion(MPI_Win win, int key, void *value, void *state) { return deleted += value == &deleted, MPI_SUCCESS; }
static void count_error(MPI_Win *win, int *code, ...) { handled += class_of(*code) == MPI_ERR_RMA_RANGE; }

/* Single words are added in registers, and arrays by a loop. All must be atomic together. */
static void atomics(MPI_Win win, long *part, const MPI_Aint *starts) {
    long ones[2] = {1, 1}, old, next, expected;
    MPI_Win_lock_all(0, win);
    for (int i = 0; i < TURNS; i++) {
        MPI_Fetch_and_op(ones, &old, MPI_LONG, 0, starts[0], MPI_SUM, win);
        MPI_Accumulate(ones, 2, MPI_LONG, 0, starts[0], 2, MPI_LONG, MPI_SUM, win);
        if (i % 100) continue;
        MPI_Win_flush(0, win);
        do {
            expected = old, next = old + 1;
            MPI_Compare_and_swap(&next, &expected, &old, MPI_LONG, 0, starts[0], win);
            MPI_Win_flush_local(0, win);
        } while (old != expected);
    }
    MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(rank != 0 || (part[0] == size * (2 * TURNS + TURNS / 100) && part[1] == size * TURNS));
}

static void locks(MPI_Win win, long *part, const MPI_Aint *starts) {
    for (int i = 0; i < TURNS / 10; i++) {
        long pair[2];
        MPI_Win_lock(i % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 1, 0, win);
        MPI_Get(pair, 2, MPI_LONG, 1, starts[1], 2, MPI_LONG, win);
        MPI_Win_flush(1, win);
        CHECK(pair[0] == pair[1]);
        for (int k = 0; k < 2 && i % 2 == 0; k++) {
            pair[k]++;
            MPI_Put(pair + k, 1, MPI_LONG, 1, starts[1] + 8 * k, 1, MPI_LONG, win);
            MPI_Win_flush(1, win);
            if (i % 20 == 0) sched_yield();
        }
        MPI_Win_unlock(1, win);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(rank != 1 || part[0] == size * TURNS / 20);
}

/* Runs twice, because an operation takes the direct call only once the glue has seen it on that datatype. */
static void elements(MPI_Win win, long *part, const MPI_Aint *starts) {
    int right = (rank + 1) % size;
    struct { double real; float single; short half; signed char byte, untouched; long double wide; } *own = (void *)part, got;
    MPI_Aint at = starts[right];
    *own = (typeof(got)){0.5, 1.5f, -2, 127, 9, 0.25L};
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Fetch_and_op(&(double){2}, &got.real, MPI_DOUBLE, right, at, MPI_SUM, win);
    MPI_Fetch_and_op(&(float){2}, &got.single, MPI_FLOAT, right, at + 8, MPI_SUM, win);
    MPI_Fetch_and_op(&(short){5}, &got.half, MPI_SHORT, right, at + 12, MPI_REPLACE, win);
    MPI_Accumulate(&(signed char){1}, 1, MPI_SIGNED_CHAR, right, at + 14, 1, MPI_SIGNED_CHAR, MPI_SUM, win);
    MPI_Get_accumulate(NULL, 1, MPI_DATATYPE_NULL, &got.untouched, 1, MPI_CHAR, right, at + 15, 1, MPI_CHAR, MPI_NO_OP, win);
    MPI_Fetch_and_op(&(long double){4}, &got.wide, MPI_LONG_DOUBLE, right, at + 16, MPI_PROD, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK(got.real == 0.5 && got.single == 1.5f && got.half == -2 && got.untouched == 9 && got.wide == 0.25L);
    CHECK(own->real == 2.5 && own->single == 3.5f && own->half == 5 && own->byte == -128 && own->untouched == 9 && own->wide == 1);
}

static void derived(MPI_Win win, long *part, const MPI_Aint *starts) {
    int right = (rank + 1) % size, done = 0;
    long data[6] = {1, 0, 2, 0, 3, 0}, back[3];
    MPI_Datatype alternate, downward, triple;
    MPI_Group group;
    MPI_Request request;
    MPI_Type_vector(3, 1, 2, MPI_LONG, &alternate), MPI_Type_commit(&alternate);
    MPI_Type_vector(3, 1, -3, MPI_LONG, &downward), MPI_Type_commit(&downward);
    memset(part, 0, WORDS * sizeof *part);
    MPI_Win_get_group(win, &group);
    MPI_Win_post(group, 0, win);
    MPI_Win_start(group, 0, win);
    MPI_Put_c(data, 1, alternate, right, starts[right] + 6 * 8, 1, downward, win);
    MPI_Type_free(&alternate);
    MPI_Win_complete(win);
    while (!done) MPI_Win_test(win, &done);
    CHECK(part[6] == 1 && part[3] == 2 && part[0] == 3 && part[1] == 0);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win);
    MPI_Rget(back, 3, MPI_LONG, right, starts[right] + 6 * 8, 1, downward, win, &request);
    CHECK(request != MPI_REQUEST_NULL);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(back[0] == 1 && back[2] == 3);
    MPI_Type_contiguous(3, MPI_LONG, &triple), MPI_Type_commit(&triple);
    MPI_Put(data + 2, 1, triple, right, starts[right], 1, triple, win), MPI_Win_flush(right, win);
    MPI_Get(back, 1, triple, right, starts[right] + 8, 1, triple, win), MPI_Type_free(&triple), MPI_Win_flush(right, win);
    CHECK(back[0] == 0 && back[1] == 3 && back[2] == 2);
    MPI_Win_unlock(right, win);
    MPI_Type_free(&downward), MPI_Group_free(&group);
}

/* Runs twice too. Arrays that pass the step of the accumulate lock are in package rma's tests. */
static void arrays(MPI_Win win, long *part, const MPI_Aint *starts) {
    enum { N = 9 };
    int right = (rank + 1) % size;
    long ramp[N], fives[N], old[3][N];
    MPI_Request requests[4];
    for (int i = 0; i < N; i++) ramp[i] = i, fives[i] = old[1][i] = 5;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, win);
    MPI_Rput(ramp, N, MPI_LONG, right, starts[right], N, MPI_LONG, win, requests), MPI_Win_flush(right, win);
    MPI_Raccumulate(fives, N, MPI_LONG, right, starts[right], N, MPI_LONG, MPI_MAX, win, requests + 1);
    MPI_Get_accumulate(ramp, N, MPI_LONG, old[0], N, MPI_LONG, right, starts[right], N, MPI_LONG, MPI_SUM, win);
    MPI_Rget_accumulate(old[1], N, MPI_LONG, old[1], N, MPI_LONG, right, starts[right], N, MPI_LONG, MPI_PROD, win, requests + 2);
    MPI_Win_flush_local_all(win), MPI_Win_flush(right, win);
    MPI_Rget(old[2], N, MPI_LONG, right, starts[right], N, MPI_LONG, win, requests + 3);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 4; i++) CHECK(requests[i] == MPI_REQUEST_NULL);
    for (int i = 0; i < N; i++) CHECK(old[0][i] == (i > 5 ? i : 5) && old[1][i] == old[0][i] + i && old[2][i] == 5 * old[1][i]);
    MPI_Rget_accumulate(NULL, 0, MPI_DATATYPE_NULL, old[0], N, MPI_LONG, right, starts[right], N, MPI_LONG, MPI_NO_OP, win, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    CHECK(!memcmp(old[0], old[2], sizeof old[0]));
    MPI_Win_unlock_all(win);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(!memcmp(part, old[2], sizeof old[2]));
    MPI_Barrier(MPI_COMM_WORLD);
}

static void errors(MPI_Win win, int flavor, const MPI_Aint *starts) {
    long two[2] = {0};
    MPI_Errhandler counting;
    MPI_Request request;
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    FAILS(MPI_Get(two, 1, MPI_LONG, 1, starts[1], 1, MPI_LONG, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_flush(1, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_lock(99, 1, 0, win), MPI_ERR_LOCKTYPE);
    FAILS(MPI_Win_lock_all(1, win), MPI_ERR_ASSERT);
    FAILS(MPI_Win_fence(0, MPI_WIN_NULL), MPI_ERR_WIN);
    MPI_Win_lock_all(0, win);
    FAILS(MPI_Put(two, 1, MPI_LONG, size, 0, 1, MPI_LONG, win), MPI_ERR_RANK);
    FAILS(MPI_Put(NULL, 1, MPI_LONG, 1, starts[1], 1, MPI_LONG, win), MPI_ERR_BUFFER);
    FAILS(MPI_Put(two, -1, MPI_LONG, 1, starts[1], -1, MPI_LONG, win), MPI_ERR_COUNT);
    FAILS(MPI_Put(two, 1, MPI_LONG, 1, starts[1], 1, MPI_DATATYPE_NULL, win), MPI_ERR_TYPE);
    FAILS(MPI_Accumulate(two, 1, MPI_DOUBLE, 1, starts[1], 1, MPI_DOUBLE, MPI_BAND, win), MPI_ERR_OP);
    MPI_Accumulate(two, 0, MPI_BYTE, 1, starts[1], 0, MPI_BYTE, MPI_SUM, win); /* with no elements, any operation will do */
    FAILS(MPI_Fetch_and_op(NULL, two, MPI_LONG, 1, starts[1], MPI_SUM, win), MPI_ERR_BUFFER);
    FAILS(MPI_Fetch_and_op(two, NULL, MPI_LONG, 1, starts[1], MPI_SUM, win), MPI_ERR_BUFFER);
    FAILS(MPI_Compare_and_swap(two, NULL, two + 1, MPI_LONG, 1, starts[1], win), MPI_ERR_BUFFER);
    FAILS(MPI_Win_flush(size, win), MPI_ERR_RANK);
    FAILS(MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win), MPI_ERR_RMA_SYNC);
    FAILS(MPI_Win_unlock(1, win), MPI_ERR_RMA_SYNC);
    CHECK(MPI_Win_flush(MPI_PROC_NULL, win) == MPI_SUCCESS && MPI_Put(two, 1, MPI_LONG, MPI_PROC_NULL, 0, 1, MPI_LONG, win) == MPI_SUCCESS);
    FAILS(MPI_Compare_and_swap(two, two, two + 1, MPI_DOUBLE, 1, starts[1], win), MPI_ERR_TYPE);
    if (flavor != MPI_WIN_FLAVOR_DYNAMIC) {
        FAILS(MPI_Put(two, 1, MPI_LONG, 1, -8, 1, MPI_LONG, win), MPI_ERR_DISP);
        FAILS(MPI_Win_attach(win, two, sizeof two), MPI_ERR_RMA_FLAVOR);
    }
    MPI_Win_create_errhandler(count_error, &counting);
    MPI_Win_set_errhandler(win, counting), MPI_Errhandler_free(&counting);
    handled = 0;
    MPI_Put(two, 2, MPI_LONG, 1, starts[1] + 8 * WORDS - 15, 2, MPI_LONG, win), MPI_Win_flush_all(win);
    MPI_Fetch_and_op(two, two + 1, MPI_LONG, 1, starts[1] + 8 * WORDS - 7, MPI_SUM, win), MPI_Win_flush(1, win);
    MPI_Rget(two, 1, MPI_LONG, 1, starts[1] + 8 * WORDS, 1, MPI_LONG, win, &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(handled == 3);
    MPI_Win_unlock_all(win);
}

static void properties(MPI_Win win, int flavor, long *part) {
    int key, found, *number, length;
    void *base;
    MPI_Aint *bytes;
    MPI_Info hints;
    char text[MPI_MAX_OBJECT_NAME];
    MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &number, &found);
    MPI_Win_get_attr(win, MPI_WIN_BASE, &base, &found);
    MPI_Win_get_attr(win, MPI_WIN_SIZE, &bytes, &found);
    CHECK(*number == flavor && (flavor == MPI_WIN_FLAVOR_DYNAMIC ? !base && !*bytes : base == part && *bytes == 8 * WORDS));
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &key, NULL);
    MPI_Win_set_attr(win, key, &deleted), MPI_Win_free_keyval(&key);
    MPI_Win_set_name(MPI_Win_fromint(MPI_Win_toint(win)), "table"), MPI_Win_get_name(win, text, &length);
    CHECK(!strcmp(text, "table"));
    MPI_Info_create(&hints), MPI_Info_set(hints, "accumulate_ordering", "rar,waw");
    MPI_Win_set_info(win, hints), MPI_Info_free(&hints), MPI_Win_get_info(win, &hints);
    MPI_Info_get(hints, "accumulate_ordering", sizeof text - 1, text, &found), MPI_Info_free(&hints);
    CHECK(!strcmp(text, "rar,waw"));
}

int main(void) {
    start();
    const int flavors[] = {MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_SHARED, MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_DYNAMIC};
    for (int f = 0; f < 4; f++) {
        _Alignas(16) long memory[WORDS];
        long *part = memory, *first;
        MPI_Aint own = 0, starts[3], bytes;
        MPI_Win win;
        int unit;
        if (f == 0) MPI_Win_allocate(sizeof memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &part, &win);
        if (f == 1) {
            MPI_Win_allocate_shared(sizeof memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &part, &win);
            MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
            CHECK(part == first + rank * WORDS && bytes == sizeof memory && unit == 1);
            MPI_Win_shared_query(win, rank, &bytes, &unit, &first);
            CHECK(part == first && bytes == sizeof memory && unit == 1);
            MPI_Win_shared_query_c(win, 0, &bytes, &own, &first);
            CHECK(part == first + rank * WORDS && own-- == 1);
        }
        if (f == 2) MPI_Win_create_c(memory, sizeof memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        if (f == 3) MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_Win_attach(win, memory, sizeof memory), MPI_Get_address(memory, &own);
        memset(part, 0, sizeof memory);
        MPI_Allgather(&own, 1, MPI_AINT, starts, 1, MPI_AINT, MPI_COMM_WORLD);
        atomics(win, part, starts);
        locks(win, part, starts);
        elements(win, part, starts), elements(win, part, starts);
        derived(win, part, starts);
        arrays(win, part, starts), arrays(win, part, starts);
        errors(win, flavors[f], starts);
        properties(win, flavors[f], part);
        MPI_Win stale = win;
        MPI_Win_free(&win);
        CHECK(win == MPI_WIN_NULL && deleted == f + 1);
        FAILS(MPI_Put(memory, 1, MPI_LONG, 0, 0, 1, MPI_LONG, stale), MPI_ERR_WIN);
    }
    return finish();
}
