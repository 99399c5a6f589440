/* The library's own threads, and how they are told from the program's: by name. */
#include "shim.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { NAME_BYTES = 16, MOST_OWN_THREADS = 4096, SLOWEST_LOOK_MS = 100 };

/* A thread inherits its name and its signal mask. */
static bool start_own_thread(pthread_t *thread, void *(*work)(void *), void *argument) {
    char name[NAME_BYTES];
    sigset_t all, mask;
    sigfillset(&all);
    if (sluice_job_is_ending()) sigdelset(&all, SIGALRM); /* in case pthread_create waits for a lock */
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    prctl(PR_GET_NAME, name);
    prctl(PR_SET_NAME, SLUICE_THREAD_NAME);
    int failure = pthread_create(thread, NULL, work, argument);
    prctl(PR_SET_NAME, name);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return failure == 0;
}

bool sluice_run_aside(void *(*work)(void *), void *argument, int seconds) {
    pthread_t thread;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    return start_own_thread(&thread, work, argument) && pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

bool sluice_on_own_thread(void) {
    char name[NAME_BYTES];
    return prctl(PR_GET_NAME, name) == 0 && strcmp(name, SLUICE_THREAD_NAME) == 0;
}

/* Leaves the text empty if the file cannot be read. */
static char *read_text(int folder, const char *path, char *text, size_t capacity) {
    int file = openat(folder, path, O_RDONLY | O_CLOEXEC);
    ssize_t length = file < 0 ? 0 : read(file, text, capacity - 1);
    if (file >= 0) close(file);
    text[length < 0 ? 0 : length] = 0;
    return text;
}

/* Reads the count of all threads at one instant. A main thread that has ended stays in it, as a zombie. */
static bool read_process(int *threads, bool *main_ended) {
    char text[1024], state;
    const char *fields = strrchr(read_text(AT_FDCWD, "/proc/self/stat", text, sizeof text), ')');
    if (!fields || sscanf(fields, ") %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %d", &state, threads) != 2) return false;
    return *main_ended = state == 'Z', true;
}

static bool is_own(DIR *tasks, int id) {
    char path[32], name[NAME_BYTES + 1];
    snprintf(path, sizeof path, "%d/comm", id);
    return strcmp(read_text(dirfd(tasks), path, name, sizeof name), SLUICE_THREAD_NAME "\n") == 0;
}

/* Never too few: a thread of the library's is taken off the total only if it was there both before and after. */
static int count_program_threads(void) {
    int own[MOST_OWN_THREADS], found = 0, threads = INT_MAX;
    bool main_ended;
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks) return threads;
    for (struct dirent *task; found < MOST_OWN_THREADS && (task = readdir(tasks));)
        if (is_own(tasks, atoi(task->d_name))) own[found++] = atoi(task->d_name);
    if (read_process(&threads, &main_ended)) {
        threads -= main_ended;
        while (found > 0) threads -= is_own(tasks, own[--found]);
    }
    closedir(tasks);
    return threads;
}

/* After pthread_exit in main, glibc calls exit when the last thread ends, and the library's threads never do.
 * So while no thread that has called MPI is alive, a watcher looks for the end of the program's other threads. */
static struct {
    pthread_mutex_t lock;
    int callers;
    bool watched;
    char name[NAME_BYTES]; /* of the last caller */
} program = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void *watch_for_last_thread(void *unused) {
    for (int ms = 1;; ms = 2 * ms < SLOWEST_LOOK_MS ? 2 * ms : SLOWEST_LOOK_MS) {
        poll(NULL, 0, ms);
        int threads;
        bool main_ended;
        pthread_mutex_lock(&program.lock);
        bool watched = program.watched = program.callers == 0;
        bool over = watched && read_process(&threads, &main_ended) && main_ended && count_program_threads() == 0;
        pthread_mutex_unlock(&program.lock);
        if (!watched) return unused;
        if (over) break;
    }
    sigset_t none; /* for the exit handlers, this is now a thread of the program */
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_NAME, program.name);
    exit(0);
}

int sluice_caller_came(void) {
    pthread_mutex_lock(&program.lock);
    int callers = ++program.callers;
    pthread_mutex_unlock(&program.lock);
    return callers;
}

void sluice_caller_went(void) {
    pthread_t watcher;
    pthread_mutex_lock(&program.lock);
    if (--program.callers == 0 && !program.watched) {
        prctl(PR_GET_NAME, program.name);
        if ((program.watched = start_own_thread(&watcher, watch_for_last_thread, NULL))) pthread_detach(watcher);
    }
    pthread_mutex_unlock(&program.lock);
}
