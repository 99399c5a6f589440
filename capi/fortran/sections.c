/* Array sections, as mpi_f08 passes them. MPI treats one as if its elements were contiguous. A message that
 * outlasts its call gets a datatype that describes the section, and anything else a contiguous copy. */
#include "layer.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_DIMENSIONS = 15 };

/* gfortran's own descriptor, which the blocking calls take. */
struct native_array {
    char *base;
    size_t offset, element;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span;
    struct { ptrdiff_t stride, lower, upper; } dim[];
};

/* gfortran's CFI_cdesc_t. The other calls are BIND(C) and take this, for otherwise the compiler would pass a
 * section such as a(:)%x in a temporary, which is gone when the call returns. */
struct interoperable_array {
    char *base;
    size_t element;
    int version;
    signed char rank, attribute;
    short type;
    struct { ptrdiff_t lower, extent, step; } dim[];
};

/* Runs of contiguous bytes, repeated along each dimension. With no dimensions, the array is contiguous. */
struct shape {
    char *base;
    ptrdiff_t run;
    int rank;
    struct { ptrdiff_t extent, step; } dim[MOST_DIMENSIONS];
};

struct section {
    struct section *next;
    MPI_Datatype datatype; /* null if there is a copy instead */
    bool written, active;
    struct shape shape;
    char *before; /* a second copy that the call does not get; null if it is entitled to write every byte */
    _Alignas(max_align_t) char copy[];
};

/* The bytes that a stride of 1 stands for. They exceed an element in a pointer to a component, as after p => a%x.
 * Before version 12, gfortran may pass an allocatable array with no span set. */
static ptrdiff_t span_of(const struct native_array *array) {
    return __GNUC__ >= 12 && array->span > (ptrdiff_t)array->element ? array->span : (ptrdiff_t)array->element;
}

/* gfortran 12 sets no span in an array that is allocated by assigning it the result of RESHAPE, MATMUL or their kin, and
 * yet computes the steps for BIND(C) from it. Such an array is contiguous, so steps that no array can have mean that. */
static bool is_possible(const char *base, ptrdiff_t element, ptrdiff_t extent, ptrdiff_t step) {
    enum { NEAR = 4096 };
    intptr_t last;
    if (step > -element && step < element) return false;
    if (__builtin_mul_overflow(extent - 1, step, &last)) return false;
    if (last > -NEAR && last < NEAR) return true;
    unsigned char resident;
    return mincore((void *)(((uintptr_t)base + (uintptr_t)last) & -(uintptr_t)getpagesize()), 1, &resident) == 0 || errno != ENOMEM;
}

static void read_shape(struct shape *shape, const void *descriptor, bool native) {
    const struct native_array *own = descriptor;
    const struct interoperable_array *standard = descriptor;
    shape->base = native ? own->base : standard->base;
    shape->run = (ptrdiff_t)(native ? own->element : standard->element);
    shape->rank = 0;
    for (int i = 0; i < (native ? own->rank : standard->rank); i++) {
        ptrdiff_t extent = native ? own->dim[i].upper - own->dim[i].lower + 1 : standard->dim[i].extent;
        ptrdiff_t step = native ? own->dim[i].stride * span_of(own) : standard->dim[i].step;
        if (extent <= 0 || shape->run == 0) { /* empty, or of assumed size */
            shape->rank = 0;
            return;
        }
        if (extent == 1) continue;
        if (!native && shape->rank == 0 && step != shape->run && !is_possible(shape->base, shape->run, extent, step)) return;
        if (shape->rank == 0 && step == shape->run) shape->run *= extent;
        else shape->dim[shape->rank].extent = extent, shape->dim[shape->rank++].step = step;
    }
}

static size_t bytes_of(const struct shape *shape) {
    size_t bytes = (size_t)shape->run;
    for (int i = 0; i < shape->rank; i++) bytes *= (size_t)shape->dim[i].extent;
    return bytes;
}

static inline void move_runs(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step, ptrdiff_t count, size_t run) {
    for (; count > 0; count--, to += to_step, from += from_step) memcpy(to, from, run);
}

/* Stores only the bytes that the call has changed, since the program or another request may own the rest. */
static void merge_run(char *to, const char *from, const char *before, ptrdiff_t run) {
    ptrdiff_t i = 0;
    for (; i + 4 <= run; i += 4) {
        if (memcmp(from + i, before + i, 4) == 0) continue;
        if (memcmp(to + i, before + i, 4) != 0) break; /* both have changed it: the word has two owners */
        memcpy(to + i, from + i, 4);
    }
    for (; i < run; i++)
        if (from[i] != before[i]) to[i] = from[i];
}

