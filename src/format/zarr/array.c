/* From an array's documents to a variable. */
#include "format/zarr/array.h"

#include "base/checked.h"
#include "manifest/serial/wire.h"

static void index_members(slab_zarr_array *array)
{
    for (slab_json_items items = slab_json_token_items(array->doc); slab_json_items_next(&items);) {
        array->member_count = items.count;
        if (items.count > SLAB_COUNT(array->members)) return;
        array->members[items.count - 1][0] = items.name;
        array->members[items.count - 1][1] = items.value;
    }
}

static slab_status check_extensions(slab_zarr_array *array, slab_error *err)
{
    static const char *const known[] = {
        "zarr_format",          "node_type", "shape",      "data_type",       "chunk_grid",
        "fill_value",           "codecs",    "attributes", "dimension_names", "chunk_key_encoding",
        "storage_transformers", NULL};
    return slab_zarr_check_members(array->doc, array->version, known, err);
}

static slab_status check_transformers(slab_zarr_array *array, slab_error *err)
{
    slab_json_items items = slab_json_token_items(slab_zarr_member(array, "storage_transformers"));
    while (slab_json_items_next(&items)) {
        slab_zarr_named transformer;
        SLAB_TRY(slab_zarr_named_of(items.value, "a storage transformer", &transformer, err));
        if (slab_json_token_type(slab_json_token_get(items.value, "must_understand")) != 'f')
            return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                             "the storage transformer \"%s\" is not supported",
                             transformer.name.text);
    }
    return SLAB_OK;
}

/* Runs one step, and notes in the layout the first thing that is not supported. */
static slab_status attempt(slab_zarr_array *array,
                           slab_status (*step)(slab_zarr_array *, slab_error *), slab_error *err)
{
    slab_error outcome;
    slab_status rc = step(array, &outcome);
    if (rc != SLAB_ERR_UNSUPPORTED) return rc == SLAB_OK ? rc : slab_error_copy(err, &outcome);
    if (!array->layout->unreadable)
        array->layout->unreadable = slab_arena_strdup(array->arena, outcome.message);
    return array->layout->unreadable ? SLAB_OK : slab_fail_memory(err);
}

static slab_status read_shape(slab_zarr_array *array, slab_error *err)
{
    slab_json_token list = slab_zarr_member(array, "shape");
    size_t rank = slab_json_token_count(list);
    if (rank > SLAB_MAX_RANK)
        return slab_fail(err, SLAB_ERR_FORMAT, "%zu dimensions are more than the limit of %d", rank,
                         SLAB_MAX_RANK);
    int64_t *shape, *cell = slab_arena_alloc(array->arena, rank, sizeof *cell);
    if (!cell) return slab_fail_memory(err);
    SLAB_TRY(slab_zarr_lengths(array->arena, list, "shape", (int)rank, 0, &shape, err));
    for (size_t axis = 0; axis < rank; axis++) cell[axis] = SLAB_MAX(shape[axis], 1);
    array->var.rank = array->layout->rank = (int)rank;
    array->var.shape = shape;
    array->layout->cell = cell; /* stands if the grid is unknown */
    return SLAB_OK;
}

static slab_status check_size(const slab_layout *layout, const int64_t *shape, const char *what,
                              slab_error *err)
{
    int64_t bytes;
    if (slab_product(shape, layout->rank, layout->type.size, &bytes) && bytes <= SLAB_MAX_BYTES)
        return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT, "%s is larger than the limit of 2^60 bytes", what);
}

static slab_status read_layout(slab_zarr_array *array, slab_error *err)
{
    slab_layout *layout = array->layout;
    /* The rest of a store is of use without this array; a root array has no rest. */
    SLAB_TRY(*array->var.name ? attempt(array, check_extensions, err)
                              : check_extensions(array, err));
    SLAB_TRY(read_shape(array, err));
    layout->type = SLAB_DTYPE(OPAQUE, 1); /* stands if the type is unknown */
    SLAB_TRY(attempt(array, slab_zarr_type, err));
    /* A few characters stand for a fill value as wide as the type. */
    if (layout->type.size > 4 * SLAB_KIB && array->arena->total > SLAB_MAX_METADATA)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "the fill values are larger than the limit of %zu MiB of metadata",
                         SLAB_MAX_METADATA >> 20);
    if (!layout->unreadable) SLAB_TRY(slab_zarr_fill(array, err));
    SLAB_TRY(attempt(array, slab_zarr_grid, err));
    SLAB_TRY(attempt(array, check_transformers, err));
    SLAB_TRY(check_size(layout, array->var.shape, "the array", err));
    SLAB_TRY(check_size(layout, layout->cell, "a chunk", err));
    if (!layout->unreadable) SLAB_TRY(attempt(array, slab_zarr_pipeline, err));
    array->var.type = layout->type;
    return SLAB_OK;
}

