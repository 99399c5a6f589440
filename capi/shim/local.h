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

/* Finds an object's place as the core's Handle.slot does. */
static inline uint32_t slot_of(uint32_t handle) {
    return handle >> 30 == 3 ? SLUICE_PREDEFINED + (handle & SLUICE_INDEX_MASK) : (handle ^ (handle >> 24 & 0x80)) & 0xff;
}

#define WORD(handle) ((uint32_t)(intptr_t)(handle))

/* Defines a function that gives the facts of an object, or NULL. */
#define FINDER(kind, type) \
    static inline const struct sluice_##kind##_fact *kind##_fact(type object) { \
        uint32_t handle = WORD(object), slot = slot_of(handle); \
        return handle && slot < SLUICE_FACTS && LOAD(sluice_shared.kind##s[slot].handle) == handle ? &sluice_shared.kind##s[slot].of : NULL; \
    }
FINDER(comm, MPI_Comm)
FINDER(datatype, MPI_Datatype)
FINDER(group, MPI_Group)
FINDER(op, MPI_Op)

/* Evaluates the answer with the object's facts as "known", if MPI is running and there are any. */
#define WITH(kind, object, answer) \
    ({ \
        const struct sluice_##kind##_fact *known = kind##_fact(object); \
        known && LOAD(sluice_shared.running) && (answer); \
    })
#define WITH_USABLE(object, answer) WITH(comm, object, known->usable && (answer))

#define quick_MPI_Comm_rank(object, out) WITH(comm, object, STORE(out, known->rank))
#define quick_MPI_Comm_size(object, out) WITH(comm, object, STORE(out, known->size))
#define quick_MPI_Comm_test_inter(object, out) WITH_USABLE(object, STORE(out, known->remote_size > 0))
#define quick_MPI_Comm_remote_size(object, out) WITH_USABLE(object, known->remote_size > 0 && STORE(out, known->remote_size))
#define quick_MPI_Topo_test(object, out) WITH_USABLE(object, STORE(out, known->topology))
#define quick_MPI_Cartdim_get(object, out) WITH_USABLE(object, known->topology == MPI_CART && STORE(out, known->first))
#define quick_MPI_Graphdims_get(object, nodes, edges) \
    WITH_USABLE(object, known->topology == MPI_GRAPH && STORE(nodes, known->first) && STORE(edges, known->second))
#define quick_MPI_Dist_graph_neighbors_count(object, in, out, flag) \
    WITH_USABLE(object, known->topology == MPI_DIST_GRAPH && STORE(in, known->first) && STORE(out, known->second) && STORE(flag, known->weighted))
#define quick_MPI_Group_rank(object, out) WITH(group, object, STORE(out, known->rank))
#define quick_MPI_Group_size(object, out) WITH(group, object, STORE(out, known->size))
#define quick_MPI_Op_commutative(object, out) WITH(op, object, STORE(out, (int)known->commutes))

/* Reads a copy that the core has left on a board. The name is that of the core's attributeName. */
static inline bool copy_attribute(const sluice_board board, uint32_t owner, int keyval, void *value, int *flag) {
    uint64_t name = (uint64_t)owner << 32 | (uint32_t)keyval;
    const struct sluice_attribute *place = &board[name * 0x9e3779b97f4a7c15 >> (64 - SLUICE_BOARD_BITS)];
    uint32_t version = LOAD(place->version);
    if (LOAD(place->name) != name || !name || !value || !flag || !LOAD(sluice_shared.running)) return false;
    uint64_t found = LOAD(place->value);
    if (version % 2 || LOAD(place->version) != version) return false;
    memcpy(value, &found, sizeof found);
    return *flag = 1, true;
}

static inline bool quick_MPI_Comm_get_attr(MPI_Comm object, int keyval, void *value, int *flag) {
    if ((uint32_t)keyval >> 30 == 3) return copy_attribute(sluice_shared.comm_attributes, WORD(object), keyval, value, flag);
    return WITH_USABLE(object, copy_attribute(sluice_shared.comm_attributes, 0, keyval, value, flag));
}

