/* Ending the job, and leaving it, without Go: the caller may be a signal handler that interrupted the core or
 * malloc, or the runtime as it dies. The requests and the line are those of packages pmi and boot. */
#include "shim.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    FLUSH_SECONDS = 2,
    PMIX_ABORT_SECONDS = 2,
    FIGURES_SECONDS = 12, /* the monitor takes at most 10 to save the report */
    LEAVE_SECONDS = 60,
    REASON_BYTES = 768,
};

static struct sluice_ending *const ending = &sluice_shared.ending;

/* Asked first, because a dlsym that fails calls malloc. */
static int is_gfortran(struct dl_phdr_info *object, size_t size, void *unused) {
    return (void)size, (void)unused, strstr(object->dlpi_name, "libgfortran") != NULL;
}

static void *flush_fortran_units(void *flush) {
    ((void (*)(int *))flush)(NULL);
    return NULL;
}

/* Unlike fflush(NULL), fcloseall does not wait for a stream on which another thread is blocked. gfortran's
 * flush does, even for a statement that this thread is in the middle of, so it gets a thread and a time limit. */
void sluice_flush_streams(void) {
    fcloseall();
    void *flush = dl_iterate_phdr(is_gfortran, NULL) ? dlsym(RTLD_DEFAULT, "_gfortran_flush_i4") : NULL;
    if (flush) sluice_run_aside(flush_fortran_units, flush, FLUSH_SECONDS);
}

static bool swap(int32_t *word, int32_t from, int32_t to) {
    return __atomic_compare_exchange_n(word, &from, to, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static bool in_job(void) { return !sluice_forked && LOAD(ending->stage) != SLUICE_OUTSIDE && LOAD(ending->stage) != SLUICE_LEFT; }

/* Lets a request of Go's finish. One that takes a second belongs to the thread that was interrupted. */
static void take_socket(void) {
    for (int ms = 0; ms < 1000 && !swap(&ending->socket_user, SLUICE_NOBODY, SLUICE_C) && LOAD(ending->socket_user) != SLUICE_C; ms++)
        poll(NULL, 0, 1);
    PUBLISH(ending->socket_user, SLUICE_C);
}

/* Slurm takes all that one read returns for one request, and a barrier has no prompt reply to show that it was read. */
static void await_reading(void) {
    for (int ms = 0, unread; ms < 2000 && !ending->native && ioctl(ending->socket, TIOCOUTQ, &unread) == 0 && unread > 0; ms++) poll(NULL, 0, 1);
}

static bool holds_output(int file) {
    struct stat about;
    int unread;
    return fstat(file, &about) == 0 && S_ISFIFO(about.st_mode) && ioctl(file, FIONREAD, &unread) == 0 && unread > 0;
}

/* Hydra drops what it has not read when it learns of an abort. */
static void await_output(void) {
    for (int ms = 0; ms < 1000 && (holds_output(STDOUT_FILENO) || holds_output(STDERR_FILENO)); ms++) poll(NULL, 0, 1);
}

static bool tell(int socket, const char *line) {
    ssize_t sent;
    while ((sent = send(socket, line, strlen(line), MSG_NOSIGNAL)) < 0 && errno == EINTR) continue;
    return sent == (ssize_t)strlen(line);
}

static void dismiss_sentry(void) { tell(ending->sentry, "\n"); }

/* Why the job ends. The first thread to claim it writes it. */
static struct {
    int32_t claimed, told;
    int code;
    char reason[REASON_BYTES];
} verdict;

bool sluice_job_is_ending(void) { return LOAD(verdict.claimed); }

static bool tell_launcher(void) {
    char line[3 * REASON_BYTES + 64];
    int length = sprintf(line, "cmd=abort exitcode=%d%s", verdict.code, ending->native ? " message=" : "");
    for (const char *c = verdict.reason; ending->native && *c; c++) length += sprintf(line + length, "%%%02X", (unsigned char)*c);
    strcpy(line + length, "\n");
    take_socket();
    await_reading();
    dismiss_sentry();
    return tell(ending->socket, line);
}

static void print_verdict(void) {
    char line[REASON_BYTES + 64];
    int length = in_job() ? sprintf(line, "sluice: rank %d aborted with code %d: %s\n", ending->rank, verdict.code, verdict.reason)
                          : sprintf(line, "sluice: %s\n", verdict.reason);
    (void)!write(STDERR_FILENO, line, (size_t)length);
}

static _Noreturn void deliver_verdict(int unused) {
    (void)unused;
    if (swap(&verdict.told, 0, 1)) {
        if (!in_job() || !ending->native || !tell_launcher()) print_verdict();
        if (in_job() && !ending->native && ending->socket >= 0) await_output(), tell_launcher();
        _exit(verdict.code && !(verdict.code & 0xff) ? 1 : verdict.code);
    }
    for (;;) pause();
}

/* What follows may wait for a lock that is never released, so an alarm delivers the verdict in any case. */
static void reach_verdict(int code, const char *reason, int seconds) {
    sigset_t mask;
    sigfillset(&mask);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (!swap(&verdict.claimed, 0, 1))
        for (;;) pause();
    verdict.code = code;
    snprintf(verdict.reason, sizeof verdict.reason, "%s", reason);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = SIG_IGN}, NULL); /* drops one of the program's that is pending */
    alarm((unsigned)seconds);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = deliver_verdict}, NULL);
    sigdelset(&mask, SIGALRM);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

