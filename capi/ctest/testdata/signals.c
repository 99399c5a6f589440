/* The program's signals work as they would without Go. The argument names a scenario, which passes by printing "ok".
 * It is built as a program, and as a library for loader.c. */
#include "check.h"

#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static volatile sig_atomic_t handled, strays;
static __thread volatile int is_programs;
static size_t depth = 1 << 16;

static void greedy(int number) {
    volatile char frame[depth];
    int own, started;
    for (size_t i = 0; i < depth; i += 56) frame[i] = (char)number;
    MPI_Comm_rank(MPI_COMM_WORLD, &own), MPI_Initialized(&started);
    strays += !is_programs || own != rank || !started || MPI_Wtime() <= 0 || frame[0] != number;
    handled++;
}

static void every(int timer, int microseconds) { setitimer(timer, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL); }

/* The info calls make garbage, so that collections run meanwhile. */
static void *churn(void *rounds) {
    char value[900] = {0}, copy[sizeof value];
    MPI_Info info;
    is_programs = 1;
    for (int i = 0, received, found, tag = gettid() % 32768; i < 6000 || handled < (long)rounds; i++) {
        MPI_Info_create(&info);
        MPI_Info_set(info, "key", memset(value, 'a' + i % 26, sizeof value - 1));
        MPI_Info_get(info, "key", sizeof copy - 1, copy, &found);
        MPI_Info_free(&info);
        MPI_Sendrecv(&i, 1, MPI_INT, 0, tag, &received, 1, MPI_INT, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        CHECK(received == i && found && !strcmp(value, copy));
    }
    return NULL;
}

static void deep_handlers(void) {
    signal(SIGPROF, greedy);
    start();
    every(ITIMER_PROF, 1000), churn((void *)20), every(ITIMER_PROF, 0);
    for (int route = 0; route < 3; route++) {
        depth = route == 2 ? 1 << 20 : 1 << 16, handled = 0;
        if (route == 0) sigset(SIGALRM, greedy);
        if (route == 1) ssignal(SIGALRM, greedy);
        if (route == 2) sigaction(SIGALRM, &(struct sigaction){.sa_handler = greedy, .sa_flags = SA_ONSTACK}, NULL);
        every(ITIMER_REAL, route == 2 ? 1000 : 200), churn((void *)50), every(ITIMER_REAL, 0);
    }
    CHECK(strays == 0);
}

static void count(int number) { (void)number, strays += !is_programs, handled++; }

/* The runtime starts, and its threads run, under the timer. */
static void profiled_from_the_start(void) {
    signal(SIGPROF, count);
    every(ITIMER_PROF, 100);
    start();
    churn((void *)20);
    CHECK(strays == 0);
}

static void *churn_with_signals(void *rounds) {
    sigset_t none;
    is_programs = 1;
    sigemptyset(&none), pthread_sigmask(SIG_SETMASK, &none, NULL);
    return churn(rounds);
}

static void handlers_on_threads(size_t stack_bytes) {
    pthread_t threads[3];
    pthread_attr_t attributes;
    sigset_t all;
    start();
    sigfillset(&all), pthread_sigmask(SIG_SETMASK, &all, NULL);
    signal(SIGALRM, greedy), every(ITIMER_REAL, 200);
    pthread_attr_init(&attributes), pthread_attr_setstacksize(&attributes, stack_bytes);
    for (int i = 0; i < 3; i++) CHECK(pthread_create(&threads[i], &attributes, churn_with_signals, (void *)100) == 0);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    CHECK(strays == 0);
}

static long reads_so_far(void) {
    long reads = -1;
    FILE *counters = fopen("/proc/thread-self/io", "r");
    CHECK(counters && fscanf(counters, "rchar: %*d wchar: %*d syscr: %ld", &reads) == 1 && fclose(counters) == 0);
    return reads;
}

static void churn_in_context(void) { churn((void *)20); }

/* Asked for the main thread's stack, glibc reads /proc, which must not happen in every call. */
static void user_level_thread(void) {
    static char stack[1 << 18];
    ucontext_t caller, context;
    start();
    getcontext(&context);
    context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack}, context.uc_link = &caller;
    makecontext(&context, churn_in_context, 0);
    long before = reads_so_far();
    signal(SIGALRM, greedy), every(ITIMER_REAL, 200), swapcontext(&caller, &context), every(ITIMER_REAL, 0);
    CHECK(strays == 0 && reads_so_far() - before < 1000);
}

