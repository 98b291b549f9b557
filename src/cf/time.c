#include "cf/time.h"

#include "base/json_read.h"

#include <math.h>

static const slab_attr *inherited(const slab_var *var, const slab_var *parent, const char *name)
{
    const slab_attr *attr = slab_attrs_find(var->attrs, name);
    return attr || !parent ? attr : slab_attrs_find(parent->attrs, name);
}

/* NULL if absent or empty. */
static const char *inherited_text(const slab_var *var, const slab_var *parent, const char *name)
{
    const char *text = slab_attrs_text(var->attrs, name);
    if (!text && parent) text = slab_attrs_text(parent->attrs, name);
    return text && text[0] ? text : NULL;
}

bool slab_var_is_dated(const slab_var *var, const slab_var *parent)
{
    if (var->type.kind == SLAB_KIND_DATETIME) return true;
    const char *units = inherited_text(var, parent, "units");
    return units && slab_units_have_since(units);
}

bool slab_var_is_time(const slab_var *var, const slab_var *parent)
{
    const char *dtype = inherited_text(var, parent, "dtype");
    return slab_var_is_dated(var, parent) || var->type.kind == SLAB_KIND_TIMEDELTA ||
           (dtype && strstr(dtype, "timedelta64"));
}

static bool json_integers(const slab_attr *attr, int64_t *out, size_t count)
{
    slab_json_scanner scan = slab_json_scanner_over(attr->data, attr->count);
    slab_json_token token = slab_json_next_value(&scan);
    if (scan.problem) return false;
    if (slab_json_token_type(token) != '[') return count == 1 && slab_json_token_int(token, out);
    if (slab_json_token_count(token) != count) return false;
    for (slab_json_items items = slab_json_token_items(token); slab_json_items_next(&items);)
        if (!slab_json_token_int(items.value, out++)) return false;
    return true;
}

/* False unless the attribute is exactly `count` whole numbers. */
static bool integers_of(const slab_attr *attr, int64_t *out, size_t count)
{
    if (attr->kind == SLAB_ATTR_JSON) return json_integers(attr, out, count);
    if (attr->kind != SLAB_ATTR_VALUES || !slab_dtype_is_number(attr->dtype) ||
        attr->count != count)
        return false;
    for (size_t i = 0; i < count; i++) {
        double value;
        slab_cast(&value, SLAB_DTYPE(FLOAT, 8), (const uint8_t *)attr->data + i * attr->dtype.size,
                  attr->dtype, 1);
        if (!(fabs(value) < 0x1p53) || value != floor(value)) return false;
        out[i] = (int64_t)value;
    }
    return true;
}

bool slab_var_calendar(const slab_var *var, const slab_var *parent, slab_calendar *out)
{
    const char *name = inherited_text(var, parent, "calendar");
    const slab_attr *lengths = inherited(var, parent, "month_lengths");
    bool named = slab_calendar_parse(name, out);
    if (!lengths || (name && named)) return named;
    /* Without leap_year there are no leap years, and leap_month means nothing. */
    const slab_attr *year = inherited(var, parent, "leap_year");
    const slab_attr *month = year ? inherited(var, parent, "leap_month") : NULL;
    int64_t days[12] = {0}, leap_year = 0, leap_month = 2;
    return integers_of(lengths, days, 12) && (!year || integers_of(year, &leap_year, 1)) &&
           (!month || integers_of(month, &leap_month, 1)) &&
           slab_calendar_define(days, year ? &leap_year : NULL, leap_month, out);
}

bool slab_var_frame(const slab_var *var, const slab_var *parent, slab_time_frame *out)
{
    if (!slab_dtype_is_number(var->type)) return slab_time_frame_of_type(var->type, out);
    const char *units = inherited_text(var, parent, "units");
    slab_calendar calendar;
    return units && slab_var_calendar(var, parent, &calendar) &&
           slab_time_frame_in(units, calendar, out);
}

slab_status slab_var_dated_frame(const slab_var *var, const slab_var *parent, slab_time_frame *out,
                                 slab_error *err)
{
    if (slab_var_frame(var, parent, out) && out->dated) return SLAB_OK;
    const char *units = inherited_text(var, parent, "units");
    const char *name = inherited_text(var, parent, "calendar");
    slab_calendar calendar;
    if (!slab_var_is_dated(var, parent))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "'%s' does not hold dates", var->name);
    if (!slab_dtype_is_number(var->type) || !units)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "'%s' does not count in a unit of fixed length",
                         var->name);
    if (slab_var_calendar(var, parent, &calendar))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "'%s' has units '%.100s', which are not a unit of fixed length since a "
                         "date of the %s calendar",
                         var->name, units, slab_calendar_name(calendar));
    if (name && !inherited(var, parent, "month_lengths"))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "'%s' has calendar '%.100s', whose dates are not known", var->name, name);
    return slab_fail(err, SLAB_ERR_ARGUMENT,
                     "the month_lengths, leap_year and leap_month of '%s' define no calendar",
                     var->name);
}
