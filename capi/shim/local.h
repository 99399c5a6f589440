/* Calls that are answered in C. A local_ function is the whole call. A quick_ function returns false when it
 * cannot answer, and the core then does, or says what was wrong. */
#include "facts.h"
#include "local_attribute.h"
#include "local_comm.h"
#include "local_datatype.h"

#include <malloc.h>
#include <stdlib.h>
#include <time.h>

static inline double seconds(struct timespec t) { return (double)t.tv_sec + (double)t.tv_nsec * 1e-9; }

static double local_MPI_Wtime(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return seconds(t);
}

static double local_MPI_Wtick(void) {
    static _Atomic double known;
    double tick = known;
    struct timespec t;
    if (tick == 0 && clock_getres(CLOCK_MONOTONIC, &t) == 0) known = tick = seconds(t);
    return tick;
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
#define quick_MPI_Query_thread(level) (LOAD(sluice_shared.running) && STORE(level, LOAD(sluice_shared.thread_level)))
#define quick_MPI_Get_version(major, minor) (STORE(major, MPI_VERSION) && STORE(minor, MPI_SUBVERSION))
#define quick_MPI_Get_address(location, address) STORE(address, (MPI_Aint)(location))
#define quick_MPI_Address quick_MPI_Get_address

/* Memory is aligned to a cache line, as in the core's AllocMem. glibc has no fast path for that, so the last small block
 * that was freed of each number of lines waits here. */
enum { LINE = 64, SPARE_BLOCKS = 32 };
static void *spare_blocks[SPARE_BLOCKS];

static inline bool quick_MPI_Alloc_mem(MPI_Aint size, MPI_Info info, void *out) {
    if (info != MPI_INFO_NULL || size <= 0 || !out) return false;
    size_t lines = ((size_t)size + LINE - 1) / LINE;
    void *block = lines < SPARE_BLOCKS ? __atomic_exchange_n(&spare_blocks[lines], NULL, __ATOMIC_ACQUIRE) : NULL;
    return (block || posix_memalign(&block, LINE, lines * LINE) == 0) && memcpy(out, &block, sizeof block);
}

static int local_MPI_Free_mem(void *block) {
    size_t lines = malloc_usable_size(block) / LINE;
    if (0 < lines && lines < SPARE_BLOCKS) block = __atomic_exchange_n(&spare_blocks[lines], block, __ATOMIC_ACQ_REL);
    return free(block), MPI_SUCCESS;
}

#ifdef MPI_ABI_VERSION
#define quick_MPI_Abi_get_version(major, minor) (STORE(major, MPI_ABI_VERSION) && STORE(minor, MPI_ABI_SUBVERSION))
#define LIBRARY_VERSION "Sluice, with the standard ABI of MPI 5.0\n"
#define COUNT_WORDS(status) ((unsigned *)(status)->MPI_internal)
#else
#define quick_MPI_Abi_get_version(major, minor) (STORE(major, -1) && STORE(minor, -1))
/* Some libraries refuse to start unless they find the second line, with the version that they were built for. */
#define LIBRARY_VERSION "Sluice, with the ABI of\nMPICH Version:      " MPICH_VERSION "\n"
#define COUNT_WORDS(status) ((unsigned *)(status))
#endif

#define quick_MPI_Get_library_version(version, length) \
    ((version) && strcpy(version, LIBRARY_VERSION) && STORE(length, sizeof LIBRARY_VERSION - 1))

/* Neither null nor the marker for "ignore", in either ABI. */
static inline bool real(const void *status) { return (uintptr_t)status > 1; }

/* How many units of a size a status has received. */
static inline bool count_units(const MPI_Status *status, MPI_Count size, MPI_Count *count) {
    if (!real(status) || size == 0) return false;
    MPI_Count bytes = (MPI_Count)(COUNT_WORDS(status)[1] >> 1) << 32 | COUNT_WORDS(status)[0];
    return STORE(count, bytes % size ? MPI_UNDEFINED : bytes / size);
}

static inline bool quick_MPI_Get_count_c(const MPI_Status *status, MPI_Datatype datatype, MPI_Count *count) {
    MPI_Count size;
    return quick_MPI_Type_size_c(datatype, &size) && count_units(status, size, count);
}

#define quick_MPI_Get_count(status, type, out) NARROWED(quick_MPI_Get_count_c, out, status, type)
#define quick_MPI_Get_elements_c(status, type, out) WITH(datatype, type, count_units(status, known->element, out))
#define quick_MPI_Get_elements_x quick_MPI_Get_elements_c
#define quick_MPI_Get_elements(status, type, out) NARROWED(quick_MPI_Get_elements_c, out, status, type)

static inline bool set_bytes(MPI_Status *status, MPI_Count bytes) {
    COUNT_WORDS(status)[0] = (unsigned)bytes;
    COUNT_WORDS(status)[1] = (unsigned)(bytes >> 32) << 1 | (COUNT_WORDS(status)[1] & 1);
    return true;
}

#define quick_MPI_Status_set_elements(status, type, count) \
    (real(status) && modest(count) && WITH(datatype, type, known->element && set_bytes(status, (MPI_Count)(count) * known->element)))
#define quick_MPI_Status_set_elements_c quick_MPI_Status_set_elements
#define quick_MPI_Status_set_elements_x quick_MPI_Status_set_elements
#define quick_MPI_Status_set_cancelled(status, flag) \
    (real(status) && (COUNT_WORDS(status)[1] = (COUNT_WORDS(status)[1] & ~1u) | ((flag) != 0), true))
#define quick_MPI_Test_cancelled(status, flag) (real(status) && STORE(flag, COUNT_WORDS(status)[1] & 1))
#define quick_MPI_Status_get_source(status, out) (real(status) && STORE(out, (status)->MPI_SOURCE))
#define quick_MPI_Status_get_tag(status, out) (real(status) && STORE(out, (status)->MPI_TAG))
#define quick_MPI_Status_get_error(status, out) (real(status) && STORE(out, (status)->MPI_ERROR))
#define quick_MPI_Status_set_source(status, value) (real(status) && ((status)->MPI_SOURCE = (value), true))
#define quick_MPI_Status_set_tag(status, value) (real(status) && ((status)->MPI_TAG = (value), true))
#define quick_MPI_Status_set_error(status, value) (real(status) && ((status)->MPI_ERROR = (value), true))

/* A status has one layout in all three languages. */
static inline bool copy_status(const void *from, void *to) {
    MPI_Status copy; /* the two may be one */
    return real(from) && real(to) && memcpy(to, memcpy(&copy, from, sizeof copy), sizeof copy);
}

#define quick_MPI_Status_c2f copy_status
#define quick_MPI_Status_f2c copy_status
#define quick_MPI_Status_c2f08 copy_status
#define quick_MPI_Status_f082c copy_status
#define quick_MPI_Status_f2f08 copy_status
#define quick_MPI_Status_f082f copy_status
