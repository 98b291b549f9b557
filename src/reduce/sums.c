#include "reduce/sums.h"

#include "reduce/rows.h"

#include <math.h>

/* Fewer values than this go into one cell singly. */
#define SHORT_RUN 4
#define TILE 256

typedef struct adder {
    const slab_reduce_spec *spec;
    const slab_reduce_kernels *kernels;
    slab_dtype type;
    double *planes[SLAB_PLANE_KINDS]; /* of the first place */
    size_t place_size;
    const int32_t *places;
    double weights[SLAB_REDUCE_PIECE]; /* one weight, repeated */
    size_t repeats;
} adder;

static void planes_of(const slab_reduce_spec *spec, const double *sums, int64_t cells,
                      double **planes)
{
    for (int p = 0; p < SLAB_PLANE_KINDS; p++)
        planes[p] = spec->planes[p] < 0 ? NULL : (double *)sums + spec->planes[p] * cells;
}

/* What makes unsigned numbers compare as signed ones do. The planes of extremes hold them so. */
static int64_t sign_flip(const slab_reduce_spec *spec)
{
    return spec->loaded.kind == SLAB_KIND_UINT && !spec->asked.diff ? INT64_MIN : 0;
}

void slab_sums_clear(const slab_reduce_spec *spec, double *sums, int64_t cells)
{
    double *planes[SLAB_PLANE_KINDS];
    planes_of(spec, sums, cells, planes);
    for (int p = 0; p < SLAB_PLANE_KINDS; p++) {
        double real = p == SLAB_PLANE_SHIFT ? NAN
                      : p == SLAB_PLANE_MIN ? INFINITY
                      : p == SLAB_PLANE_MAX ? -INFINITY
                                            : 0;
        int64_t whole = p == SLAB_PLANE_WHOLE_MIN   ? INT64_MAX
                        : p == SLAB_PLANE_WHOLE_MAX ? INT64_MIN
                                                    : 0;
        for (int64_t i = 0; planes[p] && p < SLAB_PLANE_WHOLE_SUM && i < cells; i++)
            planes[p][i] = real;
        for (int64_t i = 0; planes[p] && p >= SLAB_PLANE_WHOLE_SUM && i < cells; i++)
            ((int64_t *)planes[p])[i] = whole;
    }
}

/* Moves a cell's shift to the mean of its values. */
static void recentre(const slab_reduce_spec *spec, double *const *planes, size_t at)
{
    double weight = planes[spec->asked.weights ? SLAB_PLANE_WEIGHT : SLAB_PLANE_COUNT][at];
    double shift = planes[SLAB_PLANE_SHIFT][at], first = planes[SLAB_PLANE_FIRST][at];
    double mean = shift + first / weight, move = mean - shift;
    if (spec->negative_weights || !isfinite(move)) return;
    planes[SLAB_PLANE_SHIFT][at] = mean;
    planes[SLAB_PLANE_FIRST][at] = first - weight * move;
    planes[SLAB_PLANE_SECOND][at] -= move * (first + planes[SLAB_PLANE_FIRST][at]);
}

static void fold(const adder *a, const slab_reduce_run *run, size_t at)
{
    double *const *planes = a->planes, cell[SLAB_PLANE_KINDS];
    double *shift = planes[SLAB_PLANE_SHIFT] ? &planes[SLAB_PLANE_SHIFT][at] : NULL;
    for (size_t i = 0; shift && isnan(*shift) && i < run->count; i++) {
        if (run->weights && run->weights[i] == 0) continue;
        *shift = run->single ? ((const float *)run->values)[i] : ((const double *)run->values)[i];
    }
    cell[SLAB_PLANE_SHIFT] = shift ? *shift : 0;
    a->kernels->fold(run, cell);
    for (int p = 0; p < SLAB_PLANE_MIN; p++)
        if (planes[p] && p != SLAB_PLANE_SHIFT) planes[p][at] += cell[p];
    if (shift) recentre(a->spec, planes, at);
    if (!planes[SLAB_PLANE_MIN]) return;
    planes[SLAB_PLANE_MIN][at] = SLAB_MIN(cell[SLAB_PLANE_MIN], planes[SLAB_PLANE_MIN][at]);
    planes[SLAB_PLANE_MAX][at] = SLAB_MAX(cell[SLAB_PLANE_MAX], planes[SLAB_PLANE_MAX][at]);
}

static const double *weights_of(adder *a, const slab_reduce_piece *piece)
{
    if (!a->spec->asked.weights) return NULL;
    const double *first = a->spec->asked.weights + piece->weight;
    if (!piece->same_weight) return first;
    if (a->repeats && a->weights[0] != *first) a->repeats = 0;
    double weight = *first;
    for (size_t i = a->repeats; i < piece->count; i++) a->weights[i] = weight;
    a->repeats = SLAB_MAX(a->repeats, piece->count);
    return a->weights;
}

