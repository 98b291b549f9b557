#include "rechunk/append/conform.h"

#include "base/dtype.h"
#include "cf/bounds.h"
#include "cf/time.h"
#include "cf/units.h"
#include "cf/values.h"
#include "manifest/attrs.h"
#include "rechunk/strings.h"

#include <math.h>
#include <string.h>

static bool compressor_of(const slab_var *stored, slab_compressor *compressor)
{
    slab_chain chain = stored->parts->layout->chain;
    if (chain.count > 1) return false;
    const char *name = NULL, *declared = stored->storage.declared;
    switch (chain.count ? (int)chain.steps->id : 0) {
    case 0: name = "none"; break;
    /* A Blosc chunk says itself how it is compressed. */
    case SLAB_CODEC_BLOSC:
        name = declared && strstr(declared, "\"zstd\"") ? "blosc-zstd" : "blosc-lz4";
        break;
    case SLAB_CODEC_ZSTD: name = "zstd"; break;
    case SLAB_CODEC_GZIP: name = "gzip"; break;
    case SLAB_CODEC_ZLIB: name = "zlib"; break;
    default: return false;
    }
    slab_compressor usual;
    if (slab_compressor_parse(name, &usual, NULL) != SLAB_OK) return false;
    if (usual.id != compressor->id) *compressor = usual;
    return true;
}

static bool is_plain_shard(const slab_shard_index *index)
{
    return !index->big_endian && !index->order && index->chain.count == 1 &&
           index->chain.steps->id == SLAB_CODEC_CRC32C && !index->chain.steps->at_start;
}

static slab_status adopt_layout(const slab_append *append, slab_output *output,
                                const slab_var *stored, slab_arena *arena, slab_error *err)
{
    const slab_layout *layout = stored->parts->layout;
    bool swapped = layout->big_endian && slab_dtype_word(layout->type) > 1;
    if (layout->unreadable || layout->edges || (layout->order && layout->rank > 1) || swapped ||
        layout->strings > SLAB_STRINGS_COUNTED || layout->shard_count > 1 ||
        (layout->shard_count && !is_plain_shard(&layout->shards->index)) ||
        !compressor_of(stored, &output->compressor))
        return slab_fail(
            err, SLAB_ERR_UNSUPPORTED,
            "%s: '%s' is stored in a way that hyperslab does not write; it appends to regular "
            "chunks in C order and little-endian, with Blosc, zstd, gzip, zlib or no codec",
            append->target, stored->name);
    memcpy(output->object, layout->cell, (size_t)output->rank * sizeof *output->object);
    memcpy(output->chunk, slab_layout_chunk(layout), (size_t)output->rank * sizeof *output->chunk);
    output->fixed = true;
    output->sharded = layout->shard_count;
    output->index_at_end = output->sharded && !layout->shards->index.at_start;
    output->type = stored->type;
    output->attrs = (slab_attrs){0};
    /* Every chunk is written, so that none of a run that was killed can show through. */
    output->masked = output->sparse = false;
    output->fill = layout->fill ? layout->fill : slab_arena_alloc(arena, 1, stored->type.size);
    return output->fill ? SLAB_OK : slab_fail_memory(err);
}

