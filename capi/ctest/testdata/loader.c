/* Reaches MPI as Python does: loader LIBRARY ARGUMENT calls the library's function run. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!library) return puts(dlerror()), 1;
    return ((int (*)(const char *))dlsym(library, "run"))(argv[argc - 1]);
}
