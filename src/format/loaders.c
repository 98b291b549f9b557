#include "format/loaders.h"

#include "format/hdf5/hdf5.h"
#include "format/icechunk/icechunk.h"
#include "format/slab/index_file.h"
#include "format/zarr/unchanged.h"

/* One row for each kind of chunk map whose table is loaded on first use. */
static const struct {
    slab_status (*load)(const slab_io *io, const slab_part *part, slab_entry **entries,
                        size_t *count, slab_error *err);
} lazy_maps[] = {
    [SLAB_MAP_HDF5] = {slab_hdf5_table},
    [SLAB_MAP_INDEXED] = {slab_index_file_table},
};

static slab_status load_table(const slab_io *io, const slab_part *part, slab_entry **entries,
                              size_t *count, slab_error *err)
{
    return lazy_maps[part->map.kind].load(io, part, entries, count, err);
}

const slab_loaders slab_format_loaders = {load_table, slab_hdf5_heap_strings, slab_zarr_unchanged,
                                          slab_icechunk_page_of, slab_icechunk_page};
