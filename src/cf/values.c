#include "cf/values.h"

#include "base/checked.h"
#include "base/mem.h"
#include "cf/instants.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

bool slab_type_is_numeric(slab_dtype type)
{
    return slab_dtype_is_number(type) || type.kind == SLAB_KIND_DATETIME ||
           type.kind == SLAB_KIND_TIMEDELTA;
}

bool slab_type_is_text(slab_dtype type)
{
    return type.kind == SLAB_KIND_CHARS || type.kind == SLAB_KIND_UTF32 ||
           slab_dtype_is_variable(type);
}

bool slab_var_is_whole(const slab_var *var)
{
    const slab_unpack *unpack = var->decode;
    return var->type.kind != SLAB_KIND_FLOAT &&
           !(unpack && (unpack->scaled || unpack->shifted || unpack->rebased));
}

bool slab_var_is_chars(const slab_var *var)
{
    return var->type.kind == SLAB_KIND_CHARS && var->type.size == 1 && var->rank > 0 &&
           !(var->dims && strcmp(var->dims[var->rank - 1], slab_var_base(var)) == 0);
}

int slab_var_label_rank(const slab_var *var)
{
    return var->rank - slab_var_is_chars(var);
}

bool slab_var_is_index(const slab_var *var)
{
    return slab_var_label_rank(var) == 1 && var->dims &&
           strcmp(var->dims[0], slab_var_base(var)) == 0;
}

int64_t slab_var_count(const slab_var *var)
{
    int64_t count;
    return slab_product(var->shape, var->rank, 1, &count) ? count : 0;
}

const char *slab_var_base(const slab_var *var)
{
    const char *slash = strrchr(var->name, '/');
    return slash ? slash + 1 : var->name;
}

const char *slab_var_dim(const slab_var *var, int axis, char room[16])
{
    if (var->dims) return var->dims[axis];
    snprintf(room, 16, "dim_%d", axis);
    return room;
}

int slab_var_axis(const slab_var *var, const char *dim, size_t size)
{
    for (int axis = 0; axis < var->rank; axis++) {
        char room[16];
        const char *name = slab_var_dim(var, axis, room);
        if (strncmp(name, dim, size) == 0 && !name[size]) return axis;
    }
    return -1;
}

slab_status slab_var_nearest(const slab_manifest *manifest, const char *from, const char *name,
                             size_t size, const slab_var **out, slab_error *err)
{
    bool absolute = size > 0 && name[0] == '/';
    size_t prefix = absolute ? 0 : strlen(from);
    slab_buf path = {0};
    do {
        while (prefix > 0 && from[prefix - 1] != '/') prefix--;
        slab_buf_truncate(&path, 0);
        slab_buf_add(&path, from, prefix);
        slab_buf_add(&path, name + absolute, size - absolute);
        *out = path.data && !path.failed ? slab_manifest_find(manifest, path.data) : NULL;
    } while (!*out && prefix-- > 0);
    slab_status rc = slab_buf_status(&path, err);
    slab_buf_release(&path);
    return rc;
}

slab_number slab_number_at(const slab_var *var, const void *values, size_t index)
{
    const slab_unpack *unpack = var->decode;
    const uint8_t *at = (const uint8_t *)values + index * var->type.size;
    slab_dtype type = var->type;
    if (unpack && unpack->view != SLAB_KIND_NONE) type.kind = unpack->view;
    slab_number number = {.is_whole = slab_var_is_whole(var)};
    if (number.is_whole) {
        int64_t bits;
        slab_cast(&bits, SLAB_DTYPE(INT, 8), at, type, 1);
        number.whole = type.kind == SLAB_KIND_UINT ? (__int128)(uint64_t)bits : (__int128)bits;
        number.real = type.kind == SLAB_KIND_UINT ? (double)(uint64_t)bits : (double)bits;
        number.missing = number.whole == INT64_MIN;
        for (int i = 0; unpack && i < unpack->mask_count; i++) {
            number.missing |= number.real == unpack->masks[i];
        }
        return number;
    }
    double decoded;
    if (unpack) {
        slab_cast(&decoded, unpack->type, at, type, 1);
        slab_unpack_apply(unpack, &decoded, 1);
        at = (const uint8_t *)&decoded;
        type = unpack->type;
    }
    if (type.kind == SLAB_KIND_FLOAT && type.size == sizeof(double)) {
        memcpy(&number.real, at, sizeof(double));
    } else {
        slab_cast(&number.real, SLAB_DTYPE(FLOAT, 8), at, type, 1);
    }
    number.missing = isnan(number.real);
    return number;
}

