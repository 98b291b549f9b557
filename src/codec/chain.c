/* What is known about a chain without decoding anything. */
#include "base/checked.h"
#include "codec/steps.h"

/* A stream runs a decoder for each byte of a shuffled item. */
#define MAX_STREAMED_SHUFFLE 16

static slab_status undo_shuffle(const slab_codec *codec, const slab_codec_output *room,
                                slab_decoded *view, slab_error *err)
{
    (void)room;
    (void)err;
    view->shuffle = SLAB_MAX(codec->item_size, 1);
    return SLAB_OK;
}

static slab_status undo_unknown(const slab_codec *codec, const slab_codec_output *room,
                                slab_decoded *view, slab_error *err)
{
    (void)room;
    (void)view;
    return slab_fail(err, SLAB_ERR_UNSUPPORTED, "number %u is not supported", codec->params[0]);
}

static slab_status undo_text_padding(const slab_codec *codec, const slab_codec_output *room,
                                     slab_decoded *view, slab_error *err)
{
    size_t item = codec->item_size;
    if (view->size % item) return slab_corrupt(err, "the data ends within an element");
    if (view->size > room->capacity) return SLAB_NO_ROOM;
    for (size_t at = 0; at < view->size; at += item) {
        const char *text = (const char *)view->data + at;
        size_t size = codec->params[0] == ' ' ? item : strnlen(text, item);
        while (codec->params[0] == ' ' && size && text[size - 1] == ' ') size--;
        memcpy(room->data + at, text, size);
        memset(room->data + at + size, 0, item - size);
    }
    view->data = room->data;
    return SLAB_OK;
}

static const slab_step_kind kinds[] = {
    [SLAB_CODEC_BLOSC] = {"blosc", slab_decode_blosc, SLAB_ROLE_COMPRESSOR, false},
    [SLAB_CODEC_ZSTD] = {"zstd", slab_decode_zstd, SLAB_ROLE_COMPRESSOR, true},
    [SLAB_CODEC_GZIP] = {"gzip", slab_decode_gzip, SLAB_ROLE_COMPRESSOR, true},
    [SLAB_CODEC_ZLIB] = {"zlib", slab_decode_zlib, SLAB_ROLE_COMPRESSOR, true},
    [SLAB_CODEC_LZ4] = {"lz4", slab_decode_lz4, SLAB_ROLE_COMPRESSOR, false},
    [SLAB_CODEC_BZ2] = {"bz2", slab_decode_bz2, SLAB_ROLE_COMPRESSOR, true},
    [SLAB_CODEC_SZIP] = {"szip", slab_decode_szip, SLAB_ROLE_COMPRESSOR, false},
    [SLAB_CODEC_SHUFFLE] = {"shuffle", undo_shuffle, SLAB_ROLE_SHUFFLE, false},
    [SLAB_CODEC_CRC32C] = {"crc32c", slab_decode_checksum, SLAB_ROLE_CHECKSUM, false},
    [SLAB_CODEC_CRC32] = {"crc32", slab_decode_checksum, SLAB_ROLE_CHECKSUM, false},
    [SLAB_CODEC_ADLER32] = {"adler32", slab_decode_checksum, SLAB_ROLE_CHECKSUM, false},
    [SLAB_CODEC_FLETCHER32] = {"fletcher32", slab_decode_checksum, SLAB_ROLE_CHECKSUM, false},
    [SLAB_CODEC_DELTA] = {"delta", slab_decode_numbers, SLAB_ROLE_NUMBERS, false},
    [SLAB_CODEC_SCALE_OFFSET] = {"fixedscaleoffset", slab_decode_numbers, SLAB_ROLE_NUMBERS, false},
    [SLAB_CODEC_CAST] = {"astype", slab_decode_numbers, SLAB_ROLE_NUMBERS, false},
    [SLAB_CODEC_SHARD] = {"sharding", slab_decode_shard, SLAB_ROLE_COMPRESSOR, false},
    [SLAB_CODEC_HDF5_LZ4] = {"hdf5-lz4", slab_decode_hdf5_lz4, SLAB_ROLE_COMPRESSOR, false},
    [SLAB_CODEC_LZF] = {"lzf", slab_decode_lzf, SLAB_ROLE_COMPRESSOR, false},
    [SLAB_CODEC_UNKNOWN] = {"HDF5 filter", undo_unknown, SLAB_ROLE_COMPRESSOR, false},
    [SLAB_CODEC_TEXT_PADDING] = {"text padding", undo_text_padding, SLAB_ROLE_COMPRESSOR, false},
};

