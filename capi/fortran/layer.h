/* What the generated Fortran entry points share. They sit on the MPICH ABI, in which a handle, a status and
 * gfortran's LOGICAL are the same in both languages, so most arguments pass through untouched. */
#ifndef SLUICE_FORTRAN_LAYER_H
#define SLUICE_FORTRAN_LAYER_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

/* Gives an entry point another name, which a profiling library may take over. */
#define ALIAS(name, target) extern __typeof__(target) name __attribute__((weak, alias(#target)))

/* The markers, which the modules define. A program that names one may have its own copy, to which the loader
 * points this library too. The names and layouts are MPICH's, so a program may mix code built against each. */
struct markers { int bottom, in_place; MPI_Status status_ignore; };
struct array_markers { MPI_Status statuses_ignore; int errcodes_ignore; };
extern struct markers mpipriv1_;
extern struct array_markers mpipriv2_;
extern int mpifcmb5_, mpifcmb9_, mpifcmba_; /* MPI_UNWEIGHTED, MPI_WEIGHTS_EMPTY, MPI_BUFFER_AUTOMATIC */
extern int MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE;
extern MPI_Status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

/* The shim's functions for other languages. */
enum { ADDRESS_ATTRIBUTE = 1, INTEGER_ATTRIBUTE = 3 };
int MPII_Comm_set_attr(MPI_Comm, int, void *, int), MPII_Comm_get_attr(MPI_Comm, int, void *, int *, int);
int MPII_Type_set_attr(MPI_Datatype, int, void *, int), MPII_Type_get_attr(MPI_Datatype, int, void *, int *, int);
int MPII_Win_set_attr(MPI_Win, int, void *, int), MPII_Win_get_attr(MPI_Win, int, void *, int *, int);
int MPII_Keyval_set_proxy(int keyval, void *copy_proxy, void *delete_proxy);
int MPII_Grequest_set_lang_f77(MPI_Request request);
int MPII_Request_watch(MPI_Request request, void *function, void *state);
int MPII_Type_in_section(MPI_Count count, MPI_Datatype, MPI_Aint run, int ndims, const MPI_Aint extents[], const MPI_Aint steps[], MPI_Datatype *);

#pragma GCC visibility push(hidden)

/* These turn Fortran's markers into C's. */
void *c_buffer(const void *buffer);
MPI_Status *c_status(MPI_Status *status);
int *c_weights(int *weights);

/* Returns a copy to free, without the blanks that pad the text; null if memory has run out. */
char *c_string(const char *text, size_t length, bool trim_front);
void fortran_string(char *to, size_t length, const char *text);

/* No call returns a longer string. */
#define LONGEST_STRING MPI_MAX_LIBRARY_VERSION_STRING

/* C's sizes of strings count the terminator, apart from 0, which asks for the size alone. */
static inline int c_capacity(int length) { return length <= 0 ? length : length < LONGEST_STRING ? length + 1 : LONGEST_STRING; }

/* Returns a copy to free; null if memory has run out. */
MPI_Aint *c_addresses(const int *integers, int count);

void count_from_one(int *indices, int count);

/* These make a key's or a representation's callbacks subroutines. */
int adopt_keyval(int keyval);
int register_datarep(const char *name, void *read, void *write, void *extent, MPI_Aint state, bool large);

/* The buffers of one mpi_f08 call that are not contiguous. */
struct sections {
    enum { BLOCKING, NONBLOCKING, PERSISTENT, UNTRACKED } lifetime; /* the last has no request that ends its access */
    int refusal;                                                    /* an error code; the call must not run */
    struct section *first;
};

/* Both return the address to give to C. The first may replace the count and the datatype. */
void *typed_section(struct sections *all, const void *descriptor, bool written, MPI_Count *count, MPI_Datatype *datatype);
void *plain_section(struct sections *all, const void *descriptor, bool written);

/* Follows the call, with its code. The request is null if it has none. */
int end_sections(struct sections *all, int code, const MPI_Request *request);

/* Either kind of descriptor starts with the address of the first element. */
static inline void *first_element(const void *descriptor) { return c_buffer(*(void *const *)descriptor); }

#pragma GCC visibility pop

#endif
