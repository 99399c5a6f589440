//go:build sluicecore

/* The linker sends the runtime's pthread_create here. A thread inherits three things from its creator:
 *
 * - Its name, by which the library tells its own threads from the program's.
 * - Its floating-point traps, which the runtime's own arithmetic would set off.
 * - The slack of its timers. Go's monitor thread takes a caller that has returned to C for one stuck in a system call,
 *   and then looks at it every 20 us. That was 6,000 wake-ups a second on the rank's own core, and a third of its
 *   message rate. No caller needs the monitor to be prompt, since each has a P of its own. */
#include "runtime.h"

#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    MONITOR = 1, /* the runtime's first thread starts it, and creates the monitor before any other */
    MONITOR_SLACK_NS = 5000000,
    USUAL_SLACK_NS = 50000,
    ATTEMPTS = 20,
    RETRY_US = 10000,
};

const struct sluice_host *sluice_host;

static void *(*run_first)(void *), *first_argument;

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    if (!sluice_host) return run_first = run, first_argument = argument, 0; /* inside dlopen */
    static int created;
    unsigned long own = prctl(PR_GET_TIMERSLACK);
    unsigned long slack = __atomic_fetch_add(&created, 1, __ATOMIC_RELAXED) == MONITOR ? MONITOR_SLACK_NS : USUAL_SLACK_NS;
    char name[16];
    fenv_t arithmetic;
    prctl(PR_GET_NAME, name);
    prctl(PR_SET_NAME, SLUICE_THREAD_NAME);
    prctl(PR_SET_TIMERSLACK, slack);
    feholdexcept(&arithmetic);
    int failure, attempts = 0;
    while ((failure = __real_pthread_create(thread, attributes, run, argument)) == EAGAIN && ++attempts < ATTEMPTS) usleep(RETRY_US);
    fesetenv(&arithmetic);
    prctl(PR_SET_TIMERSLACK, own);
    prctl(PR_SET_NAME, name);
    if (failure) sluice_host->fail("the system refused the library a thread; \"ulimit -u\" and \"ulimit -v\" must allow about 8 for each rank");
    return 0;
}

/* The runtime would start as the library is loaded. Its first thread is held back until here. */
void sluice_core_start(const struct sluice_host *host) {
    pthread_t first;
    sluice_host = host;
    sluice_keep_signals_from_go();
    sluice_keep_dumps_from_stderr();
    __wrap_pthread_create(&first, NULL, run_first, first_argument);
    pthread_detach(first);
}
