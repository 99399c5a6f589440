/* ranks: 5. A seeded series of collectives around the size at which they stop being short. Each rank picks for itself whether
 * its type has gaps, so some take the direct call and some do not. Several nonblocking calls are in flight at once. */
#include "check.h"

#include <pthread.h>

enum { N = 5, LONGEST = 1 << 13, FLYING = 3, KINDS = 16 };
enum { BARRIER, BCAST, GATHER, GATHERV, SCATTER, SCATTERV, ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV,
       REDUCE, ALLREDUCE, REDUCE_SCATTER, REDUCE_SCATTER_BLOCK, SCAN, EXSCAN };

typedef struct {
    MPI_Request request;
    int kind, serial, count, root, stride, wanted;
    int counts[N], places[N], in[2 * N * LONGEST], out[2 * N * LONGEST], want[N * LONGEST];
} call;

static MPI_Datatype spaced;

static unsigned draw(unsigned *state, unsigned n) { return (*state = *state * 1664525 + 1013904223) / 65536 % n; }

static int value(const call *c, int from, int to, int i) { return c->serial * 7 + from * 1000003 + to * 10007 + i; }

/* length is that of the block between two ranks, in either direction. */
static int length(const call *c, int a, int b) {
    int uneven = c->kind == GATHERV || c->kind == SCATTERV || c->kind == ALLTOALLV || c->kind == ALLGATHERV || c->kind == REDUCE_SCATTER;
    return uneven ? c->count * ((a + b + a * b + c->serial) % 4) / 3 : c->count;
}

static void prepare_reduction(call *c) {
    int scatters = c->kind == REDUCE_SCATTER || c->kind == REDUCE_SCATTER_BLOCK;
    int total = scatters ? c->places[N - 1] + c->counts[N - 1] : c->count, first = scatters ? c->places[rank] : 0;
    int covered = c->kind == SCAN ? rank + 1 : c->kind == EXSCAN ? rank : N;
    c->wanted = scatters ? c->counts[rank] : !covered || (c->kind == REDUCE && rank != c->root) ? 0 : c->count;
    for (int i = 0; i < total; i++) c->in[i] = value(c, rank, 0, i);
    for (int i = 0; i < c->wanted; i++) {
        c->want[i] = 0;
        for (int from = 0; from < covered; from++) c->want[i] += value(c, from, 0, first + i);
    }
}

static void prepare(call *c) {
    int k = c->kind, all = k == ALLTOALL || k == ALLTOALLV, gathers = k == GATHER || k == GATHERV, scatters = k == SCATTER || k == SCATTERV;
    int other = all ? rank : c->root, own = length(c, rank, c->root);
    for (int r = 0, at = 0; r < N; at += c->counts[r++]) c->counts[r] = length(c, r, other), c->places[r] = at;
    c->wanted = 0;
    if (k >= REDUCE) return prepare_reduction(c);
    for (int r = 0; r < N; r++)
        for (int i = 0; i < c->counts[r]; i++) {
            if (all || scatters) c->in[(c->places[r] + i) * c->stride] = value(c, rank, r, i);
            if (k >= ALLGATHER || (gathers && rank == c->root)) c->want[c->wanted++] = value(c, r, all ? rank : 0, i);
        }
    for (int i = 0; i < own && !all; i++) {
        if (!scatters) c->in[i * c->stride] = value(c, rank, 0, i);
        if (scatters || (k == BCAST && rank != c->root)) c->want[c->wanted++] = value(c, c->root, scatters ? rank : 0, i);
    }
}

#define RUN(blocking, nonblocking, ...) (later ? MPI_##nonblocking(__VA_ARGS__, comm, &c->request) : MPI_##blocking(__VA_ARGS__, comm))

