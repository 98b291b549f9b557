#include "rechunk/append/compare.h"

#include "base/dtype.h"
#include "base/mem.h"
#include "rechunk/append/steps.h"

#include <math.h>
#include <string.h>

#define LARGEST_COMPARISON (64 * SLAB_MIB)

/* The number of the first element that differs, or `count`. NaNs are equal. */
static size_t first_difference(slab_dtype type, const uint8_t *a, const uint8_t *b, size_t count)
{
    for (size_t i = 0; i < count; i++, a += type.size, b += type.size) {
        const slab_string *x = (const slab_string *)(const void *)a,
                          *y = (const slab_string *)(const void *)b;
        if (slab_dtype_is_variable(type)
                ? x->size == y->size && (!x->size || !memcmp(x->data, y->data, x->size))
                : !memcmp(a, b, type.size))
            continue;
        double reals[2] = {0};
        for (int side = 0; side < 2 && type.kind == SLAB_KIND_FLOAT; side++)
            slab_cast(&reals[side], SLAB_DTYPE(FLOAT, 8), side ? b : a, type, 1);
        if (!isnan(reals[0]) || !isnan(reals[1])) return i;
    }
    return count;
}

static slab_status compare_box(const slab_append *append, const slab_writer *writer,
                               const slab_output *output, const slab_box *box, uint8_t *room,
                               slab_error *err)
{
    int axis = slab_append_axis(output, append->dim);
    size_t count = (size_t)slab_volume(box->size, box->rank);
    uint8_t *theirs = room + count * output->type.size;
    slab_scan_view view;
    slab_box there = *box;
    there.start[axis] = append->places[box->start[axis]];
    SLAB_TRY(slab_scan_view_init(
        &view, &writer->engine,
        &(slab_var_request){.manifest = append->store,
                            .var = slab_manifest_find(append->store, output->var->name)},
        err));
    memset(room, 0, 2 * count * output->type.size);
    slab_status rc =
        slab_output_read(&writer->engine, writer->outputs.manifest, output, box, room, err);
    if (rc == SLAB_OK) rc = slab_scan_view_read(&writer->engine, &view, &there, theirs, err);
    size_t at = rc == SLAB_OK ? first_difference(output->type, room, theirs, count) : count;
    if (slab_dtype_is_variable(output->type))
        slab_strings_free((slab_string *)(void *)room, 2 * count);
    if (at == count) return rc;
    int64_t step = box->start[axis] + (int64_t)at /
                                          slab_volume(box->size + axis + 1, box->rank - axis - 1) %
                                          box->size[axis];
    return slab_append_refuse(append, step,
                              "is there already, with other values" SLAB_APPEND_ADVICE, err);
}

static slab_status compare_run(const slab_append *append, const slab_writer *writer,
                               const slab_output *output, int64_t first, int64_t count,
                               slab_error *err)
{
    slab_box all = slab_box_of_shape(output->shape, output->rank), box;
    int axis = slab_append_axis(output, append->dim);
    all.size[axis] = count;
    if (!slab_volume(all.size, all.rank)) return SLAB_OK;
    int64_t shape[SLAB_MAX_RANK];
    for (int i = 0; i < all.rank; i++) shape[i] = SLAB_MIN(output->chunk[i], all.size[i]);
    uint64_t bytes = SLAB_MIN(slab_budget_limit(writer->engine.budget) / 8, LARGEST_COMPARISON);
    int64_t most =
        SLAB_MAX((int64_t)(bytes / SLAB_MAX(output->type.size, output->string_bytes)), 1);
    slab_shape_grow(shape, all.size, all.rank, most);
    slab_shape_cut(shape, all.rank, most);
    uint8_t *room = slab_malloc(2 * slab_output_bytes(output, shape));
    slab_status rc = room ? SLAB_OK : slab_fail_memory(err);
    for (int64_t i = 0, boxes = slab_box_cells(&all, shape); rc == SLAB_OK && i < boxes; i++) {
        slab_box_cell(&all, shape, i, &box);
        slab_box_intersect(&box, &all, &box);
        box.start[axis] += first;
        rc = compare_box(append, writer, output, &box, room, err);
    }
    slab_free(room);
    return rc;
}

slab_status slab_append_compare(const slab_append *append, const slab_writer *writer,
                                slab_error *err)
{
    for (int64_t first = 0, stop = 1; first < append->labels.count; first = stop++) {
        if (append->actions[first] != SLAB_APPEND_COMPARE) continue;
        while (stop < append->labels.count && append->actions[stop] == SLAB_APPEND_COMPARE &&
               append->places[stop] == append->places[stop - 1] + 1)
            stop++;
        for (size_t i = 0; i < writer->outputs.count; i++)
            if (!append->whole[i].subset->coordinate)
                SLAB_TRY(compare_run(append, writer, &append->whole[i], first, stop - first, err));
    }
    return SLAB_OK;
}
