#include "read/scatter.h"

#include "base/checked.h"
#include "base/mem.h"
#include "codec/kernels/kernels.h"
#include "codec/vlen.h"

#include <stdalign.h>

#define TILE_BYTES 8192
/* Shorter rows share too many of their cache lines with other chunks' to bypass the cache. */
#define STREAMED_ROW 512

typedef struct scatter {
    const slab_converter *converter;
    const slab_kernels *kernels;
    slab_decoded view;
    const slab_planes *planes; /* unless NULL, they stand for the view */
    int64_t first;             /* the position of the view's first element */
    uint8_t *tiles[2];
    int64_t tile_count;
    bool swap;
    slab_status status; /* why storing stopped */
    slab_error *err;
} scatter;

/* Copies `count` consecutive elements from position `at`. */
static inline void fetch_run(const scatter *s, int64_t at, int64_t count, uint8_t *out, bool stream)
{
    size_t size = s->converter->from.size, index = (size_t)(at - s->first);
    if (s->planes)
        s->kernels->interleave(out, s->planes, index, (size_t)count, size, stream);
    else if (s->view.shuffle > 1)
        slab_decoded_copy(s->view, index * size, (size_t)count * size, out, stream);
    else if (stream)
        s->kernels->copy(out, s->view.data + index * size, (size_t)count * size, true);
    else
        memcpy(out, s->view.data + index * size, (size_t)count * size);
}

/* Calls `function` with the size as a constant where it is a common one. */
#define BY_SIZE(size, function, ...)                                                               \
    switch (size) {                                                                                \
    case 1: function(__VA_ARGS__, 1); break;                                                       \
    case 2: function(__VA_ARGS__, 2); break;                                                       \
    case 4: function(__VA_ARGS__, 4); break;                                                       \
    case 8: function(__VA_ARGS__, 8); break;                                                       \
    default: function(__VA_ARGS__, size); break;                                                   \
    }

static inline
    __attribute__((always_inline)) void fetch_each(const scatter *s, const slab_loop_row *row,
                                                   uint8_t *restrict tile, size_t size)
{
    const slab_loop loop = *row->loop;
    const uint8_t *data = s->view.data;
    const slab_planes *planes = s->planes;
    for (int64_t i = row->first, end = i + row->count; i < end; i++, tile += size) {
        size_t index = (size_t)(row->at - s->first + slab_loop_at(&loop, i));
        if (planes)
            for (size_t b = 0; b < size; b++) tile[b] = planes->at[b][index];
        else if (s->view.shuffle <= 1)
            memcpy(tile, data + index * size, size);
        else
            slab_decoded_copy(s->view, index * size, size, tile, false);
    }
}

static inline __attribute__((always_inline)) void
store_each(uint8_t *out, const slab_loop_row *row, const uint8_t *restrict tile, size_t size)
{
    const slab_loop loop = *row->loop;
    for (int64_t i = row->first, end = i + row->count; i < end; i++, tile += size)
        memcpy(out + slab_loop_out(&loop, i), tile, size);
}

static bool stores_run(const slab_loop_row *row, size_t size)
{
    return !row->loop->list && (row->loop->out_step == (int64_t)size || row->count == 1);
}

static bool normalise(const slab_result *result, const slab_loop_row *row, uint8_t *tile,
                      size_t size)
{
    int64_t run = stores_run(row, result->type.size) ? row->count : 1;
    bool finite = true;
    for (int64_t i = 0; i < row->count; i += run) {
        int64_t location = row->out + slab_loop_out(row->loop, row->first + i);
        finite &= slab_norm_apply(result->norm, tile + (size_t)i * size, size,
                                  location / result->type.size, run);
    }
    return finite;
}

/* Takes the elements of `row` in the first tile through every stage. Returns where they end up, or
 * NULL if a stage fails. */
