#include "export/csv.h"

#include "base/dtype.h"
#include "base/mem.h"
#include "cf/bounds.h"
#include "cf/instants.h"
#include "cf/time.h"
#include "cf/values.h"
#include "export/cells.h"
#include "scan/subset_view.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define LARGEST_BOX (64 * SLAB_MIB)
#define CELLS_IN_TASK 32768
#define MAX_TASKS 16
/* The text of a value that many rows repeat is made once, unless there are more than this. */
#define MOST_REPEATED 65536

typedef struct column {
    const char *name;
    const slab_subset_var *taken; /* NULL for the positions along `axes[0]` */
    slab_scan_view view;
    int rank;                /* without an axis of characters */
    int axes[SLAB_MAX_RANK]; /* the table's, for each of those */
    bool durations;          /* of 64 bits, the least of which is missing */
    bool dated;
    slab_time_frame frame;
    /* For the box in hand: */
    slab_var loaded; /* describes `values` */
    int64_t loaded_shape[SLAB_MAX_RANK];
    void *values;
    int64_t count;
    int64_t strides[SLAB_MAX_RANK]; /* for each of the table's axes */
    slab_buf texts;
    size_t *ends; /* of each value's text, or NULL */
} column;

typedef struct table {
    const slab_engine *engine;
    int fd;
    const char *name;
    int rank;
    const char *dims[SLAB_MAX_RANK];
    int64_t shape[SLAB_MAX_RANK];
    column *columns;
    size_t count;
    slab_box box;
    int64_t rows_in_task;
    int64_t first_row; /* of the tasks in hand */
    slab_buf texts[MAX_TASKS];
} table;

static int label_rank(const slab_subset_var *taken)
{
    bool chars = slab_var_is_chars(taken->var) && taken->rank &&
                 taken->axes[taken->rank - 1] == taken->var->rank - 1;
    return taken->rank - chars;
}

static int axis_of(const table *t, const slab_subset_var *taken, int own)
{
    for (int axis = 0; axis < t->rank; axis++)
        if (strcmp(t->dims[axis], taken->dims[own]) == 0 && t->shape[axis] == taken->shape[own])
            return axis;
    return -1;
}

static bool is_data(const slab_subset *subset, const slab_subset_var *taken)
{
    for (size_t i = 0; taken->coordinate && i < subset->var_count; i++)
        if (!subset->vars[i].coordinate) return false;
    return !taken->coordinate || !slab_cf_bounds_parent(subset->manifest, taken->var);
}

/* The dimensions of the data, those of the variables with most first. */
static slab_status find_dims(table *t, const slab_subset *subset, slab_error *err)
{
    for (int rank = SLAB_MAX_RANK; rank > 0; rank--) {
        for (const slab_subset_var *taken = subset->vars; taken < subset->vars + subset->var_count;
             taken++) {
            for (int own = 0; own < rank && label_rank(taken) == rank && is_data(subset, taken);
                 own++) {
                if (axis_of(t, taken, own) >= 0) continue;
                if (t->rank == SLAB_MAX_RANK)
                    return slab_fail(err, SLAB_ERR_ARGUMENT,
                                     "the table has too many dimensions; name fewer variables");
                t->dims[t->rank] = taken->dims[own];
                t->shape[t->rank++] = taken->shape[own];
            }
        }
    }
    int64_t rows;
    return slab_product(t->shape, t->rank, 1, &rows)
               ? SLAB_OK
               : slab_fail(err, SLAB_ERR_ARGUMENT,
                           "the table has too many rows; name fewer variables");
}

/* Leaves out what has other dimensions, such as bounds. */
static slab_status add_column(table *t, const slab_subset *subset, const slab_subset_var *taken,
                              slab_error *err)
{
    const slab_var *var = taken->var, *parent = slab_cf_bounds_parent(subset->manifest, var);
    column *c = &t->columns[t->count];
    *c = (column){
        .name = *var->name ? var->name : "value", .taken = taken, .rank = label_rank(taken)};
    for (int own = 0; own < c->rank; own++)
        if ((c->axes[own] = axis_of(t, taken, own)) < 0) return SLAB_OK;
    if (taken->coordinate && slab_attrs_find(var->attrs, "grid_mapping_name")) return SLAB_OK;
    c->durations = var->type.kind == SLAB_KIND_TIMEDELTA ||
                   (!var->decode && slab_dtype_equal(var->type, SLAB_DTYPE(INT, 8)) &&
                    slab_var_is_time(var, parent));
    if (!slab_type_is_numeric(var->type) && !slab_type_is_text(var->type))
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "CSV cannot hold the type of '%s'; leave it out", var->name);
    c->dated = slab_var_frame(var, parent, &c->frame) && c->frame.dated;
    bool decode = !c->dated && slab_dtype_is_number(var->type);
    if (decode && var->undecodable)
        return slab_fail(err, SLAB_ERR_FORMAT, "cannot decode array '%s': %s", var->name,
                         var->undecodable);
    slab_scan_view_of_subset(&c->view, subset->manifest, taken, decode);
    t->count++;
    return SLAB_OK;
}

