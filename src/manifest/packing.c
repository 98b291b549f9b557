/* Follows xarray's CFMaskCoder and CFScaleOffsetCoder with time decoding off, and NumPy 2's rules
 * of promotion. It parts from them only where they fail or destroy values: see integer_scale. A
 * marker that is a number in text masks, too. */
#include "manifest/packing.h"

#include "base/checked.h"
#include "manifest/manifest.h"
#include "manifest/numbers.h"

#include <float.h>
#include <math.h>

#define F4 SLAB_DTYPE(FLOAT, 4)
#define F8 SLAB_DTYPE(FLOAT, 8)
#define I8 SLAB_DTYPE(INT, 8)

static double rounded_to(slab_dtype type, double value)
{
    uint8_t narrow[8];
    if (type.kind == SLAB_KIND_COMPLEX) type = SLAB_DTYPE(FLOAT, type.size / 2);
    slab_cast(narrow, type, &value, F8, 1);
    slab_cast(&value, F8, narrow, type, 1);
    return value;
}

static slab_status read_factor(slab_attrs attrs, const char *name, slab_attr_numbers *out,
                               slab_error *err)
{
    *out = slab_attr_numbers_of(slab_attrs_find(attrs, name));
    if (out->other || out->count > 1)
        return slab_fail(err, SLAB_ERR_FORMAT, "its %s is not one number", name);
    return SLAB_OK;
}

/* Text has no type, so its numbers are rounded to the array's, as a double's are. */
static slab_attr_numbers read_markers(slab_attrs attrs, const char *name)
{
    slab_attr_numbers markers = slab_attr_numbers_of(slab_attrs_find(attrs, name));
    if (markers.other && !markers.weak) markers.type = F8;
    return markers;
}

/* In Zarr 3, xarray writes the _FillValue of floats as a double in base64, and converts a JSON
 * number to the array's type. */
static slab_attr_numbers read_fill(slab_dtype stored, slab_attrs attrs)
{
    const slab_attr *attr = slab_attrs_find(attrs, "_FillValue");
    slab_attr_numbers fill = read_markers(attrs, "_FillValue");
    double value = fill.values[0];
    if (fill.weak && !fill.listed && fill.count == 1)
        fill.values[0] = slab_dtype_is_integer(stored) ? trunc(value) : rounded_to(stored, value);
    if (attr && attr->kind == SLAB_ATTR_TEXT && !fill.count && !slab_dtype_is_integer(stored) &&
        slab_attr_element(attr, F8, &value))
        fill = (slab_attr_numbers){.present = true, .type = F8, .count = 1, .values = {value}};
    return fill;
}

/* Keeps the masks sorted and distinct, so that equal packings have equal fields. */
static bool add_mask(slab_unpack *out, double value)
{
    int at = 0;
    while (at < out->mask_count && out->masks[at] < value) at++;
    if (at < out->mask_count && out->masks[at] == value) return true;
    if (out->mask_count == SLAB_MAX_MASKS) return false;
    memmove(&out->masks[at + 1], &out->masks[at], (size_t)(out->mask_count - at) * sizeof(double));
    out->masks[at] = value;
    out->mask_count++;
    return true;
}

static bool add_masks(slab_unpack *out, slab_dtype stored, const slab_attr_numbers *fills)
{
    double largest = stored.size == 2 ? 65504 : stored.size == 4 ? FLT_MAX : DBL_MAX;
    if (fills->count > SLAB_MAX_MASKS) return false;
    for (size_t i = 0; i < fills->count; i++) {
        double value = fills->values[i];
        if (isnan(value)) continue;
        if (stored.kind == SLAB_KIND_FLOAT && fills->type.kind == SLAB_KIND_FLOAT &&
            fabs(value) <= largest)
            value = rounded_to(stored, value);
        if (!add_mask(out, value)) return false;
    }
    return true;
}

/* Any text makes xarray turn integers into floats, whether or not it is a number. */
static bool masks_something(const slab_attr_numbers *fills)
{
    for (size_t i = 0; i < SLAB_MIN(fills->count, (size_t)SLAB_MAX_MASKS); i++)
        if (!isnan(fills->values[i])) return true;
    return fills->other;
}

static slab_dtype float_holding(slab_dtype type)
{
    return type.size <= (type.kind == SLAB_KIND_FLOAT ? 4 : 2) ? F4 : F8;
}

/* xarray's _choose_float_dtype, which gives an integer type for a lone integer scale_factor. */
static slab_dtype packed_type(slab_dtype type, const slab_attr_numbers *scale,
                              const slab_attr_numbers *offset)
{
    if (!scale->count && !offset->count) return float_holding(type);
    if (scale->listed || offset->listed) return F8;
    if (!offset->count) return scale->type;
    bool single = scale->count && slab_dtype_equal(scale->type, F4) &&
                  slab_dtype_equal(offset->type, F4) &&
                  !(slab_dtype_is_integer(type) && type.size == 4);
    return single ? F4 : F8;
}

/* Whether NumPy computes `values of type <op>= factor` in a wider type than the values have. */
static bool is_wide(slab_dtype type, const slab_attr_numbers *factor)
{
    uint32_t needs = factor->type.size * (factor->type.kind == SLAB_KIND_FLOAT ? 1 : 2);
    return !factor->weak && type.size < 8 && needs > type.size;
}

