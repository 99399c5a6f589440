/* Drives rig.go. The argument is 1 if calls must be direct and 0 if not, or the name of a way to crash. */
#include "../check.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { DIRECT, ENTER, CLOCK, BLOCK, PARK, UNPARK, GOROUTINE, NAME, CALL_BACK, ERROR, INDEX, NIL, PANIC, PANIC_INSIDE };
enum { ROUNDS = 200 };

static int try_step(intptr_t which, intptr_t word, MPI_Aint *result) { return MPI_Type_get_extent((MPI_Datatype)which, (MPI_Aint *)word, result); }

static MPI_Aint step(intptr_t which, intptr_t word) {
    MPI_Aint result = -1;
    CHECK(try_step(which, word, &result) == MPI_SUCCESS);
    return result;
}

static MPI_Aint now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000 + t.tv_nsec;
}

static int call_again(void) {
    CHECK(step(DIRECT, 0) == 0);
    return (int)step(ENTER, 41);
}

static void *answer(void *unused) {
    for (int round = 0; round < ROUNDS; round++) step(PARK, 1), step(UNPARK, 0);
    return unused;
}

/* Each round gives two tokens, and a sleeper that woke early would have counted only one. */
static void take_turns(MPI_Aint before) {
    for (int round = 1; round <= ROUNDS; round++) {
        step(UNPARK, 1);
        CHECK(step(PARK, 0) == before + 2 * round);
    }
}

static volatile MPI_Aint seen_in_handler = -1;

static void interrupt(int unused) { (void)unused, seen_in_handler = step(DIRECT, 0); }

/* The thread may hold any lock, so the handler's call goes to another. */
static void call_in_a_handler(void) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    ualarm(200000, 0);
    CHECK(step(BLOCK, (intptr_t) &(struct timespec){.tv_sec = 50}) == EINTR && seen_in_handler == 0);
}

static void tick(int unused) { (void)unused; }

static void sleep_and_wake(void) {
    pthread_t other;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL);
    step(GOROUTINE, ROUNDS);
    take_turns(0);
    pthread_create(&other, NULL, answer, NULL);
    take_turns(2 * ROUNDS);
    pthread_join(other, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static int handled;

static void handle(MPI_Comm *comm, int *code, ...) {
    (void)comm;
    handled = class_of(*code);
    CHECK(step(ENTER, 0) == 1);
}

static void raise_errors(void) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Aint lower, extent;
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(handle, &handler);
    set_handlers(handler);
    MPI_Error_string(try_step(ERROR, 7, &extent), text, &length);
    CHECK(handled == MPI_ERR_TRUNCATE && strstr(text, "MPI_Type_get_extent") && strstr(text, "number 7"));
    FAILS(MPI_Type_get_extent(MPI_DATATYPE_NULL, &lower, &extent), MPI_ERR_TYPE);
    CHECK(MPI_Type_get_extent(MPI_DOUBLE, &lower, &extent) == MPI_SUCCESS && extent == sizeof(double));
}

static void crash(const char *how) {
    puts("buffered");
    if (!strcmp(how, "buffer")) try_step(DIRECT, 0, (MPI_Aint *)0x12340);
    step(!strcmp(how, "index") ? INDEX : !strcmp(how, "nil") ? NIL : !strcmp(how, "panic") ? PANIC : PANIC_INSIDE, 3);
}

int main(int argc, char **argv) {
    char name[64];
    start();
    CHECK(argc == 2);
    if (argv[1][1]) crash(argv[1]);
    CHECK(step(DIRECT, 0) == atoi(argv[1]));
    CHECK(step(ENTER, 5) == 6);
    MPI_Aint before = now(), between = step(CLOCK, 0);
    CHECK(before <= between && between <= now());
    step(NAME, (intptr_t)name);
    CHECK(strcmp(name, "MPI_Type_get_extent") == 0);
    CHECK(step(CALL_BACK, (intptr_t)call_again) == 42);
    call_in_a_handler();
    sleep_and_wake();
    raise_errors();
    CHECK(step(DIRECT, 0) == atoi(argv[1]));
    return finish();
}
