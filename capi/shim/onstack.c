/* A signal can arrive while a thread runs Go code, on its goroutine's stack. The core makes that as large as an
 * ordinary one, so on amd64 a handler needs nothing more, and the thread keeps the alternate stack that it had. */
#include "shim.h"

#ifdef __x86_64__

void sluice_settle_signal_stack(const stack_t *before) {
    if (before->ss_flags & SS_DISABLE) sigaltstack(before, NULL); /* Go has given it one */
}

void sluice_release_signal_stack(void) {}

#else

/* On arm64, a Go function with a large frame stores its return address one instruction before it lowers the stack
 * pointer, and a signal in between would overwrite that. So handlers get SA_ONSTACK: those that exist when a thread
 * attaches, and later ones through the functions below, which stand in front of libc's. */
#include <dlfcn.h>
#include <sys/mman.h>

enum { STACK_BYTES = 8 << 20, GUARD_BYTES = 1 << 16 };

static __thread char *stack;

void sluice_settle_signal_stack(const stack_t *before) {
    struct sigaction action;
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) sigaction(number, &action, NULL);
    if (!(before->ss_flags & SS_DISABLE)) return;
    char *mapped = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (mapped == MAP_FAILED) return;
    mprotect(stack = mapped, GUARD_BYTES, PROT_NONE);
    sigaltstack(&(stack_t){.ss_sp = stack + GUARD_BYTES, .ss_size = STACK_BYTES - GUARD_BYTES}, NULL);
}

void sluice_release_signal_stack(void) {
    if (stack && sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0) munmap(stack, STACK_BYTES);
    stack = NULL;
}

static int (*next_sigaction)(int, const struct sigaction *, struct sigaction *);
static sighandler_t (*next_signal)(int, sighandler_t);
static sighandler_t (*next_sysv_signal)(int, sighandler_t);

/* Run early, because dlsym is not safe inside a handler; and on demand, for libraries that start earlier. */
__attribute__((constructor)) static void find_next(void) {
    next_signal = dlsym(RTLD_NEXT, "signal");
    next_sysv_signal = dlsym(RTLD_NEXT, "__sysv_signal");
    next_sigaction = dlsym(RTLD_NEXT, "sigaction");
}

int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    struct sigaction flagged;
    if (!next_sigaction) find_next();
    if (action && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN) {
        flagged = *action;
        flagged.sa_flags |= SA_ONSTACK;
        action = &flagged;
    }
    return next_sigaction(number, action, old);
}

/* libc keeps its say on the other flags. The signal is blocked until the handler has this one too. */
static sighandler_t install(sighandler_t (**next)(int, sighandler_t), int number, sighandler_t handler) {
    sigset_t all, before;
    struct sigaction action;
    if (!next_sigaction) find_next();
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    sighandler_t old = (*next)(number, handler);
    if (old != SIG_ERR && next_sigaction(number, NULL, &action) == 0) sigaction(number, &action, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return old;
}

sighandler_t signal(int number, sighandler_t handler) { return install(&next_signal, number, handler); }

/* What signal is in a program compiled as strict ISO C. */
sighandler_t __sysv_signal(int number, sighandler_t handler) { return install(&next_sysv_signal, number, handler); }

#endif
