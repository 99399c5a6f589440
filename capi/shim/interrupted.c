/* Calls from a signal handler that interrupted the core. The thread's goroutine is in the middle of something and
 * may hold any lock, so the thread must not enter Go again. MPI allows no such call, but programs that end from a
 * handler make them, directly or in their exit handlers. MPI_Abort and the calls of local.h never come here. */
#include "shim.h"

#include <stdio.h>
#include <string.h>

enum { CALL_SECONDS = 4 };

/* The attributes of MPI_COMM_SELF are not deleted, and pending requests are dropped. */
int sluice_finalize_within_call(void) {
    if (!LOAD(sluice_shared.initialized)) return MPI_ERR_OTHER;
    PUBLISH(sluice_shared.finalized, 1);
    PUBLISH(sluice_shared.running, 0);
    PUBLISH(sluice_shared.finalize_at_exit, 0);
    sluice_leave_job();
    return MPI_SUCCESS;
}

static bool only_frees(const char *name) {
    const char *verb = strrchr(name, '_');
    return strcmp(verb, "_free") == 0 || strcmp(name, "MPI_Free_mem") == 0;
}

int sluice_call_interrupting(int number, const intptr_t *arguments) {
    const char *name = sluice_call_names[number];
    if (number == sluice_finalize_number) return sluice_finalize_within_call();
    if (number == sluice_session_finalize_number) return PUBLISH(sluice_shared.finalize_at_exit, 1), MPI_SUCCESS;
    if (only_frees(name)) return MPI_SUCCESS; /* the object stays until the process ends, which does no harm */

    /* To the core, another thread is just another caller. It gets through unless it needs what this one holds. */
    int code;
    if (sluice_call_aside(number, arguments, CALL_SECONDS, &code)) return code;
    char reason[256];
    snprintf(reason, sizeof reason, "%s was called in a signal handler that interrupted another MPI call, and cannot finish; "
                                    "let the handler set a flag instead", name);
    sluice_end_job(MPI_ERR_OTHER, reason);
}
