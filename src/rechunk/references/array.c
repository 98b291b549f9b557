#include "rechunk/references/array.h"

#include "base/dtype.h"
#include "base/json_write.h"
#include "manifest/part_grid.h"
#include "rechunk/json_text.h"

#include <string.h>

static bool put_codec(const slab_codec *codec, slab_buf *out)
{
    const slab_codec_ops *ops = slab_codec_ops_of(codec);
    if (!ops->zarr_name || ops->params[0] || codec->at_start != ops->at_start) return false;
    slab_buf_printf(out, "{\"id\": \"%s\"", ops->zarr_name);
    if (codec->id == SLAB_CODEC_SHUFFLE)
        slab_buf_printf(out, ", \"elementsize\": %u", codec->item_size);
    slab_buf_text(out, "}");
    return true;
}

static bool names_codecs(slab_chain chain)
{
    slab_buf text = {0};
    bool named = true;
    for (int i = 0; i < chain.count; i++) named &= put_codec(&chain.steps[i], &text);
    slab_buf_release(&text);
    return named;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* A chunk without codecs can be cut along its slowest axis. */
static void choose_chunk(slab_referenced_array *array, const slab_part *model)
{
    const slab_var *var = array->output.var;
    int64_t *chunk = array->output.chunk;
    chunk[0] = 1;
    for (int axis = 0; axis < var->rank; axis++) {
        int stored = slab_part_stored_axis(var, model, axis);
        chunk[axis] = stored < 0 ? 1 : model->layout->cell[stored];
        for (size_t i = 0; stored == 0 && !model->layout->chain.count && i < var->part_count; i++) {
            const slab_part *part = &var->parts[i];
            if (!part->layout->rank) continue;
            chunk[axis] = common_divisor(
                chunk[axis],
                common_divisor(
                    part->layout->cell[0],
                    common_divisor(part->start[axis], slab_part_axis_of(var, part, 0).origin)));
        }
    }
}

static const char *check_axes(const slab_referenced_array *array, const slab_part *part)
{
    const slab_var *var = array->output.var;
    for (int axis = 0, next = 0; axis < var->rank; axis++) {
        int stored = slab_part_stored_axis(var, part, axis);
        int64_t chunk = array->output.chunk[axis], stop = part->start[axis] + part->size[axis];
        if (stored < 0 && part->size[axis] == 1 && chunk == 1) continue;
        if (stored != next++) return "its axes are in another order, or it is repeated";
        slab_part_axis shown = slab_part_axis_of(var, part, stored);
        if (shown.list || shown.step != 1) return "it is reordered along an axis";
        int64_t cell = part->layout->cell[stored];
        if (stored == 0 && !part->layout->chain.count ? cell % chunk : cell != chunk)
            return "its chunks have another shape";
        if (part->start[axis] % chunk || shown.origin % chunk ||
            (stop % chunk && stop != var->shape[axis]))
            return "it begins or ends within a chunk";
        if (shown.origin + part->size[axis] > part->extent[stored])
            return "it is shorter than its dimension";
    }
    for (int stored = 0; stored < part->layout->rank; stored++)
        if (slab_part_axis_of(var, part, stored).shown_as < 0) return "an axis is dropped";
    return NULL;
}

static const char *check_part(const slab_referenced_array *array, const slab_part *part)
{
    const slab_layout *layout = part->layout, *model = array->layout;
    if (part->unpack || !slab_dtype_equal(layout->type, array->output.var->type))
        return "its packing, type or units of time differ from file to file";
    if (layout->strings || !slab_dtype_equal(layout->type, array->output.type))
        return "its strings are not stored as Zarr's";
    if (layout->shard_count || layout->edges || layout->order)
        return "it has shards, uneven chunks or Fortran order";
    if (!names_codecs(layout->chain)) return "numcodecs lacks one of its codecs";
    if (layout->big_endian != model->big_endian ||
        !slab_hash_equal(slab_chain_hash(layout->chain), slab_chain_hash(model->chain)))
        return "its compression or byte order differs from file to file";
    return check_axes(array, part);
}

slab_status slab_referenced_array_plan(slab_referenced_array *array, const char *by_value,
                                       slab_error *err)
{
    slab_output *output = &array->output;
    const slab_var *var = output->var;
    const slab_part *part = slab_var_largest_part(var);
    const char *problem = by_value;
    array->layout = part->layout;
    choose_chunk(array, part);
    for (size_t i = 0; !problem && i < var->part_count; i++)
        if (!slab_part_is_empty(var, &var->parts[i]))
            problem = check_part(array, part = &var->parts[i]);
    if (!problem) return SLAB_OK;
    /* Data must stay where it is, so only what describes it is copied. */
    if ((!output->subset->coordinate && var->rank > 1) ||
        slab_output_bytes(output, output->shape) > SLAB_REFERENCES_MAX_INLINE)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "kerchunk's references cannot express '%s' of %s: %s; an index file can",
                         var->name, part->source->url, problem);
    array->layout = NULL;
    for (int axis = 0; axis < output->rank; axis++)
        output->chunk[axis] = SLAB_MAX(output->shape[axis], 1);
    return SLAB_OK;
}

void slab_referenced_array_put(const slab_referenced_array *array, slab_buf *out)
{
    const slab_output *output = &array->output;
    slab_dtype type = output->type;
    slab_chain chain = array->layout ? array->layout->chain : (slab_chain){0};
    char name[32];
    slab_dtype_name(type, name);
    bool ordered = !slab_dtype_is_variable(type) && slab_dtype_word(type) > 1;
    slab_buf_text(out, "{\"zarr_format\": 2, \"shape\": ");
    slab_json_put_shape(out, output->shape, output->var->rank);
    slab_buf_text(out, ", \"chunks\": ");
    slab_json_put_shape(out, output->chunk, output->var->rank);
    slab_buf_printf(out, ", \"dtype\": \"%c%s\", \"fill_value\": ",
                    !ordered                                     ? '|'
                    : array->layout && array->layout->big_endian ? '>'
                                                                 : '<',
                    name);
    if (output->masked)
        slab_zarr_put_fill(out, type, output->fill);
    else
        slab_buf_text(out, "null");
    slab_buf_text(out, ", \"order\": \"C\", \"compressor\": null, \"filters\": ");
    if (slab_dtype_is_variable(type))
        slab_buf_printf(out, "[{\"id\": \"vlen-%s\"}]",
                        type.kind == SLAB_KIND_STRING ? "utf8" : "bytes");
    else if (!chain.count)
        slab_buf_text(out, "null");
    for (int i = 0; i < chain.count; i++) {
        slab_buf_text(out, i ? ", " : "[");
        put_codec(&chain.steps[i], out);
    }
    slab_buf_text(out, chain.count ? "]}" : "}");
}
