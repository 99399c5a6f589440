/* Threads access and flush one window side by side, while the main thread makes and frees others and uses their epochs.
 * Every datatype and group is freed as soon as MPI allows, which keeps the collector busy. */
#include "check.h"

#include <pthread.h>

enum { THREADS = 3, ROUNDS = 24, WORDS = 6000, BURST = 400, OTHERS = 70 };

static struct part {
    long lanes[THREADS][2 * WORDS], counts[THREADS], flag;
} own;
static MPI_Win win;
static MPI_Aint start_of_right;
static int left, right;

#define AT(field) (start_of_right + ((char *)&own.field - (char *)&own))

static void flush(int way) {
    if (way % 2) MPI_Win_flush(right, win);
    else MPI_Win_flush_all(win);
}

static void flush_local(int way) {
    if (way % 2) MPI_Win_flush_local(right, win);
    else MPI_Win_flush_local_all(win);
}

static MPI_Datatype every_other(int count) {
    MPI_Datatype type;
    int *offsets = malloc(count * sizeof *offsets);
    for (int i = 0; i < count; i++) offsets[i] = 2 * i + (i % 3 == 0);
    MPI_Type_create_indexed_block(count, 1, offsets, MPI_LONG, &type), MPI_Type_commit(&type);
    free(offsets);
    return type;
}

/* A flush that returned for another thread's reply would leave bytes missing. */
static void scattered(int thread, int round) {
    int count = 1 + (round * 997 + thread * 331) % WORDS;
    long out[WORDS], in[2 * WORDS] = {0};
    for (int i = 0; i < count; i++) out[i] = round * WORDS + i + 1;
    MPI_Datatype type = every_other(count);
    MPI_Put(out, count, MPI_LONG, right, AT(lanes[thread]), 1, type, win), MPI_Type_free(&type);
    flush_local(round);
    memset(out, 0, sizeof out);
    flush(round / 2);
    type = every_other(count);
    MPI_Get(in, 1, type, right, AT(lanes[thread]), 1, type, win), MPI_Type_free(&type);
    flush_local(round / 2);
    for (int i = 0; i < count; i++) CHECK(in[2 * i + (i % 3 == 0)] == round * WORDS + i + 1);
}

/* More operations than may await replies, so that some are sent long after their calls. */
static void burst(int thread, int round) {
    long one = 1, expected[BURST], next[BURST], old[BURST];
    for (int i = 0; i < BURST; i++) {
        expected[i] = round * BURST + i, next[i] = expected[i] + 1, old[i] = -1;
        if (i % 2) MPI_Compare_and_swap(next + i, expected + i, old + i, MPI_LONG, right, AT(counts[thread]), win);
        else MPI_Fetch_and_op(&one, old + i, MPI_LONG, right, AT(counts[thread]), MPI_SUM, win);
    }
    (round % 3 ? flush : flush_local)(round);
    CHECK(!memcmp(old, expected, sizeof old));
}

static void *access_right(void *thread) {
    for (int round = 0; round < ROUNDS; round++) scattered((long)thread, round), burst((long)thread, round);
    return NULL;
}

static MPI_Group only(int member) {
    MPI_Group all, one;
    MPI_Comm_group(MPI_COMM_WORLD, &all), MPI_Group_incl(all, 1, &member, &one), MPI_Group_free(&all);
    return one;
}

static void other_windows(void) {
    MPI_Win others[OTHERS];
    long parts[OTHERS], got;
    for (int i = 0; i < OTHERS; i++) MPI_Win_create(parts + i, sizeof *parts, 1, MPI_INFO_NULL, MPI_COMM_WORLD, others + i);
    for (long i = 0; i < OTHERS; i++) {
        MPI_Group group = only(left);
        MPI_Win_post(group, 0, others[i]), MPI_Group_free(&group);
        group = only(right);
        MPI_Win_start(group, 0, others[i]), MPI_Group_free(&group);
        MPI_Put(&i, 1, MPI_LONG, right, 0, 1, MPI_LONG, others[i]);
        MPI_Win_complete(others[i]), MPI_Win_wait(others[i]);
        MPI_Win_fence(0, others[i]);
        MPI_Get(&got, 1, MPI_LONG, left, 0, 1, MPI_LONG, others[i]);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, others[i]);
        CHECK(parts[i] == i && got == i);
        MPI_Win_free(others + i);
    }
}

/* Rank 1 makes no call until rank 0 has had the replies to all its bursts. */
static void target_that_computes(void) {
    long one = 1;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        for (int round = ROUNDS; round < ROUNDS + 3; round++) burst(0, round);
        MPI_Accumulate(&one, 1, MPI_LONG, right, AT(flag), 1, MPI_LONG, MPI_REPLACE, win), MPI_Win_flush(right, win);
    }
    while (rank == 1 && !__atomic_load_n(&own.flag, __ATOMIC_ACQUIRE)) sched_yield();
}

/* Rank 0 refuses accesses while its MPI_Sendrecv has an error already, and still waits for the send. */
static void refusals_during_a_call_that_fails(void) {
    static char out[1 << 20], in[sizeof out];
    MPI_Win empty;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &empty), MPI_Win_set_errhandler(empty, MPI_ERRORS_RETURN);
    if (rank == 0)
        FAILS(MPI_Sendrecv(out, sizeof out, MPI_CHAR, 1, 0, in, 1, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    if (rank == 1) {
        MPI_Probe(0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(out, 2, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, empty);
        for (int round = 0; round < ROUNDS; round++) {
            for (int i = 0; i < BURST; i++) MPI_Put(out, 1, MPI_CHAR, 0, i, 1, MPI_CHAR, empty);
            CHECK(class_of(MPI_Win_flush(0, empty)) == MPI_ERR_RMA_RANGE);
        }
        MPI_Win_unlock(0, empty);
        MPI_Recv(in, sizeof in, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Win_free(&empty);
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    MPI_Aint address = 0;
    start();
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    if (!strcmp(argv[1], "created")) MPI_Win_create(&own, sizeof own, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    else MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_Win_attach(win, &own, sizeof own), MPI_Get_address(&own, &address);
    MPI_Sendrecv(&address, 1, MPI_AINT, left, 0, &start_of_right, 1, MPI_AINT, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Win_lock_all(0, win);
    for (long t = 0; t < THREADS; t++) CHECK(!pthread_create(threads + t, NULL, access_right, (void *)t));
    other_windows();
    for (int t = 0; t < THREADS; t++) pthread_join(threads[t], NULL);
    target_that_computes();
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    refusals_during_a_call_that_fails();
    return finish();
}
