#include "scan/read_chunk.h"

#include "manifest/part_grid.h"

/* The read chunk of a chunk that can be read in parts. */
#define LOCAL_RUN_BYTES ((int64_t)64 << 10)
#define BLOCK_BYTES ((int64_t)1 << 20)
#define CUTS_SAMPLED 32

static bool is_remote(const slab_part *part)
{
    const slab_map *map = &part->map;
    return slab_url_is_slow(map->target_count ? map->targets[0].url : part->source->url);
}

/* Cuts a chunk down to about `bytes`, slowest axes first. */
static void narrow(const slab_layout *layout, int64_t *stored, int64_t bytes)
{
    int64_t room = SLAB_MAX(1, bytes / layout->type.size);
    for (int i = layout->rank; i-- > 0;) {
        int axis = layout->order ? layout->order[i] : i;
        stored[axis] = SLAB_MIN(stored[axis], room);
        room /= stored[axis];
    }
}

void slab_read_chunk_init(slab_read_chunk *out, const slab_scan_view *view)
{
    const slab_var *var = view->var;
    const slab_part *part = slab_var_largest_part(var);
    const slab_layout *layout = part->layout;
    const int64_t *chunk = slab_layout_chunk(layout);
    *out = (slab_read_chunk){.view = *view, .part = part, .remote = is_remote(part)};
    int64_t stored[SLAB_MAX_RANK];
    for (int axis = 0; axis < layout->rank; axis++)
        stored[axis] = SLAB_MAX(SLAB_MIN(chunk[axis], part->extent[axis]), 1);
    slab_chunk_pipeline coding = {layout->chain, 0,
                                  (uint64_t)slab_volume(chunk, layout->rank) * layout->type.size};
    slab_decode_requirements needs = slab_chunk_requirements(&coding);
    out->compressed = needs.access != SLAB_ACCESS_RAW;
    int64_t whole = slab_volume(stored, layout->rank);
    if (needs.access <= SLAB_ACCESS_BLOCKS && !needs.verified && !layout->strings)
        narrow(layout, stored, out->compressed || out->remote ? BLOCK_BYTES : LOCAL_RUN_BYTES);
    out->divided = slab_volume(stored, layout->rank) < whole;
    out->bytes = (double)slab_volume(stored, layout->rank) * layout->type.size;
    for (int axis = 0; axis < var->rank; axis++) {
        int own = slab_part_stored_axis(var, part, axis);
        out->stored[axis] = own < 0 ? 1 : stored[own];
    }

    out->shape[0] = 1;
    for (int axis = 0; axis < view->rank; axis++) {
        int from = view->axes[axis];
        const slab_index *index = &view->index[from];
        int64_t length = SLAB_MAX(view->shape[axis], 1);
        int64_t step =
            index->list ? var->shape[from] / length : SLAB_MAX(index->step, -index->step);
        int64_t spanned = SLAB_MIN(out->stored[from], slab_part_chunk_length(var, part, from));
        out->shape[axis] = SLAB_MIN(slab_ceil_div(spanned, SLAB_MAX(step, 1)), length);
    }
}

int64_t slab_read_chunk_start(const slab_read_chunk *chunk, int axis, int64_t position)
{
    const slab_scan_view *view = &chunk->view;
    const slab_var *var = view->var;
    if (chunk->shape[axis] == 1) return position;
    int from = view->axes[axis];
    const slab_index *index = &view->index[from];
    if (index->list || !chunk->part) return position - position % chunk->shape[axis];

    int64_t at = index->start + position * index->step;
    const slab_part *part = chunk->part;
    if (at < part->start[from] || at >= part->start[from] + part->size[from])
        part = slab_var_part_along(var, from, at);
    if (!part) return position;
    slab_span span = slab_part_chunk_span(var, part, from, at, chunk->stored[from]);
    int64_t low = span.start, high = span.start + span.length;
    int64_t behind = index->step > 0 ? (at - low) / index->step : (high - 1 - at) / -index->step;
    return SLAB_MAX(position - behind, 0);
}

double slab_read_chunk_touches(const slab_read_chunk *chunk, int axis, int64_t length)
{
    int64_t total = chunk->view.shape[axis], cuts = slab_ceil_div(total, length) - 1;
    int64_t sampled = SLAB_MIN(cuts, CUTS_SAMPLED), inside = 0;
    for (int64_t i = 1; i <= sampled; i++)
        inside += slab_read_chunk_start(chunk, axis, i * length) != i * length;
    double touches = (double)slab_ceil_div(total, chunk->shape[axis]) +
                     (inside ? (double)cuts * (double)inside / (double)sampled : 0);
    return SLAB_MAX(touches, (double)cuts + 1);
}
