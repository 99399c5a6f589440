/* Queries of communicators, topologies and groups that are answered in C. local.h explains the names. */
#include "facts.h"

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

/* The facts of a communicator with a grid of at most so many dimensions, or NULL. */
static inline const struct sluice_comm_fact *grid_fact(MPI_Comm object, int room) {
    const struct sluice_comm_fact *known = comm_fact(object);
    return known && LOAD(sluice_shared.running) && known->usable && known->topology == MPI_CART && known->first <= room ? known : NULL;
}

static inline bool quick_MPI_Cart_get(MPI_Comm object, int room, int *dims, int *periods, int *coords) {
    const struct sluice_comm_fact *grid = grid_fact(object, room);
    if (!grid || !dims || !periods || !coords) return false;
    const struct sluice_axis *axes = grid->axes;
    for (int i = grid->first; i--;) dims[i] = axes[i].extent, periods[i] = axes[i].periodic, coords[i] = axes[i].coord;
    return true;
}

static inline bool quick_MPI_Cart_coords(MPI_Comm object, int rank, int room, int *coords) {
    const struct sluice_comm_fact *grid = grid_fact(object, room);
    if (!grid || !coords || rank < 0 || rank >= grid->size) return false;
    const struct sluice_axis *axes = grid->axes;
    for (int i = 0, n = grid->first; i < n; i++) {
        int stride = axes[i].stride, coord = stride == 1 ? rank : rank / stride;
        coords[i] = coord, rank -= coord * stride;
    }
    return true;
}

/* Brings a coordinate onto an axis from at most one turn away. It is negative if that fails. */
static inline int64_t wrapped(const struct sluice_axis *axis, int64_t coord) {
    if (axis->periodic) coord += coord < 0 ? axis->extent : coord >= axis->extent ? -axis->extent : 0;
    return coord < axis->extent ? coord : -1;
}

static inline bool quick_MPI_Cart_rank(MPI_Comm object, const int *coords, int *out) {
    const struct sluice_comm_fact *grid = grid_fact(object, INT_MAX);
    if (!grid || !coords) return false;
    int rank = 0;
    for (int i = 0; i < grid->first; i++) {
        int64_t coord = (unsigned)coords[i] < (unsigned)grid->axes[i].extent ? coords[i] : wrapped(&grid->axes[i], coords[i]);
        if (coord < 0) return false;
        rank += (int)coord * grid->axes[i].stride;
    }
    return STORE(out, rank);
}

static inline int neighbor(int rank, const struct sluice_axis *axis, int64_t distance) {
    int64_t coord = wrapped(axis, axis->coord + distance);
    return coord < 0 ? MPI_PROC_NULL : rank + ((int)coord - axis->coord) * axis->stride;
}

static inline bool quick_MPI_Cart_shift(MPI_Comm object, int dim, int distance, int *source, int *dest) {
    const struct sluice_comm_fact *grid = grid_fact(object, INT_MAX);
    if (!grid || dim < 0 || dim >= grid->first) return false;
    const struct sluice_axis *axis = &grid->axes[dim];
    return -axis->extent <= distance && distance <= axis->extent && STORE(source, neighbor(grid->rank, axis, -distance)) &&
           STORE(dest, neighbor(grid->rank, axis, distance));
}

/* Stores as many of the values as the array has room for. */
static inline bool put_up_to(int *array, int room, const int64_t *values, int64_t count) {
    if (count > room) count = room;
    if (count < 0 || (count > 0 && !is_buffer(array))) return false;
    for (int i = 0; i < count; i++) array[i] = (int)values[i];
    return true;
}

static inline int64_t first_edge(const struct sluice_comm_fact *graph, int rank) { return rank ? graph->lists[0][rank - 1] : 0; }
static inline int64_t degree(const struct sluice_comm_fact *graph, int rank) { return graph->lists[0][rank] - first_edge(graph, rank); }

#define WITH_NODE(object, rank, answer) WITH_USABLE(object, known->topology == MPI_GRAPH && rank >= 0 && rank < known->first && (answer))
#define quick_MPI_Graph_neighbors_count(object, rank, out) WITH_NODE(object, rank, STORE(out, (int)degree(known, rank)))
#define quick_MPI_Graph_neighbors(object, rank, room, out) \
    WITH_NODE(object, rank, put_up_to(out, room, known->lists[1] + first_edge(known, rank), degree(known, rank)))

static inline bool put_edges(const struct sluice_comm_fact *graph, int side, int count, int room, int *ranks, int *weights) {
    return put_up_to(ranks, room, graph->lists[side], count) &&
           (!graph->weighted || weights == MPI_UNWEIGHTED || put_up_to(weights, room, graph->lists[2 + side], count));
}

#define quick_MPI_Dist_graph_neighbors(object, in, sources, in_weights, out, destinations, out_weights) \
    WITH_USABLE(object, known->topology == MPI_DIST_GRAPH && put_edges(known, 0, known->first, in, sources, in_weights) && \
                            put_edges(known, 1, known->second, out, destinations, out_weights))

/* Translates one rank, if the search is short. The core has an index for the rest. */
static inline bool quick_MPI_Group_translate_ranks(MPI_Group group1, int n, const int *ranks, MPI_Group group2, int *out) {
    enum { FEW_MEMBERS = 16 };
    const struct sluice_group_fact *from = group_fact(group1), *to = group_fact(group2);
    if (n != 1 || !from || !to || !ranks || !out || *ranks < 0 || *ranks >= from->size || !LOAD(sluice_shared.running)) return false;
    int member = from->members[*ranks], rank = 0;
    if (member < to->size && to->members[member] == member) return STORE(out, member);
    if (to->size > FEW_MEMBERS) return false;
    while (rank < to->size && to->members[rank] != member) rank++;
    return STORE(out, rank < to->size ? rank : MPI_UNDEFINED);
}