static slab_status adopt_values(const slab_append *append, const slab_manifest *manifest,
                                slab_output *output, const slab_var *stored, slab_arena *arena,
                                slab_error *err)
{
    const slab_var *var = output->var;
    slab_units_side ours = {var, slab_cf_bounds_parent(manifest, var), manifest->source};
    slab_units_side theirs = {stored, slab_cf_bounds_parent(append->store, stored), append->target};
    if (slab_units_stated(&ours) && slab_units_stated(&theirs))
        SLAB_TRY(slab_units_check(&theirs, &ours, err));
    slab_pack_rule rule;
    memset(&rule, 0, sizeof rule);
    const slab_unpack *unpack = stored->decode ? stored->decode : &(slab_unpack){0};
    rule.to.kind = unpack->view ? unpack->view : stored->type.kind;
    rule.to.size = stored->type.size;
    rule.scaled = unpack->scaled;
    rule.scale = unpack->scale;
    rule.shifted = unpack->shifted;
    rule.offset = unpack->offset;
    rule.masked = unpack->mask_count;
    rule.mask = unpack->masks[0];
    rule.exact = slab_dtype_is_integer(rule.to) && !rule.scaled && !output->pack;
    rule.keepbits = output->pack ? output->pack->rule.keepbits : SLAB_PACK_ALL_BITS;
    output->pack = NULL;
    output->decode = false;

    slab_time_frame frames[2];
    bool timed = slab_var_frame(var, ours.parent, &frames[0]) &&
                 slab_var_frame(stored, theirs.parent, &frames[1]);
    if (timed && (frames[0].unit != frames[1].unit || frames[0].epoch != frames[1].epoch ||
                  (frames[0].dated && !slab_stored_alike(var, stored)))) {
        output->pack = slab_pack_times(var, &rule, frames, arena);
    } else if ((slab_stored_alike(var, stored) && rule.keepbits == SLAB_PACK_ALL_BITS) ||
               (slab_type_is_text(var->type) && slab_castable(stored->type, var->type))) {
        return SLAB_OK;
    } else if (slab_dtype_is_number(var->type) && slab_dtype_is_number(stored->type) &&
               stored->type.kind != SLAB_KIND_BOOL) {
        output->decode = true;
        output->pack = slab_pack_numbers(var, &rule, true, arena);
    } else {
        char names[2][32];
        slab_dtype_name(var->type, names[0]);
        slab_dtype_name(stored->type, names[1]);
        return slab_fail(err, SLAB_ERR_COMBINE,
                         "'%s' has type %s in %s, which does not fit its %s in %s", var->name,
                         names[0], manifest->source, names[1], append->target);
    }
    return output->pack ? SLAB_OK : slab_fail_memory(err);
}

static slab_status check_shape(const slab_append *append, const slab_manifest *manifest,
                               const slab_output *output, const slab_var *stored, slab_error *err)
{
    const slab_subset_var *taken = output->subset;
    for (int axis = 0; axis < SLAB_MAX(stored->rank, taken->rank); axis++) {
        char room[16];
        if (stored->rank != taken->rank ||
            strcmp(taken->dims[axis], slab_var_dim(stored, axis, room)) != 0)
            return slab_fail(
                err, SLAB_ERR_COMBINE,
                "'%s' has other dimensions in %s than in %s, or has them in another order",
                stored->name, manifest->source, append->target);
        if (taken->shape[axis] != stored->shape[axis] &&
            strcmp(taken->dims[axis], append->dim) != 0)
            return slab_fail(err, SLAB_ERR_COMBINE,
                             "%s is on another grid than %s: '%s' has length %lld against %lld",
                             manifest->source, append->target, taken->dims[axis],
                             (long long)taken->shape[axis], (long long)stored->shape[axis]);
    }
    return SLAB_OK;
}

static double spacing_at(const slab_append_labels *labels, int64_t index)
{
    double least = INFINITY;
    for (int64_t other = index - 1; labels->var->rank == 1 && other <= index + 1; other += 2)
        if (other >= 0 && other < labels->count)
            least = fmin(least, fabs(labels->items[other].real - labels->items[index].real));
    return least;
}

static slab_status check_coordinate(const slab_append *append, const slab_writer *writer,
                                    const slab_output *output, const slab_var *stored,
                                    slab_error *err)
{
    const slab_manifest *manifest = writer->outputs.manifest;
    slab_arena arena = {0};
    slab_append_labels ours = {0}, theirs = {0};
    slab_status rc = slab_append_labels_read(&writer->engine, manifest, output->var, output->subset,
                                             &arena, &ours, err);
    if (rc == SLAB_OK)
        rc = slab_append_labels_read(&writer->engine, append->store, stored, NULL, &arena, &theirs,
                                     err);
    for (int64_t i = 0; rc == SLAB_OK && i < ours.count; i++) {
        if (!slab_append_labels_compare(&ours, i, &theirs, i,
                                        output->subset->coordinate ? spacing_at(&theirs, i)
                                                                   : INFINITY))
            continue;
        char texts[2][64];
        slab_append_label_text(&ours, i, texts[0]);
        slab_append_label_text(&theirs, i, texts[1]);
        rc = slab_fail(err, SLAB_ERR_COMBINE, "%s %s %s: '%s' has %s against %s", manifest->source,
                       output->subset->coordinate ? "is on another grid than" : "differs from",
                       append->target, stored->name, texts[0], texts[1]);
    }
    slab_arena_release(&arena);
    return rc;
}

