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
#define SLUICE_FACTS_OF(kind) \
    struct { \
        uint32_t handle; \
        struct sluice_##kind##_fact of; \
    }

/* One dimension of a Cartesian grid, with this rank's place along it. */
struct sluice_axis {
    int32_t extent, periodic, stride, coord;
};

struct sluice_comm_fact {
    int32_t rank, size;
    int32_t usable;                  /* from the start, unlike the result of MPI_Comm_idup */
    int32_t remote_size;             /* 0 unless it is an intercommunicator */
    int32_t topology;                /* as MPI_Topo_test gives it */
    int32_t first, second, weighted; /* its dimensions; its nodes and edges; or its sources and destinations */
    const struct sluice_axis *axes;
    const int64_t *lists[4]; /* a graph's index and edges; or sources, destinations and the weights of each */
};

struct sluice_datatype_fact {
    int32_t plain;   /* committed, and with no gaps */
    int32_t element; /* the size of its basic elements; 0 unless they are all alike */
    int64_t size, lower, extent, true_lower, true_extent;
    int64_t combiner, integers, addresses, counts, olds; /* its envelope */
};

struct sluice_group_fact {
    int32_t rank, size;
    const int32_t *members;
};

struct sluice_op_fact {
    int64_t commutes;
    uintptr_t function; /* 0 unless it came from MPI_Op_create or its _c form */
};

/* One place of package attr's Board, which explains it. */
enum { SLUICE_BOARD_BITS = 8 };
struct sluice_attribute {
    uint32_t version;
    uint64_t name, value;
};
typedef struct sluice_attribute sluice_board[1 << SLUICE_BOARD_BITS];

/* What the shim does for the C files of the core. */
struct sluice_host {
    int (*call_back)(uintptr_t function, const intptr_t *arguments);
    void (*fail)(const char *reason); /* ends the job, without Go */
    bool (*in_direct_call)(void);
    bool (*in_copy)(void); /* the shim itself is copying the program's buffers */
    void (*crash)(uintptr_t pc, uintptr_t frame_pointer, uintptr_t address, uintptr_t is_nil); /* ends it for a fault in either */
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
    uintptr_t flush, allocate, environment, started;
    /* Written by the core, and by the shim where a signal handler finalizes. */
    int32_t initialized, finalized, running, finalize_at_exit, records;
    struct sluice_ending ending;
    int32_t thread_level;
    SLUICE_FACTS_OF(comm) comms[SLUICE_FACTS];
    SLUICE_FACTS_OF(datatype) datatypes[SLUICE_FACTS];
    SLUICE_FACTS_OF(group) groups[SLUICE_FACTS];
    SLUICE_FACTS_OF(op) ops[SLUICE_FACTS];
    sluice_board comm_attributes, datatype_attributes, win_attributes;
};

/* The error handler that the shim must run once the core has returned, so that it may throw or jump. */
struct sluice_reply {
    uintptr_t handler, state;
    int64_t extended, owner, code;
};

#endif
