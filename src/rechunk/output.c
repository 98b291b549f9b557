#include "rechunk/output.h"

#include "format/zarr/zarr.h"
#include "rechunk/data_type.h"
#include "rechunk/encoding.h"
#include "rechunk/strings.h"
#include "rechunk/wanted_encoding.h"
#include "scan/overflow.h"

/* A name becomes a path, so it must stay in the store and clear of the store's own files.
 * zarr-python takes a backslash for a slash. */
static slab_status check_name(const char *name, slab_error *err)
{
    for (const char *at = name; *name; at++) {
        size_t size = strcspn(at, "/");
        bool bad = strncmp(at, ".hyperslab", 10) == 0 || memchr(at, '\\', size) ||
                   (size <= 2 && strspn(at, ".") == size);
        for (size_t i = 0; i < SLAB_ZARR_DOC_COUNT; i++)
            bad |= strlen(slab_zarr_doc_names[i]) == size &&
                   memcmp(at, slab_zarr_doc_names[i], size) == 0;
        if (bad)
            return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                             "\"%s\" cannot be a name in Zarr; leave it out with drop_variables",
                             name);
        if (!*(at += size)) break;
    }
    return SLAB_OK;
}

static slab_status init_output(slab_output *output, const slab_subset_var *taken, int zarr_format,
                               slab_arena *arena, slab_error *err)
{
    static const char *const no_dim[] = {""};
    static const int64_t one[] = {1};
    bool scalar = taken->rank == 0;
    *output = (slab_output){.subset = taken,
                            .var = taken->var,
                            .index = taken->index,
                            .axes = taken->axes,
                            .keys = zarr_format == 3 ? SLAB_OUTPUT_KEYS_V3 : SLAB_OUTPUT_KEYS_V2,
                            .scalar = scalar,
                            .rank = scalar ? 1 : taken->rank,
                            .dims = scalar ? no_dim : taken->dims,
                            .shape = scalar ? one : taken->shape};
    output->chunk = slab_arena_alloc(arena, (size_t)output->rank, sizeof *output->chunk);
    output->object = slab_arena_alloc(arena, (size_t)output->rank, sizeof *output->object);
    output->overflowed = slab_arena_alloc(arena, 1, sizeof *output->overflowed);
    return output->chunk && output->object && output->overflowed ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_outputs_choose(const slab_engine *engine, const slab_manifest *manifest,
                                const slab_rechunk_options *options, slab_arena *arena,
                                slab_outputs *out, slab_error *err)
{
    if (options->zarr_format != 2 && options->zarr_format != 3)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "zarr_format must be 2 or 3");
    if (options->zarr_format == 2 && options->shard_count)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "shards need zarr_format 3");
    *out = (slab_outputs){.manifest = manifest, .zarr_format = (int)options->zarr_format};
    SLAB_TRY(slab_compressor_parse(options->compressor ? options->compressor : "blosc-zstd",
                                   &out->compressor, err));
    slab_subset subset;
    SLAB_TRY(slab_subset_make(engine, manifest, options->variables, options->variable_count,
                              options->selector, arena, &subset, err));
    out->groups = subset.groups;
    out->group_count = subset.group_count;
    for (size_t i = 0; i < out->group_count; i++) SLAB_TRY(check_name(out->groups[i].name, err));
    out->items = slab_arena_alloc(arena, subset.var_count, sizeof *out->items);
    if (!out->items) return slab_fail_memory(err);
    for (size_t i = 0; i < subset.var_count; i++) {
        slab_output *output = &out->items[out->count++];
        SLAB_TRY(check_name(subset.vars[i].var->name, err));
        SLAB_TRY(slab_zarr_check_type(subset.vars[i].var, out->zarr_format, err));
        SLAB_TRY(init_output(output, &subset.vars[i], out->zarr_format, arena, err));
        SLAB_TRY(
            slab_output_encode(output, manifest, options->dtype, out->zarr_format, arena, err));
        output->compressor = out->compressor;
        SLAB_TRY(slab_output_measure_strings(engine, manifest, output, err));
    }
    return slab_outputs_apply_encoding(out, options->encoding, arena, err);
}

/* Reads each run of steps from the target or from the source. */
static slab_status read_with_tail(const slab_engine *engine, const slab_scan_view *source,
                                  const slab_output_tail *tail, const slab_box *box, uint8_t *out,
                                  slab_error *err)
{
    slab_scan_view old;
    SLAB_TRY(slab_scan_view_init(
        &old, engine, &(slab_var_request){.manifest = tail->manifest, .var = tail->var}, err));
    int axis = tail->axis;
    int64_t stride = slab_volume(box->size + axis + 1, box->rank - axis - 1) * source->type.size;
    const bool *kept = tail->kept + box->start[axis];
    for (int64_t first = 0, stop = 1; first < box->size[axis]; first = stop++) {
        while (stop < box->size[axis] && kept[stop] == kept[first]) stop++;
        slab_box run = *box;
        run.start[axis] += first + (kept[first] ? tail->start : 0);
        run.size[axis] = stop - first;
        slab_status rc = slab_scan_view_read_within(engine, kept[first] ? &old : source, &run,
                                                    box->size, out + first * stride, err);
        if (rc != SLAB_OK && slab_dtype_is_variable(source->type))
            slab_strings_free((slab_string *)(void *)out,
                              (size_t)(first * stride) / sizeof(slab_string));
        SLAB_TRY(rc);
    }
    return SLAB_OK;
}

slab_status slab_output_read(const slab_engine *engine, const slab_manifest *manifest,
                             const slab_output *output, const slab_box *box, void *out,
                             slab_error *err)
{
    slab_scan_view view = {.manifest = manifest,
                           .var = output->var,
                           .rank = output->scalar ? 0 : output->rank,
                           .decode = output->decode,
                           .type = output->type,
                           .map = output->pack ? &output->pack->map : NULL};
    memcpy(view.index, output->index, (size_t)output->var->rank * sizeof *view.index);
    memcpy(view.axes, output->axes, (size_t)view.rank * sizeof *view.axes);
    if (output->tail) return read_with_tail(engine, &view, output->tail, box, out, err);
    SLAB_TRY(slab_scan_view_read(engine, &view, box, out, err));
    double large = 0;
    if (!*output->overflowed && !output->pack)
        SLAB_TRY(slab_scan_find_overflow(engine, &view, box, out, &large, err));
    if (large != 0 && !atomic_exchange(output->overflowed, true))
        slab_warn(&engine->warner,
                  "%s: %g is too large for float%u, so it and others like it overflow to infinity",
                  *output->var->name ? output->var->name : "the array", large,
                  8 * output->type.size);
    return SLAB_OK;
}
