/* Objects other than requests. */
#include "growth.h"

KIND(communicators) {
    MPI_Comm *comms = objects;
    EACH(i) MPI_Comm_dup(WORLD, comms + i);
    IN_ORDER(i) MPI_Comm_free(comms + i);
}

KIND(communicators_used) {
    MPI_Comm *comms = objects;
    EACH(i) MPI_Comm_split(WORLD, 0, me, comms + i);
    if (me == SENDER) EACH(i) MPI_Isend(values + i, 1, MPI_INT, RECEIVER, 0, comms[i], requests + i);
    else IN_ORDER(i) MPI_Irecv(values + i, 1, MPI_INT, SENDER, MPI_ANY_TAG, comms[i], requests + i);
    MPI_Waitall(n, requests, MPI_STATUSES_IGNORE);
    IN_ORDER(i) MPI_Barrier(comms[i]), MPI_Comm_free(comms + i);
    check_values(n);
}

KIND(communicators_idup) {
    MPI_Comm *comms = objects;
    EACH(i) MPI_Comm_idup(WORLD, comms + i, requests + i);
    IN_ORDER(i) MPI_Wait(requests + i, MPI_STATUS_IGNORE), MPI_Comm_free(comms + i);
}

KIND(groups) {
    MPI_Group *groups = objects, world;
    MPI_Comm_group(WORLD, &world);
    EACH(i) MPI_Group_incl(world, 1, &me, groups + i);
    IN_ORDER(i) MPI_Group_free(groups + i);
    MPI_Group_free(&world);
}

KIND(datatypes) {
    MPI_Datatype *types = objects;
    EACH(i) MPI_Type_vector(i + 1, 1, 2, MPI_INT, types + i), MPI_Type_commit(types + i);
    IN_ORDER(i) MPI_Type_free(types + i);
}

KIND(datatype_blocks) {
    MPI_Datatype type;
    int position = 0;
    MPI_Type_create_indexed_block(n, 1, order, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Pack(order, 1, type, values, n * sizeof *values, &position, WORLD);
    MPI_Type_free(&type);
}

static void keep_first(void *in, void *inout, int *count, MPI_Datatype *type) {}

KIND(ops) {
    MPI_Op *ops = objects;
    EACH(i) MPI_Op_create(keep_first, 1, ops + i);
    IN_ORDER(i) MPI_Op_free(ops + i);
}

KIND(keyvals) {
    EACH(i) MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, values + i, NULL);
    IN_ORDER(i) MPI_Comm_free_keyval(values + i);
}

KIND(attributes) {
    MPI_Comm copy;
    EACH(i) MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, values + i, NULL);
    EACH(i) MPI_Comm_set_attr(WORLD, values[i], values + i);
    MPI_Comm_dup(WORLD, &copy);
    IN_ORDER(i) {
        int *value, found;
        MPI_Comm_get_attr(copy, values[i], &value, &found);
        require(found && value == values + i, "an attribute");
        MPI_Comm_delete_attr(WORLD, values[i]);
    }
    MPI_Comm_free(&copy);
    IN_ORDER(i) MPI_Comm_free_keyval(values + i);
}

KIND(infos) {
    MPI_Info *infos = objects;
    EACH(i) MPI_Info_create(infos + i), MPI_Info_set(infos[i], "key", "value");
    IN_ORDER(i) MPI_Info_free(infos + i);
}

KIND(info_keys) {
    MPI_Info info;
    char key[MPI_MAX_INFO_KEY + 1];
    MPI_Info_create(&info);
    EACH(i) sprintf(key, "%d", i), MPI_Info_set(info, key, "value");
    IN_ORDER(i) MPI_Info_get_nthkey(info, i, key);
    IN_ORDER(i) sprintf(key, "%d", i), MPI_Info_delete(info, key);
    MPI_Info_free(&info);
}

static void ignore_error(MPI_Comm *comm, int *code, ...) {}

KIND(error_handlers) {
    MPI_Errhandler *handlers = objects;
    EACH(i) MPI_Comm_create_errhandler(ignore_error, handlers + i);
    IN_ORDER(i) MPI_Errhandler_free(handlers + i);
}

KIND(error_codes) {
    EACH(i) MPI_Add_error_class(indices + i), MPI_Add_error_code(indices[i], values + i), MPI_Add_error_string(values[i], "text");
    IN_ORDER(i) MPI_Remove_error_string(values[i]), MPI_Remove_error_code(values[i]), MPI_Remove_error_class(indices[i]);
}

KIND(sessions) {
    MPI_Session *sessions = objects;
    EACH(i) MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, sessions + i);
    IN_ORDER(i) MPI_Session_finalize(sessions + i);
}

KIND(allocations) {
    void **blocks = objects;
    EACH(i) MPI_Alloc_mem(64, MPI_INFO_NULL, blocks + i);
    IN_ORDER(i) MPI_Free_mem(blocks[i]);
}

KIND(windows, .fewer = 10) {
    MPI_Win *windows = objects;
    EACH(i) MPI_Win_create(values + i, sizeof *values, 1, MPI_INFO_NULL, WORLD, windows + i);
    IN_ORDER(i) MPI_Win_fence(0, windows[i]), MPI_Win_free(windows + i);
}

KIND(windows_allocated, .fewer = 10) {
    MPI_Win *windows = objects;
    void *base;
    EACH(i) MPI_Win_allocate(64, 1, MPI_INFO_NULL, WORLD, &base, windows + i);
    IN_ORDER(i) MPI_Win_fence(0, windows[i]), MPI_Win_free(windows + i);
}

KIND(regions) {
    MPI_Win window;
    long *cells = objects;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
    IN_ORDER(i) MPI_Win_attach(window, cells + i, sizeof(int));
    IN_ORDER(i) MPI_Win_detach(window, cells + i);
    MPI_Win_free(&window);
}

KIND(window_requests, .sends = 1) {
    MPI_Win window;
    MPI_Win_create(values, n * sizeof *values, sizeof *values, MPI_INFO_NULL, WORLD, &window);
    if (me == RECEIVER) {
        MPI_Win_lock(MPI_LOCK_SHARED, SENDER, 0, window);
        EACH(i) MPI_Rget(values + i, 1, MPI_INT, SENDER, i, 1, MPI_INT, window, requests + i);
        IN_ORDER(i) MPI_Wait(requests + i, MPI_STATUS_IGNORE);
        MPI_Win_unlock(SENDER, window);
    }
    MPI_Win_free(&window);
    check_values(n);
}

static MPI_File open_file(int number) {
    char name[32];
    MPI_File file;
    sprintf(name, "growth-%d.tmp", number);
    int code = MPI_File_open(WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    require(code == MPI_SUCCESS, "opening a file");
    return file;
}

KIND(files, .fewer = 40) {
    MPI_File *files = objects;
    EACH(i) files[i] = open_file(i);
    IN_ORDER(i) MPI_File_close(files + i);
}

KIND(file_requests) {
    MPI_File file = open_file(0);
    if (me == SENDER) {
        EACH(i) MPI_File_iwrite_at(file, i * sizeof *values, values + i, 1, MPI_INT, requests + i);
        IN_ORDER(i) MPI_Wait(requests + i, MPI_STATUS_IGNORE);
    }
    MPI_File_close(&file);
}
