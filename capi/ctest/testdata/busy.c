/* Two ranks exchange checked messages in every common way, while a thread keeps the collector busy.
 * The argument says what else goes on. */
#include "check.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { ROUNDS = 168, LONGEST = 40000, BURST = 40, THREADS = 3, CONTEXTS = 6, CONTEXT_BYTES = 16 << 10, CHILD_TAG = 99 };

/* One end of a conversation. The other rank has one with the same tag. */
struct talker {
    int tag, round;
    int out[LONGEST], in[2 * LONGEST];
    ucontext_t own, *scheduler; /* only a user-level thread has a scheduler */
    pthread_t last_thread;
    int migrations, finished;
};

static struct talker talkers[CONTEXTS];
static MPI_Comm comm;
static int peer;

static void let_others_run(struct talker *t) {
    if (t->scheduler) swapcontext(&t->own, t->scheduler);
    else sched_yield();
}

static int value(const struct talker *t, int sender, int i) { return t->round * 1000003 + t->tag * 10007 + sender * 101 + i; }

static void check_received(const struct talker *t, const MPI_Status *status, int count, int stride) {
    int got;
    MPI_Get_count(status, MPI_INT, &got);
    CHECK(got == count && status->MPI_SOURCE == peer && status->MPI_TAG == t->tag);
    for (int i = 0; i < count; i++) CHECK(t->in[i * stride] == value(t, peer, i));
    CHECK(t->in[count * stride] == -1);
}

/* A user-level thread never blocks, since the peer's partner may be waiting for a turn. */
static int complete(struct talker *t, MPI_Request *request, MPI_Status *status) {
    if (!t->scheduler && t->round % 2) return MPI_Wait(request, status);
    for (int done, code;; let_others_run(t))
        if ((code = MPI_Test(request, &done, status)) != MPI_SUCCESS || done) return code;
}

static void in_turn(struct talker *t, int count) {
    MPI_Status status;
    if (rank == 0) CHECK(MPI_Send(t->out, count, MPI_INT, peer, t->tag, comm) == MPI_SUCCESS);
    CHECK(MPI_Recv(t->in, count, MPI_INT, MPI_ANY_SOURCE, t->tag, comm, &status) == MPI_SUCCESS);
    if (rank == 1) CHECK(MPI_Ssend(t->out, count, MPI_INT, peer, t->tag, comm) == MPI_SUCCESS);
    check_received(t, &status, count, 1);
}

static void at_once(struct talker *t, int count) {
    MPI_Status status;
    CHECK(MPI_Sendrecv(t->out, count, MPI_INT, peer, t->tag, t->in, count, MPI_INT, peer, t->tag, comm, &status) == MPI_SUCCESS);
    check_received(t, &status, count, 1);
}

static void in_a_burst(struct talker *t, int count) {
    MPI_Request requests[2 * BURST];
    for (int i = 0; i < BURST; i++) MPI_Isend(&t->out[i], 1, MPI_INT, peer, t->tag, comm, &requests[i]);
    for (int i = 0; i < BURST; i++) MPI_Irecv(&t->in[i], 1, MPI_INT, peer, t->tag, comm, &requests[BURST + i]);
    CHECK(MPI_Waitall(2 * BURST, requests, MPI_STATUSES_IGNORE) == MPI_SUCCESS);
    for (int i = 0; i < BURST; i++) CHECK(t->in[i] == value(t, peer, i) && requests[i] == MPI_REQUEST_NULL);
}

