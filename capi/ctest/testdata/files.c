/* ranks: 3. Files: views, each kind of access, representations, hints and errors. */
#include "check.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <unistd.h>

static char path[4096];

static MPI_File open_new(MPI_Info hints) {
    MPI_File file;
    CHECK(!MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE, hints, &file));
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

static int count_of(MPI_Status *status, MPI_Datatype type) {
    int count;
    MPI_Get_count(status, type, &count);
    return count;
}

static void see_column(MPI_File file, MPI_Datatype etype, const char *representation) {
    MPI_Datatype column;
    MPI_Type_create_subarray(1, &size, (int[]){1}, &rank, MPI_ORDER_C, etype, &column);
    MPI_Type_commit(&column);
    MPI_File_set_view(file, 0, etype, column, representation, MPI_INFO_NULL);
    MPI_Type_free(&column);
}

static void accesses(void) {
    int out[10], in[40], length, found;
    char text[MPI_MAX_DATAREP_STRING], site[4200];
    MPI_Status status;
    MPI_Request requests[2];
    MPI_Offset offset;
    MPI_Datatype etype, filetype;
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "cb_buffer_size", " 20 ");
    MPI_Info_set(hints, "romio_cb_read", "disable");
    snprintf(site, sizeof site, "%s.hints%d", path, rank);
    FILE *saved = fopen(site, "w");
    fputs("\xef\xbb\xbfROMIO_cb_read\tEnable\r\n\r\n#cb_buffer_size 1\r\nromio_cb_read automatic", saved);
    fclose(saved);
    setenv("ROMIO_HINTS", site, 1);
    MPI_File file = open_new(hints);
    unsetenv("ROMIO_HINTS");
    MPI_Info_free(&hints);
    MPI_File_get_info(file, &hints);
    MPI_Info_get_string(hints, "cb_buffer_size", (length = sizeof text, &length), text, &found);
    CHECK(found && !strcmp(text, "20"));
    MPI_Info_get_string(hints, "romio_cb_read", (length = sizeof text, &length), text, &found);
    CHECK(found && !strcmp(text, "enable"));
    MPI_Info_free(&hints);
    CHECK(MPI_File_fromint(MPI_File_toint(file)) == file);

    see_column(file, MPI_INT, "native");
    for (int i = 0; i < 10; i++) out[i] = i * size + rank;
    MPI_File_write(file, out, 2, MPI_INT, &status);
    MPI_File_iwrite_all_c(file, out + 2, 2, MPI_INT, &requests[0]);
    MPI_File_iwrite_at(file, 8, out + 8, 2, MPI_INT, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_File_write_all_begin(file, out + 4, 4, MPI_INT);
    MPI_File_write_all_end(file, out + 4, &status);
    MPI_File_get_position(file, &offset);
    CHECK(count_of(&status, MPI_INT) == 4 && offset == 8);
    MPI_File_get_view(file, &offset, &etype, &filetype, text);
    CHECK(offset == 0 && etype == MPI_INT && !strcmp(text, "native"));
    MPI_Type_free(&filetype);

    MPI_File_sync(file);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "internal", MPI_INFO_NULL);
    MPI_File_read_at_all(file, 0, in, 40, MPI_INT, &status);
    CHECK(count_of(&status, MPI_INT) == 30);
    for (int i = 0; i < 30; i++) CHECK(in[i] == i);
    MPI_File_seek_shared(file, -6, MPI_SEEK_END);
    MPI_File_read_ordered_begin(file, in, 2, MPI_INT);
    MPI_File_read_ordered_end(file, in, &status);
    CHECK(in[0] == 24 + 2 * rank);
    MPI_File_preallocate(file, 1000);
    MPI_File_get_size(file, &offset);
    CHECK(offset == 1000);
    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL && access(path, F_OK));
    MPI_Barrier(MPI_COMM_WORLD);
}

/* The representation "short" keeps an int in two bytes, and refuses one that does not fit. */
static int extent_in_file(MPI_Datatype type, MPI_Aint *extent, void *state) {
    *extent = 2;
    return type != MPI_INT || state != path;
}

static _Thread_local int on_main_thread;

static int narrow(void *memory, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state) {
    CHECK(on_main_thread);
    for (int i = 0; i < count; i++)
        if ((((short *)file)[i] = ((int *)memory)[position + i]) != ((int *)memory)[position + i]) return 1;
    return 0;
}

static int widen(void *memory, MPI_Datatype type, int count, void *file, MPI_Offset position, void *state) {
    CHECK(on_main_thread);
    for (int i = 0; i < count; i++) ((int *)memory)[position + i] = ((short *)file)[i];
    return 0;
}

