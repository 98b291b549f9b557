#include "read/scattered_hit.h"

#include "base/checked.h"
#include "read/chunk.h"

typedef struct line_finder {
    slab_cache_lines *lines;
    int64_t first; /* the position of the unit's first element */
    int shift;     /* from elements to lines */
} line_finder;

/* Adds the lines of positions `from` to `last`. False if there are too many. */
static bool add_lines(const line_finder *finder, int64_t from, int64_t last)
{
    slab_cache_lines *lines = finder->lines;
    for (int64_t line = (from - finder->first) >> finder->shift;
         line <= (last - finder->first) >> finder->shift; line++) {
        if (lines->count && lines->numbers[lines->count - 1] == line) continue;
        if (lines->count == SLAB_CACHE_MOST_LINES) return false;
        lines->numbers[lines->count++] = (uint32_t)line;
    }
    return true;
}

static bool add_rows(void *arg, const slab_loop_row *rows)
{
    const slab_loop *loop = rows->loop;
    int64_t run = !loop->list && loop->step == 1 ? rows->count : 1;
    for (int64_t row = 0; row <= rows->more; row++) {
        int64_t start = rows->at + (row ? row * loop[-1].step : 0);
        for (int64_t i = rows->first; i < rows->first + rows->count; i += run) {
            int64_t at = start + slab_loop_at(loop, i);
            if (!add_lines(arg, at, at + run - 1)) return false;
        }
    }
    return true;
}

slab_status slab_scattered_hit(slab_revalidator *revalidator, const slab_decode_unit *unit,
                               slab_cache_key *key, bool *hit, slab_error *err)
{
    const slab_chunk_read *chunk = unit->chunk;
    const slab_read_op *op = chunk->part_read->op;
    uint64_t item = slab_chunk_item_size(chunk);
    *hit = false;
    if (!slab_cache_can_gather(op->engine.cache, key) || op->purpose != SLAB_READ_VALUES ||
        SLAB_CACHE_LINE % item)
        return SLAB_OK;
    slab_cache_lines lines;
    lines.count = 0;
    line_finder finder = {&lines, (int64_t)(unit->at / item),
                          __builtin_ctzll(SLAB_CACHE_LINE / item)};
    slab_interval bounds = {finder.first, finder.first + (int64_t)(unit->size / item)};
    *hit = slab_loop_nest_rows(&chunk->nest, bounds, add_rows, &finder) &&
           slab_revalidator_gather(revalidator, key, &lines);
    for (size_t first = 0, end; *hit && first < lines.count; first = end) {
        end = slab_cache_lines_run_end(&lines, first);
        size_t at = lines.numbers[first] * SLAB_CACHE_LINE,
               size = SLAB_MIN((end - first) * SLAB_CACHE_LINE, unit->size - at);
        slab_decoded view = {lines.data + first * SLAB_CACHE_LINE, size, 0};
        SLAB_TRY(slab_chunk_store(chunk, view, unit->at + at, size, err));
    }
    return SLAB_OK;
}