/* Copies the dimensions up to the given one, and returns where the contiguous side has got to. */
static char *move(const struct section *s, int dimension, char *array, char *copy, bool into_array) {
    const struct shape *shape = &s->shape;
    ptrdiff_t extent = shape->dim[dimension].extent, step = shape->dim[dimension].step, run = shape->run;
    if (dimension > 0) {
        for (ptrdiff_t i = 0; i < extent; i++) copy = move(s, dimension - 1, array + i * step, copy, into_array);
        return copy;
    }
    if (into_array && s->before) {
        for (ptrdiff_t i = 0; i < extent; i++, copy += run) merge_run(array + i * step, copy, s->before + (copy - s->copy), run);
        return copy;
    }
    char *to = into_array ? array : copy, *from = into_array ? copy : array;
    ptrdiff_t to_step = into_array ? step : run, from_step = into_array ? run : step;
    /* With a constant size, the compiler makes no call for each element. */
    if (run == 4) move_runs(to, to_step, from, from_step, extent, 4);
    else if (run == 8) move_runs(to, to_step, from, from_step, extent, 8);
    else move_runs(to, to_step, from, from_step, extent, (size_t)run);
    return copy + extent * run;
}

/* A buffer that is written is filled too, since the call may leave parts of it alone. */
static void fill(struct section *s) {
    move(s, s->shape.rank - 1, s->shape.base, s->copy, false);
    if (s->before) memcpy(s->before, s->copy, bytes_of(&s->shape));
    s->active = true;
}

static void empty(struct section *s) {
    if (s->active && s->written) move(s, s->shape.rank - 1, s->shape.base, s->copy, true);
    s->active = false;
}

enum { REQUEST_STARTING, REQUEST_FINISHED, REQUEST_RELEASED };

static int watch(struct section *first, intptr_t event) {
    for (struct section *s = first, *next; s; s = next) {
        next = s->next;
        if (event == REQUEST_STARTING && !s->active) fill(s);
        if (event == REQUEST_FINISHED) empty(s);
        /* MPI forbids freeing a collective that is active. One that is freed all the same may still use its copy. */
        if (event == REQUEST_RELEASED && !s->active) free(s);
    }
    return MPI_SUCCESS;
}

static struct section *add_section(struct sections *all, size_t bytes) {
    struct section *s = malloc(sizeof *s + bytes);
    if (!s) return all->refusal = MPI_ERR_NO_MEM, NULL;
    *s = (struct section){.next = all->first, .datatype = MPI_DATATYPE_NULL};
    return all->first = s;
}

/* Makes the error's code on first use. Threads that race there only make a spare one. */
static void *refuse(struct sections *all, int *known, int class, const char *text) {
    all->refusal = __atomic_load_n(known, __ATOMIC_ACQUIRE);
    if (all->refusal) return NULL;
    if (PMPI_Add_error_code(class, &all->refusal) || PMPI_Add_error_string(all->refusal, text)) all->refusal = class;
    __atomic_store_n(known, all->refusal, __ATOMIC_RELEASE);
    return NULL;
}

/* With whole, the call's buffer is known to be all of the section. */
static void *stage(struct sections *all, const struct shape *shape, bool written, bool whole) {
    static int not_contiguous;
    if (all->lifetime == UNTRACKED)
        return refuse(all, &not_contiguous, MPI_ERR_BUFFER, "invalid buffer: this call cannot use an array section that is not contiguous");
    bool merged = written && !whole;
    struct section *s = add_section(all, (merged ? 2 : 1) * bytes_of(shape));
    if (!s) return NULL;
    s->shape = *shape, s->written = written, s->before = merged ? s->copy + bytes_of(shape) : NULL;
    if (all->lifetime != PERSISTENT) fill(s);
    return s->copy;
}

void *plain_section(struct sections *all, const void *descriptor, bool written) {
    struct shape shape;
    read_shape(&shape, descriptor, all->lifetime == BLOCKING);
    return shape.rank == 0 ? c_buffer(shape.base) : stage(all, &shape, written, false);
}

/* Describes the first count items of a section in which a whole number of them, each of that size, fill a run.
 * They are so many whole slabs of the last dimension, then so many of the one before, down to single items. */
