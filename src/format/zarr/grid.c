/* Chunk grids and chunk keys. */
#include "base/checked.h"
#include "format/zarr/array.h"

/* Reads an item of a rectilinear axis: a length, or a length and how often it repeats. */
static bool read_run(slab_json_token item, int64_t *length, int64_t *repeats)
{
    *repeats = 1;
    if (slab_json_token_type(item) != '[') return slab_json_token_int(item, length) && *length > 0;
    slab_json_items pair = slab_json_token_items(item);
    return slab_json_items_next(&pair) && slab_json_token_int(pair.value, length) && *length > 0 &&
           slab_json_items_next(&pair) && slab_json_token_int(pair.value, repeats) &&
           *repeats > 0 && !slab_json_items_next(&pair);
}

typedef struct axis_runs {
    int64_t first; /* the first cell's length */
    int64_t count; /* of the cells that hold elements */
    bool regular;
} axis_runs;

/* Goes through the cells that cover `extent`, and stores their ends after at[0] unless `at` is
 * NULL. Cells past the extent hold nothing and are left out. */
static slab_status read_runs(slab_json_token list, int64_t extent, axis_runs *runs, int64_t *at,
                             slab_error *err)
{
    *runs = (axis_runs){.regular = true};
    int64_t end = 0;
    for (slab_json_items items = slab_json_token_items(list); slab_json_items_next(&items);) {
        int64_t length, repeats, span;
        if (!read_run(items.value, &length, &repeats))
            return slab_fail(err, SLAB_ERR_FORMAT,
                             "chunk_shapes holds %s, which is not a length or [length, count]",
                             slab_json_token_show(items.value).text);
        if (!runs->first) runs->first = length;
        if (end >= extent) continue;
        repeats = SLAB_MIN(repeats, slab_ceil_div(extent - end, length));
        if (!slab_mul(length, repeats, &span) || !slab_add(end, span, &span))
            return slab_fail(err, SLAB_ERR_FORMAT,
                             "a chunk is larger than the limit of 2^60 bytes");
        for (int64_t i = 1; at && i <= repeats; i++) at[runs->count + i] = end + i * length;
        runs->regular = runs->regular && length == runs->first;
        runs->count += repeats;
        end = span;
    }
    if (end < extent || !runs->first)
        return slab_fail(err, SLAB_ERR_FORMAT, "chunk_shapes does not cover the array");
    return SLAB_OK;
}

static slab_status read_axis(slab_zarr_array *array, slab_json_token token, int64_t extent,
                             int64_t *cell, slab_edges *edges, slab_error *err)
{
    if (slab_json_token_int(token, cell) && *cell > 0) return SLAB_OK;
    if (slab_json_token_type(token) != '[')
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "chunk_shapes holds %s, which is not a length or a list",
                         slab_json_token_show(token).text);
    axis_runs runs;
    SLAB_TRY(read_runs(token, extent, &runs, NULL, err));
    *cell = runs.first;
    if (runs.regular) return SLAB_OK;
    /* A few characters can stand for any number of cells, so all that a source has taken counts. */
    size_t room = SLAB_MAX_METADATA - SLAB_MIN(array->arena->total, SLAB_MAX_METADATA);
    if ((uint64_t)runs.count >= room / sizeof(int64_t))
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "the rectilinear grid, at 8 bytes a chunk edge, is larger than the limit "
                         "of %zu MiB of metadata",
                         SLAB_MAX_METADATA >> 20);
    int64_t *at = slab_arena_alloc(array->arena, (size_t)runs.count + 1, sizeof *at);
    if (!at) return slab_fail_memory(err);
    *edges = (slab_edges){at, runs.count};
    return read_runs(token, extent, &runs, at, err);
}

