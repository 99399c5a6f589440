/* What the C files of the core share. They stand between the Go runtime and the process. */
#ifndef SLUICE_RUNTIME_H
#define SLUICE_RUNTIME_H

#define _GNU_SOURCE
#include "bridge.h"

extern const struct sluice_host *sluice_host;

/* These come before the runtime's first thread. */
void sluice_keep_signals_from_go(void);
void sluice_keep_dumps_from_stderr(void);

/* That of the calling thread, or the largest number if it is unknown. */
uintptr_t sluice_stack_size(void);

#endif
