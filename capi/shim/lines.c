/* A launcher gives a rank a pipe for its standard output, where runtimes hold lines back, and a rank that is killed
 * would lose them. So from the moment that this library is loaded, each line is written as it ends. */
#include "shim.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdio_ext.h>

/* The launcher's PYTHONUNBUFFERED=sluice costs a write for each word of a line, and is no longer needed. */
static const char python_source[] =
    "exec('''if True:\n"
    "    import os, sys\n"
    "    gather = {'write_through': False} if os.environ.get('PYTHONUNBUFFERED') == 'sluice' else {}\n"
    "    for stream in sys.__stdout__, sys.__stderr__:\n"
    "        try: stream.reconfigure(line_buffering=True, **gather)\n"
    "        except Exception: pass\n"
    "''', {})";

static int run_python(void *run) {
    ((int (*)(const char *, void *))run)(python_source, NULL);
    return 0;
}

/* A pending call needs no lock of Python's, which must not be waited for under the loader's. */
static void buffer_python_by_line(void) {
    int (*is_initialized)(void) = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    int (*add_pending_call)(int (*)(void *), void *) = dlsym(RTLD_DEFAULT, "Py_AddPendingCall");
    void *run = dlsym(RTLD_DEFAULT, "PyRun_SimpleStringFlags");
    if (is_initialized && add_pending_call && run && is_initialized()) add_pending_call(run_python, run);
    dlerror(); /* the program must not find an error that is not its own */
}

/* Without a buffer of ours, glibc would leave a stream that is already in use half switched. A size of 1 means unbuffered. */
__attribute__((constructor)) static void buffer_by_line(void) {
    static char buffer[BUFSIZ];
    if (__fbufsize(stdout) != 1 && !__flbf(stdout)) setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
    buffer_python_by_line();
}

/* This stands in front of libstdc++'s std::ios_base::sync_with_stdio, which would give std::cout a buffer that no
 * newline flushes. The standard allows the streams to stay synchronized. */
bool sync_with_stdio(bool sync) __asm__("_ZNSt8ios_base15sync_with_stdioEb");
bool sync_with_stdio(bool sync) {
    static bool asked = true;
    bool before = asked;
    asked = asked && sync;
    return before;
}