static slab_status read_rectilinear(slab_zarr_array *array, slab_json_token config, slab_error *err)
{
    slab_json_token kind = slab_json_token_get(config, "kind"),
                    axes = slab_json_token_get(config, "chunk_shapes");
    if (kind.data && !slab_json_token_is(kind, "inline"))
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "a rectilinear grid of kind %s is not supported",
                         slab_json_token_show(kind).text);
    size_t rank = (size_t)array->var.rank;
    if (slab_json_token_type(axes) != '[' || slab_json_token_count(axes) != rank)
        return slab_fail(err, SLAB_ERR_FORMAT, "chunk_shapes must have an item for each axis");
    int64_t *cell = slab_arena_alloc(array->arena, rank, sizeof *cell);
    slab_edges *edges = slab_arena_alloc(array->arena, rank, sizeof *edges);
    if (!cell || !edges) return slab_fail_memory(err);
    for (slab_json_items items = slab_json_token_items(axes); slab_json_items_next(&items);) {
        size_t axis = items.count - 1;
        SLAB_TRY(
            read_axis(array, items.value, array->var.shape[axis], &cell[axis], &edges[axis], err));
        if (edges[axis].at) array->layout->edges = edges;
    }
    array->layout->cell = cell;
    return SLAB_OK;
}

static slab_status read_regular(slab_zarr_array *array, slab_json_token parent, const char *name,
                                slab_error *err)
{
    int64_t *cell;
    slab_json_token list = slab_json_token_get(parent, name);
    /* Writers give an empty axis chunks of length 0, and an empty array has none to read. */
    bool empty = false;
    for (int axis = 0; axis < array->var.rank; axis++) empty = empty || !array->var.shape[axis];
    SLAB_TRY(slab_zarr_lengths(array->arena, list, name, array->var.rank, !empty, &cell, err));
    for (int axis = 0; axis < array->var.rank; axis++) cell[axis] = SLAB_MAX(cell[axis], 1);
    array->layout->cell = cell;
    return SLAB_OK;
}

static slab_status read_keys(slab_layout *layout, slab_key_style style, slab_json_token separator,
                             slab_error *err)
{
    layout->keys = style;
    layout->separator = style == SLAB_KEYS_V3 ? '/' : '.';
    if (!slab_json_token_type(separator)) return SLAB_OK;
    if (!slab_json_token_is(separator, ".") && !slab_json_token_is(separator, "/"))
        return slab_fail(err, SLAB_ERR_FORMAT, "the separator must be \".\" or \"/\", not %s",
                         slab_json_token_show(separator).text);
    layout->separator = slab_json_token_word(separator).text[0];
    return SLAB_OK;
}

slab_status slab_zarr_grid(slab_zarr_array *array, slab_error *err)
{
    if (array->version == 2) {
        SLAB_TRY(read_regular(array, array->doc, "chunks", err));
        return read_keys(array->layout, SLAB_KEYS_V2,
                         slab_zarr_member(array, "dimension_separator"), err);
    }
    slab_zarr_named grid, keys;
    SLAB_TRY(slab_zarr_named_of(slab_zarr_member(array, "chunk_grid"), "chunk_grid", &grid, err));
    SLAB_TRY(slab_zarr_named_of(slab_zarr_member(array, "chunk_key_encoding"), "chunk_key_encoding",
                                &keys, err));
    if (strcmp(grid.name.text, "regular") == 0)
        SLAB_TRY(read_regular(array, grid.config, "chunk_shape", err));
    else if (strcmp(grid.name.text, "rectilinear") == 0)
        SLAB_TRY(read_rectilinear(array, grid.config, err));
    else
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "the chunk grid \"%s\" is not supported",
                         grid.name.text);
    bool v2 = strcmp(keys.name.text, "v2") == 0;
    if (!v2 && strcmp(keys.name.text, "default") != 0)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "the chunk key encoding \"%s\" is not supported", keys.name.text);
    return read_keys(array->layout, v2 ? SLAB_KEYS_V2 : SLAB_KEYS_V3,
                     slab_json_token_get(keys.config, "separator"), err);
}