/* A GRIB variable's name depends on what was opened with it, so it may be another quantity's. */
static slab_status check_quantity(const slab_append *append, const slab_manifest *manifest,
                                  const slab_var *var, const slab_var *stored, slab_error *err)
{
    static const char *const names[] = {"GRIB_paramId",  "GRIB_typeOfLevel", "GRIB_level",
                                        "GRIB_stepType", "GRIB_qualifier",   "GRIB_product",
                                        "GRIB_periods"};
    /* Later steps may well have other periods. */
    size_t count = SLAB_COUNT(names) - (strcmp(append->dim, "step") == 0);
    for (size_t i = 0; i < count; i++) {
        const slab_attr *ours = slab_attrs_find(var->attrs, names[i]),
                        *theirs = slab_attrs_find(stored->attrs, names[i]);
        if (ours && theirs && !slab_attr_equal(ours, theirs))
            return slab_fail(err, SLAB_ERR_COMBINE,
                             "'%s' is another quantity in %s than in %s: its %s differs", var->name,
                             manifest->source, append->target, names[i]);
    }
    return SLAB_OK;
}

slab_status slab_append_conform(const slab_append *append, slab_writer *writer, slab_error *err)
{
    slab_outputs *outputs = &writer->outputs;
    const slab_manifest *manifest = outputs->manifest, *store = append->store;
    bool *met = slab_arena_alloc(&writer->arena, store->var_count, sizeof *met);
    if (!met) return slab_fail_memory(err);
    size_t kept = 0;
    for (size_t i = 0; i < outputs->count; i++) {
        slab_output output = outputs->items[i];
        const slab_var *stored = slab_manifest_find(store, output.var->name);
        bool grows = slab_append_axis(&output, append->dim) >= 0;
        if (!stored && grows)
            return slab_fail(err, SLAB_ERR_COMBINE,
                             "%s has no '%s'; leave it out with variables or drop_variables",
                             append->target, output.var->name);
        if (!stored && !output.subset->coordinate)
            slab_warn(&writer->engine.warner,
                      "%s has no '%s', which is not along %s and is left out", append->target,
                      output.var->name, append->dim);
        if (!stored) continue;
        met[stored - store->vars] = true;
        SLAB_TRY(check_shape(append, manifest, &output, stored, err));
        /* Values that the target has packed or rounded cannot be told from changed ones. */
        bool comparable =
            output.subset->coordinate ||
            (append->compares && !output.pack && slab_stored_alike(output.var, stored) &&
             slab_var_count(output.var) <= SLAB_MAX_COORDINATE_VALUES);
        if (!grows && comparable && !slab_attrs_find(stored->attrs, "grid_mapping_name"))
            SLAB_TRY(check_coordinate(append, writer, &output, stored, err));
        if (!grows) continue;
        SLAB_TRY(check_quantity(append, manifest, output.var, stored, err));
        SLAB_TRY(adopt_layout(append, &output, stored, &writer->arena, err));
        SLAB_TRY(adopt_values(append, manifest, &output, stored, &writer->arena, err));
        if (!output.string_bytes)
            SLAB_TRY(slab_output_measure_strings(&writer->engine, manifest, &output, err));
        outputs->items[kept++] = output;
    }
    outputs->count = kept;
    outputs->zarr_format = 3;
    for (size_t i = 0; i < store->var_count; i++) {
        if (!met[i] && slab_var_axis(&store->vars[i], append->dim, strlen(append->dim)) >= 0)
            return slab_fail(err, SLAB_ERR_COMBINE, "%s has '%s' along %s, which %s lacks",
                             append->target, store->vars[i].name, append->dim, manifest->source);
    }
    return SLAB_OK;
}