bool slab_number_instant(slab_number number, const slab_time_frame *frame, slab_instant *out)
{
    if (number.missing) return false;
    if (!number.is_whole) return slab_instant_of_real(frame, number.real, out);
    if (fabs(number.real) * (double)frame->unit >= 0x1p96) return false;
    *out = frame->epoch + number.whole * frame->unit;
    return true;
}

bool slab_times_match(slab_number a, const slab_time_frame *a_frame, slab_number b,
                      const slab_time_frame *b_frame, bool *same)
{
    slab_instant first, second, slack = a.is_whole && b.is_whole ? 0 : SLAB_MICROSECOND;
    if (!slab_number_instant(a, a_frame, &first) || !slab_number_instant(b, b_frame, &second))
        return false;
    *same = first - second <= slack && second - first <= slack;
    return true;
}

static void add_code_point(slab_buf *out, uint32_t point)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    slab_buf_le(out, leads[more] | point >> (6 * more), 1);
    while (more-- > 0) slab_buf_le(out, 0x80 | (point >> (6 * more) & 0x3f), 1);
}

void slab_label_at(const slab_var *var, const void *values, size_t index, slab_buf *out)
{
    if (slab_dtype_is_variable(var->type)) {
        const slab_string *string = (const slab_string *)values + index;
        slab_buf_add(out, string->data, string->size);
        return;
    }
    size_t width = slab_var_is_chars(var) ? (size_t)var->shape[var->rank - 1] : var->type.size;
    size_t word = var->type.kind == SLAB_KIND_UTF32 ? 4 : 1;
    const uint8_t *at = (const uint8_t *)values + index * width;
    while (width > 0 && slab_load_le(at + width - word, (int)word) == 0) width -= word;
    if (word == 1) slab_buf_add(out, at, width);
    for (size_t i = 0; word == 4 && i < width; i += 4) {
        add_code_point(out, (uint32_t)slab_load_le(at + i, 4));
    }
}

void slab_describe_value(const slab_var *var, const slab_time_frame *frame, const void *values,
                         size_t index, char text[64])
{
    if (slab_type_is_text(var->type)) {
        slab_buf label = {0};
        slab_label_at(var, values, index, &label);
        size_t size = label.failed ? 0 : SLAB_MIN(label.size, 60);
        while (size > 0 && (label.data[size] & 0xc0) == 0x80) size--;
        snprintf(text, 64, "'%.*s'", (int)size, size ? label.data : "");
        slab_buf_release(&label);
        return;
    }
    slab_number number = slab_number_at(var, values, index);
    slab_instant instant;
    if (number.missing) {
        snprintf(text, 64, "missing");
    } else if (frame && frame->dated && slab_time_at(var, frame, values, index, &instant)) {
        slab_instant_format(frame->calendar, instant, text);
    } else if (number.is_whole && number.whole <= INT64_MAX) {
        snprintf(text, 64, "%" PRId64, (int64_t)number.whole);
    } else {
        snprintf(text, 64, "%.*g", var->type.size == 8 ? 15 : 8, number.real);
    }
}

slab_status slab_var_check_size(const slab_manifest *manifest, const slab_var *var, slab_error *err)
{
    int64_t count = slab_var_count(var);
    if (count <= SLAB_MAX_COORDINATE_VALUES && count * var->type.size <= (int64_t)SLAB_GIB)
        return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT,
                     "%s: coordinate '%s' has more than %" PRId64 " values or 1 GiB",
                     manifest->source, var->name, SLAB_MAX_COORDINATE_VALUES);
}

void slab_values_free(const slab_var *var, void *values)
{
    if (values && slab_dtype_is_variable(var->type)) {
        slab_strings_free(values, (size_t)slab_var_count(var));
    }
    slab_free(values);
}