static void posted(struct talker *t, int count) {
    MPI_Request send, receive;
    MPI_Status status;
    MPI_Irecv(t->in, count, MPI_INT, peer, t->tag, comm, &receive);
    MPI_Isend(t->out, count, MPI_INT, peer, t->tag, comm, &send);
    CHECK(complete(t, &receive, &status) == MPI_SUCCESS && complete(t, &send, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    check_received(t, &status, count, 1);
}

static void probed(struct talker *t, int count) {
    MPI_Request send, receive;
    MPI_Status status;
    MPI_Isend(t->out, count, MPI_INT, peer, t->tag, comm, &send);
    for (int found = 0; !found; let_others_run(t)) CHECK(MPI_Iprobe(peer, t->tag, comm, &found, &status) == MPI_SUCCESS);
    MPI_Irecv(t->in, count, MPI_INT, peer, t->tag, comm, &receive);
    CHECK(complete(t, &receive, MPI_STATUS_IGNORE) == MPI_SUCCESS && complete(t, &send, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    check_received(t, &status, count, 1);
}

/* Only the request keeps the layout from the collector. */
static void with_a_freed_datatype(struct talker *t, int count) {
    MPI_Request send, receive;
    MPI_Status status;
    MPI_Datatype alternate;
    MPI_Type_vector(count, 1, 2, MPI_INT, &alternate), MPI_Type_commit(&alternate);
    MPI_Irecv(t->in, 1, alternate, peer, t->tag, comm, &receive);
    MPI_Type_free(&alternate);
    MPI_Isend(t->out, count, MPI_INT, peer, t->tag, comm, &send);
    CHECK(complete(t, &receive, &status) == MPI_SUCCESS && complete(t, &send, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    check_received(t, &status, count, 2);
}

static void truncated(struct talker *t, int count) {
    MPI_Request send, receive;
    MPI_Isend(t->out, count + 1, MPI_INT, peer, t->tag, comm, &send);
    if (t->scheduler || t->round % 3) {
        MPI_Irecv(t->in, count, MPI_INT, peer, t->tag, comm, &receive);
        CHECK(class_of(complete(t, &receive, MPI_STATUS_IGNORE)) == MPI_ERR_TRUNCATE);
    } else {
        CHECK(class_of(MPI_Recv(t->in, count, MPI_INT, peer, t->tag, comm, MPI_STATUS_IGNORE)) == MPI_ERR_TRUNCATE);
    }
    CHECK(complete(t, &send, MPI_STATUS_IGNORE) == MPI_SUCCESS && t->in[count] == -1);
}

static void *converse(void *opaque) {
    static void (*const ways[])(struct talker *, int) = {posted, probed, with_a_freed_datatype, truncated, /* these block: */ in_turn, at_once, in_a_burst};
    static const int counts[] = {0, 2, 11, 300, LONGEST - 1};
    struct talker *t = opaque;
    for (t->round = 0; t->round < ROUNDS; t->round++) {
        int count = counts[t->round % 5];
        for (int i = 0; i <= count + BURST && i < LONGEST; i++) t->out[i] = value(t, rank, i);
        memset(t->in, -1, (2 * count + 1) * sizeof(int));
        ways[t->round % (t->scheduler ? 4 : 7)](t, count);
    }
    t->finished = 1;
    return NULL;
}

static void on_threads(void *(*work)(void *), void (*meanwhile)(void)) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) CHECK(pthread_create(&threads[i], NULL, work, &talkers[i]) == 0);
    if (meanwhile) meanwhile();
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

static atomic_int handled, strays;

static void handle(int number) {
    volatile char frame[1 << 12];
    int own;
    for (size_t i = 0; i < sizeof frame; i++) frame[i] = (char)number;
    MPI_Comm_rank(comm, &own);
    handled++;
    strays += own != rank;
}

static void block_alarms(void) {
    sigset_t alarms;
    sigemptyset(&alarms), sigaddset(&alarms, SIGALRM), pthread_sigmask(SIG_BLOCK, &alarms, NULL);
}

/* Without SA_RESTART, so that every sleep is cut short. */
static void in_a_storm(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handle}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    on_threads(converse, block_alarms);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    CHECK(handled > 0 && strays == 0);
}

/* A child shares its parent's rings, and must leave them alone. */
static void fork_children(void) {
    for (int i = 0, found, status; i < 20; i++) {
        CHECK(MPI_Iprobe(MPI_ANY_SOURCE, CHILD_TAG, comm, &found, MPI_STATUS_IGNORE) == MPI_SUCCESS && !found);
        pid_t child = fork();
        if (child == 0) {
            close(STDERR_FILENO);
            _exit(MPI_Send(&i, 1, MPI_INT, peer, CHILD_TAG, comm) == MPI_SUCCESS ||
                  MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, MPI_STATUS_IGNORE) == MPI_SUCCESS);
        }
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
}

static struct {
    pthread_mutex_t lock;
    struct talker *ready[CONTEXTS];
    int taken, put, finished;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Takes no context that it ran last, so that each goes on in another thread. */
static void *schedule(void *unused) {
    ucontext_t scheduler;
    pthread_mutex_lock(&queue.lock);
    while (queue.finished < CONTEXTS) {
        struct talker *t = queue.ready[queue.taken % CONTEXTS];
        int takes = queue.taken < queue.put && !(t->migrations && pthread_equal(t->last_thread, pthread_self()));
        queue.taken += takes;
        pthread_mutex_unlock(&queue.lock);
        if (takes) t->scheduler = &scheduler, t->last_thread = pthread_self(), t->migrations++, swapcontext(&scheduler, &t->own);
        else sched_yield();
        pthread_mutex_lock(&queue.lock);
        if (takes && t->finished) queue.finished++;
        else if (takes) queue.ready[queue.put++ % CONTEXTS] = t;
    }
    pthread_mutex_unlock(&queue.lock);
    return unused;
}

static void run_context(int i) { converse(&talkers[i]), let_others_run(&talkers[i]); }

static void on_user_level_threads(void) {
    size_t guard = getpagesize();
    for (int i = 0; i < CONTEXTS; i++) {
        char *stack = mmap(NULL, guard + CONTEXT_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(mprotect(stack, guard, PROT_NONE) == 0 && getcontext(&talkers[i].own) == 0);
        talkers[i].own.uc_stack = (stack_t){.ss_sp = stack + guard, .ss_size = CONTEXT_BYTES};
        makecontext(&talkers[i].own, (void (*)(void))run_context, 1, i);
        queue.ready[queue.put++] = &talkers[i];
    }
    on_threads(schedule, NULL);
    for (int i = 0; i < CONTEXTS; i++) CHECK(talkers[i].migrations > 1);
}

static void *exchange(void *doomed) {
    MPI_Status status;
    int got;
    CHECK(MPI_Sendrecv(&rank, 1, MPI_INT, peer, 0, &got, 1, MPI_INT, MPI_ANY_SOURCE, 0, *(MPI_Comm *)doomed, &status) == MPI_SUCCESS);
    CHECK(got == peer && status.MPI_SOURCE == peer);
    return NULL;
}

/* Rank 0 frees a communicator on which another of its threads waits, and the collector then has time to run. */
static void under_a_freed_communicator(void) {
    MPI_Comm doomed;
    pthread_t waiter;
    int got;
    MPI_Comm_dup(comm, &doomed);
    if (rank == 0) CHECK(pthread_create(&waiter, NULL, exchange, &doomed) == 0);
    else MPI_Recv(&got, 1, MPI_INT, peer, 0, doomed, MPI_STATUS_IGNORE);
    MPI_Barrier(comm);
    if (rank == 0) MPI_Comm_free(&doomed);
    on_threads(converse, NULL);
    if (rank == 0) pthread_join(waiter, NULL);
    else MPI_Send(&rank, 1, MPI_INT, peer, 0, doomed), MPI_Comm_free(&doomed);
}

static atomic_int over;

/* The handles that stay make the table of datatypes grow under the other threads' calls. */
static void *make_garbage(void *unused) {
    char text[900] = {0};
    block_alarms();
    for (int i = 0; !over; i++) {
        MPI_Info info;
        MPI_Datatype type;
        MPI_Info_create(&info), MPI_Info_set(info, "key", memset(text, 'a' + i % 26, sizeof text - 1)), MPI_Info_free(&info);
        MPI_Type_vector(3, 1, 2 + i % 9, MPI_INT, &type);
        if (i > 2000) MPI_Type_free(&type);
        if (i % 16 == 0) sched_yield();
    }
    return unused;
}

int main(int argc, char **argv) {
    pthread_t garbage;
    start();
    peer = 1 - rank;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm), MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int i = 0; i < CONTEXTS; i++) talkers[i].tag = i;
    CHECK(argc == 2 && pthread_create(&garbage, NULL, make_garbage, NULL) == 0);
    if (!strcmp(argv[1], "threads")) under_a_freed_communicator();
    if (!strcmp(argv[1], "signals")) in_a_storm();
    if (!strcmp(argv[1], "fork")) on_threads(converse, fork_children);
    if (!strcmp(argv[1], "contexts")) on_user_level_threads();
    over = 1;
    pthread_join(garbage, NULL);
    CHECK(talkers[0].finished);
    return finish();
}
