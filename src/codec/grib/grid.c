#include "codec/grib/grid.h"

#include "base/checked.h"
#include "codec/grib/numbers.h"

#define MAX_GAUSSIAN 8000
#define MAX_AXIS ((int64_t)1 << 20)
/* Edition 1 rounds angles to this. */
#define ROUNDING 1e-3

static void read_pair(const uint8_t *at, int width, double divisor, double pair[2])
{
    for (size_t i = 0; i < 2; i++)
        pair[i] = (double)slab_grib_signed(at + i * (size_t)width, width) / divisor;
}

static void read_rows(const uint8_t *s, size_t size, size_t at, int width, slab_grib_grid *g)
{
    bool fits = width >= 1 && width <= 4 && at + (size_t)g->nj * (size_t)width <= size;
    g->type = !fits || g->type > SLAB_GRIB_GAUSSIAN ? SLAB_GRIB_FLAT
              : g->type == SLAB_GRIB_GAUSSIAN       ? SLAB_GRIB_REDUCED_GAUSSIAN
                                                    : SLAB_GRIB_REDUCED;
    g->ni = 0;
    g->rows = fits ? s + at : NULL;
    g->row_width = width;
}

static void parse_edition_1(const uint8_t *s, size_t size, slab_grib_grid *g)
{
    static const size_t least[] = {[0] = 28, [1] = 34, [3] = 34, [4] = 28, [5] = 28, [10] = 42};
    static const slab_grib_grid_type types[] = {[1] = SLAB_GRIB_MERCATOR,
                                                [3] = SLAB_GRIB_LAMBERT,
                                                [4] = SLAB_GRIB_GAUSSIAN,
                                                [5] = SLAB_GRIB_POLAR,
                                                [10] = SLAB_GRIB_ROTATED};
    g->number = size >= 6 ? s[5] : 255;
    if (g->number == 50 && size >= 8)
        g->points = (slab_grib_unsigned(s + 6, 2) + 1) * (slab_grib_unsigned(s + 6, 2) + 2);
    if (g->number >= SLAB_COUNT(least) || !least[g->number] || size < least[g->number]) return;
    g->type = types[g->number];
    g->ni = slab_grib_unsigned(s + 6, 2);
    g->nj = slab_grib_unsigned(s + 8, 2);
    g->points = g->ni * g->nj;
    g->scan = s[27] & 0xE0;
    g->grid_relative = s[16] & 8;
    g->radii[0] = s[16] & 64 ? 6378160 : 6367470;
    g->radii[1] = s[16] & 64 ? 6356775 : 6367470;
    read_pair(s + 10, 3, 1e3, g->first);
    const uint8_t *steps = s + (g->type == SLAB_GRIB_MERCATOR ? 28 : 20);
    if (g->type <= SLAB_GRIB_MERCATOR) read_pair(s + 17, 3, 1e3, g->last);
    for (size_t i = 0; g->type >= SLAB_GRIB_MERCATOR && i < 2; i++)
        g->steps[1 - i] = (double)slab_grib_unsigned(steps + 3 * i, 3);
    if (g->type == SLAB_GRIB_GAUSSIAN) g->gaussian = slab_grib_unsigned(s + 25, 2);
    if (g->type == SLAB_GRIB_ROTATED) read_pair(s + 32, 3, 1e3, g->pole);
    if (g->type == SLAB_GRIB_ROTATED) g->rotation = slab_grib_ibm(s + 38);
    if (g->type == SLAB_GRIB_MERCATOR) g->true_latitude = (double)slab_grib_signed(s + 23, 3) / 1e3;
    if (g->type >= SLAB_GRIB_POLAR) {
        g->meridian = (double)slab_grib_signed(s + 17, 3) / 1e3;
        g->south = s[26] & 128;
        if (g->type == SLAB_GRIB_LAMBERT) read_pair(s + 28, 3, 1e3, g->parallels);
        g->true_latitude = g->type == SLAB_GRIB_LAMBERT ? g->parallels[0] : g->south ? -60 : 60;
    }
    if (g->ni == 0xFFFF || g->nj == 0xFFFF) g->points = 0;
    if (g->ni == 0xFFFF) read_rows(s, size, s[4] ? s[4] - 1U + 4U * s[3] : size, 2, g);
}

static double read_length(const uint8_t *at)
{
    return (double)slab_grib_unsigned(at + 1, 4) / slab_grib_power_of_ten(at[0] == 255 ? 0 : at[0]);
}

