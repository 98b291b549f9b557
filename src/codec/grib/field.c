#include "codec/grib/field.h"

#include "base/checked.h"
#include "codec/grib/grid.h"
#include "codec/grib/packing.h"

#define NO_BITMAP 255
#define EARLIER_BITMAP 254
/* Settings of at least this size have a reference value and scales. */
#define SCALED_SETTINGS 20
#define truncated(err) slab_fail(err, SLAB_ERR_FORMAT, "the message is truncated or corrupt")

static const struct packing {
    unsigned number;
    size_t settings_size;
    slab_grib_unpack_fn *unpack;
    bool has_width; /* and is constant if that is 0 */
} packings[] = {
    {0, 20, slab_grib_unpack_simple, true},   {2, 47, slab_grib_unpack_complex, false},
    {3, 49, slab_grib_unpack_complex, false}, {4, 12, slab_grib_unpack_ieee, false},
    {40, 20, slab_grib_unpack_jpeg, true},    {40000, 20, slab_grib_unpack_jpeg, true},
    {41, 20, slab_grib_unpack_png, true},     {40010, 20, slab_grib_unpack_png, true},
    {42, 25, slab_grib_unpack_ccsds, true},   {200, 17, slab_grib_unpack_runs, false},
};

typedef struct field {
    slab_grib_packed packed;
    const struct packing *packing;
    slab_cursor bitmap; /* with no `at` if there is none */
    slab_cursor grid;   /* likewise */
    int edition;
} field;

static const struct packing *packing_of(unsigned number)
{
    for (size_t i = 0; i < SLAB_COUNT(packings); i++)
        if (packings[i].number == number) return &packings[i];
    return NULL;
}

const char *slab_grib_unknown_packing(int edition, unsigned number)
{
    if (edition == 1)
        return number & 0x80   ? "spectral"
               : number & 0x40 ? "second-order"
               : number & 0x10 ? "matrix"
                               : NULL;
    if (packing_of(number)) return NULL;
    return number >= 50 && number <= 53         ? "spectral"
           : number == 1                        ? "matrix"
           : number == 61                       ? "logarithmic"
           : number == 50001 || number == 50002 ? "second-order"
                                                : "an unknown";
}

bool slab_grib_packing_allocates(unsigned number)
{
    const struct packing *packing = packing_of(number);
    return packing &&
           (packing->unpack == slab_grib_unpack_jpeg || packing->unpack == slab_grib_unpack_png);
}

slab_grib1_sizes slab_grib1_true_sizes(uint64_t message, uint64_t data, uint64_t before)
{
    if (!(message & 0x800000) || data >= 120) return (slab_grib1_sizes){message, data};
    message = (message & 0x7FFFFF) * 120 + 4;
    message -= SLAB_MIN(data, message);
    return (slab_grib1_sizes){message, message - SLAB_MIN(before + 4, message)};
}

static slab_status refuse(int edition, unsigned number, slab_error *err)
{
    return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s packing (%s%u) is not supported",
                     slab_grib_unknown_packing(edition, number),
                     edition == 1 ? "flags " : "template 5.", number);
}

/* Takes a section that begins with its size, in `width` bytes, and has at least `least`. */
static slab_cursor take_section(slab_cursor *in, int width, size_t least)
{
    slab_cursor peek = *in;
    size_t size = slab_cursor_be(&peek, width);
    in->failed |= size < least;
    const uint8_t *section = slab_cursor_take(in, size);
    return slab_cursor_over(section, section ? size : 0);
}

static slab_status read_edition_1(slab_cursor in, field *out, slab_error *err)
{
    const uint8_t *message = slab_cursor_take(&in, 8), *product = take_section(&in, 3, 28).at;
    if (product && product[7] & 0x80) out->grid = take_section(&in, 3, 6);
    if (product && product[7] & 0x40) out->bitmap = take_section(&in, 3, 6);
    const uint8_t *data = slab_cursor_take(&in, 11);
    if (!data || !product) return truncated(err);
    uint64_t size = slab_grib1_true_sizes(slab_load_be(message + 4, 3), slab_load_be(data, 3),
                                          (uint64_t)(data - message))
                        .data;
    if (size < 11 || !slab_cursor_take(&in, size - 11)) return truncated(err);
    if (out->bitmap.at && slab_load_be(out->bitmap.at + 4, 2))
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "predefined bitmaps are not supported");
    if (slab_grib_unknown_packing(1, data[3])) return refuse(1, data[3], err);
    out->packing = packings;
    out->packed =
        (slab_grib_packed){.data = data + 11,
                           .size = size - 11,
                           .count = SIZE_MAX,
                           .bits = data[10],
                           .binary = ldexp(1, (int)slab_grib_signed(data + 4, 2)),
                           .reference = slab_grib_ibm(data + 6),
                           .decimal = slab_grib_power_of_ten(-slab_grib_signed(product + 26, 2))};
    return SLAB_OK;
}