static int catchable(int number) { return number != SIGKILL && number != SIGSTOP && (number < 32 || number >= SIGRTMIN); }
static int is_fault(int number) { return number == SIGSEGV || number == SIGBUS; }

struct state {
    struct sigaction actions[NSIG];
    sigset_t mask;
    stack_t stack;
};

static void check_same(const struct state *before, int faults_too) {
    struct sigaction action;
    sigset_t mask;
    stack_t stack;
    pthread_sigmask(SIG_SETMASK, NULL, &mask), sigaltstack(NULL, &stack);
    CHECK(stack.ss_flags == before->stack.ss_flags && stack.ss_size == before->stack.ss_size);
    for (int n = 1; n < NSIG; n++) {
        if (!catchable(n)) continue;
        CHECK(sigaction(n, NULL, &action) == 0 && sigismember(&mask, n) == sigismember(&before->mask, n));
        if (faults_too || !is_fault(n)) CHECK(action.sa_handler == before->actions[n].sa_handler && action.sa_flags == before->actions[n].sa_flags);
    }
}

static void unchanged(int with_handlers) {
    static struct state before;
    static char stack[1 << 16];
    sigset_t some;
    for (int n = 1; with_handlers && n < NSIG; n++)
        if (catchable(n)) signal(n, n == SIGPIPE || n == SIGHUP ? SIG_IGN : count);
    if (with_handlers) sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigemptyset(&some), sigaddset(&some, SIGPROF), sigaddset(&some, SIGRTMIN), pthread_sigmask(SIG_BLOCK, &some, NULL);
    for (int n = 1; n < NSIG; n++) sigaction(n, NULL, &before.actions[n]);
    pthread_sigmask(SIG_SETMASK, NULL, &before.mask), sigaltstack(NULL, &before.stack);
    start();
    MPI_Barrier(MPI_COMM_WORLD);
    check_same(&before, with_handlers);
    if (!with_handlers) return;
    CHECK(WEXITSTATUS(system("kill -PIPE $$; exit 5")) == 5); /* a child inherits what is ignored */
    int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGURG, SIGQUIT};
    for (int i = 0; i < 5; i++) {
        handled = 0, kill(getpid(), numbers[i]);
        CHECK(handled == 1 && strays == 0);
    }
}

/* A thread of Go's that did not block one of them would take it, and most would end the process. */
static void waited_for(void) {
    sigset_t all;
    struct signalfd_siginfo info;
    start();
    sigfillset(&all), pthread_sigmask(SIG_SETMASK, &all, NULL);
    int signals = signalfd(-1, &all, 0);
    for (int n = 1; n < NSIG; n++) {
        if (!catchable(n) || is_fault(n)) continue;
        kill(getpid(), n);
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK(read(signals, &info, sizeof info) == sizeof info && (int)info.ssi_signo == n);
    }
}

static int pipe_ends[2];

static void report(int number) {
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    if (MPI_Error_string(MPI_ERR_RANK, text, &length) == MPI_SUCCESS && length > 0) handled = number;
    CHECK(write(pipe_ends[1], "", 1) == 1);
}

