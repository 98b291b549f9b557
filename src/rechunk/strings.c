#include "rechunk/strings.h"

#include "scan/view.h"

/* Runs of elements, spread evenly from the first element to the last. */
#define RUNS 8
#define RUN_LENGTH 64
/* What malloc adds to a string, at most. */
#define OVERHEAD 32

static slab_status mean_length(const slab_engine *engine, const slab_manifest *manifest,
                               const slab_output *output, uint64_t *out, slab_error *err)
{
    int last = output->rank - 1;
    int64_t volume = slab_volume(output->shape, output->rank),
            length = SLAB_MIN(output->shape[last], RUN_LENGTH);
    int64_t runs = SLAB_MIN(RUNS, slab_ceil_div(volume, length));
    uint64_t bytes = 0;
    for (int64_t run = 0; run < runs; run++) {
        slab_box box = {.rank = output->rank};
        int64_t position = (volume - length) / SLAB_MAX(runs - 1, 1) * run;
        for (int axis = last; axis >= 0; position /= output->shape[axis--]) {
            box.size[axis] = axis == last ? length : 1;
            box.start[axis] =
                SLAB_MIN(position % output->shape[axis], output->shape[axis] - box.size[axis]);
        }
        slab_string strings[RUN_LENGTH];
        SLAB_TRY(slab_output_read(engine, manifest, output, &box, strings, err));
        for (int64_t i = 0; i < length; i++) bytes += strings[i].size;
        slab_strings_free(strings, (size_t)length);
    }
    *out = bytes / (uint64_t)(runs * length);
    return SLAB_OK;
}

/* A chunk's size is not stored, so the reader doubles a buffer until it fits, and is charged twice
 * that. HDF5's strings are read one at a time. */
static uint64_t read_memory(const slab_var *var, uint64_t mean)
{
    double most = 0;
    for (const slab_part *part = var->parts; part < var->parts + var->part_count; part++) {
        const slab_layout *layout = part->layout;
        if (layout->strings == SLAB_STRINGS_NONE || layout->strings == SLAB_STRINGS_HEAP) continue;
        double count = 1;
        for (int axis = 0; axis < layout->rank; axis++)
            count *= (double)SLAB_MIN(slab_layout_chunk(layout)[axis], part->extent[axis]);
        most = SLAB_MAX(most, count);
    }
    return (uint64_t)SLAB_MIN(5 * most * (double)mean, (double)SLAB_MAX_BYTES) + SLAB_MIB;
}

slab_status slab_output_measure_strings(const slab_engine *engine, const slab_manifest *manifest,
                                        slab_output *output, slab_error *err)
{
    if (!slab_dtype_is_variable(output->type)) return SLAB_OK;
    uint64_t mean = output->var->type.size;
    if (slab_dtype_is_variable(output->var->type) && slab_volume(output->shape, output->rank) > 0)
        SLAB_TRY(mean_length(engine, manifest, output, &mean, err));
    output->string_bytes = SLAB_MAX(mean + mean / 2 + OVERHEAD, SLAB_STRING_BYTES);
    output->string_reads = read_memory(output->var, mean);
    return SLAB_OK;
}