static slab_status read_packing(slab_cursor settings, slab_cursor data, field *out, slab_error *err)
{
    const uint8_t *s = settings.at;
    size_t size = slab_cursor_left(&settings);
    if (size < 11 || !data.at) return truncated(err);
    unsigned number = (unsigned)slab_load_be(s + 9, 2);
    if (!(out->packing = packing_of(number))) return refuse(2, number, err);
    if (size < out->packing->settings_size) return truncated(err);
    out->packed = (slab_grib_packed){s, size, data.at + 5, slab_cursor_left(&data) - 5,
                                     .count = slab_load_be(s + 5, 4)};
    if (out->packing->settings_size < SCALED_SETTINGS) return SLAB_OK;
    out->packed.bits = s[19];
    out->packed.reference = slab_grib_ieee(s + 11);
    out->packed.binary = ldexp(1, (int)slab_grib_signed(s + 15, 2));
    out->packed.decimal = slab_grib_power_of_ten(-slab_grib_signed(s + 17, 2));
    return SLAB_OK;
}

static slab_status read_edition_2(slab_cursor in, bool whole, field *out, slab_error *err)
{
    slab_cursor settings = {0}, data = {0}, bitmap = {0};
    int indicator = NO_BITMAP;
    if (whole) slab_cursor_take(&in, 16);
    while (slab_cursor_left(&in) && !(whole && data.at)) {
        slab_cursor section = take_section(&in, 4, 5);
        if (in.failed || (section.at[4] == 6 && slab_cursor_left(&section) < 6))
            return truncated(err);
        if (section.at[4] == 3) out->grid = section;
        if (section.at[4] == 5) settings = section;
        if (section.at[4] == 6 && (indicator = section.at[5]) == 0) bitmap = section;
        if (section.at[4] == 7) data = section;
    }
    if (indicator && indicator < EARLIER_BITMAP)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "predefined bitmaps are not supported");
    if (indicator != NO_BITMAP && !(out->bitmap = bitmap).at) return truncated(err);
    return read_packing(settings, data, out, err);
}

static size_t count_present(const uint8_t *bitmap, size_t points)
{
    size_t count = 0;
    for (size_t i = 0; i < points / 64; i++)
        count += (size_t)__builtin_popcountll(slab_load_le(bitmap + 8 * i, 8));
    for (size_t i = points / 64 * 64; i < points; i++) count += bitmap[i / 8] >> (7 - i % 8) & 1;
    return count;
}

static void reverse(float *values, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        float first = values[i];
        values[i] = values[count - 1 - i];
        values[count - 1 - i] = first;
    }
}

static slab_status unpack(field *f, size_t points, float *out, slab_error *err)
{
    const uint8_t *bitmap = f->bitmap.at ? f->bitmap.at + 6 : NULL;
    if (bitmap && (slab_cursor_left(&f->bitmap) - 6) * 8 < points)
        return slab_fail(err, SLAB_ERR_FORMAT, "the bitmap is too short");
    size_t present = bitmap ? count_present(bitmap, points) : points;
    bool constant = f->packing->has_width && !f->packed.bits;
    if (f->edition == 2 && f->packed.count != present && !constant && present)
        return slab_fail(err, SLAB_ERR_FORMAT, "it packs %zu values for %zu points",
                         f->packed.count, present);
    f->packed.count = present;
    f->packed.kernels = slab_kernels_best();
    for (size_t i = 0; constant && i < present; i++) out[i] = (float)f->packed.reference;
    if (!constant && present) SLAB_TRY(f->packing->unpack(&f->packed, out, err));
    for (size_t i = points; i > present; i--)
        out[i - 1] = bitmap[(i - 1) / 8] >> (7 - (i - 1) % 8) & 1 ? out[--present] : NAN;
    return SLAB_OK;
}