static _Noreturn void flush_and_deliver(void) {
    sigset_t all;
    sluice_flush_streams();
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL); /* the alarm must not interrupt the delivery */
    deliver_verdict(0);
}

void sluice_end_job(int code, const char *reason) {
    reach_verdict(code, reason, FLUSH_SECONDS + 1);
    flush_and_deliver();
}

/* Only the core can save a report, or speak PMIx. It gets its chance on another thread. */
void sluice_abort(int code) {
    char reason[64];
    snprintf(reason, sizeof reason, "MPI_Abort was called with code %d", code);
    int seconds = !in_job() ? 0 : LOAD(sluice_shared.records) ? FIGURES_SECONDS : ending->pmix ? PMIX_ABORT_SECONDS : 0;
    reach_verdict(code, reason, seconds + FLUSH_SECONDS + 1);
    intptr_t arguments[] = {(intptr_t)MPI_COMM_NULL, code};
    if (seconds) sluice_call_aside(sluice_abort_number, arguments, seconds + FLUSH_SECONDS, &code);
    flush_and_deliver();
}

static time_t now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec;
}

/* Skips other lines: the reply to a request that was interrupted may come first. */
static bool request(const char *line, const char *reply, time_t deadline) {
    char got[64];
    size_t length = 0;
    if (!tell(ending->socket, line)) return false;
    while (now() < deadline) {
        char byte;
        if (poll(&(struct pollfd){.fd = ending->socket, .events = POLLIN}, 1, 1000) <= 0) continue;
        ssize_t count = recv(ending->socket, &byte, 1, MSG_DONTWAIT);
        if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN)) return false;
        if (count < 0) continue;
        if (byte != '\n') {
            if (length < sizeof got) got[length++] = byte;
        } else if (memmem(got, length, reply, strlen(reply))) {
            return true;
        } else {
            length = 0;
        }
    }
    return false;
}

static void *finalize_pmix(void *unused) {
    int (*finalize)(void *, size_t) = dlsym(RTLD_DEFAULT, "PMIx_Finalize");
    finalize(NULL, 0);
    return unused;
}

/* The fence is that of package pmix, whose tests compare this layout of a pmix_info_t with the header. */
static void *leave_by_pmix(void *unused) {
    enum { PMIX_BOOL = 1 };
    struct {
        char key[512];
        uint32_t flags;
        struct { uint16_t type; uintptr_t data[3]; } value;
    } collect = {"pmix.collect", 0, {PMIX_BOOL, {true}}};
    int (*fence)(void *, size_t, void *, size_t) = dlsym(RTLD_DEFAULT, "PMIx_Fence");
    fence(NULL, 0, &collect, 1);
    return finalize_pmix(unused);
}

