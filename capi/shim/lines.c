/* A launcher gives a rank a pipe for its standard output, where runtimes hold lines back, and a rank that is killed
 * would lose them. So from the moment that this library is loaded, each line is written as it ends. */
#include "shim.h"

#include <dlfcn.h>
#include <stddef.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>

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

/* The program's own copy of a stream comes first. It is in no global scope if the caller was loaded by dlopen. */
static void *find(void *library, const char *name) {
    void *global = dlsym(RTLD_DEFAULT, name);
    return global ? global : dlsym(library, name);
}

/* Does stream.rdbuf(new __gnu_cxx::stdio_sync_filebuf<char>(file)), which is how a standard stream starts out. */
static void write_through(void *library, const char *name, FILE *file) {
    enum { FILEBUF_BYTES = 256, VIRTUAL_BASE_OFFSET = -3 };
    void (*construct)(void *, FILE *) = dlsym(library, "_ZN9__gnu_cxx18stdio_sync_filebufIcSt11char_traitsIcEEC1EP8_IO_FILE");
    void *(*rdbuf)(void *, void *) = dlsym(library, "_ZNSt9basic_iosIcSt11char_traitsIcEE5rdbufEPSt15basic_streambufIcS1_E");
    ptrdiff_t **stream = find(library, name);
    void *filebuf = construct && rdbuf && stream ? malloc(FILEBUF_BYTES) : NULL;
    if (!filebuf) return;
    construct(filebuf, file);
    rdbuf((char *)stream + (*stream)[VIRTUAL_BASE_OFFSET], filebuf);
}

/* This stands in front of libstdc++'s std::ios_base::sync_with_stdio, which gives std::cout a buffer that no newline
 * flushes. Only that is undone: programs depend on the rest, for cin.readsome, or to use wcout beside cout.
 * Where libstdc++ is linked statically, all streams stay synchronized, as the standard allows. */
#define SYNC_WITH_STDIO "_ZNSt8ios_base15sync_with_stdioEb"
bool sync_with_stdio(bool sync) __asm__(SYNC_WITH_STDIO);
bool sync_with_stdio(bool sync) {
    static bool asked = true;
    bool before = asked;
    asked = asked && sync;
    if (asked == before) return before;
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD);
    bool (*theirs)(bool) = library ? dlsym(library, SYNC_WITH_STDIO) : NULL;
    if (theirs) {
        theirs(false);
        write_through(library, "_ZSt4cout", stdout);
        write_through(library, "_ZSt4cerr", stderr);
        write_through(library, "_ZSt4clog", stderr);
    }
    dlerror();
    return before;
}
