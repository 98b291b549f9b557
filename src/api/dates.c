/* Dates and attributes, for callers that have no xarray. */
#include "api/handles.h"
#include "cf/bounds.h"
#include "cf/instants.h"
#include "cf/time.h"

const slab_attr *slab_attr_named(const slab_attrs *attrs, const char *name)
{
    return attrs && name ? slab_attrs_find(*attrs, name) : NULL;
}

slab_status slab_decode_dates(const slab_array *array, const void *stored, size_t count,
                              slab_datetime *out, slab_error *err)
{
    if (!array || (count && (!stored || !out)))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "an array, its values and `out` are needed");
    const slab_var *var = array->var;
    slab_time_frame frame;
    SLAB_TRY(slab_var_dated_frame(var, slab_cf_bounds_parent(array->dataset->manifest, var), &frame,
                                  err));
    for (size_t i = 0; i < count; i++) {
        slab_instant instant;
        out[i] = (slab_datetime){0};
        if (!slab_time_at(var, &frame, stored, i, &instant)) continue;
        slab_date date = slab_date_of(frame.calendar, instant);
        int seconds = (int)(date.clock / SLAB_SECOND);
        out[i] = (slab_datetime){date.year,
                                 date.month,
                                 date.day,
                                 seconds / 3600,
                                 seconds / 60 % 60,
                                 seconds % 60,
                                 (int32_t)(date.clock % SLAB_SECOND),
                                 (double)instant / (double)SLAB_SECOND,
                                 ""};
        slab_instant_format(frame.calendar, instant, out[i].text);
    }
    return SLAB_OK;
}
