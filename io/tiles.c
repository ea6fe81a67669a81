#include "io/tiles.h"

spmx_tile_grid spmx_tile_grid_of(const spmx_box *box, double most, int64_t thickness) {
    spmx_tile_grid tiling = {.box = *box};
    if (spmx_box_count(box) == 0)
        return tiling;
    double reserved = box->rank ? (double)spmx_min(thickness, box->extent[0]) : 1;
    for (int d = box->rank - 1; d >= 0; d--) {
        double room = d ? most / reserved : most;
        tiling.step[d] = room >= (double)box->extent[d] ? box->extent[d] : spmx_max((int64_t)room, 1);
        tiling.across[d] = (box->extent[d] - 1) / tiling.step[d] + 1;
        most /= (double)tiling.step[d];
    }
    tiling.count = spmx_product(tiling.across, box->rank);
    return tiling;
}

spmx_box spmx_tile_at(const spmx_tile_grid *tiling, int64_t index) {
    spmx_box tile = {.rank = tiling->box.rank};
    if (index >= tiling->count)
        return tile;
    for (int d = tile.rank - 1; d >= 0; index /= tiling->across[d--]) {
        int64_t before = index % tiling->across[d] * tiling->step[d];
        tile.offset[d] = tiling->box.offset[d] + before;
        tile.extent[d] = spmx_min(tiling->step[d], tiling->box.extent[d] - before);
    }
    return tile;
}

void spmx_box_coords(const spmx_box *box, int64_t index, int64_t *coords) {
    for (int d = box->rank - 1; d >= 0; index /= box->extent[d--])
        coords[d] = box->offset[d] + index % box->extent[d];
}

int64_t spmx_run_length(const spmx_box *part, const spmx_box *whole) {
    int d = part->rank - 1;
    while (d > 0 && part->extent[d] == whole->extent[d])
        d--;
    return d < 0 ? 1 : spmx_product(part->extent + d, part->rank - d);
}

int64_t spmx_run_start(const spmx_box *part, const spmx_box *whole, int64_t index) {
    int64_t coords[SPMX_MAX_RANK];
    spmx_box_coords(part, index, coords);
    return spmx_box_index(whole, coords);
}