static void representations(void) {
    int out[20], in[20] = {0};
    short raw[60];
    long wide = -rank;
    MPI_Aint extent;
    MPI_Request request;
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "cb_buffer_size", "16");
    MPI_File file = open_new(hints);
    MPI_Info_free(&hints);
    see_column(file, MPI_LONG, "external32");
    MPI_File_get_type_extent(file, MPI_LONG, &extent);
    MPI_File_write_all(file, &wide, 1, MPI_LONG, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    MPI_File_read(file, in, 3, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(extent == 4 && (int)ntohl(in[2]) == -2);

    CHECK(!MPI_Register_datarep("short", widen, narrow, extent_in_file, path));
    CHECK(class_of(MPI_Register_datarep("short", widen, narrow, extent_in_file, path)) == MPI_ERR_DUP_DATAREP);
    see_column(file, MPI_INT, "short");
    for (int i = 0; i < 20; i++) out[i] = i * size + rank;
    on_main_thread = 1;
    MPI_File_iwrite_all(file, out, 13, MPI_INT, &request);
    MPI_File_write_all(file, out + 13, 7, MPI_INT, MPI_STATUS_IGNORE); /* waits for the one before */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_File_iread_at_all(file, 0, in, 20, MPI_INT, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(!memcmp(in, out, sizeof in));
    MPI_Status status;
    int count, done = 0;
    MPI_File_iread_at(file, 9, in, 20, MPI_INT, &request);
    while (!done) MPI_Test(&request, &done, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    CHECK(count == 11 && !memcmp(in, out + 9, 11 * sizeof *in));
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    if (rank == 1) out[19] = 1 << 20;
    MPI_File_write_at_all_begin(file, 0, out, 20, MPI_INT);
    CHECK(class_of(MPI_File_write_at_all_end(file, out, MPI_STATUS_IGNORE)) == MPI_ERR_CONVERSION);
    CHECK(class_of(MPI_File_write_at_all(file, 0, out, 20, MPI_INT, MPI_STATUS_IGNORE)) == MPI_ERR_CONVERSION);
    CHECK(class_of(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "other", MPI_INFO_NULL)) == MPI_ERR_UNSUPPORTED_DATAREP);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    MPI_File_read(file, raw, 60, MPI_SHORT, MPI_STATUS_IGNORE);
    for (int i = 0; i < 60; i++) CHECK(raw[i] == i);
    MPI_File_close(&file);
}

static MPI_File seen_file;
static int seen_class;

static void record(MPI_File *file, int *code, ...) { seen_file = *file, seen_class = class_of(*code); }

#define RAISES(call, class, on) CHECK((seen_class = 0, class_of(call) == (class)) && seen_class == (class) && seen_file == (on))

static void errors(void) {
    MPI_File file;
    MPI_Errhandler handler;
    MPI_Request request;
    CHECK(class_of(MPI_File_delete(path, MPI_INFO_NULL)) == MPI_ERR_NO_SUCH_FILE);
    MPI_File_create_errhandler(record, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_Errhandler_free(&handler);
    RAISES(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_NO_SUCH_FILE, MPI_FILE_NULL);
    RAISES(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDONLY | 1 << 20, MPI_INFO_NULL, &file), MPI_ERR_AMODE, MPI_FILE_NULL);
    RAISES(MPI_File_sync(file), MPI_ERR_FILE, MPI_FILE_NULL);

    CHECK(!MPI_File_open(MPI_COMM_WORLD, "ufs:/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    see_column(file, MPI_INT, "native");
    RAISES(MPI_File_write_all(file, (int[2]){0}, 2, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE, file);
    CHECK(!MPI_File_iwrite(file, &rank, 1, MPI_INT, &request));
    RAISES(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_NO_SPACE, file);
    RAISES(MPI_File_read(file, (int[1]){0}, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_ACCESS, file);
    RAISES(MPI_File_write(file, &rank, -1, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_COUNT, file);
    RAISES(MPI_File_write_all_end(file, &rank, MPI_STATUS_IGNORE), MPI_ERR_IO, file);
    MPI_File_close(&file);

    if (rank == 0) { /* root may open anything, so it becomes nobody for a moment */
        int root = geteuid() == 0;
        CHECK(!close(open(path, O_CREAT | O_WRONLY, 0)) && (!root || !seteuid(65534)));
        RAISES(MPI_File_open(MPI_COMM_SELF, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_ACCESS, MPI_FILE_NULL);
        CHECK((!root || !seteuid(0)) && !MPI_File_delete(path, MPI_INFO_NULL));
    }
}

int main(int argc, char **argv) {
    MPI_Init(NULL, NULL); /* with one thread, for the conversion functions */
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    snprintf(path, sizeof path, "%s.data", argv[0]);
    accesses();
    representations();
    errors();
    return finish();
}