static void add_real(void *arg, const slab_reduce_piece *piece)
{
    adder *a = arg;
    size_t at = (size_t)a->places[piece->group] * a->place_size + (size_t)piece->cell;
    slab_reduce_run run = {piece->data, a->type.size == 4, weights_of(a, piece), piece->count,
                           a->spec->keep};
    if (!piece->same_cell) {
        a->kernels->add(&run, a->planes, at);
    } else if (piece->count >= SHORT_RUN) {
        fold(a, &run, at);
    } else {
        run.count = 1;
        for (size_t i = 0; i < piece->count; i++) {
            a->kernels->add(&run, a->planes, at);
            run.values = (const uint8_t *)run.values + a->type.size;
            if (run.weights) run.weights++;
        }
    }
}

static void add_whole(void *arg, const slab_reduce_piece *piece)
{
    const adder *a = arg;
    const int64_t *values = piece->data, flip = sign_flip(a->spec);
    size_t at = (size_t)a->places[piece->group] * a->place_size + (size_t)piece->cell;
    size_t step = !piece->same_cell;
    uint64_t *sum = (uint64_t *)a->planes[SLAB_PLANE_WHOLE_SUM];
    int64_t *min = (int64_t *)a->planes[SLAB_PLANE_WHOLE_MIN],
            *max = (int64_t *)a->planes[SLAB_PLANE_WHOLE_MAX];
    for (size_t i = 0; sum && i < piece->count; i++) sum[at + i * step] += (uint64_t)values[i];
    for (size_t i = 0; min && i < piece->count; i++, at += step) {
        min[at] = SLAB_MIN(min[at], values[i] ^ flip);
        max[at] = SLAB_MAX(max[at], values[i] ^ flip);
    }
}

void slab_sums_add(const slab_reduce_spec *spec, const slab_reduce_order *order,
                   slab_reduce_values *values, const slab_box *column, double *sums,
                   const int32_t *places)
{
    int64_t cells = slab_reduce_cell_strides(spec, column->size, NULL);
    adder a;
    a.spec = spec;
    a.kernels = slab_reduce_kernels_best();
    a.place_size = slab_sums_size(spec, cells);
    a.places = places;
    a.repeats = 0;
    planes_of(spec, sums, cells, a.planes);
    if (a.planes[SLAB_PLANE_WHOLE_SUM] || a.planes[SLAB_PLANE_WHOLE_MIN])
        slab_reduce_values_walk(spec, order, values, column, add_whole, &a);
    slab_reduce_values_to_real(values);
    a.type = values->type;
    if (spec->plane_count) slab_reduce_values_walk(spec, order, values, column, add_real, &a);
}

/* Counts the later sums from the earlier ones' shift. */
static void merge_spread(const slab_reduce_spec *spec, double *const *to, double *const *from,
                         size_t cells)
{
    const double *weights = from[spec->asked.weights ? SLAB_PLANE_WEIGHT : SLAB_PLANE_COUNT];
    for (size_t i = 0; i < cells; i++) {
        double shift = from[SLAB_PLANE_SHIFT][i], first = from[SLAB_PLANE_FIRST][i];
        if (isnan(shift)) continue;
        if (isnan(to[SLAB_PLANE_SHIFT][i])) to[SLAB_PLANE_SHIFT][i] = shift;
        double gap = shift - to[SLAB_PLANE_SHIFT][i], moved = first + weights[i] * gap;
        to[SLAB_PLANE_FIRST][i] += moved;
        to[SLAB_PLANE_SECOND][i] += from[SLAB_PLANE_SECOND][i] + gap * (first + moved);
        recentre(spec, to, i);
    }
}

#define EACH_CELL(type, plane, value)                                                              \
    for (int64_t i = 0; to[plane] && i < cells; i++) {                                             \
        type a = ((type *)to[plane])[i], b = ((type *)from[plane])[i];                             \
        ((type *)to[plane])[i] = (value);                                                          \
    }

void slab_sums_merge(const slab_reduce_spec *spec, double *sums, const double *later, int64_t cells)
{
    double *to[SLAB_PLANE_KINDS], *from[SLAB_PLANE_KINDS];
    planes_of(spec, sums, cells, to);
    planes_of(spec, later, cells, from);
    for (int p = 0; p <= SLAB_PLANE_SUM; p++) EACH_CELL(double, p, a + b)
    EACH_CELL(double, SLAB_PLANE_MIN, SLAB_MIN(b, a))
    EACH_CELL(double, SLAB_PLANE_MAX, SLAB_MAX(b, a))
    EACH_CELL(uint64_t, SLAB_PLANE_WHOLE_SUM, a + b)
    EACH_CELL(int64_t, SLAB_PLANE_WHOLE_MIN, SLAB_MIN(b, a))
    EACH_CELL(int64_t, SLAB_PLANE_WHOLE_MAX, SLAB_MAX(b, a))
    if (to[SLAB_PLANE_SHIFT]) merge_spread(spec, to, from, (size_t)cells);
}

