#include "codec/grib/positions.h"

#include "base/checked.h"
#include "base/mem.h"
#include "codec/codec.h"

#include <math.h>

#define RADIANS (M_PI / 180)

/* The arcsine of a root of the Legendre polynomial, by Newton's method. Root 0 is the northernmost.
 */
static double gaussian_latitude(int64_t degree, int64_t root)
{
    double x = cos(M_PI * ((double)root + 0.75) / ((double)degree + 0.5)), change = 1;
    for (int round = 0; round < 8 && fabs(change) > 1e-14; round++) {
        double value = x, before = 1;
        for (int64_t n = 2; n <= degree; n++) {
            double inverse = 1 / (double)n,
                   next = (2 - inverse) * x * value - (1 - inverse) * before;
            before = value;
            value = next;
        }
        change = value * (1 - x * x) / ((double)degree * (before - x * value));
        x -= change;
    }
    return asin(x) / RADIANS;
}

static void gaussian_axis(const slab_grib_grid *g, double *out)
{
    int64_t degree = 2 * g->gaussian, step = g->last[0] > g->first[0] ? -1 : 1;
    int64_t first = llround((90 - g->first[0]) / 180 * ((double)degree + 0.5) - 0.75);
    first =
        SLAB_MIN(SLAB_MAX(first, step > 0 ? 0 : g->nj - 1), step > 0 ? degree - g->nj : degree - 1);
    for (int64_t i = 0; i < g->nj; i++) {
        int64_t root = first + i * step, mirror = (degree - 1 - root - first) * step;
        out[i] = mirror >= 0 && mirror < i ? -out[mirror] : gaussian_latitude(degree, root);
    }
}

/* The three projections are conformal, and differ in their cone: 0 for Mercator, and 1 or -1 at a
 * pole. The formulas are those for the ellipsoid in Snyder's "Map Projections: A Working Manual".
 */
typedef struct projection {
    double eccentricity;
    double cone;
    double scale;
    double meridian; /* in radians */
    double origin;   /* the distance from the cone's apex to y = 0 */
} projection;

static double isometric(const projection *p, double degrees)
{
    double sine = fmax(fmin(sin(degrees * RADIANS), 1 - 1e-16), -1 + 1e-16);
    return atanh(sine) - p->eccentricity * atanh(p->eccentricity * sine);
}

static double parallel_radius(const projection *p, double degrees)
{
    double sine = p->eccentricity * sin(degrees * RADIANS);
    return cos(degrees * RADIANS) / sqrt(1 - sine * sine);
}

static projection projection_of(const slab_grib_grid *g)
{
    double ratio = g->radii[1] / g->radii[0], standard = g->true_latitude;
    projection p = {.eccentricity = sqrt(1 - ratio * ratio),
                    .meridian =
                        (g->type == SLAB_GRIB_MERCATOR ? g->first[1] : g->meridian) * RADIANS};
    if (g->type == SLAB_GRIB_POLAR) {
        p.cone = g->south ? -1 : 1;
        standard = p.cone * fmin(fabs(standard), 89.99);
    } else if (g->type == SLAB_GRIB_LAMBERT) {
        const double *both = g->parallels;
        standard = both[0];
        p.cone = fabs(both[0] - both[1]) < 1e-9
                     ? sin(standard * RADIANS)
                     : log(parallel_radius(&p, both[0]) / parallel_radius(&p, both[1])) /
                           (isometric(&p, both[1]) - isometric(&p, both[0]));
    }
    p.scale = g->radii[0] * parallel_radius(&p, standard);
    if (p.cone != 0) p.scale *= exp(p.cone * isometric(&p, standard)) / p.cone;
    if (g->type == SLAB_GRIB_LAMBERT)
        p.origin = p.scale * exp(-p.cone * isometric(&p, g->true_latitude));
    return p;
}

static double project_first(const slab_grib_grid *g, int axis)
{
    projection p = projection_of(g);
    double east = remainder(g->first[1] * RADIANS - p.meridian, 2 * M_PI),
           north = isometric(&p, g->first[0]);
    if (p.cone == 0) return p.scale * (axis ? east : north);
    double distance = p.scale * exp(-p.cone * north);
    return axis ? distance * sin(p.cone * east) : p.origin - distance * cos(p.cone * east);
}

