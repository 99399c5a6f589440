/* The way into Go. The core is loaded by the first call that needs it, so a process that never makes one
 * starts no Go runtime, and may fork freely until then. */
#include "direct.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

#define CORE "libsluice-core.so"

struct sluice_shared sluice_shared;
bool sluice_forked;
__thread bool sluice_on_main_thread __attribute__((tls_model("initial-exec")));
__thread struct sluice_thread sluice_thread __attribute__((tls_model("initial-exec")));
const uintptr_t sluice_no_goroutine[128] = {0};
intptr_t sluice_g_offset;

#ifdef SLUICE_DIRECT
const bool sluice_makes_direct_calls = true; /* "sluice info" looks for this symbol */
#endif

static intptr_t (*core_call)(intptr_t number, const intptr_t *arguments, struct sluice_reply *reply, const struct sluice_error *outcome);
static void (*core_enter)(intptr_t number, uintptr_t function);
static void (*core_crash)(intptr_t number, uintptr_t pc, uintptr_t frame_pointer, uintptr_t address, uintptr_t is_nil);
static void (*core_attach)(intptr_t threads), (*core_leave)(void), (*core_reclaim)(void);
static pthread_key_t thread_key;

/* A thread that has been in the Go runtime keeps its P when it is back in C, and the runtime takes that away only after
 * milliseconds. So each thread gets a P, up to a limit, since the runtime's own work grows with their number. Beyond
 * the limit they share: the thread that takes the last P reclaims all, and a new round begins. */
static struct {
    int limit, taken;
    unsigned round;
} procs = {.round = 1};

enum { LEAST_PROC_LIMIT = 64 };

__attribute__((noinline)) static void count_proc(void) {
    sluice_thread.round = LOAD(procs.round);
    if (__atomic_add_fetch(&procs.taken, 1, __ATOMIC_RELAXED) != procs.limit) return;
    core_reclaim();
    __atomic_store_n(&procs.taken, 0, __ATOMIC_RELAXED);
    __atomic_add_fetch(&procs.round, 1, __ATOMIC_RELEASE);
}

/* Comes before each entry through cgo. */
static inline void take_proc(void) {
    if (__builtin_expect(sluice_thread.round != LOAD(procs.round), 0)) count_proc();
}

bool sluice_within_call(void) { return sluice_thread.place >= IN_CALLBACK; }

static void note_main_thread(void) { sluice_on_main_thread = true; }

static void *require(void *found) {
    if (found) return found;
    fprintf(stderr, "sluice: cannot load the core of the MPI library: %s\n", dlerror());
    exit(1);
}

/* Where this library is, links resolved. It is found early, because the name may be relative. */
static char folder[PATH_MAX];

__attribute__((constructor)) static void find_folder(void) {
    Dl_info self;
    if (dladdr(folder, &self) && realpath(self.dli_fname, folder)) *strrchr(folder, '/') = 0;
}

static void *open_core(void) {
    char path[PATH_MAX + sizeof CORE];
    if (!*folder) find_folder();
    snprintf(path, sizeof path, "%s/" CORE, folder);
    return require(dlopen(path, RTLD_NOW | RTLD_LOCAL));
}

/* Go's threads are not in the child, so any call into Go could hang there. */
static void after_fork(void) { sluice_forked = true, sluice_thread.place = UNATTACHED; }

static void detach(void *unused) {
    (void)unused;
    sluice_thread.place = UNATTACHED; /* another key's destructor may yet call MPI */
    sluice_release_signal_stack();
    if (!sluice_forked) sluice_caller_went();
}

/* Every callback of MPI takes integers and pointers only, and a C function ignores surplus arguments. */
static int call_back(uintptr_t function, const intptr_t *a) {
    typedef int callback(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t);
    int before = sluice_thread.place;
    sluice_thread.place = IN_CALLBACK;
    int result = ((callback *)function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7]);
    sluice_thread.place = before;
    return result;
}

static void fail(const char *reason) { sluice_end_job(MPI_ERR_INTERN, reason); }

static bool in_direct_call(void) { return sluice_thread.place >= IN_DIRECT; }

static bool in_copy(void) { return sluice_thread.copying && sluice_thread.place == IN_PROGRAM; }

/* Makes a thread that is in a direct call fit to enter Go through cgo. Returns the call's number. */
static int suspend_direct_call(void) {
    int number = sluice_thread.place - IN_DIRECT;
    sluice_thread.place = IN_CORE;
    sluice_swap_g(sluice_thread.g);
    return number;
}

/* goruntime.Enter calls this. */
static void enter_from_direct_call(uintptr_t function) {
    int number = suspend_direct_call();
    take_proc();
    core_enter(number, function);
    sluice_thread.g = sluice_swap_g(sluice_no_goroutine);
    sluice_thread.place = IN_DIRECT + number;
}

static void crash(uintptr_t pc, uintptr_t frame_pointer, uintptr_t address, uintptr_t is_nil) {
    if (in_copy()) sluice_thread.place = IN_CORE, core_crash(sluice_thread.copying, pc, frame_pointer, address, false);
    else core_crash(suspend_direct_call(), pc, frame_pointer, address, is_nil);
}

static void allow_direct_calls(void *core) {
    void (*core_allow)(uintptr_t *entries, const void *g, void (*enter)(uintptr_t), void *clock) = require(dlsym(core, "sluice_core_allow_direct"));
    intptr_t (*core_g_offset)(void) = require(dlsym(core, "sluice_core_g_offset"));
    core_enter = require(dlsym(core, "sluice_core_enter"));
    core_crash = require(dlsym(core, "sluice_core_crash"));
    sluice_g_offset = core_g_offset();
    /* Looked up in the core's own dependencies, since a stand-in such as libfaketime's would not agree with Go's clock. */
    core_allow(sluice_entries, sluice_no_goroutine, enter_from_direct_call, require(dlsym(core, "clock_gettime")));
}

