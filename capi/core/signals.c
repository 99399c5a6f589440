//go:build sluicecore

/* The process's signals belong to the program. The runtime installs no handler, and its threads block all that they can.
 * capi.mk makes some of the runtime's symbols visible to this file. */
#include "runtime.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

extern struct {
    int32_t flags;
    const char *name;
    intptr_t name_length;
} go_signals[NSIG] __asm__("runtime.sigtable");
extern const struct {
    const char *text;
    size_t length;
} go_settings __asm__("runtime.godebugDefault");
extern const char go_text[] __asm__("runtime.text"), go_text_end[] __asm__("runtime.etext");

enum {
    GO_NOTIFIES = 1 << 0,
    GO_UNBLOCKS = 1 << 7, /* the runtime's _SigUnblock: on every thread, whatever mask that has inherited */
    GLIBC_CANCEL = 32,
    GLIBC_SETXID = 33,
    FAULT_STACK_BYTES = 1 << 16,
    FIRST_PAGE_BYTES = 4096,
    RED_ZONE_BYTES = 128,
};

/* For SIGSEGV and SIGBUS. */
static struct fault_actions {
    struct sigaction go, program;
} faults[2];

static bool is_fault(int number) { return number == SIGSEGV || number == SIGBUS; }
static bool is_glibcs(int number) { return number == GLIBC_CANCEL || number == GLIBC_SETXID; }
static struct fault_actions *actions_for(int number) { return &faults[number == SIGBUS]; }

int __real_sigaction(int number, const struct sigaction *action, struct sigaction *old);

/* The linker sends the runtime's sigaction here. It sees only defaults, and changes nothing. */
int __wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    if (is_glibcs(number)) return errno = EINVAL, -1; /* the runtime then asks the kernel, to add SA_ONSTACK */
    if (old) *old = (struct sigaction){.sa_handler = SIG_DFL};
    if (action && is_fault(number) && !sluice_host) actions_for(number)->go = *action;
    return 0;
}

#ifdef __x86_64__
#define PC gregs[REG_RIP]
#define SP gregs[REG_RSP]
#define FRAME_POINTER gregs[REG_RBP]
#define ARGUMENT(i) gregs[(const int[]){REG_RDI, REG_RSI, REG_RDX, REG_RCX}[i]]
#define RETURN_ADDRESS_BYTES 8
#else
#define PC pc
#define SP sp
#define FRAME_POINTER regs[29]
#define ARGUMENT(i) regs[i]
#define RETURN_ADDRESS_BYTES 0
#endif

static bool in_go_code(uintptr_t pc) { return pc >= (uintptr_t)go_text && pc < (uintptr_t)go_text_end; }

/* Go's handler knows nothing of direct calls. So the thread goes on as if the instruction had called the shim's crash,
 * which needs more room than an alternate stack may have. What counts as nil is as in the runtime's sigpanic. */
static void divert_to_crash(mcontext_t *registers, const siginfo_t *info) {
    registers->ARGUMENT(0) = registers->PC;
    registers->ARGUMENT(1) = registers->FRAME_POINTER;
    registers->ARGUMENT(2) = (uintptr_t)info->si_addr;
    registers->ARGUMENT(3) = info->si_code != SI_KERNEL && (uintptr_t)info->si_addr < FIRST_PAGE_BYTES;
    registers->SP = ((registers->SP - RED_ZONE_BYTES) & ~15) - RETURN_ADDRESS_BYTES;
    registers->PC = (uintptr_t)sluice_host->crash;
}

/* Installs the action that is due and returns, so that the instruction faults again. Either action ends the process.
 * Go's does so with a line about the bad buffer, and needs an alternate stack, which the kernel takes from the context. */
static void route_fault(int number, siginfo_t *info, void *opaque) {
    ucontext_t *context = opaque;
    bool sent = !info || info->si_code <= 0, ours = !sent && in_go_code(context->uc_mcontext.PC);
    if (ours ? sluice_host->in_direct_call() : !sent && sluice_host->in_copy()) return divert_to_crash(&context->uc_mcontext, info);
    if (ours && context->uc_stack.ss_size == 0) {
        void *stack = mmap(NULL, FAULT_STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if ((ours = stack != MAP_FAILED)) context->uc_stack = (stack_t){.ss_sp = stack, .ss_size = FAULT_STACK_BYTES};
    }
    __real_sigaction(number, ours ? &actions_for(number)->go : &actions_for(number)->program, NULL);
    if (sent) raise(number);
}

/* Every program that gfortran compiles has a handler that prints a backtrace and dies. */
static bool is_default(const struct sigaction *action) {
    Dl_info owner;
    return action->sa_handler == SIG_DFL || (dladdr((void *)action->sa_handler, &owner) && strstr(owner.dli_fname, "libgfortran"));
}

/* The flags come first: in a table of another layout, the name is no pointer. */
static bool runtime_is_known(void) {
    return go_signals[SIGPROF].flags == (GO_NOTIFIES | GO_UNBLOCKS) && strncmp(go_signals[SIGPROF].name, "SIGPROF", strlen("SIGPROF")) == 0 &&
           memmem(go_settings.text, go_settings.length, "gcshrinkstackoff=1", strlen("gcshrinkstackoff=1")) &&
           actions_for(SIGSEGV)->go.sa_handler != SIG_DFL; /* its sigaction came through the stub */
}

void sluice_keep_signals_from_go(void) {
    if (!runtime_is_known()) sluice_host->fail("the library was built with a version of Go whose handling of signals it does not know");
    for (int number = 1; number < NSIG; number++) {
        if (is_fault(number)) {
            struct sigaction *program = &actions_for(number)->program;
            if (__real_sigaction(number, NULL, program) == 0 && is_default(program))
                __real_sigaction(number, &(struct sigaction){.sa_sigaction = route_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
        } else if (!is_glibcs(number)) {
            go_signals[number].flags &= ~GO_UNBLOCKS;
        }
    }
}
