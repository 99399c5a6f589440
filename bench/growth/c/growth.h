/* A kind is a function that both ranks call. It makes n objects, and then uses and frees them in a given order:
 * order[0] first. */
#include "../../c/probe.h"

#define WORLD MPI_COMM_WORLD
#define EACH(i) for (int i = 0; i < n; i++)
#define IN_ORDER(i) for (int turn = 0, i; turn < n && (i = order[turn], 1); turn++)

struct kind {
    const char *name;
    void (*run)(int n, const int *order);
    int fewer; /* divides n, for objects of which the system allows too few */
    int sends; /* so the transport matters */
    struct kind *next;
};

void enrol(struct kind *kind);

#define KIND(name, ...)                                                           \
    static void name(int n, const int *order);                                    \
    __attribute__((constructor)) static void enrol_##name(void) {                 \
        static struct kind kind = {#name, name, __VA_ARGS__};                     \
        enrol(&kind);                                                             \
    }                                                                             \
    static void name(int n, const int *order)

/* These have room for n. Before each run, values[i] is i at the sender and -1 at the receiver. */
extern int *values, *indices;
extern MPI_Request *requests;
extern void *objects; /* of up to 8 bytes each */

enum { RECEIVER, SENDER };
extern int me;

/* Fails unless values[i] is i. */
void check_values(int n);
