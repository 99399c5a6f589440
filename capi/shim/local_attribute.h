/* Reading attributes in C. local.h explains the names. */
#include "facts.h"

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