static const uint8_t *convert(scatter *s, const slab_loop_row *row, slab_dtype *type)
{
    const slab_converter *converter = s->converter;
    size_t count = (size_t)row->count;
    int side = 0;
    *type = converter->from;
    if (s->swap)
        s->kernels->swap(s->tiles[0], s->tiles[0], count * type->size / converter->swap,
                         converter->swap);
    const slab_result *result = converter->result;
    for (int i = 0; i < converter->count; i++) {
        const slab_convert_stage *stage = &converter->stages[i];
        uint8_t *tile = s->tiles[side];
        size_t size = stage->type.size;
        switch (stage->op) {
        case SLAB_CONVERT_REINTERPRET: break;
        case SLAB_CONVERT_CAST:
        case SLAB_CONVERT_CHECKED_CAST:
            side = !side;
            slab_cast(s->tiles[side], stage->type, tile, *type, count);
            if (stage->op == SLAB_CONVERT_CHECKED_CAST)
                s->status =
                    slab_cast_check(s->tiles[side], stage->type, tile, *type, count, s->err);
            break;
        case SLAB_CONVERT_UNPACK: slab_unpack_apply(stage->unpack, tile, count); break;
        case SLAB_CONVERT_TRANSFORM:
            s->status = slab_transform_apply(result->transform, tile, size, count, s->err);
            break;
        case SLAB_CONVERT_NORMALISE:
            if (!normalise(result, row, tile, size) && result->exact_range)
                s->status =
                    slab_fail(s->err, SLAB_ERR_ARGUMENT, "a value is not finite once normalised");
            break;
        case SLAB_CONVERT_FILL_NAN: slab_fill_nan(tile, size, count, result->fill_nan); break;
        case SLAB_CONVERT_MAP:
            side = !side;
            s->status = result->map->apply(result->map, s->tiles[side], tile, count, s->err);
            break;
        }
        if (s->status != SLAB_OK) return NULL;
        *type = stage->type;
    }
    return s->tiles[side];
}

static bool store_strings(uint8_t *out, const slab_loop_row *row, const uint8_t *tile,
                          slab_dtype type)
{
    for (int64_t i = 0; i < row->count; i++, tile += type.size) {
        slab_string string;
        if (!slab_string_make(&string, tile, type)) return false;
        memcpy(out + slab_loop_out(row->loop, row->first + i), &string, sizeof string);
    }
    return true;
}

static bool store_converted(scatter *s, const slab_loop_row *whole, bool stream)
{
    const slab_result *result = s->converter->result;
    const slab_loop *loop = whole->loop;
    size_t size = result->type.size;
    uint8_t *out = result->data + whole->out;
    bool from_run = !loop->list && loop->step == 1, to_run = stores_run(whole, size);
    slab_loop_row row = *whole;
    for (int64_t end = whole->first + whole->count; row.first < end; row.first += row.count) {
        /* A run's tiles end on cache lines of the result, so that few lines are stored twice. */
        size_t skew = to_run ? (uintptr_t)(out + row.first * loop->out_step) % 64 / size : 0;
        row.count = SLAB_MIN(end - row.first, SLAB_MAX(s->tile_count - (int64_t)skew, 1));
        if (from_run)
            fetch_run(s, row.at + row.first, row.count, s->tiles[0], false);
        else
            BY_SIZE(s->converter->from.size, fetch_each, s, &row, s->tiles[0])
        slab_dtype type;
        const uint8_t *tile = convert(s, &row, &type);
        if (!tile) return false;
        if (slab_dtype_is_variable(result->type)) {
            if (!store_strings(out, &row, tile, type)) return false;
        } else if (to_run) {
            s->kernels->copy(out + row.first * loop->out_step, tile, (size_t)row.count * size,
                             stream);
        } else {
            BY_SIZE(size, store_each, out, &row, tile)
        }
    }
    return true;
}

