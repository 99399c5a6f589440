/* What the C files of the core share. They stand between the Go runtime and the process. */
#ifndef SLUICE_RUNTIME_H
#define SLUICE_RUNTIME_H

#define _GNU_SOURCE
#include "bridge.h"

extern const struct sluice_host *sluice_host;

/* Comes before the runtime's first thread. */
void sluice_keep_signals_from_go(void);

/* That of the calling thread, or the largest number if it is unknown. */
uintptr_t sluice_stack_size(void);

struct sluice_write {
    intptr_t descriptor;
    const char *bytes;
    intptr_t count;
};

/* Stands in for the runtime's own write(2). */
int sluice_runtime_write(const struct sluice_write *call);

#endif
