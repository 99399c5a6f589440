/* What the calls that are answered in C share: finding the facts that the core has published. */
#ifndef SLUICE_FACTS_H
#define SLUICE_FACTS_H

#include "direct.h"

#include <limits.h>
#include <string.h>

#define STORE(pointer, value) ((pointer) ? (*(pointer) = (value), true) : false)

/* Null and the markers of both ABIs lie below the end of the first page. */
static inline bool is_buffer(const void *address) { return (intptr_t)address >= 4096; }

/* Finds an object's place as the core's Handle.slot does. */
static inline uint32_t slot_of(uint32_t handle) {
    return handle >> 30 == 3 ? SLUICE_PREDEFINED + (handle & SLUICE_INDEX_MASK) : (handle ^ (handle >> 24 & 0x80)) & 0xff;
}

#define WORD(handle) ((uint32_t)(intptr_t)(handle))

/* Defines a function that gives the facts of an object, or NULL. */
#define FINDER(kind, type) \
    static inline const struct sluice_##kind##_fact *kind##_fact(type object) { \
        uint32_t handle = WORD(object), slot = slot_of(handle); \
        return handle && slot < SLUICE_FACTS && LOAD(sluice_shared.kind##s[slot].handle) == handle ? &sluice_shared.kind##s[slot].of : NULL; \
    }
FINDER(comm, MPI_Comm)
FINDER(datatype, MPI_Datatype)
FINDER(group, MPI_Group)
FINDER(op, MPI_Op)

/* Evaluates the answer with the object's facts as "known", if MPI is running and there are any. */
#define WITH(kind, object, answer) \
    ({ \
        const struct sluice_##kind##_fact *known = kind##_fact(object); \
        known && LOAD(sluice_shared.running) && (answer); \
    })
#define WITH_USABLE(object, answer) WITH(comm, object, known->usable && (answer))

static inline int narrow(MPI_Count count) { return count > INT_MAX ? MPI_UNDEFINED : (int)count; }

/* The int form of a call whose last argument takes a count. */
#define NARROWED(call, out, ...) \
    ({ \
        MPI_Count large; \
        call(__VA_ARGS__, &large) && STORE(out, narrow(large)); \
    })

#endif
