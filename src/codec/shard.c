/* Shard indexes, and shards that lie inside other codecs. */
#include "codec/shard.h"

#include "base/checked.h"
#include "codec/checksum.h"
#include "codec/decode.h"
#include "codec/kernels/kernels.h"

#include <inttypes.h>

#define ENTRY_SIZE 16

uint64_t slab_shard_index_size(const slab_shard_index *index, uint64_t count)
{
    return slab_codec_size_sum(slab_codec_size_times(count, ENTRY_SIZE),
                               (uint64_t)index->chain.count * SLAB_CHECKSUM_SIZE);
}

bool slab_shard_index_valid(const slab_shard_index *index, int rank)
{
    slab_chain chain = index->chain;
    if (chain.count < 0 || chain.count > SLAB_MAX_CODECS || (chain.count && !chain.steps))
        return false;
    for (int i = 0; i < chain.count; i++) {
        const slab_codec_ops *ops = slab_codec_ops_of(&chain.steps[i]);
        if (!ops || ops->role != SLAB_CODEC_ROLE_CHECKSUM) return false;
    }
    return slab_order_valid(index->order, rank);
}

bool slab_order_valid(const uint8_t *order, int rank)
{
    uint64_t seen = 0;
    for (int i = 0; order && i < rank; i++) {
        if (order[i] >= rank || seen >> order[i] & 1) return false;
        seen |= (uint64_t)1 << order[i];
    }
    return true;
}

slab_status slab_shard_index_decode(const slab_shard_index *index, uint64_t count, uint8_t *bytes,
                                    slab_error *err)
{
    slab_decoded view = {bytes, slab_shard_index_size(index, count), 1};
    for (int i = index->chain.count - 1; i >= 0; i--) {
        const slab_codec *codec = &index->chain.steps[i];
        slab_status rc = slab_codec_ops_of(codec)->decode(codec, NULL, &view, err);
        if (rc == SLAB_OK) continue;
        slab_error_prefix(err, "corrupt shard index: %s", slab_codec_ops_of(codec)->name);
        return rc;
    }
    if (view.data != bytes) memmove(bytes, view.data, view.size);
    if (index->big_endian) slab_kernels_best()->swap(bytes, bytes, 2 * count, 8);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t offset = slab_load_le(bytes + i * ENTRY_SIZE, 8);
        uint64_t length = slab_load_le(bytes + i * ENTRY_SIZE + 8, 8);
        if ((offset & length) != UINT64_MAX && (offset > INT64_MAX || length > INT64_MAX - offset))
            return slab_codec_corrupt(err, "corrupt shard index: entry %" PRIu64 " is impossible",
                                      i);
    }
    return SLAB_OK;
}

/* All but its inner chain, which slab_chain_valid goes on to. */
static bool valid(const slab_codec *codec)
{
    const slab_shard_codec *shard = codec->shard;
    int64_t size;
    if (!shard || shard->rank < 0 || shard->rank > SLAB_MAX_RANK || shard->item_size == 0 ||
        shard->item_size > SLAB_MAX_ITEM_SIZE || (shard->rank && !(shard->shape && shard->inner)))
        return false;
    for (int axis = 0; axis < shard->rank; axis++) {
        if (shard->shape[axis] < 1 || shard->inner[axis] < 1 ||
            shard->shape[axis] % shard->inner[axis])
            return false;
    }
    return slab_product(shard->shape, shard->rank, shard->item_size, &size) &&
           (uint64_t)size < SLAB_CODEC_HUGE_SIZE &&
           slab_order_valid(shard->inner_order, shard->rank) &&
           slab_shard_index_valid(&shard->index, shard->rank);
}

/* The temp of a shard holds its index, one unshuffled inner chunk, and that chunk's scratch. */
typedef struct geometry {
    uint64_t count; /* of inner chunks */
    slab_chunk_pipeline inner;
    uint64_t index_size;
} geometry;

static geometry geometry_of(const slab_shard_codec *shard)
{
    geometry g = {.count = 1, .inner = {shard->chain, 0, shard->item_size}};
    for (int axis = 0; axis < shard->rank; axis++) {
        g.count *= (uint64_t)(shard->shape[axis] / shard->inner[axis]);
        g.inner.size *= (uint64_t)shard->inner[axis];
    }
    g.index_size = slab_shard_index_size(&shard->index, g.count);
    return g;
}

