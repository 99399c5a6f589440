/* What the files of the loader's auditor share. */
#include <link.h>

/* static_tls.c. It follows the loading of each object, and may execute the program anew. */
__attribute__((visibility("hidden"))) void make_room_for_storage(const struct link_map *map);
