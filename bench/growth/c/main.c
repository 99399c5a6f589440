/* growth            lists the kinds
 * growth KIND N     prints the nanoseconds for each object, for each order. It needs two ranks. */
#include "growth.h"

int *values, *indices, me;
MPI_Request *requests;
void *objects;

static struct kind *kinds, **last = &kinds;

void enrol(struct kind *kind) { *last = kind, last = &kind->next; }

void check_values(int n) { EACH(i) require(values[i] == i, "a value"); }

enum { FORWARD, REVERSE, SHUFFLED, ORDERS };

static void arrange(int *order, int n, int how) {
    EACH(i) order[i] = how == REVERSE ? n - 1 - i : i;
    srandom(1);
    for (int i = n - 1; how == SHUFFLED && i > 0; i--) {
        int j = random() % (i + 1), moved = order[j];
        order[j] = order[i], order[i] = moved;
    }
}

static double measure(const struct kind *kind, int n, int how) {
    int *order = touched(n * sizeof *order);
    arrange(order, n, how);
    EACH(i) values[i] = me == SENDER ? i : -1;
    MPI_Barrier(WORLD);
    double began = now();
    kind->run(n, order);
    double took = over_ranks(now() - began, MPI_MAX);
    free(order);
    return took / n * 1e9;
}

int main(int argc, char **argv) {
    const struct kind *kind = kinds;
    for (; kind && (argc < 3 || strcmp(kind->name, argv[1]) != 0); kind = kind->next)
        if (argc < 3) printf("%s %d %d\n", kind->name, kind->fewer, kind->sends);
    if (!kind) return argc >= 3;

    int provided, n = atoi(argv[2]);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    me = rank;
    values = touched(n * sizeof *values), indices = touched(n * sizeof *indices);
    requests = touched(n * sizeof *requests), objects = touched(n * 8L);
    measure(kind, n < 10 ? n : 10, FORWARD); /* pays for first contact */
    const char *names[ORDERS] = {"forward", "reverse", "shuffled"};
    for (int how = 0; how < ORDERS; how++) report(names[how], measure(kind, n, how)), fflush(stdout);
    return MPI_Finalize();
}