static int indexed_axis(const table *t, const slab_subset_var *taken)
{
    return label_rank(taken) == 1 && strcmp(slab_var_base(taken->var), taken->dims[0]) == 0
               ? axis_of(t, taken, 0)
               : -1;
}

static slab_status find_columns(table *t, const slab_subset *subset, slab_error *err)
{
    const slab_subset_var *end = subset->vars + subset->var_count;
    for (int axis = 0; axis < t->rank; axis++) {
        const slab_subset_var *taken = subset->vars;
        while (taken < end && indexed_axis(t, taken) != axis) taken++;
        if (taken < end)
            SLAB_TRY(add_column(t, subset, taken, err));
        else
            t->columns[t->count++] = (column){.name = t->dims[axis], .rank = 1, .axes = {axis}};
    }
    for (int coordinates = 1; coordinates >= 0; coordinates--)
        for (const slab_subset_var *taken = subset->vars; taken < end; taken++)
            if (taken->coordinate == coordinates && indexed_axis(t, taken) < 0)
                SLAB_TRY(add_column(t, subset, taken, err));
    return SLAB_OK;
}

static void put_value(const table *t, const column *c, int64_t index, slab_buf *out)
{
    slab_dtype type = c->view.type;
    slab_instant instant;
    if (!c->taken) {
        slab_buf_printf(out, "%" PRId64, t->box.start[c->axes[0]] + index);
    } else if (c->dated) {
        char text[64] = "";
        if (slab_time_at(c->taken->var, &c->frame, c->values, (size_t)index, &instant))
            slab_instant_format(c->frame.calendar, instant, text);
        slab_buf_text(out, text);
    } else if (slab_type_is_text(type)) {
        slab_buf text = {0};
        slab_label_at(&c->loaded, c->values, (size_t)index, &text);
        slab_cell_put_text(out, text.data, text.size);
        out->failed |= text.failed;
        slab_buf_release(&text);
    } else if (!c->durations || type.kind == SLAB_KIND_FLOAT ||
               ((const int64_t *)c->values)[index] != INT64_MIN) {
        slab_cell_put_number(out, type, (const char *)c->values + index * type.size);
    }
}

static void unload(column *c)
{
    if (!c) return;
    if (c->values && slab_dtype_is_variable(c->view.type))
        slab_strings_free(c->values, (size_t)c->count);
    slab_free(c->values);
    slab_free(c->ends);
    slab_buf_release(&c->texts);
    c->values = c->ends = NULL;
}

static slab_status load(const table *t, column *c, slab_error *err)
{
    slab_box box = slab_box_of_shape(c->view.shape, c->view.rank);
    memset(c->strides, 0, sizeof c->strides);
    c->count = 1;
    for (int own = c->rank; own-- > 0; c->count *= box.size[own]) {
        box.start[own] = t->box.start[c->axes[own]];
        box.size[own] = t->box.size[c->axes[own]];
        c->strides[c->axes[own]] += c->count;
    }
    if (c->taken) {
        memcpy(c->loaded_shape, box.size, sizeof c->loaded_shape);
        c->loaded = c->rank < box.rank ? *c->taken->var : (slab_var){.type = c->view.type};
        c->loaded.rank = c->rank < box.rank ? box.rank : 0;
        c->loaded.shape = c->loaded_shape;
        if (!(c->values = slab_calloc((size_t)slab_volume(box.size, box.rank), c->view.type.size)))
            return slab_fail_memory(err);
        SLAB_TRY(slab_scan_view_read(t->engine, &c->view, &box, c->values, err));
    }
    if (c->count > MOST_REPEATED || c->count == slab_volume(t->box.size, t->rank)) return SLAB_OK;
    if (!(c->ends = slab_calloc((size_t)c->count + 1, sizeof *c->ends)))
        return slab_fail_memory(err);
    slab_buf_extend(&c->texts, 0);
    for (int64_t i = 0; i < c->count; i++) {
        put_value(t, c, i, &c->texts);
        c->ends[i + 1] = c->texts.size;
    }
    return slab_buf_status(&c->texts, err);
}