static int describe(const struct shape *shape, MPI_Count count, MPI_Datatype item, MPI_Count size, MPI_Datatype *whole) {
    MPI_Datatype slabs[MOST_DIMENSIONS + 1], pieces[MOST_DIMENSIONS + 1];
    MPI_Count items[MOST_DIMENSIONS + 1], lengths[MOST_DIMENSIONS + 1], places[MOST_DIMENSIONS + 1], place = 0;
    int made = 0, used = 0;
    items[0] = shape->run / size;
    int code = PMPI_Type_contiguous_c(items[0], item, &slabs[0]);
    for (; code == MPI_SUCCESS && ++made < shape->rank;) {
        items[made] = items[made - 1] * shape->dim[made - 1].extent;
        code = PMPI_Type_create_hvector_c(shape->dim[made - 1].extent, 1, shape->dim[made - 1].step, slabs[made - 1], &slabs[made]);
    }
    for (int i = shape->rank - 1; code == MPI_SUCCESS && i >= 0; i--) {
        MPI_Count repeats = count / items[i];
        if (repeats == 0) continue;
        code = PMPI_Type_create_hvector_c(repeats, 1, shape->dim[i].step, slabs[i], &pieces[used]);
        if (code == MPI_SUCCESS) lengths[used] = 1, places[used++] = place;
        place += repeats * shape->dim[i].step, count %= items[i];
    }
    pieces[used] = item, lengths[used] = count, places[used] = place;
    if (code == MPI_SUCCESS) code = PMPI_Type_create_struct_c(used + (count > 0), lengths, places, pieces, whole);
    if (code == MPI_SUCCESS) code = PMPI_Type_commit(whole);
    while (made > 0) PMPI_Type_free(&slabs[--made]);
    while (used > 0) PMPI_Type_free(&pieces[--used]);
    return code;
}

/* Describes items that span runs. Unlike describe, it takes time and memory for each piece of each of them. */
static int describe_piecewise(const struct shape *shape, MPI_Count count, MPI_Datatype item, MPI_Datatype *whole) {
    MPI_Aint extents[MOST_DIMENSIONS], steps[MOST_DIMENSIONS];
    for (int i = 0; i < shape->rank; i++) extents[i] = shape->dim[i].extent, steps[i] = shape->dim[i].step;
    int code = MPII_Type_in_section(count, item, shape->run, shape->rank, extents, steps, whole);
    return code == MPI_SUCCESS ? PMPI_Type_commit(whole) : code;
}

void *typed_section(struct sections *all, const void *descriptor, bool written, MPI_Count *count, MPI_Datatype *datatype) {
    static int too_short;
    struct shape shape;
    read_shape(&shape, descriptor, all->lifetime == BLOCKING);
    if (shape.rank == 0 || *count <= 0 || *datatype == MPI_DATATYPE_NULL) return c_buffer(shape.base);

    MPI_Count lower, extent, first, span, last, bytes = (MPI_Count)bytes_of(&shape);
    if (PMPI_Type_get_extent_c(*datatype, &lower, &extent) || PMPI_Type_get_true_extent_c(*datatype, &first, &span))
        return shape.base; /* the call refuses the datatype too */
    bool overflows = __builtin_mul_overflow(*count - 1, extent, &last);
    if (overflows || first + (last < 0 ? last : 0) < 0 || (last > 0 ? last : 0) > bytes - first - span)
        return refuse(all, &too_short, MPI_ERR_COUNT, "invalid count: the count and the datatype reach outside the array section");

    if (all->lifetime == BLOCKING) {
        MPI_Count size = 0;
        PMPI_Type_size_c(*datatype, &size);
        return stage(all, &shape, written, bytes % *count == 0 && size == bytes / *count);
    }
    struct section *s = add_section(all, 0);
    if (!s) return NULL;
    bool within_runs = extent > 0 && shape.run % extent == 0 && first + span <= extent;
    int code = within_runs ? describe(&shape, *count, *datatype, extent, &s->datatype) : describe_piecewise(&shape, *count, *datatype, &s->datatype);
    if (code != MPI_SUCCESS) return all->refusal = code, NULL;
    *count = 1, *datatype = s->datatype;
    return shape.base;
}

int end_sections(struct sections *all, int code, const MPI_Request *request) {
    bool lasting = request && code == MPI_SUCCESS;
    for (struct section **link = &all->first, *s; (s = *link);) {
        if (s->datatype != MPI_DATATYPE_NULL) {
            PMPI_Type_free(&s->datatype);
        } else if (lasting) {
            link = &s->next;
            continue;
        }
        empty(s);
        *link = s->next;
        free(s);
    }
    return all->first ? MPII_Request_watch(*request, watch, all->first) : code;
}

void mpi_sizeof_f08_(const struct native_array *x, int *size, int *ierror) {
    *size = (int)x->element;
    if (ierror) *ierror = MPI_SUCCESS;
}
ALIAS(mpi_sizeof_f08__, mpi_sizeof_f08_);
