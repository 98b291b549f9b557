#include "rechunk/references/rows.h"

#include "base/dtype.h"
#include "base/mem.h"
#include "codec/vlen.h"
#include "export/index_tables.h"
#include "format/format.h"
#include "manifest/chunk_key.h"
#include "manifest/part_grid.h"
#include "store/archive/archive.h"

#include <math.h>
#include <string.h>

typedef struct part_ctx {
    const slab_io *io;
    const slab_output *output;
    slab_part part;
    slab_listing keys; /* of a Zarr array */
    slab_dict stored;
    slab_reference_rows *rows;
    const char *problem;
} part_ctx;

static slab_status set_row(slab_reference_rows *rows, size_t row, const char *url, uint64_t offset,
                           uint64_t length, slab_error *err)
{
    uint64_t place = rows->url_count;
    if (slab_url_is_in_process(url))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "references cannot name bytes or objects that only this process has");
    if (!slab_dict_get(&rows->url_places, url, strlen(url), &place)) {
        if (slab_archive_in_url(url))
            return slab_fail(
                err, SLAB_ERR_UNSUPPORTED,
                "kerchunk's references cannot point into a zip or gzip file, as at %s; "
                "an index file can",
                url);
        SLAB_TRY(slab_grow((void *)&rows->urls, &rows->url_capacity, place + 1, sizeof *rows->urls,
                           err));
        if (!(rows->urls[rows->url_count++] = slab_arena_strdup(&rows->arena, url)))
            return slab_fail_memory(err);
        SLAB_TRY(slab_dict_put(&rows->url_places, url, strlen(url), place, err));
    }
    rows->url[row] = (int32_t)place;
    rows->offset[row] = (int64_t)offset;
    rows->length[row] = length == SLAB_WHOLE_OBJECT ? 0 : (int64_t)length;
    return SLAB_OK;
}

static void set_raw(slab_reference_rows *rows, size_t row, const void *data, size_t size)
{
    rows->url[row] = SLAB_ROW_RAW;
    rows->offset[row] = (int64_t)rows->raw.size;
    rows->length[row] = (int64_t)size;
    slab_buf_add(&rows->raw, data, size);
}

/* Whether an absent chunk reads as `fill`, which is NULL for zeros. */
static bool is_declared(const slab_output *output, const void *fill)
{
    uint64_t zeros[2] = {0};
    double reals[2] = {0};
    if (!slab_dtype_is_number(output->type)) return !fill;
    const void *declared = output->masked ? output->fill : zeros;
    slab_cast(&reals[0], SLAB_DTYPE(FLOAT, 8), declared, output->type, 1);
    slab_cast(&reals[1], SLAB_DTYPE(FLOAT, 8), fill ? fill : zeros, output->type, 1);
    return memcmp(declared, fill ? fill : zeros, output->type.size) == 0 ||
           (isnan(reals[0]) && isnan(reals[1]));
}

/* Finds the stored chunk `cell`. `url` stays empty if it is absent or in the blob. */
static bool find_chunk(const part_ctx *ctx, const int64_t *cell, slab_entry *entry, slab_buf *url)
{
    const slab_part *part = &ctx->part;
    const slab_map *map = &part->map;
    uint64_t number = slab_chunk_key_number(part, cell);
    if (map->kind == SLAB_MAP_KEYS) {
        *entry = (slab_entry){.length = SLAB_WHOLE_OBJECT};
        slab_chunk_key_prefix(part, url);
        size_t prefix = url->size;
        slab_chunk_key_append(part->layout, cell, url);
        return url->failed ||
               slab_dict_get(&ctx->stored, url->data + prefix, url->size - prefix, &number);
    }
    const slab_entry strided = {number, map->offset + number * map->stride, map->length, 0, 0};
    const slab_entry *found = map->kind == SLAB_MAP_STRIDED
                                  ? &strided
                                  : slab_entries_find(map->entries, map->entry_count, number);
    if (found) *entry = *found;
    if (found && found->target != SLAB_IN_BLOB)
        slab_buf_text(url, map->target_count ? map->targets[found->target].url : part->source->url);
    return found;
}

