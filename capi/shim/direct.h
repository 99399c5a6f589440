/* The direct call: C runs a Go function on its own stack, and the runtime knows nothing of it. Package goruntime
 * has the rules for such functions. capi.mk defines SLUICE_DIRECT only if it has checked that they keep them. */
#ifndef SLUICE_DIRECT_H
#define SLUICE_DIRECT_H

#include "shim.h"

/* Where a thread is. Only a signal handler can call MPI while that is IN_CORE or above.
 * In a direct call it is IN_DIRECT plus the call's number. */
enum { UNATTACHED, IN_PROGRAM, IN_CALLBACK, IN_CORE, IN_DIRECT };

struct sluice_thread {
    volatile int place;
    unsigned round;         /* in which it last took a P: see enter.c */
    volatile int copying;   /* the number of a call, which is never 0, while the shim copies buffers for it */
    const void *volatile g; /* in a direct call, what Go's thread-local slot held before it */
};

/* A Go value of type error, which is nil if its type is 0. */
struct sluice_error {
    uintptr_t type, value;
};

#pragma GCC visibility push(hidden)

extern __thread struct sluice_thread sluice_thread __attribute__((tls_model("initial-exec")));
extern uintptr_t sluice_entries[]; /* the Go functions, by the call's number */
extern const uintptr_t sluice_no_goroutine[]; /* goruntime.Host.G */
extern intptr_t sluice_g_offset;              /* of Go's thread-local slot, from the thread pointer */

/* Ends a direct call that failed or declined, and returns its code. */
int sluice_finish_direct(int number, const intptr_t *arguments, struct sluice_error outcome);

#pragma GCC visibility pop

/* A profiler may unwind from any instruction. While the stack pointer is moved it would follow garbage, so it must stop. */
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
#define NO_UNWINDING(return_address, code) ".cfi_remember_state; .cfi_undefined " return_address "; " code "; .cfi_restore_state"
#else
#define NO_UNWINDING(return_address, code) code
#endif

/* Go's convention is in cmd/compile/abi-internal.md. It preserves no register but the frame pointer, and the
 * caller leaves room on the stack for the arguments, although they pass in registers. */
#ifdef __x86_64__

/* Go keeps the current goroutine in R14, and reloads it from the slot after each call of assembly. */
static inline const void *sluice_swap_g(const void *g) {
    const void *old;
    __asm__ volatile("mov %%fs:(%1), %0; mov %2, %%fs:(%1)" : "=&r"(old) : "r"(sluice_g_offset), "r"(g) : "memory");
    return old;
}

static inline __attribute__((always_inline)) struct sluice_error sluice_cross(uintptr_t entry, uintptr_t a, uintptr_t b, uintptr_t c) {
    register const void *g __asm__("r14") = sluice_no_goroutine;
    __asm__ volatile(NO_UNWINDING("%%rip", "sub $160, %%rsp; xorps %%xmm15, %%xmm15; call *%%rdx; add $160, %%rsp") /* past the red zone too */
                     : "+a"(a), "+b"(b), "+c"(c), "+d"(entry), "+r"(g)
                     :
                     : "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r15", "cc", "memory", "xmm0", "xmm1", "xmm2", "xmm3",
                       "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");
    return (struct sluice_error){a, b};
}

#else

/* Go keeps the current goroutine in X28, and reads its slot only as cgo enters. */
static inline const void *sluice_swap_g(const void *g) { return g; }

static inline __attribute__((always_inline)) struct sluice_error sluice_cross(uintptr_t entry, uintptr_t a, uintptr_t b, uintptr_t c) {
    register uintptr_t x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c, x3 __asm__("x3") = entry;
    register const void *g __asm__("x28") = sluice_no_goroutine;
    __asm__ volatile(NO_UNWINDING("x30", "sub sp, sp, #48; str x29, [sp, #40]; blr x3; ldr x29, [sp, #40]; add sp, sp, #48")
                     : "+r"(x0), "+r"(x1), "+r"(x2), "+r"(x3), "+r"(g)
                     :
                     : "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19",
                       "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x30", "cc", "memory", "v0", "v1", "v2", "v3",
                       "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19",
                       "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31");
    return (struct sluice_error){x0, x1};
}

#endif

/* Makes a call whose row has the flag "direct". The Go function takes the arguments, and perhaps b and c.
 * Wherever the call cannot be direct, the glue calls the same function. */
static inline __attribute__((always_inline)) int sluice_direct(int number, const intptr_t *arguments, uintptr_t b, uintptr_t c) {
#ifdef SLUICE_DIRECT
    if (__builtin_expect(sluice_thread.place == IN_PROGRAM && LOAD(sluice_shared.running), 1)) {
        sluice_thread.place = IN_DIRECT + number;
        sluice_thread.g = sluice_swap_g(sluice_no_goroutine);
        struct sluice_error outcome = sluice_cross(sluice_entries[number], (uintptr_t)arguments, b, c);
        sluice_swap_g(sluice_thread.g);
        if (__builtin_expect(outcome.type != 0, 0)) return sluice_finish_direct(number, arguments, outcome);
        sluice_thread.place = IN_PROGRAM;
        return MPI_SUCCESS;
    }
#endif
    return (void)b, (void)c, sluice_call(number, arguments);
}

#endif
