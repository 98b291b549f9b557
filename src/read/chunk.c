#include "read/chunk.h"

#include "base/checked.h"
#include "base/mem.h"
#include "read/error_context.h"
#include "read/missing.h"
#include "read/zarr_check.h"

/* Shared tiers outlive a release. Raising this makes all that they hold a miss. */
#define KEY_GENERATION 2
#define LARGEST_CACHED_UNIT (64 * SLAB_MIB)

slab_chunk_read *slab_chunk_new(slab_part_read *part_read, const slab_box_selection *selected,
                                const int64_t *cell, slab_chunk_location location)
{
    const slab_layout *layout = part_read->part->layout;
    size_t nest_size = slab_loop_nest_size(selected),
           cell_size = (size_t)layout->rank * sizeof *cell;
    slab_chunk_read *chunk = slab_malloc(sizeof *chunk + nest_size + cell_size);
    if (!chunk) return NULL;
    *chunk = (slab_chunk_read){.part_read = part_read, .location = location, .elements = 1};
    slab_open_object_retain(location.opened);
    chunk->cell = memcpy((char *)chunk->loops + nest_size, cell, cell_size);
    uint8_t order[SLAB_MAX_RANK];
    for (int axis = 0; axis < selected->rank; axis++) {
        bool moved = layout->order && axis >= part_read->added;
        order[axis] =
            (uint8_t)(moved ? layout->order[axis - part_read->added] + part_read->added : axis);
        chunk->elements *= selected->box[axis].length;
    }
    for (int i = part_read->added; i < selected->rank; i++) {
        slab_span box = selected->box[order[i]];
        int64_t within =
            SLAB_MIN(box.length, part_read->part->extent[order[i] - part_read->added] - box.start);
        chunk->last_within = chunk->last_within * box.length + within - 1;
    }
    slab_loop_nest_init(&chunk->nest, chunk->loops, selected, order);
    uint64_t size = layout->strings == SLAB_STRINGS_HEAP ? layout->heap_id_size : layout->type.size;
    chunk->pipeline = (slab_chunk_pipeline){layout->chain, location.filter_mask,
                                            (uint64_t)chunk->elements * size};
    chunk->needs = slab_chunk_requirements(&chunk->pipeline);
    return chunk;
}

void slab_chunk_free(slab_chunk_read *chunk)
{
    slab_open_object_close(chunk->location.opened);
    slab_free(chunk);
}

slab_hash slab_chunk_hash(const slab_chunk_read *chunk, uint64_t at, uint64_t size)
{
    slab_hash layout = chunk->part_read->layout_hash;
    /* GRIB fields that reuse a bitmap all begin at it. */
    slab_chain chain = chunk->pipeline.chain;
    if (chain.count && chain.steps[chain.count - 1].id == SLAB_CODEC_GRIB)
        layout = slab_hash_more(layout, &chunk->location.length, sizeof chunk->location.length);
    uint64_t facts[] = {KEY_GENERATION,
                        layout.low,
                        layout.high,
                        chunk->location.offset,
                        chunk->pipeline.filter_mask,
                        chunk->pipeline.size,
                        at,
                        size};
    return slab_hash_more(chunk->location.opened->name, facts, sizeof facts);
}

bool slab_chunk_cache_key(const slab_chunk_read *chunk, uint64_t at, uint64_t size,
                          slab_cache_key *unit)
{
    const slab_part_read *part_read = chunk->part_read;
    const slab_open_object *opened = chunk->location.opened;
    if (!part_read->op->caching || chunk->units == SLAB_CHUNK_RUNS || opened->in_memory ||
        size > SLAB_MIN(LARGEST_CACHED_UNIT, slab_chunk_budget(chunk) / 8))
        return false;
    int64_t item = (int64_t)slab_chunk_item_size(chunk);
    slab_interval bounds = {(int64_t)at / item, (int64_t)(at + size) / item};
    slab_interval need = slab_loop_nest_touched(&chunk->nest, bounds);
    *unit = (slab_cache_key){.key = slab_chunk_hash(chunk, at, size),
                             .size = size,
                             .cheap = !opened->remote && chunk->needs.access == SLAB_ACCESS_BLOCKS,
                             .wanted = part_read->op->purpose == SLAB_READ_PREFETCH,
                             .read_size = part_read->op->size,
                             .need_offset = (size_t)((need.from - bounds.from) * item),
                             .need_size = (size_t)((need.to - need.from) * item)};
    return true;
}

slab_status slab_chunk_store(const slab_chunk_read *chunk, slab_decoded view, uint64_t at,
                             uint64_t size, slab_error *err)
{
    if (chunk->part_read->op->purpose != SLAB_READ_VALUES) return SLAB_OK;
    uint64_t item = slab_chunk_item_size(chunk);
    return slab_scatter(&chunk->part_read->converter, &chunk->nest, view, (int64_t)(at / item),
                        (int64_t)(size / item), err);
}

slab_status slab_chunk_store_hit(const slab_chunk_read *chunk, const slab_cache_ref *hit,
                                 uint64_t at, slab_error *err)
{
    slab_decoded view = {hit->data, hit->size, 0};
    return slab_chunk_store(chunk, view, at + hit->offset, hit->size, err);
}

slab_status slab_chunk_failed(const slab_chunk_read *chunk, slab_status rc, slab_error *err)
{
    slab_part_read *part_read = chunk->part_read;
    if (slab_open_object_absent(chunk->location.opened, &rc, err)) {
        rc = slab_missing_note(part_read, chunk->cell, err);
        if (rc == SLAB_OK && part_read->op->purpose == SLAB_READ_VALUES)
            rc = slab_scatter_fill(&part_read->converter, &chunk->nest,
                                   part_read->part->layout->fill, err);
    }
    const slab_chain *chain = &chunk->pipeline.chain;
    if ((rc == SLAB_ERR_FORMAT || rc == SLAB_ERR_UNSUPPORTED) && chain->count &&
        chain->steps[chain->count - 1].id == SLAB_CODEC_GRIB)
        slab_error_prefix(err, "the field at byte %llu",
                          (unsigned long long)chunk->location.offset);
    slab_error cause;
    if (rc == SLAB_ERR_FORMAT && slab_zarr_check_now(part_read, &cause) == SLAB_ERR_CHANGED)
        rc = slab_error_copy(err, &cause);
    return slab_read_add_context(part_read, chunk->location.opened, chunk->cell, rc, err);
}