static int run(call *c, int later, int in_place, MPI_Comm comm) {
    MPI_Datatype t = c->stride == 1 ? MPI_INT : spaced;
    int *in = c->in, *out = c->out, *counts = c->counts, *places = c->places, n = c->count, own = length(c, rank, c->root), root = c->root;
    void *operand = in;
    if (in_place && c->kind >= REDUCE && (c->kind != REDUCE || rank == root)) memcpy(out, in, N * n * sizeof *in), operand = MPI_IN_PLACE;
    switch (c->kind) {
    case BARRIER: return later ? MPI_Ibarrier(comm, &c->request) : MPI_Barrier(comm);
    case BCAST: return RUN(Bcast, Ibcast, rank == root ? in : out, n, t, root);
    case GATHER: return RUN(Gather, Igather, in, n, t, out, n, t, root);
    case GATHERV: return RUN(Gatherv, Igatherv, in, own, t, out, counts, places, t, root);
    case SCATTER: return RUN(Scatter, Iscatter, in, n, t, out, n, t, root);
    case SCATTERV: return RUN(Scatterv, Iscatterv, in, counts, places, t, out, own, t, root);
    case ALLGATHER: return RUN(Allgather, Iallgather, in, n, t, out, n, t);
    case ALLGATHERV: return RUN(Allgatherv, Iallgatherv, in, own, t, out, counts, places, t);
    case ALLTOALL: return RUN(Alltoall, Ialltoall, in, n, t, out, n, t);
    case ALLTOALLV: return RUN(Alltoallv, Ialltoallv, in, counts, places, t, out, counts, places, t);
    case REDUCE: return RUN(Reduce, Ireduce, operand, out, n, MPI_INT, MPI_SUM, root);
    case ALLREDUCE: return RUN(Allreduce, Iallreduce, operand, out, n, MPI_INT, MPI_SUM);
    case REDUCE_SCATTER: return RUN(Reduce_scatter, Ireduce_scatter, operand, out, counts, MPI_INT, MPI_SUM);
    case REDUCE_SCATTER_BLOCK: return RUN(Reduce_scatter_block, Ireduce_scatter_block, operand, out, n, MPI_INT, MPI_SUM);
    case SCAN: return RUN(Scan, Iscan, operand, out, n, MPI_INT, MPI_SUM);
    default: return RUN(Exscan, Iexscan, operand, out, n, MPI_INT, MPI_SUM);
    }
}

static void verify(call *c) {
    MPI_Wait(&c->request, MPI_STATUS_IGNORE);
    for (int i = 0; i < c->wanted; i++) CHECK(c->out[i * c->stride] == c->want[i]);
    c->wanted = 0;
}

/* The communicator is freed with calls in flight. */
static void series(unsigned seed, int calls) {
    static call flying[FLYING];
    unsigned common = seed, own = seed + 1 + rank;
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int i = 0; i < FLYING; i++) flying[i].request = MPI_REQUEST_NULL;
    for (int serial = 0; serial < calls; serial++) {
        call *c = flying + draw(&own, FLYING);
        verify(c);
        c->serial = serial, c->kind = draw(&common, KINDS), c->root = draw(&common, N);
        c->count = draw(&common, 1 << draw(&common, 8));
        if (draw(&common, 8) == 0) c->count = draw(&common, LONGEST >> draw(&common, 4));
        c->stride = c->kind < REDUCE && draw(&own, 4) == 0 ? 2 : 1;
        prepare(c);
        int later = draw(&common, 3) == 0;
        run(c, later, draw(&common, 2), comm);
        if (draw(&own, 2)) verify(c);
    }
    MPI_Comm_free(&comm);
    for (int i = 0; i < FLYING; i++) verify(flying + i);
}

static void padded_pairs(void) {
    struct { double value; int index, padding; } in[2] = {{rank % 2, rank, 0}, {-rank, rank, 0}}, out[2] = {{0, 0, 7}, {0, 0, 7}};
    for (int count = 1; count <= 2; count++) {
        MPI_Allreduce(in, out, count, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD);
        CHECK(out[0].value == 1 && out[0].index == 1 && out[0].padding == 7 && out[1].padding == 7);
    }
}

static void alone(void) {
    for (int i = 0; i < 3; i++) {
        int got[2] = {-1, -1};
        MPI_Allreduce(&i, got, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
        MPI_Exscan(&i, got + 1, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF);
        CHECK(got[0] == i && got[1] == -1);
        MPI_Gatherv(&i, 1, MPI_INT, got, (int[]){1}, (int[]){1}, MPI_INT, 0, MPI_COMM_SELF);
        CHECK(got[1] == i);
    }
}

enum { SUMS = 500 };
static pthread_barrier_t both;

/* Replaces a value by the total of many sums of it. */
static void *sum_often(void *value) {
    int operand = *(int *)value, total = 0;
    MPI_Barrier(MPI_COMM_SELF); /* a thread's first call is slow */
    pthread_barrier_wait(&both);
    for (int i = 0, sum; i < SUMS; i++, total += sum) MPI_Allreduce(&operand, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    *(int *)value = total;
    return NULL;
}

/* Calls are safe from any thread, whatever level the program has asked for. In any order of these, each operand counts once. */
static void two_threads(void) {
    pthread_t other;
    int values[] = {1, 10000};
    pthread_barrier_init(&both, NULL, 2);
    CHECK(pthread_create(&other, NULL, sum_often, values + 1) == 0);
    sum_often(values);
    pthread_join(other, NULL);
    CHECK(values[0] + values[1] == N * SUMS * 10001);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    for (int seed = 0; seed < 20; seed++) series(100 * seed, seed ? 60 : 2000);
    padded_pairs();
    alone();
    two_threads();
    MPI_Type_free(&spaced);
    return finish();
}