static slab_status format_rows(void *arg, size_t task, slab_error *err)
{
    table *t = arg;
    slab_buf out = t->texts[task];
    int64_t first = t->first_row + (int64_t)task * t->rows_in_task, position[SLAB_MAX_RANK];
    int64_t rows = SLAB_MIN(t->rows_in_task, slab_volume(t->box.size, t->rank) - first);
    for (int axis = t->rank; axis-- > 0; first /= t->box.size[axis])
        position[axis] = first % t->box.size[axis];
    slab_buf_truncate(&out, 0);
    while (rows--) {
        size_t start = out.size;
        for (const column *c = t->columns; c < t->columns + t->count; c++) {
            int64_t index = 0;
            for (int axis = 0; axis < t->rank; axis++) index += position[axis] * c->strides[axis];
            if (c > t->columns) slab_buf_add(&out, ",", 1);
            if (c->ends)
                slab_buf_add(&out, c->texts.data + c->ends[index],
                             c->ends[index + 1] - c->ends[index]);
            else
                put_value(t, c, index, &out);
        }
        slab_buf_text(&out, out.size == start ? "\"\"\n" : "\n");
        for (int axis = t->rank; axis-- > 0 && ++position[axis] == t->box.size[axis];)
            position[axis] = 0;
    }
    t->texts[task] = out;
    return slab_buf_status(&out, err);
}

static slab_status put(const table *t, const slab_buf *text, slab_error *err)
{
    SLAB_TRY(slab_buf_status(text, err));
    for (size_t done = 0; done < text->size;) {
        SLAB_TRY(slab_check_cancel(err));
        ssize_t written = write(t->fd, text->data + done, text->size - done);
        if (written < 0 && errno != EINTR) return slab_fail_errno(err, errno, "%s", t->name);
        done += (size_t)SLAB_MAX(written, 0);
    }
    return SLAB_OK;
}

static slab_status put_box(table *t, slab_error *err)
{
    for (size_t i = 0; i < t->count; i++) {
        unload(&t->columns[i]);
        SLAB_TRY(load(t, &t->columns[i], err));
    }
    int64_t rows = slab_volume(t->box.size, t->rank);
    for (t->first_row = 0; t->first_row < rows; t->first_row += MAX_TASKS * t->rows_in_task) {
        size_t tasks =
            (size_t)SLAB_MIN(slab_ceil_div(rows - t->first_row, t->rows_in_task), MAX_TASKS);
        SLAB_TRY(slab_parallel(t->engine->pool, tasks, format_rows, t, err));
        for (size_t i = 0; i < tasks; i++) SLAB_TRY(put(t, &t->texts[i], err));
    }
    return SLAB_OK;
}

static slab_status put_table(table *t, slab_error *err)
{
    int64_t row_bytes = 1, shape[SLAB_MAX_RANK];
    for (const column *c = t->columns; c < t->columns + t->count; c++) {
        if (c > t->columns) slab_buf_text(t->texts, ",");
        slab_cell_put_text(t->texts, c->name, strlen(c->name));
        if (c->taken && (!c->taken->coordinate || c->rank == t->rank))
            row_bytes += slab_type_is_text(c->view.type) ? SLAB_STRING_BYTES : c->view.type.size;
    }
    slab_buf_text(t->texts, "\n");
    SLAB_TRY(put(t, t->texts, err));
    slab_box all = slab_box_of_shape(t->shape, t->rank);
    if (!t->count || !slab_volume(t->shape, t->rank)) return SLAB_OK;
    uint64_t room = SLAB_MIN(slab_budget_limit(t->engine->budget) / 4, LARGEST_BOX);
    memcpy(shape, t->shape, sizeof shape);
    slab_shape_cut(shape, t->rank, SLAB_MAX((int64_t)room / row_bytes, 1));
    t->rows_in_task = CELLS_IN_TASK / (int64_t)t->count + 1;
    uint64_t held = (uint64_t)(slab_volume(shape, t->rank) * row_bytes);
    slab_budget_hold(t->engine->budget, held);
    slab_status rc = SLAB_OK;
    for (int64_t i = 0, boxes = slab_box_cells(&all, shape); rc == SLAB_OK && i < boxes; i++) {
        slab_box_cell(&all, shape, i, &t->box);
        slab_box_intersect(&t->box, &all, &t->box);
        rc = put_box(t, err);
    }
    slab_budget_unhold(t->engine->budget, held);
    return rc;
}

slab_status slab_csv_write(const slab_engine *engine, const slab_subset *subset, int fd,
                           const char *name, slab_error *err)
{
    table t = {.engine = engine, .fd = fd, .name = name};
    SLAB_TRY(find_dims(&t, subset, err));
    t.columns = slab_calloc(subset->var_count + (size_t)t.rank, sizeof *t.columns);
    slab_status rc = t.columns ? find_columns(&t, subset, err) : slab_fail_memory(err);
    if (rc == SLAB_OK) rc = put_table(&t, err);
    for (size_t i = 0; i < t.count; i++) unload(&t.columns[i]);
    for (size_t i = 0; i < MAX_TASKS; i++) slab_buf_release(&t.texts[i]);
    slab_free(t.columns);
    return rc;
}
