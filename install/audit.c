/* The loader's auditor; see rtld-audit(7). It answers a search for an MPI library with the link of that name
 * in its own folder. That comes before any RPATH, and loads nothing into a process that asks for no MPI. */
#define _GNU_SOURCE
#include "audit.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[PATH_MAX];

unsigned la_version(unsigned version) {
    Dl_info self;
    if (!dladdr(folder, &self) || !realpath(self.dli_fname, folder)) return 0;
    *strrchr(folder, '/') = 0;
    return version < LAV_CURRENT ? version : LAV_CURRENT;
}

/* The loader holds its lock, and copies the answer. */
char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
    static char stand_in[PATH_MAX + NAME_MAX + 1];
    (void)cookie;
    if (flag != LA_SER_ORIG || strncmp(basename(name), "libmpi", strlen("libmpi")) != 0) return (char *)name;
    snprintf(stand_in, sizeof stand_in, "%s/%s", folder, basename(name));
    return access(stand_in, F_OK) == 0 ? stand_in : (char *)name;
}

static int is_open_mpi(const char *name) {
    static const char *const sonames[] = {"libmpi.so.20", "libmpi.so.40", "libmpi.so.80"};
    for (size_t i = 0; i < sizeof sonames / sizeof *sonames; i++)
        if (strncmp(name, sonames[i], strlen(sonames[i])) == 0) return 1;
    return 0;
}

/* Open MPI cannot join a job over PMI-1, so several ranks would each run as a job of one. */
unsigned la_objopen(struct link_map *map, Lmid_t space, uintptr_t *cookie) {
    (void)cookie;
    if (space == LM_ID_BASE) make_room_for_storage(map);
    if (!is_open_mpi(basename(map->l_name))) return 0;
    dprintf(STDERR_FILENO, "sluice: this program has loaded Open MPI (%s), whose own ABI Sluice does not offer; "
                           "rebuild it with Sluice's mpicc, or against MPICH\n", map->l_name);
    const char *size = getenv("PMI_SIZE");
    if (size && atoi(size) > 1) _exit(1);
    return 0;
}