const slab_step_kind *slab_step_kind_of(const slab_codec *codec)
{
    return &kinds[codec->id];
}

uint64_t slab_step_bound(const slab_codec *codec, uint64_t size)
{
    switch (kinds[codec->id].role) {
    case SLAB_ROLE_SHUFFLE: return size;
    case SLAB_ROLE_CHECKSUM: return slab_size_sum(size, SLAB_CHECKSUM_SIZE);
    case SLAB_ROLE_NUMBERS:
        return slab_size_times(size / codec->decoded.type.size, codec->encoded.type.size);
    case SLAB_ROLE_COMPRESSOR: break;
    }
    if (codec->id == SLAB_CODEC_SHARD) return slab_shard_codec_needs(codec->shard).encoded_bound;
    if (codec->id == SLAB_CODEC_TEXT_PADDING) return size;
    /* Deflate's fixed codes spend nine bits on a byte; the constant is for headers. */
    return slab_size_sum(size, size / 7 + 4096);
}

uint64_t slab_step_temp(const slab_codec *codec, uint64_t size)
{
    if (codec->id == SLAB_CODEC_SHARD) return slab_shard_codec_needs(codec->shard).scratch;
    return codec->id == SLAB_CODEC_BLOSC ? size : 0;
}

void slab_chunk_applied(const slab_chunk_pipeline *coding, slab_applied *out)
{
    out->count = 0;
    out->sizes[0] = coding->size;
    for (int i = 0; i < coding->chain.count; i++) {
        const slab_codec *codec = &coding->chain.steps[i];
        if (coding->skip >> i & 1) continue;
        if (codec->id == SLAB_CODEC_SHUFFLE && codec->item_size <= 1) continue;
        out->steps[out->count] = codec;
        out->sizes[out->count + 1] = slab_step_bound(codec, out->sizes[out->count]);
        out->count++;
    }
}

slab_access slab_applied_access(const slab_applied *applied)
{
    if (applied->count == 0) return SLAB_ACCESS_RAW;
    if (applied->count == 1 && applied->steps[0]->id == SLAB_CODEC_BLOSC) return SLAB_ACCESS_BLOCKS;
    bool shuffled = false, compressed = false;
    for (int i = 0; i < applied->count; i++) {
        const slab_codec *codec = applied->steps[i];
        const slab_step_kind *kind = &kinds[codec->id];
        if (kind->role == SLAB_ROLE_CHECKSUM) continue;
        if (compressed) return SLAB_ACCESS_WHOLE;
        if (kind->streams)
            compressed = true;
        else if (kind->role == SLAB_ROLE_SHUFFLE && !shuffled &&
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
        if (codec->id < SLAB_CODEC_BLOSC || codec->id >= SLAB_COUNT(kinds)) return false;
        if (kinds[codec->id].role == SLAB_ROLE_NUMBERS && !slab_numbers_valid(codec)) return false;
        if (codec->id == SLAB_CODEC_SZIP && !slab_szip_valid(codec)) return false;
        if (codec->id == SLAB_CODEC_TEXT_PADDING && codec->item_size == 0) return false;
        if (codec->id != SLAB_CODEC_SHARD) continue;
        if (sharded || depth == SLAB_MAX_SHARD_DEPTH || !codec->shard ||
            !slab_shard_codec_valid(codec->shard) || !chain_valid(codec->shard->chain, depth + 1))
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
        slab_buf_printf(out, "%s%s", i ? ", " : "", kinds[codec->id].name);
        if (codec->id == SLAB_CODEC_UNKNOWN) slab_buf_printf(out, " %u", codec->params[0]);
        if (codec->id == SLAB_CODEC_SHARD) {
            slab_buf_text(out, " (");
            slab_chain_describe(codec->shard->chain, out);
            slab_buf_text(out, ")");
        }
    }
}
