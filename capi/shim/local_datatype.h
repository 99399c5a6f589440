/* Queries of datatypes, packing and local reductions that are done in C. local.h explains the names. */
#include "facts.h"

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

/* Packs or unpacks elements that have no gaps. Returns their bytes, or 0 if it has done nothing.
 * The core reports a fault in the copy as it would one of its own. */
static inline __attribute__((always_inline)) MPI_Count copy_packed(int number, bool packing, const void *data, MPI_Count count, MPI_Datatype type,
                                                                   const void *packed, MPI_Count size, MPI_Count position, MPI_Comm object) {
    const struct sluice_datatype_fact *of = datatype_fact(type);
    if (!of || !of->plain || !modest(count | of->size) || !is_buffer(data) || !is_buffer(packed) || (uint64_t)(size | position) >> 60 ||
        sluice_thread.place != IN_PROGRAM || !WITH_USABLE(object, count * of->size <= size - position))
        return 0;
    MPI_Count bytes = count * of->size;
    char *part = (char *)packed + position;
    sluice_thread.copying = number;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    memmove(packing ? part : (void *)data, packing ? data : part, (size_t)bytes);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    sluice_thread.copying = 0;
    return bytes;
}

#define ADVANCE(number, packing, data, count, type, packed, size, position, object) \
    ({ \
        MPI_Count moved = (position) ? copy_packed(number, packing, data, count, type, packed, size, *(position), object) : 0; \
        moved && (*(position) += moved, true); \
    })
#define PACK(number, data, count, type, packed, size, position, object) ADVANCE(number, true, data, count, type, packed, size, position, object)
#define quick_MPI_Pack(...) PACK(sluice_pack_number, __VA_ARGS__)
#define quick_MPI_Pack_c(...) PACK(sluice_pack_c_number, __VA_ARGS__)
#define UNPACK(number, packed, size, position, data, count, type, object) ADVANCE(number, false, data, count, type, packed, size, position, object)
#define quick_MPI_Unpack(...) UNPACK(sluice_unpack_number, __VA_ARGS__)
#define quick_MPI_Unpack_c(...) UNPACK(sluice_unpack_c_number, __VA_ARGS__)

/* Runs the program's own function. On a little-endian machine, the address of the count is that of an int too. */
static inline bool quick_MPI_Reduce_local_c(const void *in, void *inout, MPI_Count count, MPI_Datatype type, MPI_Op op) {
    const struct sluice_op_fact *own = op_fact(op);
    if (!own || !own->function || !is_buffer(in) || !is_buffer(inout) || in == inout || count <= 0 ||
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
#define quick_MPI_Op_commutative(object, out) WITH(op, object, STORE(out, (int)known->commutes))
