/* What is known about a chain without decoding anything. */
#include "codec/chain.h"

/* A stream runs a decoder for each byte of a shuffled item. */
#define MAX_STREAMED_SHUFFLE 16

void slab_chain_apply(const slab_chunk_pipeline *pipeline, slab_chain_applied *out)
{
    out->count = 0;
    out->sizes[0] = pipeline->size;
    for (int i = 0; i < pipeline->chain.count; i++) {
        const slab_codec *codec = &pipeline->chain.steps[i];
        if (pipeline->filter_mask >> i & 1) continue;
        if (codec->id == SLAB_CODEC_SHUFFLE && codec->item_size <= 1) continue;
        out->steps[out->count] = codec;
        out->sizes[out->count + 1] = slab_codec_bound(codec, out->sizes[out->count]);
        out->count++;
    }
}

slab_access slab_chain_access(const slab_chain_applied *applied)
{
    if (applied->count == 0) return SLAB_ACCESS_RAW;
    if (applied->count == 1 && applied->steps[0]->id == SLAB_CODEC_BLOSC) return SLAB_ACCESS_BLOCKS;
    bool shuffled = false, compressed = false;
    for (int i = 0; i < applied->count; i++) {
        const slab_codec *codec = applied->steps[i];
        const slab_codec_ops *ops = slab_codec_ops_of(codec);
        if (ops->role == SLAB_CODEC_ROLE_CHECKSUM) continue;
        if (compressed) return SLAB_ACCESS_WHOLE;
        if (ops->streams)
            compressed = true;
        else if (ops->role == SLAB_CODEC_ROLE_SHUFFLE && !shuffled &&
                 codec->item_size <= MAX_STREAMED_SHUFFLE)
            shuffled = true;
        else
            return SLAB_ACCESS_WHOLE;
    }
    return SLAB_ACCESS_STREAM;
}

static bool chain_valid(slab_chain chain, int depth)
{
    if (chain.count < 0 || chain.count > SLAB_MAX_CODECS || (chain.count && !chain.steps))
        return false;
    bool sharded = false;
    for (int i = 0; i < chain.count; i++) {
        const slab_codec *codec = &chain.steps[i];
        const slab_codec_ops *ops = slab_codec_ops_of(codec);
        if (!ops || (ops->valid && !ops->valid(codec))) return false;
        if (codec->id != SLAB_CODEC_SHARD) continue;
        if (sharded || depth == SLAB_MAX_SHARD_DEPTH ||
            !chain_valid(codec->shard->chain, depth + 1))
            return false;
        sharded = true;
    }
    return true;
}

bool slab_chain_valid(slab_chain chain)
{
    return chain_valid(chain, 0);
}

static slab_hash hash_order(slab_hash hash, const uint8_t *order, int rank)
{
    return slab_hash_more(hash, order ? order : (const uint8_t *)"", order ? (size_t)rank : 0);
}

static slab_hash hash_shard(slab_hash hash, const slab_shard_codec *shard)
{
    slab_hash inner = slab_chain_hash(shard->chain), index = slab_chain_hash(shard->index.chain);
    uint64_t words[] = {inner.low,   inner.high,       index.low,
                        index.high,  shard->item_size, shard->index.big_endian,
                        shard->rank, !shard->fill,     shard->index.at_start};
    hash = slab_hash_more(hash, words, sizeof words);
    for (int axis = 0; axis < shard->rank; axis++) {
        int64_t lengths[] = {shard->shape[axis], shard->inner[axis]};
        hash = slab_hash_more(hash, lengths, sizeof lengths);
    }
    hash = hash_order(hash, shard->inner_order, shard->rank);
    hash = hash_order(hash, shard->index.order, shard->rank);
    return shard->fill ? slab_hash_more(hash, shard->fill, shard->item_size) : hash;
}

static uint64_t type_word(slab_stored_type stored)
{
    return (uint64_t)stored.type.size << 16 | (uint64_t)stored.type.kind << 8 | stored.big_endian;
}

slab_hash slab_chain_hash(slab_chain chain)
{
    slab_hash hash = slab_hash_of(&chain.count, sizeof chain.count);
    for (int i = 0; i < chain.count; i++) {
        const slab_codec *codec = &chain.steps[i];
        uint64_t words[9] = {codec->id, codec->item_size, codec->at_start,
                             type_word(codec->decoded), type_word(codec->encoded)};
        memcpy(&words[5], codec->params, sizeof codec->params);
        memcpy(&words[7], &codec->scale, sizeof codec->scale);
        memcpy(&words[8], &codec->offset, sizeof codec->offset);
        hash = slab_hash_more(hash, words, sizeof words);
        if (codec->id == SLAB_CODEC_SHARD) hash = hash_shard(hash, codec->shard);
    }
    return hash;
}

void slab_chain_describe(slab_chain chain, slab_buf *out)
{
    if (chain.count == 0) slab_buf_text(out, "none");
    for (int i = 0; i < chain.count; i++) {
        const slab_codec *codec = &chain.steps[i];
        slab_buf_printf(out, "%s%s", i ? ", " : "", slab_codec_ops_of(codec)->name);
        if (codec->id == SLAB_CODEC_UNKNOWN) slab_buf_printf(out, " %u", codec->params[0]);
        if (codec->id == SLAB_CODEC_SHARD) {
            slab_buf_text(out, " (");
            slab_chain_describe(codec->shard->chain, out);
            slab_buf_text(out, ")");
        }
    }
}
