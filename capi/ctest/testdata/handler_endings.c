/* handler_endings ACTION PLACE...: a timer's handler ends each rank in the way that ACTION names, and finds rank i
 * in the i-th place. A rank that gets through MPI_Finalize prints "finalized". */
#include "check.h"

#include <signal.h>
#include <unistd.h>

static const char *action;
static MPI_Comm copy;
static MPI_Session session = MPI_SESSION_NULL;

static void finalize(void) {
    int finalized;
    MPI_Finalized(&finalized);
    if (session != MPI_SESSION_NULL) MPI_Session_finalize(&session);
    else if (!finalized) MPI_Comm_free(&copy), MPI_Finalize();
    CHECK(write(1, "finalized\n", 10) == 10);
}

static void end(int number) {
    (void)number;
    if (!strcmp(action, "abort")) MPI_Abort(MPI_COMM_WORLD, 59);
    if (!strcmp(action, "barrier")) MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(action, "finalize")) finalize(), _exit(0);
    if (!strcmp(action, "linger")) finalize(), sleep(rank ? 0 : 2), _exit(0); /* long after its peers' sockets have closed */
    exit(!strcmp(action, "fail") ? 7 : 0);
}

static void never_return(void *in, void *inout, int *count, MPI_Datatype *type) {
    (void)in, (void)inout, (void)count, (void)type;
    for (;;) pause();
}

static void stay(const char *place) {
    int word = 0, other = 0;
    MPI_Info info;
    MPI_Op op;
    if (!strcmp(place, "recv")) MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 0, copy, MPI_STATUS_IGNORE);
    if (!strcmp(place, "poll")) MPI_Iprobe(0, 0, copy, &word, MPI_STATUS_IGNORE);
    if (!strcmp(place, "reduce")) MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_MAX, copy);
    if (!strcmp(place, "garbage")) MPI_Info_create(&info), MPI_Info_set(info, "key", "value"), MPI_Info_free(&info);
    if (!strcmp(place, "callback")) MPI_Op_create(never_return, 1, &op), MPI_Reduce_local(&word, &other, 1, MPI_INT, op);
    if (!strcmp(place, "wild")) MPI_Pack((void *)8192, 1, MPI_INT, &word, sizeof word, &other, copy);
    if (!strcmp(place, "finalize")) exit(0);
    if (!strcmp(place, "finalizing")) MPI_Finalize(), pause();
    if (!strcmp(place, "malloc")) {
        void *volatile block = malloc(100000);
        free(block);
    }
}

int main(int argc, char **argv) {
    MPI_Group world;
    action = argv[1];
    if (!strcmp(action, "session")) {
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
        MPI_Comm_create_from_group(world, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &copy);
        MPI_Comm_rank(copy, &rank);
    } else {
        start();
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    }
    const char *place = argv[2 + rank % (argc - 2)];
    atexit(finalize);
    signal(SIGALRM, end), signal(SIGSEGV, end);
    if (strcmp(place, "finalize") != 0) ualarm(!strcmp(place, "late") ? 600000 : 100000, 0);
    for (;;) stay(place);
}
