/* ranks: 4. Grids and graphs. */
#include "check.h"

#define WORLD MPI_COMM_WORLD

static int kind_of(MPI_Comm comm) {
    int kind;
    MPI_Topo_test(comm, &kind);
    return kind;
}

static void grid(void) {
    MPI_Comm grid, row;
    int dims[2] = {0, 0}, periods[2], coords[2], source, dest;
    MPI_Dims_create(4, 2, dims);
    MPI_Cart_create(WORLD, 2, dims, (int[]){0, 7}, 1, &grid);
    MPI_Cart_get(grid, 2, dims, periods, coords);
    CHECK(kind_of(grid) == MPI_CART && dims[0] == 2 && !periods[0] && periods[1] && 2 * coords[0] + coords[1] == rank);
    MPI_Cart_shift(grid, 0, 1, &source, &dest);
    CHECK(rank < 2 ? source == MPI_PROC_NULL && dest == rank + 2 : source == rank - 2 && dest == MPI_PROC_NULL);
    MPI_Cart_rank(grid, (int[]){1, -1}, &dest);
    CHECK(dest == 3);
    MPI_Cart_sub(grid, (int[]){0, 1}, &row);
    MPI_Cartdim_get(row, &dest);
    CHECK(dest == 1);
    MPI_Cart_map(WORLD, 1, (int[]){3}, periods, &dest);
    CHECK(dest == (rank < 3 ? rank : MPI_UNDEFINED));
    FAILS(MPI_Dims_create(5, 2, dims), MPI_ERR_DIMS);
    FAILS(MPI_Cart_create(WORLD, 1, (int[]){5}, periods, 0, &row), MPI_ERR_ARG);
    FAILS(MPI_Cartdim_get(WORLD, &dest), MPI_ERR_TOPOLOGY);
}

/* The shim answers for a grid, and the core for a duplicate that MPI_Comm_idup has made. */
static void both_answer_alike(int *dims, int *periods) {
    MPI_Comm grids[2];
    MPI_Request request;
    MPI_Cart_create(WORLD, 3, dims, periods, 0, &grids[0]);
    MPI_Comm_set_errhandler(grids[0], MPI_ERRORS_RETURN);
    MPI_Comm_idup(grids[0], &grids[1], &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int n = -9; n <= 9; n++) {
        for (int dim = -1; dim <= 3; dim++) {
            int got[2][22] = {{0}};
            for (int i = 0; i < 2; i++) {
                int *g = got[i], coords[5] = {0};
                coords[dim + 1] = n;
                g[0] = class_of(MPI_Cart_shift(grids[i], dim, n, g + 1, g + 2));
                g[3] = class_of(MPI_Cart_rank(grids[i], coords + 1, g + 4));
                g[5] = class_of(MPI_Cart_coords(grids[i], n, dim, g + 6));
                g[9] = class_of(MPI_Cart_get(grids[i], dim, g + 10, g + 13, g + 16));
                MPI_Cartdim_get(grids[i], g + 19), MPI_Topo_test(grids[i], g + 20), MPI_Comm_test_inter(grids[i], g + 21);
            }
            CHECK(!memcmp(got[0], got[1], sizeof got[0]) && (got[0][0] == MPI_SUCCESS) == (dim >= 0 && dim < 3));
        }
    }
    MPI_Comm_free(&grids[0]), MPI_Comm_free(&grids[1]);
}

static void graph(void) {
    MPI_Comm graph;
    int nodes, edges, got[3] = {-1, -1, -1};
    MPI_Graph_create(WORLD, 3, (int[]){2, 3, 4}, (int[]){1, 2, 0, 0}, 0, &graph);
    CHECK((graph == MPI_COMM_NULL) == (rank == 3));
    if (rank == 3) return;
    MPI_Graphdims_get(graph, &nodes, &edges);
    CHECK(kind_of(graph) == MPI_GRAPH && nodes == 3 && edges == 4);
    MPI_Graph_neighbors(graph, 0, 1, got);
    CHECK(got[0] == 1 && got[1] == -1);
    MPI_Graph_neighbors_count(graph, 2, &edges), MPI_Graph_neighbors(graph, 2, 3, got);
    CHECK(edges == 1 && got[0] == 0 && got[1] == -1);
    MPI_Comm_set_errhandler(graph, MPI_ERRORS_RETURN);
    FAILS(MPI_Graph_neighbors_count(graph, 3, &edges), MPI_ERR_RANK);
    FAILS(MPI_Graph_neighbors(graph, 0, 2, NULL), MPI_ERR_ARG);
}

static void distributed_graph(void) {
    MPI_Comm ring;
    int before = (rank + 3) % 4, after = (rank + 1) % 4, in, out, weighted, source, dest, weights[2];
    MPI_Dist_graph_create(WORLD, 1, &rank, (int[]){1}, &after, (int[]){10 + rank}, MPI_INFO_NULL, 0, &ring);
    MPI_Dist_graph_neighbors_count(ring, &in, &out, &weighted);
    CHECK(kind_of(ring) == MPI_DIST_GRAPH && in == 1 && out == 1 && weighted);
    MPI_Dist_graph_neighbors(ring, 1, &source, &weights[0], 1, &dest, &weights[1]);
    CHECK(source == before && dest == after && weights[0] == 10 + before && weights[1] == 10 + rank);

    MPI_Dist_graph_create_adjacent(WORLD, 1, &before, MPI_UNWEIGHTED, 1, &after, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &ring);
    MPI_Dist_graph_neighbors_count(ring, &in, &out, &weighted);
    CHECK(in == 1 && out == 1 && !weighted);
    MPI_Dist_graph_create_adjacent(WORLD, 0, NULL, MPI_WEIGHTS_EMPTY, 0, NULL, MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &ring);
    MPI_Dist_graph_neighbors_count(ring, &in, &out, &weighted);
    CHECK(in == 0 && out == 0 && weighted);
}

int main(void) {
    start();
    CHECK(kind_of(WORLD) == MPI_UNDEFINED);
    grid();
    both_answer_alike((int[]){2, 1, 2}, (int[]){1, 1, 0});
    both_answer_alike((int[]){1, 4, 1}, (int[]){0, 1, 1});
    both_answer_alike((int[]){4, 1, 1}, (int[]){0, 0, 0});
    graph();
    distributed_graph();
    return finish();
}
