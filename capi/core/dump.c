//go:build sluicecore

/* The runtime prints a dump of all goroutines as it dies, which means nothing to the author of a C program.
 * Its first line ends the job instead. GOTRACEBACK=system, or crash, lets everything through. */
#include "runtime.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LINE_BYTES = 256 };

static bool starts(const char *line, const char *prefix) { return strncmp(line, prefix, strlen(prefix)) == 0; }

static bool dump_is_wanted(void) {
    const char *level = getenv("GOTRACEBACK");
    return level && (starts(level, "system") || starts(level, "crash"));
}

/* The runtime often gives the detail first, in a line of its own. */
static void judge(const char *line, const char *detail) {
    char reason[3 * LINE_BYTES];
    if (!starts(line, "fatal") && !starts(line, "panic") && !starts(line, "SIG")) return;
    if (strstr(line, "out of memory") || strstr(line, "cannot allocate memory") || strstr(line, "failed to reserve"))
        sluice_host->fail("out of memory in the library; \"ulimit -v\" must allow about 2 GiB of address space beyond the program's own");
    const char *colon = strstr(line, ": ");
    snprintf(reason, sizeof reason, "internal error: %s%s%s", colon ? colon + 2 : line, *detail ? "; " : "", detail);
    sluice_host->fail(reason);
}

struct write_call {
    intptr_t descriptor;
    const char *bytes;
    intptr_t count;
};

/* Stands in for the runtime's own write(2), which gets a line in pieces, under the runtime's lock. */
static int write_for_runtime(const struct write_call *call) {
    static char line[LINE_BYTES], earlier[LINE_BYTES];
    static size_t length;
    if (call->descriptor != STDERR_FILENO || dump_is_wanted()) {
        long written = syscall(SYS_write, call->descriptor, call->bytes, call->count); /* libc's write would act on pthread_cancel */
        return written < 0 ? -errno : (int)written;
    }
    for (intptr_t i = 0; i < call->count; i++) {
        size_t at = length;
        if (call->bytes[i] != '\n') {
            if (at < LINE_BYTES - 1) line[at] = call->bytes[i], length = at + 1;
            continue;
        }
        line[at] = 0, length = 0;
        judge(line, earlier);
        strcpy(earlier, line);
    }
    return (int)call->count;
}

extern int (*sluice_go_write)(const struct write_call *); /* in package goruntime */

void sluice_keep_dumps_from_stderr(void) { sluice_go_write = write_for_runtime; }
