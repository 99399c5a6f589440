/* Takes a signal at each instruction of a direct call, and unwinds the stack there as a sampling profiler does. */
#include "check.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <ucontext.h>

enum { TRAP_FLAG = 0x100, DEEPEST = 32 };

static int in_shim, in_core;

static void step(int number, siginfo_t *info, void *opaque) {
    void *frames[DEEPEST];
    Dl_info place;
    int own = -1;
    for (int depth = backtrace(frames, DEEPEST); depth > 0; depth--) CHECK(dladdr(frames[depth - 1], &place));
    CHECK(dladdr((void *)((ucontext_t *)opaque)->uc_mcontext.gregs[REG_RIP], &place));
    in_shim += strstr(place.dli_fname, "/libmpi") != NULL;
    in_core += strstr(place.dli_fname, "/libsluice-core") != NULL;
    CHECK(MPI_Comm_rank(MPI_COMM_WORLD, &own) == MPI_SUCCESS && own == rank);
    CHECK(MPI_Comm_compare(MPI_COMM_WORLD, MPI_COMM_WORLD, &own) == MPI_SUCCESS && own == MPI_IDENT);
}

/* An unwinder that looks in the wrong place then finds no address. */
static void spoil_stack(void) {
    volatile char below[1024];
    for (size_t i = 0; i < sizeof below; i++) below[i] = 1;
}

static void wait_in_steps(long flags) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status = {.MPI_TAG = 1};
    spoil_stack();
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | flags);
    int code = MPI_Wait(&request, &status);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~TRAP_FLAG);
    CHECK(code == MPI_SUCCESS && status.MPI_TAG == MPI_ANY_TAG);
}

int main(void) {
    static char stack[1 << 18];
    start();
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = step, .sa_flags = SA_SIGINFO | SA_ONSTACK}, NULL);
    wait_in_steps(0); /* binds the symbol */
    wait_in_steps(TRAP_FLAG);
    CHECK(in_shim > 0 && in_core > 0);
    return finish();
}