static bool store_rows(void *arg, const slab_loop_row *rows)
{
    scatter *s = arg;
    const slab_result *result = s->converter->result;
    const slab_loop *loop = rows->loop;
    bool stream = result->large && (size_t)rows->count * result->type.size >= STREAMED_ROW;
    bool plain = s->converter->verbatim && !loop->list && loop->step == 1 &&
                 stores_run(rows, result->type.size);
    int64_t step = rows->more ? loop[-1].step : 0, out_step = rows->more ? loop[-1].out_step : 0;
    slab_loop_row row = *rows;
    for (int64_t i = 0; i <= rows->more; i++, row.at += step, row.out += out_step) {
        if (plain)
            fetch_run(s, row.at + row.first, row.count,
                      result->data + row.out + row.first * loop->out_step, stream);
        else if (!store_converted(s, &row, stream))
            return false;
    }
    return true;
}

static slab_status run(scatter *s, const slab_loop_nest *nest, int64_t count, slab_error *err)
{
    alignas(64) uint8_t tiles[2][TILE_BYTES];
    size_t widest = s->converter->widest, tile_size = slab_round_up(widest, 64);
    uint8_t *spill = widest > TILE_BYTES ? slab_malloc(2 * tile_size) : NULL;
    if (widest > TILE_BYTES && !spill) return slab_fail_memory(err);
    s->kernels = slab_kernels_best();
    s->err = err;
    s->tiles[0] = spill ? spill : tiles[0];
    s->tiles[1] = spill ? spill + tile_size : tiles[1];
    s->tile_count = spill ? 1 : (int64_t)(TILE_BYTES / widest);
    bool stored =
        slab_loop_nest_rows(nest, (slab_interval){s->first, s->first + count}, store_rows, s);
    if (s->converter->result->large) s->kernels->fence();
    slab_free(spill);
    return stored || s->status != SLAB_OK ? s->status : slab_fail_memory(err);
}

slab_status slab_scatter(const slab_converter *converter, const slab_loop_nest *nest,
                         slab_decoded view, int64_t first, int64_t count, slab_error *err)
{
    scatter s = {.converter = converter, .view = view, .first = first, .swap = converter->swap};
    if (view.shuffle != converter->from.size || !slab_planes_suit(view.shuffle))
        return run(&s, nest, count, err);
    slab_planes planes = slab_planes_spaced(view.data, view.size / view.shuffle, view.shuffle);
    return slab_scatter_planes(converter, nest, &planes, first, count, err);
}

slab_status slab_scatter_planes(const slab_converter *converter, const slab_loop_nest *nest,
                                const slab_planes *planes, int64_t first, int64_t count,
                                slab_error *err)
{
    scatter s = {.converter = converter, .planes = planes, .first = first, .swap = converter->swap};
    return run(&s, nest, count, err);
}

slab_status slab_scatter_fill(const slab_converter *converter, const slab_loop_nest *nest,
                              const void *value, slab_error *err)
{
    void *zeros = value ? NULL : slab_calloc(1, converter->from.size);
    if (!value && !zeros) return slab_fail_memory(err);
    slab_loop loops[SLAB_MAX_RANK + 1];
    slab_loop_nest constant = {.out = nest->out, .depth = nest->depth, .loops = loops};
    for (int d = 0; d < nest->depth; d++) {
        loops[d] = nest->loops[d];
        loops[d].step = loops[d].reach = 0;
    }
    scatter s = {.converter = converter, .view = {value ? value : zeros, converter->from.size, 0}};
    slab_status rc = run(&s, &constant, 1, err);
    slab_free(zeros);
    return rc;
}

typedef struct sole_row {
    int rows;
    slab_loop_row row;
} sole_row;

static bool note_row(void *arg, const slab_loop_row *row)
{
    sole_row *seen = arg;
    seen->row = *row;
    return ++seen->rows == 1 && !row->more;
}

uint8_t *slab_scatter_direct(const slab_converter *converter, const slab_loop_nest *nest,
                             slab_interval interval)
{
    sole_row seen = {0};
    if (!converter->verbatim || !slab_loop_nest_rows(nest, interval, note_row, &seen) || !seen.rows)
        return NULL;
    const slab_loop_row *row = &seen.row;
    if (row->count != interval.to - interval.from || row->loop->step != 1 ||
        !stores_run(row, converter->from.size))
        return NULL;
    return converter->result->data + row->out + row->first * row->loop->out_step;
}