/* The caller has blocked all signals. Go's threads inherit that, and so leave the program's signals to it. */
static void load(void) {
    static const struct sluice_host host = {call_back, fail, in_direct_call, in_copy, crash};
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);

    void *core = open_core();
    core_call = require(dlsym(core, "sluice_core_call"));
    core_attach = require(dlsym(core, "sluice_core_attach"));
    core_leave = require(dlsym(core, "sluice_core_leave"));
    core_reclaim = require(dlsym(core, "sluice_core_reclaim"));
    procs.limit = MAX(LEAST_PROC_LIMIT, 2 * sysconf(_SC_NPROCESSORS_ONLN));
    void (*core_start)(const struct sluice_host *) = require(dlsym(core, "sluice_core_start"));
    void (*core_load)(struct sluice_shared *) = require(dlsym(core, "sluice_core_load"));
#ifdef MPI_ABI_VERSION
    sluice_shared.standard_abi = 1;
#endif
    sluice_shared.flush = (uintptr_t)sluice_flush_streams;
    sluice_shared.allocate = (uintptr_t)posix_memalign;
    sluice_shared.environment = (uintptr_t)&environ;
    sluice_shared.started = (uintptr_t)note_main_thread;
    core_start(&host);
    core_load(&sluice_shared);
    allow_direct_calls(core);

    setrlimit(RLIMIT_NOFILE, &files); /* Go has raised it */
    pthread_key_create(&thread_key, detach);
    pthread_atfork(NULL, NULL, after_fork);
    sluice_watch_exit();
}

/* No handler may run until core_attach has made room for it on the thread's Go stack. */
static void attach(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static pthread_mutex_t attaching = PTHREAD_MUTEX_INITIALIZER; /* new threads that meet in the runtime spin there */
    sigset_t all, mask;
    stack_t signal_stack;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    if (sluice_thread.place == UNATTACHED) { /* or a handler has just done all this */
        sigaltstack(NULL, &signal_stack);
        pthread_once(&once, load);
        int callers = sluice_caller_came();
        pthread_mutex_lock(&attaching);
        core_attach(MIN(callers, procs.limit));
        take_proc();
        pthread_mutex_unlock(&attaching);
        sluice_settle_signal_stack(&signal_stack);
        pthread_setspecific(thread_key, &thread_key); /* only a value that is not null is destroyed */
        sluice_thread.place = IN_PROGRAM;
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void sluice_leave_in_core(void) {
    attach();
    sluice_thread.place = IN_CORE;
    core_leave();
    sluice_thread.place = IN_PROGRAM;
}

/* A child often runs its parent's exit handlers, and their MPI_Finalize must leave the parent's job alone. */
static int refuse(int number) {
    if (number == sluice_finalize_number) return MPI_SUCCESS;
    fputs("sluice: a forked child called MPI; only the process that started MPI may\n", stderr);
    return MPI_ERR_OTHER;
}

/* Returns the call's result. The handler may change the code, as in MPICH. */
static int run_handler(const struct sluice_reply *reply, int result) {
    intptr_t owner = reply->owner; /* on a little-endian machine, its address is that of an int handle too */
    int code = (int)reply->code;
    if (reply->extended) ((void (*)(intptr_t, int, uintptr_t))reply->handler)(owner, code, reply->state);
    else ((void (*)(intptr_t *, int *, ...))reply->handler)(&owner, &code);
    return result == MPI_SUCCESS ? result : code; /* MPI_Comm_call_errhandler and its kin succeed */
}

static inline int enter(int number, const intptr_t *arguments, int from, const struct sluice_error *outcome) {
    struct sluice_reply reply;
    reply.handler = 0;
    sluice_thread.place = IN_CORE;
    take_proc();
    int code = (int)core_call(number, arguments, &reply, outcome);
    sluice_thread.place = from;
    return __builtin_expect(reply.handler == 0, 1) ? code : run_handler(&reply, code);
}

__attribute__((noinline)) static int call_unusually(int number, const intptr_t *arguments) {
    if (sluice_forked) return refuse(number);
    int place = sluice_thread.place;
    if (place >= IN_CORE || (place == UNATTACHED && sluice_on_own_thread())) return sluice_call_interrupting(number, arguments);
    if (place == UNATTACHED) attach();
    else if (number == sluice_finalize_number) return sluice_finalize_within_call();
    return enter(number, arguments, sluice_thread.place, NULL);
}

int sluice_call(int number, const intptr_t *arguments) {
    if (__builtin_expect(sluice_thread.place != IN_PROGRAM, 0)) return call_unusually(number, arguments);
    return enter(number, arguments, IN_PROGRAM, NULL);
}

int sluice_finish_direct(int number, const intptr_t *arguments, struct sluice_error outcome) {
    return enter(number, arguments, IN_PROGRAM, &outcome);
}

struct call {
    int number;
    const intptr_t *arguments;
    struct sluice_reply reply;
    int code;
};

/* It does not attach, which would stop all goroutines and so wait for the one that was interrupted. */
static void *call_unattached(void *opaque) {
    struct call *call = opaque;
    sluice_thread.place = IN_CORE;
    call->code = (int)core_call(call->number, call->arguments, &call->reply, NULL);
    return NULL;
}

bool sluice_call_aside(int number, const intptr_t *arguments, int seconds, int *code) {
    struct call call = {.number = number, .arguments = arguments};
    if (!sluice_run_aside(call_unattached, &call, seconds)) return false;
    *code = call.reply.handler ? run_handler(&call.reply, call.code) : call.code;
    return true;
}
