/* How a process that has used MPI may go on and end. The argument names a scenario, which passes by printing "ok". */
#include "check.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static pthread_t main_thread;

static void share_a_window(MPI_Comm comm) {
    int *own, *first, unit;
    MPI_Aint bytes;
    MPI_Win win;
    MPI_Comm host;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Win_allocate_shared(4 << 20, 4, MPI_INFO_NULL, host, &own, &win);
    MPI_Win_shared_query(win, 0, &bytes, &unit, &first);
    *own = 100 + rank;
    MPI_Win_fence(0, win);
    CHECK(*first == 100);
    MPI_Win_free(&win), MPI_Comm_free(&host);
}

static void sessions(void) {
    for (int round = 0; round < 3; round++) {
        MPI_Session session;
        MPI_Group group;
        MPI_Comm comm;
        MPI_Request request;
        int sum = 1;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
        MPI_Comm_create_from_group(group, "again", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(sum == size);
        MPI_Group_free(&group), MPI_Comm_free(&comm), MPI_Session_finalize(&session);
    }
}

static void say_ok(void) {
    if (rank == 0) puts("ok");
}

static void finish_at_exit(void) { finish(); }

static void *outlive_main(void *calls_mpi) {
    pthread_join(main_thread, NULL);
    if (calls_mpi) start(), share_a_window(MPI_COMM_WORLD), MPI_Finalize();
    else poll(NULL, 0, 50); /* long enough for the process to be ended too early */
    atexit(say_ok);
    return NULL;
}

static void *converse(void *unused) { return MPI_Barrier(MPI_COMM_SELF), unused; }

int main(int argc, char **argv) {
    const char *scenario = argv[argc - 1];
    pthread_t other;
    main_thread = pthread_self();
    if (!strcmp(scenario, "main-ends-first")) pthread_create(&other, NULL, outlive_main, ""), pthread_exit(NULL);
    if (!strcmp(scenario, "no-files")) setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
    if (!strcmp(scenario, "no-threads")) {
        pthread_attr_t huge;
        pthread_attr_init(&huge), pthread_attr_setstacksize(&huge, (size_t)1 << 60), pthread_setattr_default_np(&huge);
    }
    if (!strcmp(scenario, "no-memory")) setrlimit(RLIMIT_AS, &(struct rlimit){200 << 20, 200 << 20});
    start();
    if (!strcmp(scenario, "quit")) raise(SIGQUIT);
    if (!strcmp(scenario, "no-files")) return share_a_window(MPI_COMM_WORLD), finish();
    if (!strcmp(scenario, "finalize-at-exit")) {
        pthread_create(&other, NULL, converse, NULL);
        atexit(finish_at_exit), pthread_exit(NULL);
    }
    int ends[2];
    CHECK(pipe(ends) == 0);
    MPI_Finalize();
    if (!strcmp(scenario, "pipe")) CHECK(close(ends[1]) == 0 && read(ends[0], &other, 1) == 0); /* nobody else holds it open */
    if (!strcmp(scenario, "worker-ends-last")) pthread_create(&other, NULL, outlive_main, NULL), pthread_exit(NULL);
    if (strstr(scenario, "sessions")) sessions();
    if (!strcmp(scenario, "abrupt-sessions") && vfork() == 0) _exit(0); /* which must not leave for its parent */
    if (!strcmp(scenario, "abrupt-sessions")) sessions();
    if (strstr(scenario, "abrupt") && rank == 0) poll(NULL, 0, 100); /* the others have gone by then */
    say_ok();
    if (strstr(scenario, "abrupt")) fflush(stdout), _exit(0);
    return 0;
}