/* As for a chunk, with `scratch` being the step's temp. */
static slab_decode_requirements requirements(const slab_shard_codec *shard)
{
    geometry g = geometry_of(shard);
    slab_decode_requirements needs = slab_chunk_requirements(&g.inner);
    needs.encoded_bound =
        slab_codec_size_sum(slab_codec_size_times(g.count, needs.encoded_bound), g.index_size);
    needs.scratch =
        slab_codec_size_sum(slab_codec_size_sum(g.index_size, g.inner.size), needs.scratch);
    return needs;
}

/* Moves `at` to the next position, the last axis of `order` fastest; false after the last. */
static bool advance(int64_t *at, const int64_t *lengths, const uint8_t *order, int rank)
{
    for (int i = rank - 1; i >= 0; i--) {
        int axis = order ? order[i] : i;
        if (++at[axis] < lengths[axis]) return true;
        at[axis] = 0;
    }
    return false;
}

/* Stores the inner chunk at grid position `cell`, or fill if `chunk` is NULL. */
static void place(const slab_shard_codec *shard, const int64_t *cell, const uint8_t *chunk,
                  uint8_t *out)
{
    int rank = shard->rank;
    const uint8_t *order = shard->inner_order;
    bool rows = chunk && rank > 0 && (!order || order[rank - 1] == rank - 1);
    size_t run = shard->item_size * (rows ? (size_t)shard->inner[rank - 1] : 1);
    int64_t at[SLAB_MAX_RANK] = {0};
    do {
        size_t item = 0;
        for (int axis = 0; axis < rank; axis++)
            item = item * shard->shape[axis] + cell[axis] * shard->inner[axis] + at[axis];
        const void *from = chunk ? chunk : shard->fill;
        if (from)
            memcpy(out + item * shard->item_size, from, run);
        else
            memset(out + item * shard->item_size, 0, run);
        if (chunk) chunk += run;
    } while (advance(at, shard->inner, order, rank - rows));
}

static slab_status decode(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err)
{
    const slab_shard_codec *shard = codec->shard;
    geometry g = geometry_of(shard);
    if (g.count * g.inner.size > output->capacity) return SLAB_CODEC_TOO_LONG;
    if (view->size < g.index_size) return slab_codec_corrupt(err, "truncated shard index");
    uint8_t *entry = output->temp, *flat = entry + g.index_size, *scratch = flat + g.inner.size;
    memcpy(entry, view->data + (shard->index.at_start ? 0 : view->size - g.index_size),
           g.index_size);
    SLAB_TRY(slab_shard_index_decode(&shard->index, g.count, entry, err));

    int64_t cell[SLAB_MAX_RANK] = {0}, grid[SLAB_MAX_RANK];
    for (int axis = 0; axis < shard->rank; axis++)
        grid[axis] = shard->shape[axis] / shard->inner[axis];
    do {
        uint64_t offset = slab_load_le(entry, 8), length = slab_load_le(entry + 8, 8);
        entry += ENTRY_SIZE;
        slab_decoded chunk = {NULL, 0, 1};
        if (offset != UINT64_MAX) {
            if (offset + length > view->size)
                return slab_codec_corrupt(err, "an inner chunk lies past the end of the shard");
            SLAB_TRY(slab_decode(&g.inner, view->data + offset, length, g.inner.size,
                                 (slab_workspace){scratch, output->workbuf, NULL}, &chunk, err));
        }
        if (chunk.shuffle > 1) slab_decoded_flatten(&chunk, flat);
        place(shard, cell, chunk.shuffle > 1 ? flat : chunk.data, output->data);
    } while (advance(cell, grid, shard->index.order, shard->rank));
    *view = (slab_decoded){output->data, g.count * g.inner.size, 1};
    return SLAB_OK;
}

static uint64_t bound(const slab_codec *codec, uint64_t size)
{
    (void)size;
    return requirements(codec->shard).encoded_bound;
}

static uint64_t temp(const slab_codec *codec, uint64_t size)
{
    (void)size;
    return requirements(codec->shard).scratch;
}

static uint64_t extra(const slab_codec *codec)
{
    return requirements(codec->shard).extra;
}

const slab_codec_ops slab_codec_shard = {
    .name = "sharding",
    .decode = decode,
    .valid = valid,
    .bound = bound,
    .temp = temp,
    .extra = extra,
};
