/* ranks: 16
 * Every rank talks to more peers over TCP than its soft limit on open files allows. */
#include "check.h"

#include <sys/resource.h>

enum { SOFT_LIMIT = 24, OWN_FILES = 4 };

int main(void) {
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = SOFT_LIMIT;
    setrlimit(RLIMIT_NOFILE, &files);
    setenv("SLUICE_TRANSPORTS", "tcp", 1);
    start();
    for (int distance = 1; distance < size; distance++) {
        int from = (rank + size - distance) % size, got;
        MPI_Sendrecv(&rank, 1, MPI_INT, (rank + distance) % size, 0, &got, 1, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(got == from);
    }
    for (int i = 0; i < OWN_FILES; i++) CHECK(fopen("/dev/null", "r"));
    return finish();
}
