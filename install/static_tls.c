/* Part of the loader's auditor. With an auditor, glibc sizes static thread-local storage before it has seen the
 * program's libraries, and refuses those that exceed the reserve which a tunable sets. So when the libraries outgrow
 * it, the program is executed again with a larger one. None of its code has run by then. */
#define _GNU_SOURCE
#include "audit.h"

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define TUNABLE "glibc.rtld.optional_static_tls="

#ifdef __x86_64__
#define STATIC_TLS_RELOCATION R_X86_64_TPOFF64
#else
#define STATIC_TLS_RELOCATION R_AARCH64_TLS_TPREL
#endif

enum { GLIBC_RESERVE = 512, SPARE_BYTES = 8192 };

static char **arguments;
static bool started;

__attribute__((constructor)) static void note_arguments(int count, char **values) { (void)count, arguments = values; }

void la_activity(uintptr_t *cookie, unsigned flag) { (void)cookie, started = started || flag == LA_ACT_CONSISTENT; }

static uintptr_t dynamic_entry(const struct link_map *map, int tag) {
    for (const Elf64_Dyn *entry = map->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

/* An executable that names a library's variable forces that library's storage to be static, and no flag says so. */
static bool uses_storage_of_libraries(const struct link_map *program) {
    uintptr_t table = dynamic_entry(program, DT_RELA);
    const Elf64_Rela *relocations = (const Elf64_Rela *)(table < program->l_addr ? table + program->l_addr : table);
    for (size_t i = dynamic_entry(program, DT_RELASZ) / sizeof *relocations; i > dynamic_entry(program, DT_RELACOUNT); i--)
        if (ELF64_R_TYPE(relocations[i - 1].r_info) == STATIC_TLS_RELOCATION) return true;
    return false;
}

static size_t storage_of(const char *path) {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    size_t bytes = 0;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    if (read(file, &header, sizeof header) == sizeof header)
        for (int i = 0; i < header.e_phnum && pread(file, &segment, sizeof segment, header.e_phoff + i * sizeof segment) == sizeof segment; i++)
            if (segment.p_type == PT_TLS) bytes = segment.p_memsz + segment.p_align;
    close(file);
    return bytes;
}

/* The last value counts. */
static size_t reserve_in(const char *tunables) {
    size_t reserve = GLIBC_RESERVE;
    while ((tunables = strstr(tunables, TUNABLE))) reserve = strtoull(tunables += strlen(TUNABLE), NULL, 0);
    return reserve;
}

/* Not if the loader itself was the command, if it drops tunables, or if Valgrind would lose the process. */
static bool may_execute_again(void) {
    const char *preloaded = getenv("LD_PRELOAD");
    return arguments && getauxval(AT_BASE) && !getauxval(AT_SECURE) && !(preloaded && strstr(preloaded, "vgpreload"));
}

void make_room_for_storage(const struct link_map *map) {
    static bool all_are_static;
    static size_t needed;
    if (started) return;
    if (!*map->l_name) all_are_static = uses_storage_of_libraries(map);
    else if (all_are_static || dynamic_entry(map, DT_FLAGS) & DF_STATIC_TLS) needed += storage_of(map->l_name);

    const char *tunables = getenv("GLIBC_TUNABLES") ?: "";
    if (needed <= reserve_in(tunables) || !may_execute_again()) return;
    char program[PATH_MAX] = {0}, *raised;
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0) return;
    if (asprintf(&raised, "GLIBC_TUNABLES=%s%s" TUNABLE "%zu", tunables, *tunables ? ":" : "", needed + SPARE_BYTES) < 0) return;
    if (putenv(raised) == 0) execv(program, arguments);
}