static slab_status add_chunk(part_ctx *ctx, const slab_box *box, slab_buf *url, slab_error *err)
{
    const slab_output *output = ctx->output;
    const slab_part *part = &ctx->part;
    const slab_layout *layout = part->layout;
    int64_t cell[SLAB_MAX_RANK], within = 0, pieces = 1, row = 0;
    for (int axis = 0; axis < output->var->rank; axis++) {
        int stored = slab_part_stored_axis(output->var, part, axis);
        row = row * slab_ceil_div(output->shape[axis], output->chunk[axis]) +
              box->start[axis] / output->chunk[axis];
        if (stored < 0) continue;
        int64_t position = slab_part_axis_of(output->var, part, stored).origin + box->start[axis] -
                           part->start[axis];
        cell[stored] = position / layout->cell[stored];
        if (stored) continue;
        within = position % layout->cell[0] / output->chunk[axis];
        pieces = layout->cell[0] / output->chunk[axis];
    }
    slab_entry entry;
    slab_buf_truncate(url, 0);
    if (!find_chunk(ctx, cell, &entry, url)) {
        if (!is_declared(output, layout->fill))
            ctx->problem = "it lacks chunks, whose fill value is not its _FillValue";
        return SLAB_OK;
    }
    SLAB_TRY(slab_buf_status(url, err));
    if (entry.skip) ctx->problem = "a chunk skips a filter";
    if (pieces > 1) {
        entry.length = slab_output_bytes(output, output->chunk);
        entry.offset += (uint64_t)within * entry.length;
    }
    if (url->size)
        return set_row(ctx->rows, (size_t)row, url->data, entry.offset, entry.length, err);
    if (entry.offset + entry.length > part->map.blob_size)
        return slab_fail(err, SLAB_ERR_FORMAT, "a chunk of '%s' is truncated", output->var->name);
    set_raw(ctx->rows, (size_t)row, part->map.blob + entry.offset, entry.length);
    return SLAB_OK;
}

static slab_status list_keys(part_ctx *ctx, slab_buf *url, slab_error *err)
{
    slab_chunk_key_prefix(&ctx->part, url);
    SLAB_TRY(slab_buf_status(url, err));
    slab_buf_truncate(url, url->size - 1);
    SLAB_TRY(slab_store_list(ctx->io, url->data, true, &ctx->keys, err));
    for (size_t i = 0; i < ctx->keys.count; i++)
        SLAB_TRY(slab_dict_put(&ctx->stored, ctx->keys.items[i].name,
                               strlen(ctx->keys.items[i].name), 0, err));
    return SLAB_OK;
}

static slab_status add_part(const slab_engine *engine, part_ctx *ctx, slab_error *err)
{
    const slab_var *var = ctx->output->var;
    if (ctx->part.map.kind == SLAB_MAP_ICECHUNK) {
        ctx->problem = "its chunks are in an Icechunk repository";
        return SLAB_OK;
    }
    slab_entry *loaded = NULL;
    slab_buf url = {0};
    slab_box all = slab_box_of_shape(ctx->part.size, var->rank), box;
    for (int axis = 0; axis < var->rank; axis++) all.start[axis] = ctx->part.start[axis];
    slab_status rc =
        ctx->part.map.kind == SLAB_MAP_KEYS ? list_keys(ctx, &url, err)
        : slab_map_is_lazy(ctx->part.map.kind)
            ? slab_index_load_table(engine, ctx->io, var->name, &ctx->part, &loaded, err)
            : SLAB_OK;
    for (int64_t i = 0, count = slab_box_cells(&all, ctx->output->chunk);
         rc == SLAB_OK && !ctx->problem && i < count; i++) {
        slab_box_cell(&all, ctx->output->chunk, i, &box);
        rc = add_chunk(ctx, &box, &url, err);
    }
    slab_buf_release(&url);
    slab_free(loaded);
    slab_listing_release(&ctx->keys);
    slab_dict_release(&ctx->stored);
    return rc;
}