static void read_earth(const uint8_t *s, double radii[2])
{
    static const double known[][2] = {
        [0] = {6367470, 6367470},         [2] = {6378160, 6356775},
        [4] = {6378137, 6356752.314},     [5] = {6378137, 6356752.314245},
        [6] = {6371229, 6371229},         [8] = {6371200, 6371200},
        [9] = {6377563.396, 6356256.909}, [10] = {6378137, 6356752.314245}};
    int shape = s[14];
    for (size_t i = 0; i < 2; i++)
        radii[i] = shape == 1 ? read_length(s + 15)
                   : shape == 3 || shape == 7
                       ? read_length(s + 20 + 5 * i) * (shape == 3 ? 1000 : 1)
                   : shape <= 10 ? known[shape][i]
                                 : 0;
}

static void parse_angular(const uint8_t *s, size_t size, slab_grib_grid *g)
{
    int64_t basic = slab_grib_unsigned(s + 38, 4), parts = slab_grib_unsigned(s + 42, 4);
    double divisor = (parts && parts != UINT32_MAX ? (double)parts : 1e6) /
                     (basic && basic != UINT32_MAX ? (double)basic : 1);
    read_pair(s + 46, 4, divisor, g->first);
    read_pair(s + 55, 4, divisor, g->last);
    g->grid_relative = s[54] & 8;
    g->scan = s[71];
    /* ecCodes goes by the increment of rows where it and the last row disagree. */
    double step = (double)slab_grib_unsigned(s + 67, 4) / divisor, rows = (double)(g->nj - 1);
    double error = fabs(step * rows - fabs(g->last[0] - g->first[0]));
    if (g->type == SLAB_GRIB_REGULAR && s[54] & 16 && step > 0 && error > step / 2 &&
        error > rows * 1e-5 && error < 1.5 * step)
        g->steps[0] = copysign(step, g->last[0] - g->first[0]);
    if (g->type == SLAB_GRIB_GAUSSIAN) g->gaussian = slab_grib_unsigned(s + 67, 4);
    if (g->type == SLAB_GRIB_ROTATED) read_pair(s + 72, 4, 1e6, g->pole);
    if (g->type == SLAB_GRIB_ROTATED) g->rotation = slab_grib_ieee(s + 80);
    if (g->ni == UINT32_MAX) read_rows(s, size, 72, s[10], g);
}

static void parse_projected(const uint8_t *s, slab_grib_grid *g)
{
    bool mercator = g->type == SLAB_GRIB_MERCATOR;
    read_pair(s + 38, 4, 1e6, g->first);
    g->grid_relative = s[46] & 8;
    g->true_latitude = (double)slab_grib_signed(s + 47, 4) / 1e6;
    g->scan = s[mercator ? 59 : 64];
    for (size_t i = 0; i < 2; i++)
        g->steps[1 - i] = (double)slab_grib_unsigned(s + (mercator ? 64 : 55) + 4 * i, 4) / 1e3;
    if (mercator) return;
    g->meridian = (double)slab_grib_signed(s + 51, 4) / 1e6;
    g->south = s[63] & 128 || (g->type == SLAB_GRIB_POLAR && g->true_latitude < 0);
    if (g->type == SLAB_GRIB_LAMBERT) read_pair(s + 65, 4, 1e6, g->parallels);
}

static void parse_edition_2(const uint8_t *s, size_t size, slab_grib_grid *g)
{
    static const struct {
        unsigned number;
        slab_grib_grid_type type;
        size_t size;
    } known[] = {{0, SLAB_GRIB_REGULAR, 72},   {1, SLAB_GRIB_ROTATED, 84},
                 {10, SLAB_GRIB_MERCATOR, 72}, {20, SLAB_GRIB_POLAR, 65},
                 {30, SLAB_GRIB_LAMBERT, 73},  {40, SLAB_GRIB_GAUSSIAN, 72}};
    if (size < 14) return;
    g->points = slab_grib_unsigned(s + 6, 4);
    g->number = (unsigned)slab_load_be(s + 12, 2);
    for (size_t i = 0; i < SLAB_COUNT(known); i++)
        if (known[i].number == g->number && size >= known[i].size) g->type = known[i].type;
    if (g->type == SLAB_GRIB_FLAT) return;
    g->ni = slab_grib_unsigned(s + 30, 4);
    g->nj = slab_grib_unsigned(s + 34, 4);
    read_earth(s, g->radii);
    if (g->type < SLAB_GRIB_MERCATOR)
        parse_angular(s, size, g);
    else
        parse_projected(s, g);
    g->scan &= 0xF0;
}

