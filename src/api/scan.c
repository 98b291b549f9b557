/* Going through selections and pairs of arrays of any size. */
#include "api/scan.h"

#include "api/handles.h"
#include "cf/bounds.h"
#include "cf/time.h"

#include "cf/values.h"
#include "scan/compare.h"
#include "scan/scan.h"

#include <math.h>

typedef struct visitor {
    const slab_scan_view *view;
    slab_scan_fn visit;
    void *arg;
} visitor;

static slab_status visit_box(void *arg, const slab_box *box, void *const *values, slab_error *err)
{
    const visitor *v = arg;
    slab_scan_box shown = {box->rank,     box->start,
                           box->size,     (size_t)slab_volume(box->size, box->rank),
                           v->view->type, values[0]};
    return v->visit(v->arg, &shown, err);
}

slab_status slab_view_import(const slab_request *request, const slab_engine **engine,
                             slab_scan_view *view, slab_error *err)
{
    slab_var_request bound = {.request = SLAB_REQUEST_INIT};
    SLAB_TRY(slab_struct_import(&bound.request, sizeof bound.request, request, err));
    const slab_array *array = bound.request.array;
    if (!array) return slab_fail(err, SLAB_ERR_ARGUMENT, "the request names no array");
    const slab_request *asked = &bound.request;
    if (asked->mean || asked->std || asked->transform || asked->fill_nan || asked->exact_range ||
        asked->dtype.kind == SLAB_KIND_BFLOAT)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "only slab_read and slab_submit normalise, transform, fill and check");
    bound.manifest = array->dataset->manifest;
    bound.var = array->var;
    SLAB_TRY(slab_context_engine(array->dataset->context, engine, err));
    return slab_scan_view_init(view, *engine, &bound, err);
}

slab_status slab_scan(const slab_request *request, bool in_order, slab_scan_fn visit, void *arg,
                      slab_error *err)
{
    const slab_engine *engine;
    slab_scan_view view;
    slab_error unused;
    SLAB_TRY(slab_view_import(request, &engine, &view, err));
    slab_scan_order order = !visit     ? SLAB_SCAN_ANY_ORDER
                            : in_order ? SLAB_SCAN_C_ORDER
                                       : SLAB_SCAN_CHUNK_ORDER;
    return slab_scan_views(engine, &view, 1, order, visit ? visit_box : NULL,
                           &(visitor){&view, visit, arg}, err ? err : &unused);
}

static bool masks_within(const slab_unpack *a, const slab_unpack *b)
{
    for (int i = 0; i < a->mask_count; i++) {
        bool found = isnan(a->masks[i]);
        for (int k = 0; k < b->mask_count; k++) found |= a->masks[i] == b->masks[k];
        if (!found) return false;
    }
    return true;
}

/* A float32 scale_factor in NetCDF is a double in Zarr, and so unpacks with other rounding. */
static bool packed_alike(const slab_var *a, const slab_var *b)
{
    static const slab_unpack plain;
    const slab_unpack *x = a->decode ? a->decode : &plain, *y = b->decode ? b->decode : &plain;
    return slab_dtype_equal(a->type, b->type) && x->view == y->view &&
           (x->scaled ? x->scale : 1) == (y->scaled ? y->scale : 1) &&
           (x->shifted ? x->offset : 0) == (y->shifted ? y->offset : 0) && masks_within(x, y) &&
           masks_within(y, x);
}

static slab_status check_comparable(const slab_array_info *a, const slab_array_info *b, bool times,
                                    slab_error *err)
{
    if (a->rank != b->rank)
        return slab_fail(err, SLAB_ERR_COMBINE, "'%s' has %d dimensions against %d", a->name,
                         a->rank, b->rank);
    for (int axis = 0; axis < a->rank; axis++) {
        if (a->shape[axis] != b->shape[axis])
            return slab_fail(err, SLAB_ERR_COMBINE, "'%s' has length %lld along %s against %lld",
                             a->name, (long long)a->shape[axis], a->dims[axis],
                             (long long)b->shape[axis]);
    }
    slab_dtype x = a->dtype, y = b->dtype;
    if (times || slab_dtype_equal(x, y) || (slab_dtype_is_number(x) && slab_dtype_is_number(y)) ||
        (slab_type_is_text(x) && slab_type_is_text(y)))
        return SLAB_OK;
    char names[2][32];
    slab_dtype_name(x, names[0]);
    slab_dtype_name(y, names[1]);
    return slab_fail(err, SLAB_ERR_COMBINE, "'%s' has type %s against %s", a->name, names[0],
                     names[1]);
}

slab_status slab_compare(const slab_array *a, const slab_array *b, double tolerance,
                         slab_comparison *out, slab_error *err)
{
    if (!a || !b || !out || !(tolerance >= 0))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "two arrays, a tolerance that is not negative and a result are needed");
    if (a->dataset->context != b->dataset->context)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "arrays read together need one context");
    slab_comparison found = {0};
    if (slab_compare_units(a, b, &found.as_times, NULL) != SLAB_OK) found.as_times = false;
    SLAB_TRY(check_comparable(&a->info, &b->info, found.as_times, err));
    slab_compare_side sides[2];
    slab_time_frame frames[2];
    for (int i = 0; i < 2; i++) {
        const slab_array *array = i ? b : a;
        bool timed =
            found.as_times &&
            slab_var_frame(array->var, slab_cf_bounds_parent(array->dataset->manifest, array->var),
                           &frames[i]);
        sides[i] =
            (slab_compare_side){array->dataset->manifest, array->var, timed ? &frames[i] : NULL};
        if (array->var->undecodable && !(a->var->undecodable && b->var->undecodable))
            return slab_fail(err, SLAB_ERR_FORMAT, "cannot decode array '%s': %s", array->var->name,
                             array->var->undecodable);
    }
    slab_compare_rule rule = {.tolerance = tolerance};
    rule.stored =
        !found.as_times && packed_alike(a->var, b->var) && (tolerance == 0 || !a->var->decode);
    found.decoded = !rule.stored && !found.as_times;
    const slab_engine *engine;
    slab_compare_outcome outcome;
    SLAB_TRY(slab_context_engine(a->dataset->context, &engine, err));
    SLAB_TRY(slab_scan_compare(engine, sides, &rule, &outcome, err));
    found.differences = outcome.differences;
    memcpy(found.first, outcome.first, sizeof found.first);
    slab_struct_export(out, &found, sizeof found);
    return SLAB_OK;
}