static bool fence_and_leave(time_t deadline) {
    take_socket();
    if (ending->pmix) return sluice_run_aside(leave_by_pmix, NULL, LEAVE_SECONDS);
    if (ending->socket < 0) return true;
    if (ending->native && !request("cmd=get key=sluice_finalizing\n", "cmd=get_result", deadline)) return false;
    if (!request("cmd=barrier_in\n", "cmd=barrier_out", deadline)) return false;
    dismiss_sentry();
    return request("cmd=finalize\n", "cmd=finalize_ack", deadline);
}

/* The other ranks come to the launcher's fence too, when they miss this one in the engine: see package job.
 * Those that wait for a message from it never will, hence the time limit. */
void sluice_leave_job(void) {
    time_t deadline = now() + LEAVE_SECONDS;
    if (swap(&ending->stage, SLUICE_JOINED, SLUICE_LEAVING_IN_C)) {
        if (fence_and_leave(deadline)) PUBLISH(ending->stage, SLUICE_LEFT);
    } else {
        while (in_job() && now() < deadline) poll(NULL, 0, 1);
    }
    if (in_job()) sluice_end_job(MPI_ERR_OTHER, "it finalized in a signal handler that interrupted another MPI call, and the other ranks did not follow");
}

static int exit_status;
static pid_t process; /* which a child of vfork is not */

static void note_exit(int status, void *unused) { (void)unused, exit_status = status; }

/* Whether an object other than this library has MPI_Session_init among its dynamic symbols. */
static int names_sessions(struct dl_phdr_info *object, size_t size, void *own_base) {
    static const char name[] = "MPI_Session_init";
    uintptr_t names = 0, length = 0;
    (void)size;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        if (part->p_type != PT_DYNAMIC) continue;
        for (const ElfW(Dyn) *entry = (void *)(object->dlpi_addr + part->p_vaddr); entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
            if (entry->d_tag == DT_STRSZ) length = entry->d_un.d_val;
        }
    }
    if (names < object->dlpi_addr) names += object->dlpi_addr; /* the loader does not relocate a read-only table */
    return object->dlpi_addr != (uintptr_t)own_base && memmem((void *)names, length, name, sizeof name);
}

/* A session after MPI_Finalize needs the first connection to PMIx: see package pmix. But a process that ends with it
 * open has failed, so it is kept only if a session may follow, and if _exit is the one below. */
static bool should_keep_pmix(void) {
    Dl_info own, exiter;
    return getenv("PMIX_RANK") && dladdr(&process, &own) && dladdr(dlsym(RTLD_DEFAULT, "_exit"), &exiter) &&
           exiter.dli_fbase == own.dli_fbase && dl_iterate_phdr(names_sessions, own.dli_fbase);
}

/* If C already has the socket, a signal handler has finalized PMIx. */
static void release_pmix(void) {
    if (!ending->pmix || !ending->keeps_pmix || LOAD(ending->stage) != SLUICE_LEFT || getpid() != process) return;
    if (swap(&ending->socket_user, SLUICE_NOBODY, SLUICE_C)) sluice_run_aside(finalize_pmix, NULL, LEAVE_SECONDS);
}

void sluice_watch_exit(void) {
    process = getpid();
    ending->keeps_pmix = should_keep_pmix();
    on_exit(note_exit, NULL);
    at_quick_exit(release_pmix);
}

static void leave(void) {
    if (sluice_within_call()) sluice_leave_job();
    else if (LOAD(sluice_shared.finalize_at_exit)) sluice_leave_in_core();
}

/* Sessions may follow one another, so a process that used them leaves its job only as it exits: after all of
 * the program's exit handlers, one of which may finalize the last session. And a signal handler may call exit
 * in the middle of MPI_Finalize. */
__attribute__((destructor)) static void leave_at_exit(void) {
    bool due = LOAD(sluice_shared.finalize_at_exit) ? exit_status == 0 : LOAD(sluice_shared.finalized) && !LOAD(sluice_shared.running);
    if (due && in_job()) fflush(stdout), leave();
    release_pmix();
}

/* These run no destructor, so they stand in front of libc's. */
void _exit(int status) {
    if (status == 0 && !sluice_job_is_ending() && getpid() == process) {
        if (LOAD(sluice_shared.finalize_at_exit) && in_job()) leave();
        release_pmix();
    }
    for (;;) syscall(SYS_exit_group, status);
}

void _Exit(int status) { _exit(status); }
