/* Complex packing: groups of values, each with a reference and a width of its own, and perhaps of
 * the first or second differences. */
#include "base/checked.h"
#include "codec/grib/packing.h"

#define GROUPS_AT_ONCE 256
enum { REFERENCES, WIDTHS, LENGTHS, LIST_COUNT };

typedef struct unpacker {
    const slab_grib_packed *packed;
    int order;
    int missing_kinds; /* 0, or how many values below all ones mean missing */
    uint32_t first[2];
    uint32_t bias;
    size_t seen; /* values that were present */
    uint32_t value;
    uint32_t slope;
    int widest;
    float *out;
    size_t held;
    uint32_t tile[SLAB_GRIB_TILE + 8];
    bool absent[SLAB_GRIB_TILE];
} unpacker;

static void undo_differences(unpacker *u, uint32_t *values, size_t count)
{
    size_t i = 0;
    for (; i < count && u->seen < (size_t)u->order; i++) {
        values[i] = u->first[u->seen++];
        u->slope = values[i] - u->value;
        u->value = values[i];
    }
    uint32_t value = u->value, slope = u->slope;
    if (u->order == 1)
        for (; i < count; i++) values[i] = value += values[i];
    if (u->order == 2) {
#pragma GCC unroll 8
        for (; i < count; i++) values[i] = value += slope += values[i];
    }
    u->value = value;
    u->slope = slope;
}

static void flush(unpacker *u)
{
    size_t present = u->missing_kinds ? 0 : u->held;
    for (size_t i = 0; u->missing_kinds && i < u->held; i++) {
        u->tile[present] = u->tile[i];
        present += !u->absent[i];
    }
    undo_differences(u, u->tile, present);
    slab_grib_scale(u->packed, u->tile, present, u->widest >= 31 ? 32 : u->widest, u->out);
    for (size_t i = u->held; i > present; i--)
        u->out[i - 1] = u->absent[i - 1] ? NAN : u->out[--present];
    u->out += u->held;
    u->held = 0;
}

static void add_group(unpacker *u, uint64_t at, int width, size_t length, uint32_t reference)
{
    for (size_t count; length; length -= count, at += count * (size_t)width) {
        count = SLAB_MIN(length, SLAB_GRIB_TILE - u->held);
        uint32_t *values = u->tile + u->held, add = reference + u->bias;
        slab_grib_take(u->packed, at, width, count, add, values);
        if (u->missing_kinds) {
            uint32_t ones = (uint32_t)(((uint64_t)1 << (width ? width : u->packed->bits)) - 1);
            for (size_t i = 0; i < count; i++)
                u->absent[u->held + i] =
                    ones - (width ? values[i] - add : reference) < (uint32_t)u->missing_kinds;
        }
        if ((u->held += count) == SLAB_GRIB_TILE) flush(u);
    }
}

/* Reads what goes before the groups, and gives its size in bytes. */
static slab_status read_start(unpacker *u, size_t *size, slab_error *err)
{
    const slab_grib_packed *p = u->packed;
    bool differenced = p->settings[10] == 3;
    int width = differenced ? p->settings[48] : 0;
    u->order = differenced ? p->settings[47] : 0;
    u->missing_kinds = p->settings[22];
    u->widest = SLAB_MAX(p->bits, u->order && width >= 4 && p->size && p->data[0] >= 128 ? 32 : 0);
    if (u->order > 2 || u->missing_kinds > 2 || (u->order && (width < 1 || width > 4)))
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "this kind of complex packing is not supported");
    *size = u->order ? (size_t)((u->order + 1) * width) : 0;
    if (*size > p->size) return slab_grib_short(err);
    for (int i = 0; i < u->order; i++)
        u->first[i] = (uint32_t)slab_load_be(p->data + (size_t)i * (size_t)width, width);
    if (u->order) u->bias = (uint32_t)slab_grib_signed(p->data + *size - width, width);
    return SLAB_OK;
}

size_t slab_grib_group_count(const slab_grib_packed *p)
{
    return slab_load_be(p->settings + 31, 4);
}
slab_status slab_grib_unpack_complex(const slab_grib_packed *p, float *out, slab_error *err)
{
    const uint8_t *s = p->settings;
    size_t groups = slab_grib_group_count(p), start, left = p->count;
    for (size_t i = 0; !groups && i < p->count; i++) out[i] = (float)p->reference;
    if (!groups) return SLAB_OK;
    unpacker u = {.packed = p, .out = out};
    SLAB_TRY(read_start(&u, &start, err));
    int bits[LIST_COUNT] = {p->bits, s[36], s[46]};
    uint64_t starts[LIST_COUNT], at = 8 * start, least_length = slab_load_be(s + 37, 4);
    for (int list = 0; list < LIST_COUNT; list++) {
        if (bits[list] > 32 || groups > p->count + 1)
            return slab_fail(err, SLAB_ERR_FORMAT, "the groups are invalid");
        starts[list] = at;
        at += slab_round_up(groups * (size_t)bits[list], 8);
    }
    uint32_t lists[LIST_COUNT][GROUPS_AT_ONCE + 8];
    for (size_t group = 0; group < groups; group++) {
        size_t i = group % GROUPS_AT_ONCE;
        for (int list = 0; !i && list < LIST_COUNT; list++)
            slab_grib_take(p, starts[list] + group * (size_t)bits[list], bits[list],
                           SLAB_MIN(groups - group, GROUPS_AT_ONCE), 0, lists[list]);
        uint64_t width = (uint64_t)lists[WIDTHS][i] + s[35];
        uint64_t length = group + 1 == groups ? slab_load_be(s + 42, 4)
                                              : least_length + (uint64_t)lists[LENGTHS][i] * s[41];
        if (width > 32 || length > left)
            return slab_fail(err, SLAB_ERR_FORMAT, "group %zu is invalid", group);
        if (at + width * length > 8 * p->size) return slab_grib_short(err);
        u.widest = SLAB_MAX(u.widest, (int)width);
        add_group(&u, at, (int)width, length, lists[REFERENCES][i]);
        at += width * length;
        left -= length;
    }
    flush(&u);
    return left ? slab_fail(err, SLAB_ERR_FORMAT, "the groups hold %zu values too few", left)
                : SLAB_OK;
}
