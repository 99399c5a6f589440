//go:build sluicecore

/* The runtime asks for a thread's stack on every call that comes from another stack: a user-level thread's, or a
 * handler's. glibc's answer calls malloc, and for the main thread reads /proc. The linker sends the question here. */
#include "runtime.h"

#include <string.h>

static __thread uintptr_t known[2] __attribute__((tls_model("initial-exec")));

void __real_x_cgo_getstackbound(uintptr_t bounds[2]);

void __wrap_x_cgo_getstackbound(uintptr_t bounds[2]) {
    if (!known[1]) __real_x_cgo_getstackbound(known);
    memcpy(bounds, known, sizeof known);
}

uintptr_t sluice_stack_size(void) {
    uintptr_t bounds[2];
    __wrap_x_cgo_getstackbound(bounds);
    return bounds[0] ? bounds[1] - bounds[0] : UINTPTR_MAX;
}

/* Where the runtime keeps each thread's current goroutine, from the thread pointer. Only amd64's direct calls need it. */
intptr_t sluice_core_g_offset(void) {
    intptr_t offset = 0;
#ifdef __x86_64__
    __asm__("mov runtime.tlsg@gottpoff(%%rip), %0" : "=r"(offset));
#endif
    return offset;
}
