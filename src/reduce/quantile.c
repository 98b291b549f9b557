#include "reduce/quantile.h"

#include "cache/spill.h"
#include "reduce/held.h"
#include "reduce/histogram.h"
#include "reduce/pass.h"
#include "reduce/rows.h"

#include <errno.h>

/* A column is read back from the scratch file in pieces of this size, side by side. */
#define READ_BYTES (8 * SLAB_MIB)

typedef struct quantiles {
    slab_reduce_plan *plan;
    const slab_reduce_results *results;
    slab_scan_grid columns;
    slab_held_groups groups;
    slab_engine selector; /* with the share for selecting */
    slab_workbuf *held;
    slab_spill *scratch; /* has each column as it is held, `held_bytes` apart; or NULL */

    int64_t number; /* of the column at hand */
    slab_box column;
    int64_t strides[SLAB_MAX_RANK];
    size_t bytes;
} quantiles;

static slab_status hold_box(void *arg, const slab_reduce_values *values, void *room,
                            slab_error *err)
{
    (void)room, (void)err;
    const quantiles *q = arg;
    size_t item = values->type.size;
    uint8_t *to =
        q->held->data + (size_t)slab_rows_offset(&values->box, q->column.start, q->strides) * item;
    slab_rows_copy(to, q->strides, values->data, values->strides, &values->box, item);
    return SLAB_OK;
}

/* Puts a piece in the order of its column, in `room`, and writes each run that it has there. */
static slab_status write_piece(const quantiles *q, const slab_reduce_values *values, void *room,
                               int64_t number, slab_error *err)
{
    const slab_reduce_spec *spec = &q->plan->spec;
    slab_box column, piece, ordered = {.rank = spec->rank};
    slab_scan_grid_at(&q->columns, number, &column);
    if (!slab_box_intersect(&values->box, &column, &piece)) return SLAB_OK;
    int64_t packed[SLAB_MAX_RANK], filed[SLAB_MAX_RANK], strides[2][SLAB_MAX_RANK];
    size_t item = values->type.size;
    slab_held_strides(spec, &piece, packed);
    slab_held_strides(spec, &column, filed);
    int64_t from = slab_rows_offset(&piece, values->box.start, values->strides);
    slab_rows_copy(room, packed, (const uint8_t *)values->data + (size_t)from * item,
                   values->strides, &piece, item);

    int order[SLAB_MAX_RANK];
    slab_held_axis_order(spec, order);
    for (int i = 0; i < spec->rank; i++) {
        ordered.size[i] = piece.size[order[i]];
        strides[0][i] = packed[order[i]];
        strides[1][i] = filed[order[i]];
    }
    const int64_t *both[] = {strides[0], strides[1]};
    slab_rows rows;
    slab_rows_init(&rows, ordered.size, spec->rank - 1, 0, both, 2);
    rows.at[1] = slab_rows_offset(&piece, column.start, filed);
    do {
        uint64_t offset = (uint64_t)number * q->plan->held_bytes + (uint64_t)rows.at[1] * item;
        errno = ENOSPC; /* which a short write does not set */
        if (!slab_spill_write(q->scratch, offset, (uint8_t *)room + (size_t)rows.at[0] * item,
                              (size_t)rows.length * item))
            return slab_fail_errno(err, errno,
                                   "cannot write a scratch file (TMPDIR chooses its folder)");
    } while (slab_rows_next(&rows));
    return SLAB_OK;
}

static slab_status write_box(void *arg, const slab_reduce_values *values, void *room,
                             slab_error *err)
{
    const quantiles *q = arg;
    for (int64_t number = 0; number < q->columns.count; number++)
        SLAB_TRY(write_piece(q, values, room, number, err));
    return SLAB_OK;
}

static slab_status read_piece(void *arg, size_t index, slab_error *err)
{
    const quantiles *q = arg;
    size_t at = index * READ_BYTES, size = SLAB_MIN(READ_BYTES, q->bytes - at);
    q->plan->done += size;
    return slab_spill_read(q->scratch, (uint64_t)q->number * q->plan->held_bytes + at,
                           q->held->data + at, size, err);
}

static slab_status reduce_column(quantiles *q, slab_error *err)
{
    slab_reduce_plan *plan = q->plan;
    const slab_reduce_spec *spec = &plan->spec;
    slab_scan_grid_at(&q->columns, q->number, &q->column);
    if (plan->method == SLAB_REDUCE_HISTOGRAM)
        return slab_histogram_reduce(plan, &q->column, q->held->data, q->results, err);
    slab_held_strides(spec, &q->column, q->strides);
    q->bytes = (size_t)slab_volume(q->column.size, spec->rank) * spec->loaded.size;
    if (q->scratch)
        SLAB_TRY(
            slab_parallel(plan->engine.pool, (q->bytes - 1) / READ_BYTES + 1, read_piece, q, err));
    else
        SLAB_TRY(slab_reduce_pass_over(plan, &q->column, q->results, hold_box, q, err));
    uint64_t task_bytes = slab_held_task_bytes(spec, slab_reduce_most_members(spec));
    SLAB_TRY(slab_held_quantiles(&q->selector, spec, &q->groups, &q->column, q->held->data,
                                 task_bytes, q->results, err));
    return slab_reduce_report(plan, err);
}

static slab_status reduce_columns(quantiles *q, slab_error *err)
{
    slab_reduce_plan *plan = q->plan;
    slab_reduce_spec *spec = &plan->spec;
    const slab_box *region = &q->results->region;
    SLAB_TRY(slab_scan_grid_init(&q->columns, &spec->chunk, region, plan->held, &spec->arena, err));
    SLAB_TRY(slab_held_groups_init(&q->groups, spec, err));
    SLAB_TRY(slab_budget_carve(plan->engine.budget, plan->select_bytes, &q->selector.budget, err));
    SLAB_TRY(slab_workbuf_acquire(plan->engine.budget, plan->held_bytes, 0, &q->held, err));
    if (plan->method == SLAB_REDUCE_HISTOGRAM)
        plan->total *= (uint64_t)slab_histogram_passes(spec, plan->digit_bits);
    if (plan->method == SLAB_REDUCE_SCRATCH && q->columns.count > 1)
        q->scratch = slab_spill_new((uint64_t)q->columns.count * plan->held_bytes);
    if (q->scratch) {
        plan->total *= 2;
        SLAB_TRY(slab_reduce_pass_over(plan, region, q->results, write_box, q, err));
    }
    for (; q->number < q->columns.count; q->number++) SLAB_TRY(reduce_column(q, err));
    return SLAB_OK;
}

slab_status slab_quantile_reduce(slab_reduce_plan *plan, const slab_reduce_results *results,
                                 slab_error *err)
{
    quantiles q = {.plan = plan, .results = results, .selector = plan->engine};
    q.selector.budget = NULL;
    slab_status rc = reduce_columns(&q, err);
    slab_workbuf_release(q.held);
    slab_budget_free(q.selector.budget);
    slab_spill_release(q.scratch);
    return rc;
}