static slab_status rearrange(const field *f, unsigned layout, size_t points, float *values,
                             slab_error *err)
{
    slab_grib_grid grid;
    SLAB_TRY(slab_grib_grid_parse(f->edition, f->grid.at, slab_cursor_left(&f->grid), &grid, err));
    size_t width = (size_t)grid.ni;
    if (!width || (size_t)grid.points != points || grid.scan & ~SLAB_GRIB_NORTHWARD)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "only plain rows can be rearranged");
    bool turned = layout & SLAB_GRIB_NORTH_UP && grid.scan & SLAB_GRIB_NORTHWARD;
    if (turned) reverse(values, points);
    double step = (grid.last[1] - grid.first[1]) / (double)SLAB_MAX(grid.ni - 1, 1);
    bool global = grid.type <= SLAB_GRIB_GAUSSIAN && step > 0 &&
                  fabs(step * (double)grid.ni - 360) < step / 2;
    size_t east =
        layout & SLAB_GRIB_FROM_DATE_LINE && global
            ? (size_t)fmin(fmax(ceil((180 - grid.first[1]) / step - 1e-6), 0), (double)width)
            : 0;
    for (float *row = values; row < values + points; row += width) {
        if (turned) reverse(row, width);
        if (!east) continue;
        reverse(row, east);
        reverse(row + east, width - east);
        reverse(row, width);
    }
    return SLAB_OK;
}

static bool is_scaled(const field *f)
{
    bool constant =
        (f->packing->has_width && !f->packed.bits) ||
        (f->packing->unpack == slab_grib_unpack_complex && !slab_grib_group_count(&f->packed));
    return !constant && f->packing->settings_size >= SCALED_SETTINGS;
}

/* Unpacks the bare integers if floats hold them exactly, and else the values. `scaling` gets what
 * is still to be applied. */
static slab_status unpack_for_doubles(field *f, size_t points, float *out,
                                      slab_grib_packed *scaling, slab_error *err)
{
    if (is_scaled(f)) {
        field bare = *f;
        bare.packed.binary = bare.packed.decimal = 1;
        bare.packed.reference = 0;
        SLAB_TRY(unpack(&bare, points, out, err));
        bool rounded = false;
        for (size_t i = 0; i < points; i++) rounded |= fabsf(out[i]) >= 0x1p24F;
        *scaling = f->packed;
        if (!rounded) return SLAB_OK;
    }
    *scaling = (slab_grib_packed){.binary = 1, .decimal = 1};
    return unpack(f, points, out, err);
}

/* The floats are the second half of `out`. */
static void widen(const slab_grib_packed *scaling, size_t points, uint8_t *out)
{
    for (size_t i = 0; i < points; i++) {
        float integer;
        memcpy(&integer, out + (points + i) * sizeof integer, sizeof integer);
        double value = (integer * scaling->binary + scaling->reference) * scaling->decimal;
        memcpy(out + i * sizeof value, &value, sizeof value);
    }
}
static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    unsigned layout = codec->params[SLAB_GRIB_LAYOUT] & ~(unsigned)SLAB_GRIB_DOUBLES;
    bool doubles = codec->params[SLAB_GRIB_LAYOUT] & SLAB_GRIB_DOUBLES;
    size_t item = doubles ? sizeof(double) : sizeof(float), points = output->capacity / item,
           row = codec->params[SLAB_GRIB_ROW];
    slab_cursor in = slab_cursor_over(view->data, view->size);
    bool whole = view->size >= 8 && memcmp(view->data, "GRIB", 4) == 0;
    field f = {.edition = whole && view->data[7] == 1 ? 1 : 2};
    if (points > SLAB_GRIB_MAX_POINTS)
        return slab_fail(err, SLAB_ERR_FORMAT, "a field has more than 2^28 points");
    SLAB_TRY(f.edition == 1 ? read_edition_1(in, &f, err) : read_edition_2(in, whole, &f, err));
    /* A caller's buffer need not be aligned. */
    bool aligned = (uintptr_t)output->data % sizeof(float) == 0;
    if (!aligned) return slab_fail(err, SLAB_ERR_ARGUMENT, "the result must be aligned for floats");
    float *values = (float *)(void *)output->data + (doubles ? points : 0);
    slab_grib_packed scaling = {0};
    SLAB_TRY(doubles ? unpack_for_doubles(&f, points, values, &scaling, err)
                     : unpack(&f, points, values, err));
    for (size_t first = row; row && first + row <= points; first += 2 * row)
        reverse(values + first, row);
    if (layout) SLAB_TRY(rearrange(&f, layout, points, values, err));
    if (doubles) widen(&scaling, points, output->data);
    *view = (slab_decoded){output->data, points * item, 1};
    return SLAB_OK;
}

static uint64_t bound(const slab_codec *codec, uint64_t size)
{
    uint64_t most = codec->params[SLAB_GRIB_MOST_KIB];
    return most ? most * SLAB_KIB : slab_codec_size_sum(size, 64 * SLAB_KIB);
}

static uint64_t extra(const slab_codec *codec)
{
    return codec->params[SLAB_GRIB_WORK_KIB] * (uint64_t)SLAB_KIB;
}

const slab_codec_ops slab_codec_grib = {.name = "grib",
                                        .params = {"row", "most_kib", "work_kib", "layout"},
                                        .decode = decode,
                                        .bound = bound,
                                        .extra = extra};
