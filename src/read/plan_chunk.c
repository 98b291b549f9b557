#include "read/plan_chunk.h"

#include "base/checked.h"
#include "read/index_cache.h"
#include "read/piece_decoder.h"
#include "read/streamed.h"
#include "read/string_chunk.h"

#include <inttypes.h>

/* A local chunk up to this size is one block, or as good as one. */
#define SMALL_BLOCKED_CHUNK (64 * SLAB_KIB)
/* Above this a chunk that can be streamed is, so that no chunk-sized buffer is needed. */
#define LARGE_CHUNK (8 * SLAB_MIB)
/* Uncompressed remote data is cached in pieces of this size. */
#define RAW_PIECE (64 * SLAB_KIB)

/* Adds the selected runs of plain bytes that start at `offset`, or the pieces that hold them. */
static slab_status add_runs(slab_chunk_read *chunk, uint64_t offset, slab_unit_list *list,
                            slab_error *err)
{
    const slab_open_object *opened = chunk->location.opened;
    const slab_read_op *op = chunk->part_read->op;
    int64_t item = (int64_t)slab_chunk_item_size(chunk),
            piece = SLAB_MAX((int64_t)RAW_PIECE / item, 1);
    uint64_t most = SLAB_MIN(opened->remote ? opened->costs.request : SLAB_READ_TASK_BYTES,
                             slab_chunk_budget(chunk) / 4);
    int64_t longest = SLAB_MAX((int64_t)most / item, 1), gap = (int64_t)opened->costs.gap / item;
    chunk->units = opened->remote && op->caching ? SLAB_CHUNK_PIECES : SLAB_CHUNK_RUNS;
    if (chunk->units == SLAB_CHUNK_RUNS && op->purpose == SLAB_READ_PREFETCH) return SLAB_OK;
    for (int64_t from = chunk->nest.at; from >= 0;) {
        slab_interval run = {from - from % piece,
                             SLAB_MIN(from - from % piece + piece, chunk->elements)};
        if (chunk->units == SLAB_CHUNK_RUNS)
            run = slab_loop_nest_interval(&chunk->nest, from, gap, longest);
        uint64_t at = (uint64_t)(run.from * item), size = (uint64_t)((run.to - run.from) * item);
        SLAB_TRY(
            slab_unit_list_add(list, (slab_decode_unit){chunk, offset + at, size, at, size}, err));
        if (list->count % 4096 == 0) SLAB_TRY(slab_check_cancel(err));
        from = slab_loop_nest_next(&chunk->nest, run.to);
    }
    return SLAB_OK;
}

static slab_status add_whole(slab_chunk_read *chunk, slab_unit_list *list, slab_error *err)
{
    const slab_chunk_location *location = &chunk->location;
    chunk->units = SLAB_CHUNK_WHOLE;
    /* Twice the bound leaves room for any encoder, and keeps a stray huge file out of memory. */
    if (location->length != SLAB_WHOLE_OBJECT &&
        location->length / 2 > chunk->needs.encoded_bound + SLAB_MIB)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "it is corrupt: %" PRIu64
                         " stored bytes are too many for a chunk of %" PRIu64,
                         location->length, chunk->pipeline.size);
    slab_decode_unit all = {chunk, location->offset, location->length, 0, chunk->pipeline.size};
    return slab_unit_list_add(list, all, err);
}

static slab_status plan_raw(slab_chunk_read *chunk, slab_unit_list *list, slab_error *err)
{
    slab_chunk_location *location = &chunk->location;
    uint64_t size = chunk->pipeline.size;
    bool small = location->opened->remote &&
                 size <= SLAB_MIN(location->opened->costs.whole, slab_chunk_budget(chunk) / 4);
    SLAB_TRY(slab_chunk_location_measure(location, !small, err));
    /* References to NetCDF-3 may include the padding to four bytes. */
    if (location->length == slab_round_up(size, 4) && !location->opened->optional)
        location->length = size;
    if (location->length != size && location->length != SLAB_WHOLE_OBJECT)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "it is %s: it has %" PRIu64 " bytes instead of %" PRIu64,
                         location->length < size ? "truncated" : "corrupt", location->length, size);
    return small ? add_whole(chunk, list, err) : add_runs(chunk, location->offset, list, err);
}

static slab_status add_blocks(slab_chunk_read *chunk, const slab_block_range *ranges,
                              slab_unit_list *list, slab_error *err)
{
    uint64_t item = slab_chunk_item_size(chunk), block_size = chunk->blocks.block_size;
    chunk->units = SLAB_CHUNK_BLOCKS;
    for (int64_t from = chunk->nest.at; from >= 0;) {
        uint64_t index = (uint64_t)from * item / block_size, at = index * block_size;
        uint64_t size = SLAB_MIN(block_size, chunk->pipeline.size - at);
        slab_decode_unit block = {chunk, chunk->location.offset + ranges[index].offset,
                                  ranges[index].size, at, size};
        SLAB_TRY(slab_unit_list_add(list, block, err));
        from = slab_loop_nest_next(&chunk->nest, (int64_t)((at + size) / item));
    }
    return SLAB_OK;
}