static double variance(const slab_reduce_spec *spec, double *const *planes, size_t at,
                       double weight)
{
    double first = planes[SLAB_PLANE_FIRST][at], divisor = weight - spec->asked.ddof;
    double squares = planes[SLAB_PLANE_SECOND][at] - first * (first / weight);
    if (spec->negative_weights) return squares / divisor;
    return divisor > 0 ? (squares < 0 ? 0 : squares) / divisor : NAN;
}

static double statistic_at(const slab_reduce_spec *spec, double *const *planes, slab_stat stat,
                           size_t at)
{
    double weight = planes[spec->asked.weights ? SLAB_PLANE_WEIGHT : SLAB_PLANE_COUNT][at];
    if (stat <= SLAB_STAT_SUM)
        return planes[stat == SLAB_STAT_SUM ? SLAB_PLANE_SUM : SLAB_PLANE_COUNT][at];
    if (weight == 0) return NAN;
    switch (stat) {
    case SLAB_STAT_MEAN: return planes[SLAB_PLANE_SUM][at] / weight;
    case SLAB_STAT_VAR: return variance(spec, planes, at, weight);
    case SLAB_STAT_STD: return sqrt(variance(spec, planes, at, weight));
    default: return planes[stat == SLAB_STAT_MIN ? SLAB_PLANE_MIN : SLAB_PLANE_MAX][at];
    }
}

/* Computes `count` results from cell `at` on, and returns their type. */
static slab_dtype compute(const slab_reduce_spec *spec, double *const *planes, slab_stat stat,
                          int32_t group, size_t at, size_t count, double *out)
{
    double least =
        spec->asked.keep_nan && stat != SLAB_STAT_COUNT ? (double)spec->members[group] : 0;
    const double *counts = planes[SLAB_PLANE_COUNT] + at;
    const int64_t *whole = (const int64_t *)(stat == SLAB_STAT_SUM   ? planes[SLAB_PLANE_WHOLE_SUM]
                                             : stat == SLAB_STAT_MIN ? planes[SLAB_PLANE_WHOLE_MIN]
                                             : stat == SLAB_STAT_MAX ? planes[SLAB_PLANE_WHOLE_MAX]
                                                                     : NULL);
    if (whole && counts[0] >= least) { /* integers are missing in all cells or in none */
        int64_t flip = stat == SLAB_STAT_SUM ? 0 : sign_flip(spec);
        for (size_t i = 0; i < count; i++) memcpy(&out[i], &(int64_t){whole[at + i] ^ flip}, 8);
        return sign_flip(spec) ? SLAB_DTYPE(UINT, 8) : SLAB_DTYPE(INT, 8);
    }
    for (size_t i = 0; i < count; i++) {
        double value = counts[i] < least ? NAN : statistic_at(spec, planes, stat, at + i);
        out[i] = isnan(value) ? NAN : value; /* processors differ in the sign that they give it */
    }
    return SLAB_DTYPE(FLOAT, 8);
}

void slab_sums_finish(const slab_reduce_spec *spec, const double *sums, const slab_box *column,
                      int32_t group, const slab_reduce_results *results)
{
    if (!spec->members[group]) return;
    slab_box cells = slab_reduce_cells_of(spec, column);
    int64_t own[SLAB_MAX_RANK];
    double *planes[SLAB_PLANE_KINDS], tile[TILE];
    planes_of(spec, sums, slab_reduce_cell_strides(spec, column->size, own), planes);
    const int64_t *strides[] = {own, results->strides};
    slab_rows rows;
    slab_rows_longest(&rows, &cells, strides, 2);
    rows.at[1] = slab_rows_offset(&cells, results->region.start, results->strides);
    int64_t run = rows.step[1] == 1 ? TILE : 1;
    do {
        for (int64_t done = 0; done < rows.length; done += run) {
            size_t count = (size_t)SLAB_MIN(run, rows.length - done);
            for (int stat = 0; stat < SLAB_STAT_QUANTILE; stat++) {
                if (!spec->wanted[stat]) continue;
                slab_dtype type =
                    compute(spec, planes, stat, group, (size_t)(rows.at[0] + done), count, tile);
                slab_reduce_results_store(results, spec, stat, group,
                                          rows.at[1] + done * rows.step[1], tile, type, count);
            }
        }
    } while (slab_rows_next(&rows));
}
