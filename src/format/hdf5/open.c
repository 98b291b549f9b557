/* From an HDF5 file to a manifest. */
#include "format/hdf5/hdf5.h"
#include "format/hdf5/model.h"

#include "manifest/default_fill.h"

#include <stdlib.h>

static int by_id(const void *left, const void *right)
{
    const h5_dim *a = *(const h5_dim *const *)left, *b = *(const h5_dim *const *)right;
    return a->id != b->id ? h5_order((uint64_t)a->id, (uint64_t)b->id) : strcmp(a->name, b->name);
}

static slab_status add_group(h5_file *file, const h5_group *group, slab_manifest *manifest)
{
    size_t count = 0;
    const h5_dim **sorted;
    SLAB_TRY(slab_h5_alloc(file, group->dim_count, sizeof *sorted, (void *)&sorted));
    for (const h5_dim *dim = group->dims; dim; dim = dim->next) sorted[count++] = dim;
    qsort((void *)sorted, count, sizeof *sorted, by_id);
    slab_dim *dims = slab_arena_alloc(&manifest->arena, count, sizeof *dims);
    if (!dims) return slab_fail_memory(file->err);
    for (size_t i = 0; i < count; i++) {
        dims[i] = (slab_dim){sorted[i]->name, sorted[i]->length, sorted[i]->unlimited};
    }
    slab_group made = {group->name, group->object->attributes.shown, dims, count};
    return slab_manifest_add_group(manifest, &made, file->err);
}

static slab_status add_variable(h5_file *file, const h5_variable *variable,
                                const slab_format_request *request)
{
    slab_manifest *manifest = request->manifest;
    const h5_dataset *dataset = &variable->object->dataset;
    slab_attrs *attrs = &variable->object->attributes.shown;
    if (dataset->members) {
        SLAB_TRY(slab_h5_add_enum_attribute(file, dataset->members, &manifest->arena, attrs));
    }
    slab_layout *layout = dataset->layout;
    size_t rank = (size_t)layout->rank;
    int64_t *shape = slab_arena_alloc(&manifest->arena, rank, sizeof *shape);
    const char **dims = (const char **)slab_arena_alloc(&manifest->arena, rank, sizeof *dims);
    if (!shape || !dims) return slab_fail_memory(file->err);
    for (size_t axis = 0; axis < rank; axis++) {
        shape[axis] = variable->dims[axis]->length;
        dims[axis] = variable->dims[axis]->name;
        /* Beyond a dataset's end it is netCDF-C that fills, and its default is not HDF5's zero. */
        if (shape[axis] > dataset->part.extent[axis] && !layout->fill) {
            layout->pad = slab_default_fill(layout->type);
        }
    }
    slab_var var = {.name = variable->name,
                    .rank = layout->rank,
                    .shape = shape,
                    .dims = dims,
                    .type = layout->type,
                    .attrs = *attrs,
                    .storage = dataset->storage};
    slab_part part = dataset->part;
    part.source = request->source;
    return slab_manifest_add_simple(manifest, &var, &part, file->err);
}

static slab_status describe(h5_file *file, uint64_t base, const slab_format_request *request)
{
    slab_arena *results = &request->manifest->arena;
    uint64_t address;
    h5_group *root;
    SLAB_TRY(slab_h5_superblock(file, base, &address));
    SLAB_TRY(slab_h5_walk(file, address, results, &root));
    SLAB_TRY(slab_h5_dimensions(file, root, results));
    SLAB_TRY(slab_h5_embed_coordinates(file, root, results));
    for (const h5_group *group = root; group; group = group->next) {
        SLAB_TRY(add_group(file, group, request->manifest));
        for (const h5_variable *variable = group->variables; variable; variable = variable->next) {
            if (!variable->hidden) SLAB_TRY(add_variable(file, variable, request));
        }
    }
    return SLAB_OK;
}

bool slab_hdf5_detect(const uint8_t *head, size_t size)
{
    return size >= 8 && memcmp(head, "\x89HDF\r\n\x1a\n", 8) == 0;
}

slab_status slab_hdf5_open(const slab_format_request *request, slab_error *err)
{
    slab_version version;
    SLAB_TRY(slab_object_stat(request->file, &version, err));
    h5_file file;
    slab_h5_file_init(&file, request->file, version.size, err);
    file.head = request->head;
    file.head_size = request->head_size;
    file.allowance = SLAB_MIN(file.allowance, H5_MAX_METADATA);
    uint64_t base = H5_UNDEFINED;
    slab_status rc = slab_h5_find_superblock(&file, &base);
    if (base != H5_UNDEFINED)
        rc = describe(&file, base, request);
    else if (rc == SLAB_OK)
        rc = slab_format_other(err);
    slab_h5_file_release(&file);
    return rc;
}