static slab_status plan_blocks(slab_chunk_read *chunk, slab_unit_list *list, slab_error *err)
{
    slab_cached_index table;
    slab_status rc = slab_block_table_get(&chunk->location, chunk->pipeline.size, &table, err);
    if (rc == SLAB_OK) {
        const slab_blocks *blocks = table.data;
        chunk->blocks = *blocks;
        if (blocks->raw)
            rc = add_runs(chunk, chunk->location.offset + SLAB_BLOCKS_HEADER, list, err);
        else if (blocks->block_size % slab_chunk_item_size(chunk)) /* elements straddle blocks */
            rc = add_whole(chunk, list, err);
        else
            rc = add_blocks(chunk, (const slab_block_range *)(blocks + 1), list, err);
    }
    slab_cached_index_release(&table);
    return rc;
}

static uint64_t whole_cost(slab_decode_requirements needs, uint64_t stored)
{
    return slab_workbuf_cost((stored == SLAB_WHOLE_OBJECT ? needs.encoded_bound : stored) +
                                 needs.scratch + 256,
                             needs.extra);
}

/* Byte planes are streamed by a decoder each, which is worth it only to save memory. */
static bool better_streamed(const slab_chunk_pipeline *pipeline, uint64_t cost, uint64_t budget)
{
    if (cost > budget) return slab_piece_decoder_cost(pipeline) < cost;
    return pipeline->size > LARGE_CHUNK && pipeline->chain.count == 1;
}

/* A zstd frame may ask for a window far larger than its chunk, which decoding it whole does not
 * need. */
static slab_status plan_stream(slab_chunk_read *chunk, uint64_t whole, slab_unit_list *list,
                               slab_error *err)
{
    slab_status rc = slab_streamed_read(chunk, err);
    return rc == SLAB_ERR_BUDGET && whole <= slab_chunk_budget(chunk) ? add_whole(chunk, list, err)
                                                                      : rc;
}

static slab_status plan(slab_chunk_read *chunk, slab_unit_list *list, slab_error *err)
{
    const slab_open_object *opened = chunk->location.opened;
    SLAB_TRY(slab_chunk_location_measure(&chunk->location, chunk->location.offset != 0, err));
    if (chunk->part_read->part->layout->strings) return slab_string_chunk_read(chunk, err);
    uint64_t cost = whole_cost(chunk->needs, chunk->location.length);
    switch (chunk->needs.access) {
    case SLAB_ACCESS_RAW: return plan_raw(chunk, list, err);
    case SLAB_ACCESS_BLOCKS:
        if (chunk->pipeline.size <=
                (opened->remote ? opened->costs.request : SMALL_BLOCKED_CHUNK) &&
            cost <= slab_chunk_budget(chunk) / 2)
            break;
        return plan_blocks(chunk, list, err);
    case SLAB_ACCESS_STREAM:
        if (better_streamed(&chunk->pipeline, cost, slab_chunk_budget(chunk)))
            return plan_stream(chunk, cost, list, err);
        break;
    case SLAB_ACCESS_WHOLE: break;
    }
    return add_whole(chunk, list, err);
}

slab_status slab_plan_chunk(slab_part_read *part_read, const slab_box_selection *selected,
                            const int64_t *cell, slab_chunk_location location, slab_unit_list *list,
                            slab_error *err)
{
    slab_chunk_read *chunk = slab_chunk_new(part_read, selected, cell, location);
    if (!chunk) return slab_fail_memory(err);
    chunk->next = list->chunks;
    list->chunks = chunk;
    return slab_chunk_failed(chunk, plan(chunk, list, err), err);
}

static slab_memory_estimate estimate_layout(const slab_layout *layout)
{
    int64_t size = layout->type.size;
    for (int axis = 0; axis < layout->rank; axis++) {
        const slab_edges *edges =
            layout->edges && !layout->shard_count ? &layout->edges[axis] : NULL;
        int64_t longest = slab_layout_chunk(layout)[axis];
        for (int64_t i = 0; edges && edges->at && i < edges->count; i++)
            longest = SLAB_MAX(longest, edges->at[i + 1] - edges->at[i]);
        size *= longest;
    }
    slab_chunk_pipeline pipeline = {layout->chain, 0, (uint64_t)size};
    slab_decode_requirements needs = slab_chunk_requirements(&pipeline);
    uint64_t whole = whole_cost(needs, SLAB_WHOLE_OBJECT),
             task = slab_workbuf_cost(2 * SLAB_READ_TASK_BYTES, 0);
    uint64_t least = whole, best = whole;
    if (layout->strings) {
        best = least = 8 * whole + 8 * SLAB_MIB;
    } else if (needs.access == SLAB_ACCESS_RAW) {
        best = least = slab_workbuf_cost(2 * (uint64_t)layout->type.size, SLAB_WORKBUF_STATE);
    } else if (needs.access == SLAB_ACCESS_BLOCKS) {
        /* Blosc chooses blocks of at most 1 MiB. */
        best = least = SLAB_MIN(whole, slab_workbuf_cost(4 * SLAB_MIB, 0));
    } else if (needs.access == SLAB_ACCESS_STREAM) {
        least = SLAB_MIN(whole, slab_piece_decoder_cost(&pipeline));
        if (better_streamed(&pipeline, whole, UINT64_MAX)) best = least;
    }
    return (slab_memory_estimate){least, SLAB_MAX(best, task)};
}

slab_memory_estimate slab_read_memory_estimate(const slab_var *var)
{
    slab_memory_estimate most = {0};
    for (size_t i = 0; i < var->part_count; i++) {
        const slab_layout *layout = var->parts[i].layout;
        if (layout->unreadable || (i && layout == var->parts[i - 1].layout)) continue;
        slab_memory_estimate one = estimate_layout(layout);
        most =
            (slab_memory_estimate){SLAB_MAX(most.least, one.least), SLAB_MAX(most.best, one.best)};
    }
    return most;
}
