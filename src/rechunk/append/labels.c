#include "rechunk/append/labels.h"

#include "base/dtype.h"
#include "cf/bounds.h"
#include "cf/instants.h"
#include "cf/time.h"
#include "cf/tolerance.h"
#include "cf/values.h"

#include <math.h>
#include <stdio.h>

static slab_status hash_texts(slab_append_labels *labels, const void *values, slab_error *err)
{
    slab_var single = {.type = labels->var->type};
    slab_buf text = {0};
    for (int64_t i = 0; i < labels->count; i++) {
        slab_buf_truncate(&text, 0);
        if (slab_type_is_text(single.type)) slab_label_at(&single, values, (size_t)i, &text);
        labels->items[i] = (slab_append_label){slab_hash_of(text.data, text.size).low, NAN};
    }
    slab_status rc = slab_buf_status(&text, err);
    slab_buf_release(&text);
    return rc;
}

static slab_append_label label_at(const slab_append_labels *labels, size_t index)
{
    slab_instant instant;
    if (labels->timed && slab_time_at(labels->var, &labels->frame, labels->stored, index, &instant))
        return (slab_append_label){slab_instant_round(instant, SLAB_MICROSECOND), NAN};
    slab_number number = slab_number_at(labels->var, labels->stored, index);
    if (number.missing) return (slab_append_label){0, NAN};
    return (slab_append_label){number.is_whole ? number.whole : 0, number.real};
}

slab_status slab_append_labels_read(const slab_engine *engine, const slab_manifest *manifest,
                                    const slab_var *var, const slab_subset_var *taken,
                                    slab_arena *arena, slab_append_labels *out, slab_error *err)
{
    SLAB_TRY(slab_var_check_size(manifest, var, err));
    slab_scan_view view;
    slab_var_request request = {manifest, var, {.index = taken ? taken->index : NULL}, NULL};
    SLAB_TRY(slab_scan_view_init(&view, engine, &request, err));
    slab_box all = slab_box_of_shape(view.shape, view.rank);
    size_t count = (size_t)slab_volume(all.size, all.rank);
    void *values = slab_arena_alloc(arena, count, var->type.size);
    *out = (slab_append_labels){slab_arena_alloc(arena, count, sizeof *out->items), (int64_t)count,
                                .var = var};
    if (!values || !out->items) return slab_fail_memory(err);
    SLAB_TRY(slab_scan_view_read(engine, &view, &all, values, err));
    if (!slab_type_is_numeric(var->type)) {
        slab_status rc = hash_texts(out, values, err);
        if (slab_dtype_is_variable(var->type)) slab_strings_free(values, count);
        return rc;
    }
    out->stored = values;
    const slab_var *parent = slab_cf_bounds_parent(manifest, var);
    out->timed = slab_var_is_time(var, parent) && slab_var_frame(var, parent, &out->frame);
    for (size_t i = 0; i < count; i++) out->items[i] = label_at(out, i);
    return SLAB_OK;
}

int slab_append_labels_compare(const slab_append_labels *a, int64_t i, const slab_append_labels *b,
                               int64_t k, double spacing)
{
    slab_append_label x = a->items[i], y = b->items[k];
    if (isnan(x.real) != isnan(y.real)) return isnan(x.real) ? 1 : -1;
    if (isnan(x.real) || (slab_var_is_whole(a->var) && slab_var_is_whole(b->var)))
        return (x.exact > y.exact) - (x.exact < y.exact);
    double rounding =
        fmax(slab_cf_rounding(a->var->type, x.real), slab_cf_rounding(b->var->type, y.real));
    if (fabs(x.real - y.real) <= slab_cf_slack(rounding, spacing, isfinite(spacing))) return 0;
    return x.real > y.real ? 1 : -1;
}

void slab_append_label_text(const slab_append_labels *labels, int64_t index, char text[64])
{
    if (labels->stored)
        slab_describe_value(labels->var, labels->timed ? &labels->frame : NULL, labels->stored,
                            (size_t)index, text);
    else
        snprintf(text, 64, "label number %lld", (long long)index);
}
