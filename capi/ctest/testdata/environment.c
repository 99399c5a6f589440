/* ranks: 2. Enquiries, info objects, memory, handles as integers, and a tool on the profiling interface. */
#include "check.h"

#include <malloc.h>
#include <stdint.h>

static int barriers;

int MPI_Barrier(MPI_Comm comm) { return barriers++, PMPI_Barrier(comm); }

static void info_before_init(void) {
    char value[8], key[MPI_MAX_INFO_KEY + 1];
    int length = 4, flag, keys;
    MPI_Info info, copy;
    MPI_Info_create(&info);
    MPI_Info_set(info, "b", "1"), MPI_Info_set(info, "a", "2"), MPI_Info_set(info, "b", "longer");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "b");
    MPI_Info_get_string(copy, "b", &length, value, &flag);
    CHECK(flag && length == 7 && !strcmp(value, "lon"));
    MPI_Info_get(copy, "b", 4, value, &flag);
    CHECK(flag && !strcmp(value, "long"));
    MPI_Info_get_nthkey(copy, 0, key);
    MPI_Info_get_nkeys(info, &keys);
    MPI_Info_get_valuelen(info, "b", &length, &flag);
    CHECK(!strcmp(key, "b") && keys == 1 && !flag && length == 7);
    MPI_Info_free(&info), MPI_Info_free(&copy);
    CHECK(info == MPI_INFO_NULL);
}

/* Rank 1 joins in only after rank 0 has set the handler. */
static void handler_before_idup_completes(void) {
    MPI_Comm comm;
    MPI_Request request;
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_idup(MPI_COMM_WORLD, &comm, &request);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(class_of(MPI_Send(NULL, 0, MPI_INT, 2, 0, comm)) == MPI_ERR_RANK);
    MPI_Comm_free(&comm);
}

int main(void) {
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int flag, length;
    MPI_Info info;
    void *memory;
    MPI_Get_library_version(text, &length);
    MPI_Initialized(&flag);
    CHECK(!strncmp(text, "Sluice", 6) && length == (int)strlen(text) && !flag);
    info_before_init();
    start();
    MPI_Initialized(&flag);
    CHECK(flag && MPI_Wtick() > 0 && MPI_Wtime() > 0);
    MPI_Info_get(MPI_INFO_ENV, "maxprocs", 9, text, &flag);
    CHECK(flag && !strcmp(text, "2"));

    MPI_Info_create(&info);
    CHECK(MPI_Info_fromint(MPI_Info_toint(info)) == info && MPI_Comm_fromint(MPI_Comm_toint(MPI_COMM_SELF)) == MPI_COMM_SELF);
    FAILS(MPI_Info_delete(info, "absent"), MPI_ERR_INFO_NOKEY);
    FAILS(MPI_Info_set(info, "", "value"), MPI_ERR_INFO_KEY);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536");
    MPI_Alloc_mem(100, info, &memory);
    CHECK(memory && (uintptr_t)memory % 65536 == 0);
    MPI_Free_mem(memory);
    for (int bytes = 0; bytes < 5000; bytes += 29) {
        void *other;
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &memory), MPI_Alloc_mem(bytes, MPI_INFO_NULL, &other);
        CHECK(memory != other && (uintptr_t)memory % 64 == 0 && malloc_usable_size(memory) >= (size_t)bytes);
        MPI_Free_mem(memory), MPI_Free_mem(other);
    }
    FAILS(MPI_Alloc_mem((MPI_Aint)1 << 60, MPI_INFO_NULL, &memory), MPI_ERR_NO_MEM);
    MPI_Info stale = info;
    MPI_Info_free(&info);
    MPI_Info_create(&info);
    FAILS(MPI_Info_set(stale, "key", "value"), MPI_ERR_INFO);

    handler_before_idup_completes();
    MPI_Barrier(MPI_COMM_WORLD);
    finish();
    MPI_Finalized(&flag);
    CHECK(flag && barriers == 1);
    return 0;
}
