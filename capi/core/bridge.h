/* What the shim and the Go core share. Go declares the same structs and constants,
 * and ctest/bridge_test.go compares them. */
#ifndef SLUICE_BRIDGE_H
#define SLUICE_BRIDGE_H

#include <stdbool.h>
#include <stdint.h>

/* The name of every thread that the library starts. */
#define SLUICE_THREAD_NAME "sluice-core"

enum { SLUICE_PREDEFINED = 256, SLUICE_FACTS = 2048, SLUICE_INDEX_MASK = (1 << 22) - 1 };

/* What the shim may answer about one object without crossing into Go. The core writes the handle last. */
struct sluice_fact {
    uint32_t handle;
    int32_t rank;
    int64_t size;
};

/* What the shim does for the C files of the core. */
struct sluice_host {
    int (*call_back)(uintptr_t function, const intptr_t *arguments);
    void (*fail)(const char *reason); /* ends the job, without Go */
    bool (*in_direct_call)(void);
    void (*crash)(uintptr_t pc, uintptr_t frame_pointer, uintptr_t address, uintptr_t is_nil); /* ends it for a fault in one */
};

/* Package boot's Ending, which explains it. */
enum { SLUICE_OUTSIDE, SLUICE_JOINED, SLUICE_LEAVING_IN_GO, SLUICE_LEAVING_IN_C, SLUICE_LEFT };
enum { SLUICE_NOBODY, SLUICE_GO, SLUICE_C };
struct sluice_ending {
    int32_t stage, socket_user, socket, sentry, rank;
    bool native, pmix, keeps_pmix;
};

struct sluice_shared {
    /* Written by the shim, before the first call. */
    int64_t standard_abi;
    uintptr_t flush, allocate, release, environment, started;
    /* Written by the core, and by the shim where a signal handler finalizes. */
    int32_t initialized, finalized, running, finalize_at_exit, records;
    struct sluice_ending ending;
    struct sluice_fact comms[SLUICE_FACTS], datatypes[SLUICE_FACTS];
};

/* The error handler that the shim must run once the core has returned, so that it may throw or jump. */
struct sluice_reply {
    uintptr_t handler, state;
    int64_t extended, owner, code;
};

#endif