static slab_status add_values(const slab_engine *engine, const slab_manifest *manifest,
                              const slab_output *output, slab_reference_rows *rows, slab_error *err)
{
    slab_box all = slab_box_of_shape(output->shape, output->rank);
    size_t size = slab_output_bytes(output, output->shape);
    void *values = slab_arena_alloc(&rows->arena, 1, size);
    if (!values) return slab_fail_memory(err);
    SLAB_TRY(slab_output_read(engine, manifest, output, &all, values, err));
    if (!slab_dtype_is_variable(output->type)) {
        set_raw(rows, 0, values, size);
        return SLAB_OK;
    }
    slab_status rc = slab_strings_put_counted(&rows->raw, values, size / sizeof(slab_string), err);
    slab_strings_free(values, size / sizeof(slab_string));
    rows->url[0] = SLAB_ROW_RAW;
    rows->length[0] = (int64_t)rows->raw.size;
    return rc;
}

static slab_status fill_rows(const slab_engine *engine, const slab_manifest *manifest,
                             const slab_referenced_array *array, slab_reference_rows *rows,
                             const char **problem, slab_error *err)
{
    const slab_output *output = &array->output;
    const slab_var *var = output->var;
    slab_box all = slab_box_of_shape(output->shape, output->rank);
    rows->count = slab_volume(all.size, all.rank) ? (size_t)slab_box_cells(&all, output->chunk) : 0;
    if (rows->count > SLAB_MAX_REFERENCES)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "'%s' has more than %d chunks", var->name,
                         SLAB_MAX_REFERENCES);
    rows->url = slab_arena_alloc(&rows->arena, rows->count, sizeof *rows->url);
    rows->offset = slab_arena_alloc(&rows->arena, rows->count, sizeof *rows->offset);
    rows->length = slab_arena_alloc(&rows->arena, rows->count, sizeof *rows->length);
    if (!rows->url || !rows->offset || !rows->length) return slab_fail_memory(err);
    for (size_t i = 0; i < rows->count; i++) rows->url[i] = SLAB_ROW_ABSENT;
    if (!rows->count) return SLAB_OK;
    if (!array->layout) return add_values(engine, manifest, output, rows, err);
    if (var->fill && !is_declared(output, var->fill))
        *problem = "it has gaps, and no _FillValue for them";
    slab_io io = {engine->stores, &manifest->queries};
    for (size_t i = 0; !*problem && i < var->part_count; i++) {
        part_ctx ctx = {&io, output, var->parts[i], .rows = rows};
        if (!slab_part_is_empty(var, &ctx.part)) SLAB_TRY(add_part(engine, &ctx, err));
        *problem = ctx.problem;
    }
    return SLAB_OK;
}

slab_status slab_reference_rows_of(const slab_engine *engine, const slab_manifest *manifest,
                                   slab_referenced_array *array, slab_reference_rows *out,
                                   slab_error *err)
{
    const char *problem = NULL;
    do {
        slab_reference_rows_release(out);
        SLAB_TRY(slab_referenced_array_plan(array, problem, err));
        problem = NULL;
        SLAB_TRY(fill_rows(engine, manifest, array, out, &problem, err));
    } while (problem);
    return slab_buf_status(&out->raw, err);
}

void slab_reference_rows_release(slab_reference_rows *rows)
{
    slab_arena_release(&rows->arena);
    slab_free((void *)rows->urls);
    slab_dict_release(&rows->url_places);
    slab_buf_release(&rows->raw);
    *rows = (slab_reference_rows){0};
}
