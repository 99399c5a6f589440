/* Calls that are answered in C. A local_ function is the whole call. A quick_ function returns false when it
 * cannot answer, and the core then does, or says what was wrong. */
#include "shim.h"

#include <limits.h>
#include <string.h>
#include <time.h>

#define STORE(pointer, value) ((pointer) ? (*(pointer) = (value), true) : false)

static inline double seconds(struct timespec t) { return (double)t.tv_sec + (double)t.tv_nsec * 1e-9; }

static double local_MPI_Wtime(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return seconds(t);
}

static double local_MPI_Wtick(void) {
    struct timespec t;
    clock_getres(CLOCK_MONOTONIC, &t);
    return seconds(t);
}

static int local_MPI_Pcontrol(int level) { return (void)level, MPI_SUCCESS; }
static MPI_Aint local_MPI_Aint_add(MPI_Aint base, MPI_Aint disp) { return (MPI_Aint)((uintptr_t)base + (uintptr_t)disp); }
static MPI_Aint local_MPI_Aint_diff(MPI_Aint left, MPI_Aint right) { return (MPI_Aint)((uintptr_t)left - (uintptr_t)right); }
#define local_MPIX_Query_cuda_support() 0
#define local_MPIX_Query_hip_support() 0
#define local_MPIX_Query_ze_support() 0

#define quick_MPI_Abort(comm, code) (sluice_abort(code), false)
#define quick_MPI_Initialized(flag) STORE(flag, LOAD(sluice_shared.initialized))
#define quick_MPI_Finalized(flag) STORE(flag, LOAD(sluice_shared.finalized))
#define quick_MPI_Is_thread_main(flag) (LOAD(sluice_shared.running) && STORE(flag, sluice_on_main_thread))
#define quick_MPI_Get_version(major, minor) (STORE(major, MPI_VERSION) && STORE(minor, MPI_SUBVERSION))
#define quick_MPI_Get_address(location, address) STORE(address, (MPI_Aint)(location))
#define quick_MPI_Address quick_MPI_Get_address

#ifdef MPI_ABI_VERSION
#define quick_MPI_Abi_get_version(major, minor) (STORE(major, MPI_ABI_VERSION) && STORE(minor, MPI_ABI_SUBVERSION))
#define LIBRARY_VERSION "Sluice, with the standard ABI of MPI 5.0\n"
#define COUNT_WORDS(status) ((const unsigned *)(status)->MPI_internal)
#else
#define quick_MPI_Abi_get_version(major, minor) (STORE(major, -1) && STORE(minor, -1))
/* Some libraries refuse to start unless they find the second line, with the version that they were built for. */
#define LIBRARY_VERSION "Sluice, with the ABI of\nMPICH Version:      " MPICH_VERSION "\n"
#define COUNT_WORDS(status) ((const unsigned *)(status))
#endif

#define quick_MPI_Get_library_version(version, length) \
    ((version) && strcpy(version, LIBRARY_VERSION) && STORE(length, sizeof LIBRARY_VERSION - 1))

/* Finds an object's place as the core's Handle.slot does. */
static inline const struct sluice_fact *fact(const struct sluice_fact *facts, uint32_t handle) {
    uint32_t slot = handle >> 30 == 3 ? SLUICE_PREDEFINED + (handle & SLUICE_INDEX_MASK) : (handle ^ (handle >> 24 & 0x80)) & 0xff;
    return handle && slot < SLUICE_FACTS && LOAD(facts[slot].handle) == handle ? &facts[slot] : NULL;
}

static inline const struct sluice_fact *comm_fact(MPI_Comm comm) {
    return LOAD(sluice_shared.running) ? fact(sluice_shared.comms, (uint32_t)(intptr_t)comm) : NULL;
}

static bool quick_MPI_Comm_rank(MPI_Comm comm, int *rank) {
    const struct sluice_fact *known = comm_fact(comm);
    return known && STORE(rank, known->rank);
}

static bool quick_MPI_Comm_size(MPI_Comm comm, int *size) {
    const struct sluice_fact *known = comm_fact(comm);
    return known && STORE(size, (int)known->size);
}

static inline bool quick_MPI_Type_size_c(MPI_Datatype datatype, MPI_Count *size) {
    const struct sluice_fact *known = fact(sluice_shared.datatypes, (uint32_t)(intptr_t)datatype);
    return known && STORE(size, known->size);
}

static inline int narrow(MPI_Count count) { return count > INT_MAX ? MPI_UNDEFINED : (int)count; }

static bool quick_MPI_Type_size(MPI_Datatype datatype, int *size) {
    MPI_Count large;
    return quick_MPI_Type_size_c(datatype, &large) && STORE(size, narrow(large));
}

/* Neither null nor the marker for "ignore", in either ABI. */
static inline bool real(const void *status) { return (uintptr_t)status > 1; }

static inline bool quick_MPI_Get_count_c(const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count) {
    MPI_Count size;
    if (!real(status) || !quick_MPI_Type_size_c(datatype, &size) || size == 0) return false;
    MPI_Count bytes = (MPI_Count)(COUNT_WORDS(status)[1] >> 1) << 32 | COUNT_WORDS(status)[0];
    return STORE(count, bytes % size ? MPI_UNDEFINED : bytes / size);
}

static bool quick_MPI_Get_count(const MPI_Status *status, MPI_Datatype datatype, int *count) {
    MPI_Count large;
    return quick_MPI_Get_count_c(status, datatype, &large) && STORE(count, narrow(large));
}

#define quick_MPI_Test_cancelled(status, flag) (real(status) && STORE(flag, COUNT_WORDS(status)[1] & 1))
#define quick_MPI_Status_get_source(status, out) (real(status) && STORE(out, (status)->MPI_SOURCE))
#define quick_MPI_Status_get_tag(status, out) (real(status) && STORE(out, (status)->MPI_TAG))
#define quick_MPI_Status_get_error(status, out) (real(status) && STORE(out, (status)->MPI_ERROR))
#define quick_MPI_Status_set_source(status, value) (real(status) && ((status)->MPI_SOURCE = (value), true))
#define quick_MPI_Status_set_tag(status, value) (real(status) && ((status)->MPI_TAG = (value), true))
#define quick_MPI_Status_set_error(status, value) (real(status) && ((status)->MPI_ERROR = (value), true))

/* A status has one layout in all three languages. */
static bool copy_status(const void *from, void *to) { return real(from) && real(to) && memmove(to, from, sizeof(MPI_Status)); }
#define quick_MPI_Status_c2f copy_status
#define quick_MPI_Status_f2c copy_status
#define quick_MPI_Status_c2f08 copy_status
#define quick_MPI_Status_f082c copy_status
#define quick_MPI_Status_f2f08 copy_status
#define quick_MPI_Status_f082f copy_status
