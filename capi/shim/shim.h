/* The C half of the library. It is compiled once for each ABI. */
#ifndef SLUICE_SHIM_H
#define SLUICE_SHIM_H

#define _GNU_SOURCE
#define SLUICE_SHIM
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

#include "../core/bridge.h"

#define LOAD(word) __atomic_load_n(&(word), __ATOMIC_ACQUIRE)
#define PUBLISH(word, value) __atomic_store_n(&(word), value, __ATOMIC_RELEASE)

#pragma GCC visibility push(hidden)

extern struct sluice_shared sluice_shared;
extern __thread bool sluice_on_main_thread __attribute__((tls_model("initial-exec")));
extern bool sluice_forked;

/* The generator writes these. */
extern const int sluice_finalize_number, sluice_abort_number, sluice_session_finalize_number;
extern const int sluice_pack_number, sluice_pack_c_number, sluice_unpack_number, sluice_unpack_c_number;
extern const char *const sluice_call_names[];

/* enter.c. sluice_call runs one call in the core, and then the error handler if it failed. */
int sluice_call(int number, const intptr_t *arguments);
/* Runs it on a new thread instead, and returns false if that did not end in time. */
bool sluice_call_aside(int number, const intptr_t *arguments, int seconds, int *code);
/* Whether the calling thread has an MPI call under way, beneath a signal handler or a callback. */
bool sluice_within_call(void);
void sluice_leave_in_core(void);

/* interrupted.c: a call from a signal handler that interrupted the core. */
int sluice_call_interrupting(int number, const intptr_t *arguments);
int sluice_finalize_within_call(void);

/* ending.c. None of these enters Go on the calling thread. */
void sluice_flush_streams(void);
_Noreturn void sluice_abort(int code);
_Noreturn void sluice_end_job(int code, const char *reason);
bool sluice_job_is_ending(void);
void sluice_leave_job(void);
void sluice_watch_exit(void);

/* threads.c. sluice_run_aside gives work a thread of the library's, and returns false if that did not end in time. */
bool sluice_run_aside(void *(*work)(void *), void *argument, int seconds);
bool sluice_on_own_thread(void);
/* A thread has begun or ceased to call MPI. The first returns how many do. */
int sluice_caller_came(void);
void sluice_caller_went(void);

/* onstack.c: leaves a thread that has entered Go with the alternate stack that it should have. */
void sluice_settle_signal_stack(const stack_t *before);
void sluice_release_signal_stack(void);

#pragma GCC visibility pop

#endif