/* Makes the longitudes run from the first to the last without a turn. */
static void unwrap(slab_grib_grid *g)
{
    double *first = &g->first[1], *last = &g->last[1];
    if (g->ni == 1 || g->type >= SLAB_GRIB_MERCATOR) return;
    if (g->scan & SLAB_GRIB_WESTWARD) {
        if (*last >= *first) *last -= 360;
    } else if (*last <= *first) {
        /* As ecCodes has it, a global grid may end at 360. */
        bool past =
            g->ni < 2 ? *last >= 0 : *last - (*last + 360 - *first) / (double)(g->ni - 1) > 0;
        if (past)
            *first -= 360;
        else
            *last += 360;
    }
}

slab_grib_row slab_grib_grid_row(const slab_grib_grid *g, int64_t row)
{
    int64_t count = slab_grib_unsigned(g->rows + row * g->row_width, g->row_width);
    double span = g->last[1] - g->first[1], step = count ? 360 / (double)count : 0;
    if (!count || (g->steps[1] > 0 && span + 2 * g->steps[1] > 360))
        return (slab_grib_row){count, g->first[1], step};
    if (g->type == SLAB_GRIB_REDUCED)
        return (slab_grib_row){count, g->first[1], span / (double)SLAB_MAX(count - 1, 1)};
    /* The list is that of whole circles. */
    double first = ceil((g->first[1] - ROUNDING / 2) / step),
           last = floor((g->last[1] + ROUNDING / 2) / step);
    return (slab_grib_row){(int64_t)fmin(fmax(last - first + 1, 0), (double)count), first * step,
                           step};
}

static bool is_sound(slab_grib_grid *g)
{
    if (g->nj < 1 || g->nj > MAX_AXIS || g->ni > MAX_AXIS || fabs(g->first[0]) > 90.01 ||
        fabs(g->first[1]) > 720 || fabs(g->last[1]) > 720)
        return false;
    if (g->type >= SLAB_GRIB_MERCATOR && !(g->radii[1] > 1e3 && g->radii[0] >= g->radii[1]))
        return false;
    bool gaussian = g->type == SLAB_GRIB_GAUSSIAN || g->type == SLAB_GRIB_REDUCED_GAUSSIAN;
    if (gaussian && (g->gaussian > MAX_GAUSSIAN || g->nj > 2 * g->gaussian)) return false;
    if (!g->rows) return g->ni * g->nj == g->points;
    int64_t longest = 0, total = 0;
    for (int64_t row = 0; row < g->nj; row++)
        longest = SLAB_MAX(longest, slab_grib_unsigned(g->rows + row * g->row_width, g->row_width));
    g->steps[1] = longest ? 360 / (double)longest : 0;
    for (int64_t row = 0; row < g->nj; row++) total += slab_grib_grid_row(g, row).count;
    if (!g->points) g->points = total;
    return total == g->points && !(g->scan & ~SLAB_GRIB_NORTHWARD);
}

slab_status slab_grib_grid_parse(int edition, const uint8_t *section, size_t size,
                                 slab_grib_grid *out, slab_error *err)
{
    memset(out, 0, sizeof *out);
    out->type = SLAB_GRIB_FLAT;
    (edition == 1 ? parse_edition_1 : parse_edition_2)(section, size, out);
    unwrap(out);
    if (out->type == SLAB_GRIB_FLAT || !is_sound(out)) {
        out->type = SLAB_GRIB_FLAT;
        out->ni = out->scan = 0;
    }
    if (out->points <= SLAB_GRIB_MAX_POINTS) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT, "its grid has %lld points, and the limit is 2^28",
                     (long long)out->points);
}

const char *slab_grib_grid_name(const slab_grib_grid *grid, int edition)
{
    static const char *const names[] = {"regular_ll",          "regular_gg", "reduced_ll",
                                        "reduced_gg",          "rotated_ll", "mercator",
                                        "polar_stereographic", "lambert"};
    if (grid->type != SLAB_GRIB_FLAT) return names[grid->type];
    return grid->number == 50    ? "sh"
           : edition == 1        ? "unknown"
           : grid->number == 101 ? "unstructured_grid"
           : grid->number == 150 ? "healpix"
                                 : "unknown";
}
