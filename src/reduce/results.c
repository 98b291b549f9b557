#include "reduce/results.h"

#include "reduce/rows.h"

#include <math.h>

static size_t layer_bytes(const slab_reduce_results *results, const slab_reduce_spec *spec,
                          int stat)
{
    return (size_t)results->cells * spec->wanted[stat]->dtype.size;
}

size_t slab_reduce_results_packed(slab_reduce_results *results, const slab_reduce_spec *spec,
                                  const slab_box *region, uint8_t *memory)
{
    *results = (slab_reduce_results){.region = *region};
    results->cells = slab_reduce_cell_strides(spec, region->size, results->strides);
    size_t size = 0;
    for (int stat = 0; stat < SLAB_STAT_KINDS; stat++) {
        if (!spec->wanted[stat]) continue;
        results->out[stat] = memory ? memory + size : NULL;
        size += layer_bytes(results, spec, stat) * (size_t)slab_reduce_layers(spec, stat);
    }
    return size;
}

slab_status slab_reduce_results_given(slab_reduce_results *results, const slab_reduce_spec *spec,
                                      slab_error *err)
{
    slab_box all = slab_box_of_shape(spec->shape, spec->rank);
    slab_reduce_results_packed(results, spec, &all, NULL);
    for (int stat = 0; stat < SLAB_STAT_KINDS; stat++) {
        const slab_statistic *wanted = spec->wanted[stat];
        if (!wanted) continue;
        size_t size = layer_bytes(results, spec, stat) * (size_t)slab_reduce_layers(spec, stat);
        size_t given = wanted->out ? wanted->out_size : 0;
        if (size > given)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "the %s needs %zu bytes, but `out` has %zu",
                             wanted->name, size, given);
        results->out[stat] = wanted->out;
    }
    return SLAB_OK;
}

void slab_reduce_results_store(const slab_reduce_results *results, const slab_reduce_spec *spec,
                               slab_stat stat, int64_t layer, int64_t first, const void *values,
                               slab_dtype type, size_t count)
{
    slab_dtype to = spec->wanted[stat]->dtype;
    slab_cast(results->out[stat] + (layer * results->cells + first) * to.size, to, values, type,
              count);
}

void slab_reduce_results_fill_empty(const slab_reduce_results *results,
                                    const slab_reduce_spec *spec)
{
    double tile[256];
    for (int stat = 0; stat < SLAB_STAT_KINDS; stat++) {
        if (!spec->wanted[stat]) continue;
        for (size_t i = 0; i < SLAB_COUNT(tile); i++)
            tile[i] = !spec->grouped && stat <= SLAB_STAT_SUM ? 0 : NAN;
        for (int64_t layer = 0; layer < slab_reduce_layers(spec, stat); layer++) {
            if (spec->members[layer % spec->asked.group_count]) continue;
            for (int64_t at = 0; at < results->cells; at += SLAB_COUNT(tile))
                slab_reduce_results_store(
                    results, spec, stat, layer, at, tile, SLAB_DTYPE(FLOAT, 8),
                    SLAB_MIN((size_t)(results->cells - at), SLAB_COUNT(tile)));
        }
    }
}

void slab_reduce_results_copy(const slab_reduce_results *to, const slab_reduce_results *from,
                              const slab_reduce_spec *spec)
{
    slab_box cells = slab_reduce_cells_of(spec, &from->region);
    int64_t first = slab_rows_offset(&cells, to->region.start, to->strides);
    for (int stat = 0; stat < SLAB_STAT_KINDS; stat++) {
        for (int64_t layer = 0; spec->wanted[stat] && layer < slab_reduce_layers(spec, stat);
             layer++) {
            size_t item = spec->wanted[stat]->dtype.size;
            slab_rows_copy(to->out[stat] + (size_t)(layer * to->cells + first) * item, to->strides,
                           from->out[stat] + (size_t)(layer * from->cells) * item, from->strides,
                           &cells, item);
        }
    }
}
