/* Part of the loader's auditor. It has a program that loads no MPI library write each line as it ends, as
 * capi/shim/lines.c does for the others, but only to the launcher's pipe: a script's own pipelines keep their speed. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int writes_to_launcher(void) {
    const char *inode = getenv("MPI_STDOUT_INODE");
    struct stat out;
    return inode && fstat(STDOUT_FILENO, &out) == 0 && S_ISFIFO(out.st_mode) && out.st_ino == strtoull(inode, NULL, 10);
}

/* The loader calls this just before main. An auditor has a libc of its own, so the program's must be looked up. */
void la_preinit(uintptr_t *cookie) {
    static char buffer[BUFSIZ];
    (void)cookie;
    if (!writes_to_launcher()) return;
    FILE **out = dlsym(_r_debug.r_map, "stdout");
    int (*set_buffer)(FILE *, char *, int, size_t) = dlsym(_r_debug.r_map, "setvbuf");
    if (out && set_buffer && __fbufsize(*out) != 1 && !__flbf(*out)) set_buffer(*out, buffer, _IOLBF, sizeof buffer);
}
