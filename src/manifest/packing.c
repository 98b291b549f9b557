/* Follows xarray's CFMaskCoder and CFScaleOffsetCoder with time decoding off, and NumPy 2's rules
 * of promotion. It parts from them only where they fail or destroy values: see integer_scale. */
#include "manifest/packing.h"

#include "base/bytes.h"
#include "base/checked.h"
#include "base/json.h"
#include "manifest/manifest.h"

#include <float.h>
#include <math.h>

#define F4 SLAB_DTYPE(FLOAT, 4)
#define F8 SLAB_DTYPE(FLOAT, 8)
#define I8 SLAB_DTYPE(INT, 8)

/* The numbers of one attribute. */
typedef struct numbers {
    bool present;
    bool other;      /* it holds something that is no number */
    bool weak;       /* Python's numbers, which take the type of the array they meet */
    bool listed;     /* a JSON list, which has no type of its own */
    slab_dtype type; /* of the first */
    size_t count;
    double values[SLAB_MAX_MASKS];
    uint64_t bits; /* the first as a two's complement integer */
} numbers;

static double rounded_to(slab_dtype type, double value)
{
    uint8_t narrow[8];
    if (type.kind == SLAB_KIND_COMPLEX) type = SLAB_DTYPE(FLOAT, type.size / 2);
    slab_cast(narrow, type, &value, F8, 1);
    slab_cast(&value, F8, narrow, type, 1);
    return value;
}

static void add_number(numbers *out, const void *value, slab_dtype type)
{
    if (out->count == 0) {
        out->type = type;
        slab_cast(&out->bits, I8, value, type, 1);
    }
    if (out->count < SLAB_MAX_MASKS) slab_cast(&out->values[out->count], F8, value, type, 1);
    out->count++;
}

static void add_json(numbers *out, json_object *value)
{
    double real = json_object_get_double(value);
    if (json_object_is_type(value, json_type_double)) {
        add_number(out, &real, F8);
    } else if (json_object_is_type(value, json_type_int) && real >= 0x1p63) {
        uint64_t whole = json_object_get_uint64(value);
        add_number(out, &whole, SLAB_DTYPE(UINT, 8));
    } else if (json_object_is_type(value, json_type_int) ||
               json_object_is_type(value, json_type_boolean)) {
        int64_t whole = json_object_get_int64(value);
        add_number(out, &whole, I8);
    } else if (value) {
        out->other = true;
    }
}

static slab_status read_numbers(const slab_attr *attr, numbers *out, slab_error *err)
{
    *out = (numbers){.present = attr != NULL};
    if (!attr) return SLAB_OK;
    if (attr->kind == SLAB_ATTR_VALUES && slab_dtype_is_number(attr->dtype)) {
        for (size_t i = 0; i < attr->count; i++) {
            add_number(out, (const uint8_t *)attr->data + i * attr->dtype.size, attr->dtype);
        }
    } else if (attr->kind == SLAB_ATTR_VALUES && attr->dtype.kind == SLAB_KIND_COMPLEX &&
               attr->count == 1) {
        double parts[2];
        slab_cast(parts, SLAB_DTYPE(COMPLEX, 16), attr->data, attr->dtype, 1);
        if (parts[1] == 0) add_number(out, parts, F8);
    } else if (attr->kind == SLAB_ATTR_JSON) {
        json_object *value = NULL;
        SLAB_TRY(slab_json_parse(attr->data, attr->count, &value, err));
        out->weak = true;
        out->listed = json_object_is_type(value, json_type_array);
        for (size_t i = 0; i < (out->listed ? json_object_array_length(value) : 1); i++) {
            add_json(out, out->listed ? json_object_array_get_idx(value, i) : value);
        }
        json_object_put(value);
    } else {
        out->other = true;
    }
    return SLAB_OK;
}

static slab_status read_factor(slab_attrs attrs, const char *name, numbers *out, slab_error *err)
{
    SLAB_TRY(read_numbers(slab_attrs_find(attrs, name), out, err));
    if (out->other || out->count > 1) {
        return slab_fail(err, SLAB_ERR_FORMAT, "its %s is not one number", name);
    }
    return SLAB_OK;
}

/* In Zarr 3, xarray writes the _FillValue of floats as a double in base64, and converts a JSON
 * number to the array's type. */