static void *send_after_handler(void *unused) {
    char byte;
    CHECK(read(pipe_ends[0], &byte, 1) == 1);
    MPI_Send(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
    return unused;
}

/* The receive ends only once the handler has run. */
static void while_blocked(void) {
    pthread_t sender;
    int received;
    start();
    CHECK(pipe(pipe_ends) == 0 && pthread_create(&sender, NULL, send_after_handler, NULL) == 0);
    sysv_signal(SIGALRM, report), ualarm(100000, 0);
    MPI_Recv(&received, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(handled == SIGALRM && received == rank && pthread_join(sender, NULL) == 0);
    signal(SIGALRM, count), every(ITIMER_REAL, 1000);
    CHECK(pause() == -1 && errno == EINTR);
}

static void unprotect(int number, siginfo_t *info, void *context) {
    volatile char frame[1 << 15];
    for (size_t i = 0; i < sizeof frame; i += 56) frame[i] = (char)number;
    mprotect((void *)((size_t)info->si_addr & -(size_t)getpagesize()), getpagesize(), PROT_READ | PROT_WRITE);
    (void)context, handled++;
}

/* As a checkpointing library finds the pages that were written. */
static void faults_that_return(void) {
    enum { BYTES = 1 << 20 };
    char *from = malloc(BYTES), *into = mmap(NULL, BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Request requests[2];
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO}, NULL);
    start();
    for (int in_background = 0; in_background < 2; in_background++) {
        memset(from, 1 + in_background, BYTES), mprotect(into, BYTES, PROT_READ), handled = 0;
        MPI_Irecv(into, BYTES, MPI_BYTE, rank ^ 1, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(from, BYTES, MPI_BYTE, rank ^ 1, 0, MPI_COMM_WORLD, &requests[1]);
        while (in_background && ((volatile char *)into)[BYTES - 1] != 2) sched_yield();
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(handled > 0 && memcmp(from, into, BYTES) == 0);
    }
    churn(NULL);
}

static void faults_in_a_background_read(void) {
    enum { COUNT = 1 << 16 };
    static int written[COUNT];
    int *into = mmap(NULL, 2 * sizeof written, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[] = "/tmp/signalsXXXXXX";
    MPI_Datatype alternate;
    MPI_Request request;
    MPI_File file;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO}, NULL);
    start();
    for (int i = 0; i < COUNT; i++) written[i] = i;
    CHECK(write(mkstemp(path), written, sizeof written) == sizeof written);
    CHECK(MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &alternate), MPI_Type_commit(&alternate);
    MPI_File_iread_at(file, 0, into, 1, alternate, &request);
    CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS && handled > 0);
    for (int i = 0; i < COUNT; i++) CHECK(into[2 * i] == i);
    MPI_File_close(&file);
    churn(NULL);
}

static void floating_point_traps(void) {
    int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
    if (feenableexcept(traps) == -1) traps = 0; /* few arm64 processors can */
    start();
    for (int i = 0; i < 5; i++) churn(NULL);
    CHECK(fegetexcept() == traps);
}

int run(const char *scenario) {
    is_programs = 1;
    if (!strcmp(scenario, "deep")) deep_handlers();
    if (!strcmp(scenario, "profiled")) profiled_from_the_start();
    if (!strcmp(scenario, "threads")) handlers_on_threads(2 << 20);
    if (!strcmp(scenario, "small-stacks")) depth = 200 << 10, handlers_on_threads(256 << 10);
    if (!strcmp(scenario, "contexts")) user_level_thread();
    if (!strcmp(scenario, "file-faults")) faults_in_a_background_read();
    if (!strcmp(scenario, "defaults")) unchanged(0);
    if (!strcmp(scenario, "handlers")) unchanged(1);
    if (!strcmp(scenario, "waited")) waited_for();
    if (!strcmp(scenario, "blocked")) while_blocked();
    if (!strcmp(scenario, "faults")) faults_that_return();
    if (!strcmp(scenario, "traps")) floating_point_traps();
    return finish();
}

int main(int argc, char **argv) { return run(argv[argc - 1]); }
