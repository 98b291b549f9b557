#include "reduce/values.h"

#include "codec/kernels/kernels.h"
#include "reduce/rows.h"

enum { DATA, CELL, LABEL, WEIGHT };

int64_t slab_reduce_values_room(const slab_reduce_spec *spec, const int64_t *shape)
{
    int64_t volume = slab_volume(shape, spec->rank);
    return volume + (spec->asked.diff ? volume / shape[spec->asked.diff_axis] : 0);
}

SLAB_VECTORISED static void subtract(void *data, int64_t count, int64_t gap, bool whole)
{
    uint64_t *integers = data;
    double *reals = data;
    for (int64_t i = 0; whole && i < count - gap; i++)
        integers[i] = integers[i + gap] - integers[i];
    for (int64_t i = 0; !whole && i < count - gap; i++) reals[i] = reals[i + gap] - reals[i];
}

slab_status slab_reduce_values_load(const slab_reduce_spec *spec, const slab_engine *reader,
                                    slab_reduce_values *values, slab_error *err)
{
    const slab_value_source *source = &spec->source;
    slab_box box = values->box;
    if (spec->asked.diff) box.size[spec->asked.diff_axis]++;
    slab_shape_strides(box.size, box.rank, values->strides);
    values->stored = slab_volume(box.size, box.rank);
    values->type = spec->loaded;
    SLAB_TRY(slab_check_cancel(err));
    if (source->load) {
        slab_blocking_begin();
        slab_status rc =
            source->load(source->load_arg, box.start, box.size, spec->loaded, values->data, err);
        slab_blocking_end();
        SLAB_TRY(rc);
    } else {
        SLAB_TRY(slab_scan_view_read(reader, &spec->chunk.view, &box, values->data, err));
    }
    if (!spec->asked.diff) return SLAB_OK;
    subtract(values->data, values->stored, values->strides[spec->asked.diff_axis], spec->whole);
    if (spec->whole) values->type.kind = SLAB_KIND_INT;
    return SLAB_OK;
}

void slab_reduce_values_to_real(slab_reduce_values *values)
{
    if (values->type.kind == SLAB_KIND_FLOAT) return;
    double tile[SLAB_REDUCE_PIECE];
    for (int64_t done = 0; done < values->stored; done += SLAB_REDUCE_PIECE) {
        size_t count = (size_t)SLAB_MIN(values->stored - done, SLAB_REDUCE_PIECE);
        uint8_t *at = (uint8_t *)values->data + done * 8;
        slab_cast(tile, SLAB_DTYPE(FLOAT, 8), at, values->type, count);
        memcpy(at, tile, count * 8);
    }
    values->type = SLAB_DTYPE(FLOAT, 8);
}

typedef struct walk {
    const slab_reduce_spec *spec;
    const slab_reduce_values *values;
    slab_rows rows;
    void (*visit)(void *arg, const slab_reduce_piece *piece);
    void *arg;
} walk;

/* The row's values from `from` to `to`, under the labels that lie `shift` further on. */
static void visit_runs(const walk *w, int64_t from, int64_t to, int64_t shift)
{
    const slab_rows *rows = &w->rows;
    const int32_t *labels = w->spec->asked.labels;
    int64_t first = rows->at[LABEL] + shift;
    for (int64_t end; from < to; from = end) {
        int32_t group = labels[first + from * rows->step[LABEL]];
        end = rows->step[LABEL] ? from + 1 : to;
        while (end < to && labels[first + end] == group) end++;
        slab_reduce_piece piece = {(const uint8_t *)w->values->data +
                                       (rows->at[DATA] + from) * w->values->type.size,
                                   (size_t)(end - from),
                                   group,
                                   rows->at[CELL] + from * rows->step[CELL],
                                   !rows->step[CELL],
                                   rows->at[WEIGHT] + from * rows->step[WEIGHT],
                                   !rows->step[WEIGHT]};
        if (group >= 0) w->visit(w->arg, &piece);
    }
}

/* A value counts in the group of each position whose window holds it. */
static void visit_windows(const walk *w, int64_t from, int64_t to)
{
    const slab_reduce_spec *spec = w->spec;
    int axis = spec->asked.window_axis;
    int64_t before = spec->asked.window / 2, after = spec->asked.window - 1 - before;
    int64_t length = spec->shape[axis], place = w->values->box.start[axis] + w->rows.index[axis];
    bool along = axis == spec->inner;
    int64_t low = SLAB_MAX(-after, -place - (along ? to - 1 : 0));
    int64_t high = SLAB_MIN(before, length - 1 - place - (along ? from : 0));
    for (int64_t shift = low; shift <= high; shift++)
        visit_runs(w, along ? SLAB_MAX(from, -place - shift) : from,
                   along ? SLAB_MIN(to, length - place - shift) : to,
                   shift * spec->label_strides[axis]);
}

void slab_reduce_values_walk(const slab_reduce_spec *spec, const slab_reduce_order *order,
                             const slab_reduce_values *values, const slab_box *column,
                             void (*visit)(void *arg, const slab_reduce_piece *piece), void *arg)
{
    int64_t cell_strides[SLAB_MAX_RANK];
    slab_reduce_cell_strides(spec, column->size, cell_strides);
    const int64_t *strides[] = {values->strides, cell_strides, spec->label_strides,
                                spec->weight_strides};
    walk w = {.spec = spec, .values = values, .visit = visit, .arg = arg};
    slab_rows_init(&w.rows, values->box.size, spec->inner, order->outermost, strides, 4);
    w.rows.at[CELL] = slab_rows_offset(&values->box, column->start, cell_strides);
    w.rows.at[LABEL] = slab_rows_offset(&values->box, NULL, spec->label_strides);
    w.rows.at[WEIGHT] = slab_rows_offset(&values->box, NULL, spec->weight_strides);
    do {
        for (int64_t from = 0; from < w.rows.length; from += SLAB_REDUCE_PIECE) {
            int64_t to = SLAB_MIN(from + SLAB_REDUCE_PIECE, w.rows.length);
            if (spec->asked.window > 1)
                visit_windows(&w, from, to);
            else
                visit_runs(&w, from, to, 0);
        }
    } while (slab_rows_next(&w.rows));
}
