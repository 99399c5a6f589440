/* everyday [milliseconds=2]
 * What applications do between their large transfers, in nanoseconds for one step of each pattern, on any number of
 * ranks. Each figure is the median of several batches. A batch repeats the step for about that many milliseconds, so
 * a slow library makes the run no longer. Give more when ranks share cores, so that a batch spans many time slices. */
#include "../c/probe.h"

#define WORLD MPI_COMM_WORLD

enum { BATCHES = 5, DOUBLES = 1 << 16 };

static int left, right; /* the neighbours in a ring */
static double *out, *in, batch_seconds;

/* A step gets a number that is the same on every rank and never repeats, so that stale data fails its check. */
typedef void step(long i);

/* What a rank sends in step i. */
static double value(long i, int from) { return (double)i * size + from; }

/* The barrier at the end stops the clock only when every rank has done its work, also where a root may run ahead. */
static double time_batch(step *pattern, long steps) {
    static long next;
    MPI_Barrier(WORLD);
    double t = now();
    for (long i = next; i < next + steps; i++) pattern(i);
    MPI_Barrier(WORLD);
    next += steps;
    return over_ranks(now() - t, MPI_MAX);
}

static void measure(const char *name, step *pattern) {
    long steps = 1;
    /* One long batch may be due to a first use or an interruption, so it takes two in a row. */
    while (time_batch(pattern, steps) < batch_seconds || time_batch(pattern, steps) < batch_seconds) steps *= 2;
    double batch[BATCHES];
    for (int b = 0; b < BATCHES; b++) batch[b] = time_batch(pattern, steps) / steps;
    report(name, median(batch, BATCHES) * 1e9);
}

#define MEASURE(pattern) measure(#pattern "_ns", pattern)

#include "collectives.h"
#include "local.h"
#include "messages.h"
#include "windows.h"

int main(int argc, char **argv) {
    start(&argc, &argv, 2);
    require(size <= DOUBLES / LONGEST_BLOCK, "too many ranks");
    batch_seconds = arg(argc, argv, 1, 2) * 1e-3;
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    out = touched(DOUBLES * sizeof *out), in = touched(DOUBLES * sizeof *in);
    measure_messages();
    measure_collectives();
    measure_windows();
    measure_local_calls();
    return MPI_Finalize();
}