bool slab_zarr_by_netcdf(const slab_zarr_node *root)
{
    slab_json_token properties = slab_json_token_get(root->docs[SLAB_ZARR_ATTRS], "_NCProperties");
    return properties.data && memmem(properties.data, properties.size, "nczarr=", 7);
}

static bool has_nczarr_key(slab_json_token object)
{
    if (!object.data || !(memmem(object.data, object.size, "_nczarr", 7) ||
                          memmem(object.data, object.size, "_NCZARR", 7)))
        return false;
    return slab_json_token_get(object, "_nczarr_array").data ||
           slab_json_token_get(object, "_NCZARR_ARRAY").data;
}

/* Of all that decides what the chunks mean, however it is spelt, but for the array's shape. */
static slab_status hash_metadata(const slab_zarr_array *array, slab_json_token attrs, uint64_t *out,
                                 slab_error *err)
{
    slab_buf bytes = {0};
    if (!slab_json_token_type(attrs)) attrs = (slab_json_token){"{}", 2};
    slab_hash hash = slab_zarr_hash(attrs, NULL, &bytes);
    slab_buf_truncate(&bytes, 0);
    slab_put_layout(&bytes, array->layout);
    for (int axis = 0; array->var.dims && axis < array->var.rank; axis++)
        slab_put_text(&bytes, array->var.dims[axis]);
    slab_status rc = slab_buf_status(&bytes, err);
    if (rc == SLAB_OK)
        *out = slab_hash_more(hash, bytes.data, bytes.size).low << 2 | 2 |
               (slab_json_token_count(attrs) ? SLAB_ZARR_HAD_ATTRS : 0);
    slab_buf_release(&bytes);
    return rc;
}

static slab_status note_storage(slab_zarr_array *array, slab_error *err)
{
    static const char *const members[] = {"filters", "compressor", "codecs", "fill_value",
                                          "chunk_grid"};
    slab_buf json = {0};
    for (size_t i = 0; i < SLAB_COUNT(members); i++) {
        slab_json_token value = slab_zarr_member(array, members[i]);
        if (!value.data) continue;
        slab_buf_text(&json, json.size ? ",\"" : "{\"");
        slab_buf_text(&json, members[i]);
        slab_buf_text(&json, "\":");
        slab_json_token_compact(value, &json);
    }
    slab_buf_text(&json, json.size ? "}" : "{}");
    array->var.storage = (slab_var_storage){
        .fields = array->var.storage.fields,
        .convention = array->version == 3 ? SLAB_CONVENTION_ZARR3 : SLAB_CONVENTION_ZARR2,
        .declared = json.failed ? NULL : slab_arena_strdup(array->arena, json.data)};
    slab_buf_release(&json);
    return array->var.storage.declared ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_zarr_add_array(const slab_zarr_node *node, bool by_netcdf,
                                const slab_source *source, slab_manifest *manifest, slab_error *err)
{
    slab_zarr_doc doc = node->docs[SLAB_ZARR_JSON].data ? SLAB_ZARR_JSON : SLAB_ZARR_ARRAY;
    slab_zarr_array array = {
        .arena = &manifest->arena,
        .version = doc == SLAB_ZARR_JSON ? 3 : 2,
        .doc = node->docs[doc],
        .var.name = slab_arena_strdup(&manifest->arena, node->path),
        .layout = slab_arena_alloc(&manifest->arena, 1, sizeof *array.layout),
    };
    if (!array.var.name || !array.layout) return slab_fail_memory(err);
    index_members(&array);
    array.fill = slab_zarr_member(&array, "fill_value");
    slab_json_token attrs =
        array.version == 3 ? slab_zarr_member(&array, "attributes") : node->docs[SLAB_ZARR_ATTRS];
    array.by_netcdf =
        array.version == 2 && (by_netcdf || has_nczarr_key(attrs) || has_nczarr_key(array.doc));
    /* netCDF-C repeats the value as an attribute; zarr-python, adding to its store, does not. */
    array.plain_fill = array.by_netcdf && slab_json_token_get(attrs, "_FillValue").data;
    SLAB_TRY(read_layout(&array, err));
    SLAB_TRY(slab_zarr_array_attrs(&array, attrs, err));
    slab_part part = {
        .source = source,
        .layout = array.layout,
        .extent = array.var.shape,
        .map = {.kind = SLAB_MAP_KEYS,
                .path = array.var.name,
                .metadata_key = slab_zarr_doc_names[doc]},
    };
    SLAB_TRY(hash_metadata(&array, attrs, &part.map.metadata_hash, err));
    SLAB_TRY(note_storage(&array, err));
    return slab_manifest_add_simple(manifest, &array.var, &part, err);
}