static slab_status read_fill(slab_dtype stored, slab_attrs attrs, numbers *out, slab_error *err)
{
    const slab_attr *attr = slab_attrs_find(attrs, "_FillValue");
    SLAB_TRY(read_numbers(attr, out, err));
    if (out->weak && !out->listed && out->count == 1) {
        double value = out->values[0];
        out->values[0] = slab_dtype_is_integer(stored) ? trunc(value) : rounded_to(stored, value);
    }
    if (!attr || attr->kind != SLAB_ATTR_TEXT || attr->count != 12 ||
        slab_dtype_is_integer(stored)) {
        return SLAB_OK;
    }
    slab_buf bytes = {0};
    if (slab_buf_unbase64(&bytes, attr->data, attr->count) && bytes.size == sizeof(double)) {
        out->other = false;
        add_number(out, bytes.data, F8);
    }
    slab_status rc = slab_buf_status(&bytes, err);
    slab_buf_release(&bytes);
    return rc;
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

static bool add_masks(slab_unpack *out, slab_dtype stored, const numbers *fills)
{
    double largest = stored.size == 2 ? 65504 : stored.size == 4 ? FLT_MAX : DBL_MAX;
    if (fills->count > SLAB_MAX_MASKS) return false;
    for (size_t i = 0; i < fills->count; i++) {
        double value = fills->values[i];
        if (isnan(value)) continue;
        if (stored.kind == SLAB_KIND_FLOAT && fills->type.kind == SLAB_KIND_FLOAT &&
            fabs(value) <= largest) {
            value = rounded_to(stored, value);
        }
        if (!add_mask(out, value)) return false;
    }
    return true;
}

/* Text never equals a number, but makes xarray turn integers into floats all the same. */
static bool masks_something(const numbers *fills)
{
    for (size_t i = 0; i < SLAB_MIN(fills->count, (size_t)SLAB_MAX_MASKS); i++) {
        if (!isnan(fills->values[i])) return true;
    }
    return fills->other;
}

static slab_dtype float_holding(slab_dtype type)
{
    return type.size <= (type.kind == SLAB_KIND_FLOAT ? 4 : 2) ? F4 : F8;
}

/* xarray's _choose_float_dtype, which gives an integer type for a lone integer scale_factor. */
static slab_dtype packed_type(slab_dtype type, const numbers *scale, const numbers *offset)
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
static bool is_wide(slab_dtype type, const numbers *factor)
{
    uint32_t needs = factor->type.size * (factor->type.kind == SLAB_KIND_FLOAT ? 1 : 2);
    return !factor->weak && type.size < 8 && needs > type.size;
}

/* xarray casts to the type of a lone integer scale_factor, which truncates floats, wraps large
 * products and cannot hold NaN. We keep its type only where it cannot do harm. */
static void integer_scale(slab_dtype type, bool masked, const numbers *scale, slab_unpack *out)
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

static void set_factors(const numbers *scale, const numbers *offset, slab_unpack *out)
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
    memset(out, 0, sizeof(*out));
    out->type = stored;
    *needed = false;
    bool real = slab_dtype_is_integer(stored) || stored.kind == SLAB_KIND_FLOAT;
    if (!real && stored.kind != SLAB_KIND_COMPLEX) return SLAB_OK;

    numbers scale, offset, fill, missing;
    SLAB_TRY(read_factor(attrs, "scale_factor", &scale, err));
    SLAB_TRY(read_factor(attrs, "add_offset", &offset, err));
    bool packed = scale.present || offset.present;
    if (!real && packed)
        return slab_fail(err, SLAB_ERR_FORMAT, "complex numbers cannot be unpacked");
    SLAB_TRY(read_fill(stored, attrs, &fill, err));
    SLAB_TRY(read_numbers(slab_attrs_find(attrs, "missing_value"), &missing, err));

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
        for (size_t i = 0; i < SLAB_MIN(missing.count, (size_t)SLAB_MAX_MASKS); i++) {
            if (missing.values[i] == fill.values[0]) missing.values[i] = NAN;
        }
        slab_cast(&fill.values[0], F8, &fill.bits, type, 1);
        if (out->view == SLAB_KIND_UINT) fill.values[0] = rounded_to(out->type, fill.values[0]);
    }
    if (!add_masks(out, stored, &fill) || !add_masks(out, stored, &missing)) {
        return slab_fail(err, SLAB_ERR_FORMAT, "it has more than %d missing values",
                         SLAB_MAX_MASKS);
    }
    *needed = !slab_dtype_equal(out->type, stored) || out->view != SLAB_KIND_NONE ||
              out->mask_count || out->scaled || out->shifted || out->rebased;
    return SLAB_OK;
}

bool slab_packing_equal(const slab_unpack *a, const slab_unpack *b)
{
    if (!a || !b) return a == b;
    if (a->mask_count != b->mask_count) return false;
    for (int i = 0; i < a->mask_count; i++) {
        if (a->masks[i] != b->masks[i]) return false;
    }
    return a->view == b->view && slab_dtype_equal(a->type, b->type) && a->scaled == b->scaled &&
           a->scale_wide == b->scale_wide && a->scale == b->scale && a->shifted == b->shifted &&
           a->offset_wide == b->offset_wide && a->offset == b->offset && a->rebased == b->rebased &&
           a->multiply == b->multiply && a->add == b->add;
}