#define quick_MPI_Attr_get quick_MPI_Comm_get_attr
#define quick_MPI_Type_get_attr(object, ...) copy_attribute(sluice_shared.datatype_attributes, WORD(object), __VA_ARGS__)
#define quick_MPI_Win_get_attr(object, ...) copy_attribute(sluice_shared.win_attributes, WORD(object), __VA_ARGS__)

static inline int narrow(MPI_Count count) { return count > INT_MAX ? MPI_UNDEFINED : (int)count; }

/* The int form of a call whose last argument takes a count. */
#define NARROWED(call, out, ...) \
    ({ \
        MPI_Count large; \
        call(__VA_ARGS__, &large) && STORE(out, narrow(large)); \
    })

static inline bool quick_MPI_Type_size_c(MPI_Datatype datatype, MPI_Count *size) {
    const struct sluice_datatype_fact *known = datatype_fact(datatype);
    return known && STORE(size, known->size);
}

#define quick_MPI_Type_size(object, out) NARROWED(quick_MPI_Type_size_c, out, object)
#define quick_MPI_Type_size_x(object, out) WITH(datatype, object, STORE(out, known->size))
#define quick_MPI_Type_get_extent(object, lb, span) WITH(datatype, object, STORE(lb, known->lower) && STORE(span, known->extent))
#define quick_MPI_Type_get_extent_c quick_MPI_Type_get_extent
#define quick_MPI_Type_get_extent_x quick_MPI_Type_get_extent
#define quick_MPI_Type_get_true_extent(object, lb, span) \
    WITH(datatype, object, STORE(lb, known->true_lower) && STORE(span, known->true_extent))
#define quick_MPI_Type_get_true_extent_c quick_MPI_Type_get_true_extent
#define quick_MPI_Type_get_true_extent_x quick_MPI_Type_get_true_extent
#define quick_MPI_Type_extent(object, out) WITH(datatype, object, STORE(out, known->extent))
#define quick_MPI_Type_lb(object, out) WITH(datatype, object, STORE(out, known->lower))
#define quick_MPI_Type_ub(object, out) WITH(datatype, object, STORE(out, known->lower + known->extent))
#define quick_MPI_Type_get_envelope(object, i, a, d, kind) \
    WITH(datatype, object, \
         known->counts == 0 && STORE(i, narrow(known->integers)) && STORE(a, narrow(known->addresses)) && STORE(d, narrow(known->olds)) && \
             STORE(kind, (int)known->combiner))
#define quick_MPI_Type_get_envelope_c(object, i, a, c, d, kind) \
    WITH(datatype, object, \
         STORE(i, known->integers) && STORE(a, known->addresses) && STORE(c, known->counts) && STORE(d, known->olds) && \
             STORE(kind, (int)known->combiner))

/* The product of two such numbers is within every limit. */
static inline bool modest(int64_t n) { return (uint64_t)n < 1 << 30; }

static inline bool quick_MPI_Pack_size_c(MPI_Count count, MPI_Datatype type, MPI_Comm object, MPI_Count *size) {
    return WITH_USABLE(object, true) && WITH(datatype, type, modest(count | known->size | known->extent) && STORE(size, count * known->size));
}

#define quick_MPI_Pack_size(count, type, object, out) NARROWED(quick_MPI_Pack_size_c, out, count, type, object)

/* Runs the program's own function. On a little-endian machine, the address of the count is that of an int too. */
static inline bool quick_MPI_Reduce_local_c(const void *in, void *inout, MPI_Count count, MPI_Datatype type, MPI_Op op) {
    enum { FIRST_PAGE = 4096 }; /* both ABIs' markers lie below its end */
    const struct sluice_op_fact *own = op_fact(op);
    if (!own || !own->function || (intptr_t)in < FIRST_PAGE || (intptr_t)inout < FIRST_PAGE || in == inout || count <= 0 ||
        !WITH(datatype, type, known->plain && known->size > 0 && modest(count | known->size)))
        return false;
    struct {
        MPI_Count count;
        MPI_Datatype type;
    } passed = {count, type};
    ((MPI_User_function_c *)own->function)((void *)in, inout, &passed.count, &passed.type);
    return true;
}

#define quick_MPI_Reduce_local quick_MPI_Reduce_local_c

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