static double unproject(const projection *p, double y, double x, int axis)
{
    double sign = p->cone < 0 ? -1 : 1;
    if (axis) {
        double east =
                   p->cone == 0 ? x / p->scale : atan2(sign * x, sign * (p->origin - y)) / p->cone,
               degrees = (p->meridian + east) / RADIANS;
        return degrees - 360 * floor(degrees / 360);
    }
    double north = p->cone == 0 ? y / p->scale
                                : -log(sign * hypot(x, p->origin - y) / p->scale) / p->cone,
           sine = tanh(north);
    for (int round = 0; p->eccentricity > 0 && round < 5; round++)
        sine = tanh(north + p->eccentricity * atanh(p->eccentricity * sine));
    return asin(sine) / RADIANS;
}

static double unrotate(const slab_grib_grid *g, double latitude, double longitude, int axis)
{
    double tilt = (90 + g->pole[0]) * RADIANS, radius = cos(latitude * RADIANS);
    double x = radius * cos(longitude * RADIANS), y = radius * sin(longitude * RADIANS),
           z = sin(latitude * RADIANS);
    if (!axis) return asin(fmax(fmin(sin(tilt) * x + cos(tilt) * z, 1), -1)) / RADIANS;
    return remainder(atan2(y, cos(tilt) * x - sin(tilt) * z) / RADIANS + g->pole[1] - g->rotation,
                     360);
}

void slab_grib_axis(const slab_grib_grid *g, int axis, double *out)
{
    int64_t count = axis ? g->ni : g->nj;
    if (!axis && g->gaussian) {
        gaussian_axis(g, out);
    } else if (g->type >= SLAB_GRIB_MERCATOR) {
        bool falls = axis ? g->scan & SLAB_GRIB_WESTWARD : !(g->scan & SLAB_GRIB_NORTHWARD);
        double first = project_first(g, axis);
        for (int64_t i = 0; i < count; i++)
            out[i] = first + (double)(falls ? -i : i) * g->steps[axis];
    } else {
        double step = (g->last[axis] - g->first[axis]) / (double)SLAB_MAX(count - 1, 1);
        if (!axis && g->steps[0] && g->type == SLAB_GRIB_REGULAR) step = g->steps[0];
        /* So that 0.3 is the double that people type. */
        for (int64_t i = 0; i < count; i++)
            out[i] = round((g->first[axis] + (double)i * step) * 1e10) / 1e10;
        if (!axis && g->steps[0] && g->type == SLAB_GRIB_REGULAR) out[count - 1] = g->last[0];
    }
}

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    slab_grib_grid g;
    if (!view->size) return slab_codec_corrupt(err, "the grid is empty");
    SLAB_TRY(slab_grib_grid_parse(view->data[0], view->data + 1, view->size - 1, &g, err));
    if (g.type < SLAB_GRIB_REDUCED || g.type == SLAB_GRIB_FLAT ||
        (size_t)g.points * sizeof(double) != output->capacity)
        return slab_codec_corrupt(err, "the grid does not fit its array");
    double *ys = slab_calloc((size_t)(g.nj + g.ni), sizeof *ys), *xs = ys + g.nj;
    if (!ys) return slab_fail_memory(err);
    int axis = codec->params[0] != 0;
    slab_grib_axis(&g, 0, ys);
    slab_grib_axis(&g, 1, xs);
    projection p = g.type >= SLAB_GRIB_MERCATOR ? projection_of(&g) : (projection){0};
    uint8_t *out = output->data;
    for (int64_t j = 0; j < g.nj; j++) {
        slab_grib_row row = g.rows ? slab_grib_grid_row(&g, j) : (slab_grib_row){.count = g.ni};
        for (int64_t i = 0; i < row.count; i++, out += sizeof(double)) {
            double value = g.rows ? (axis ? row.first + (double)i * row.step : ys[j])
                           : g.type == SLAB_GRIB_ROTATED ? unrotate(&g, ys[j], xs[i], axis)
                                                         : unproject(&p, ys[j], xs[i], axis);
            memcpy(out, &value, sizeof value);
        }
    }
    slab_free(ys);
    *view = (slab_decoded){output->data, output->capacity, 1};
    return SLAB_OK;
}

static uint64_t bound(const slab_codec *codec, uint64_t size)
{
    (void)codec;
    return slab_codec_size_sum(size / 64, 64 * SLAB_KIB);
}

const slab_codec_ops slab_codec_grib_grid = {
    .name = "grib grid", .params = {"axis"}, .decode = decode, .bound = bound};