/* xarray casts to the type of a lone integer scale_factor, which truncates floats, wraps large
 * products and cannot hold NaN. We keep its type only where it cannot do harm. */
static void integer_scale(slab_dtype type, bool masked, const slab_attr_numbers *scale,
                          slab_unpack *out)
{
    bool holds = out->type.kind == type.kind
                     ? out->type.size >= type.size
                     : out->type.kind == SLAB_KIND_INT && out->type.size > type.size;
    if (masked || !slab_dtype_is_integer(type)) {
        out->type = float_holding(type);
    } else if (scale->values[0] == 1) {
        if (!holds) out->type = type;
    } else {
        out->type = I8;
        out->rebased = true;
        out->multiply = (int64_t)scale->bits;
    }
}

static void set_factors(const slab_attr_numbers *scale, const slab_attr_numbers *offset,
                        slab_unpack *out)
{
    if (out->type.kind != SLAB_KIND_FLOAT) return;
    if (scale->count) {
        out->scaled = true;
        out->scale_wide = is_wide(out->type, scale);
        out->scale = out->scale_wide ? scale->values[0] : rounded_to(out->type, scale->values[0]);
    }
    if (offset->count) {
        out->shifted = true;
        out->offset_wide = is_wide(out->type, offset);
        out->offset =
            out->offset_wide ? offset->values[0] : rounded_to(out->type, offset->values[0]);
    }
}

static slab_kind view_of(slab_dtype stored, slab_attrs attrs)
{
    const char *text = slab_attrs_text(attrs, "_Unsigned");
    if (!text) return SLAB_KIND_NONE;
    if (stored.kind == SLAB_KIND_INT && strcmp(text, "true") == 0) return SLAB_KIND_UINT;
    if (stored.kind == SLAB_KIND_UINT && strcmp(text, "false") == 0) return SLAB_KIND_INT;
    return SLAB_KIND_NONE;
}

slab_status slab_packing_of(slab_dtype stored, slab_attrs attrs, slab_unpack *out, bool *needed,
                            slab_error *err)
{
    memset(out, 0, sizeof *out);
    out->type = stored;
    *needed = false;
    bool real = slab_dtype_is_integer(stored) || stored.kind == SLAB_KIND_FLOAT;
    if (!real && stored.kind != SLAB_KIND_COMPLEX) return SLAB_OK;

    slab_attr_numbers scale, offset;
    SLAB_TRY(read_factor(attrs, "scale_factor", &scale, err));
    SLAB_TRY(read_factor(attrs, "add_offset", &offset, err));
    bool packed = scale.present || offset.present;
    if (!real && packed)
        return slab_fail(err, SLAB_ERR_FORMAT, "complex numbers cannot be unpacked");
    slab_attr_numbers fill = read_fill(stored, attrs),
                      missing = read_markers(attrs, "missing_value");

    slab_dtype type = stored;
    out->view = view_of(stored, attrs);
    if (out->view != SLAB_KIND_NONE) type.kind = out->view;
    bool masked = masks_something(&fill) || masks_something(&missing);
    /* Floats whose only fill is NaN keep their type, whatever the type of their packing. */
    bool keeps = type.kind == SLAB_KIND_FLOAT && !masked && (fill.present || missing.present);
    if (packed && !keeps) {
        out->type = packed_type(type, &scale, &offset);
        if (out->type.kind != SLAB_KIND_FLOAT) integer_scale(type, masked, &scale, out);
    } else {
        out->type = masked && slab_dtype_is_integer(type) ? float_holding(type) : type;
    }
    set_factors(&scale, &offset, out);

    if (out->view != SLAB_KIND_NONE && fill.count == 1 && !isnan(fill.values[0])) {
        for (size_t i = 0; i < SLAB_MIN(missing.count, (size_t)SLAB_MAX_MASKS); i++)
            if (missing.values[i] == fill.values[0]) missing.values[i] = NAN;
        slab_cast(&fill.values[0], F8, &fill.bits, type, 1);
        if (out->view == SLAB_KIND_UINT) fill.values[0] = rounded_to(out->type, fill.values[0]);
    }
    if (!add_masks(out, stored, &fill) || !add_masks(out, stored, &missing))
        return slab_fail(err, SLAB_ERR_FORMAT, "it has more than %d missing values",
                         SLAB_MAX_MASKS);
    *needed = !slab_dtype_equal(out->type, stored) || out->view != SLAB_KIND_NONE ||
              out->mask_count || out->scaled || out->shifted || out->rebased;
    return SLAB_OK;
}

bool slab_packing_equal(const slab_unpack *a, const slab_unpack *b)
{
    if (!a || !b) return a == b;
    if (a->mask_count != b->mask_count) return false;
    for (int i = 0; i < a->mask_count; i++)
        if (a->masks[i] != b->masks[i]) return false;
    return a->view == b->view && slab_dtype_equal(a->type, b->type) && a->scaled == b->scaled &&
           a->scale_wide == b->scale_wide && a->scale == b->scale && a->shifted == b->shifted &&
           a->offset_wide == b->offset_wide && a->offset == b->offset && a->rebased == b->rebased &&
           a->multiply == b->multiply && a->add == b->add;
}
