/* What the files of this folder share: the single steps of a chain. */
#ifndef SLAB_CODEC_STEPS_H
#define SLAB_CODEC_STEPS_H

#include "codec/chain.h"

#define SLAB_CHECKSUM_SIZE 4

/* Where a step writes. */
typedef struct slab_codec_output {
    uint8_t *data;
    size_t capacity;
    /* Unless SIZE_MAX: a step that knows it would fill the room exactly may stop after this many
     * bytes, and then sets `*cut_short`. */
    size_t wanted;
    bool *cut_short;
    bool plain;    /* the output must not be left shuffled */
    uint8_t *temp; /* of slab_step_temp bytes */
    slab_workbuf *space;
} slab_codec_output;

/* What a step returns, with no message, when its output does not fit the room. */
#define SLAB_NO_ROOM SLAB_ERR_BUDGET

#define slab_corrupt(err, ...) slab_fail(err, SLAB_ERR_FORMAT, __VA_ARGS__)

/* Undoes a step. `*view` holds its unshuffled input, and then its output. */
typedef slab_status slab_decode_fn(const slab_codec *codec, const slab_codec_output *room,
                                   slab_decoded *view, slab_error *err);

slab_decode_fn slab_decode_blosc, slab_decode_zstd, slab_decode_gzip, slab_decode_zlib,
    slab_decode_lz4, slab_decode_bz2, slab_decode_szip, slab_decode_hdf5_lz4, slab_decode_lzf,
    slab_decode_checksum, slab_decode_numbers, slab_decode_shard;

typedef enum slab_codec_role {
    SLAB_ROLE_COMPRESSOR, /* or anything else that rewrites the bytes */
    SLAB_ROLE_SHUFFLE,
    SLAB_ROLE_CHECKSUM,
    SLAB_ROLE_NUMBERS /* maps each element to one of another type */
} slab_codec_role;

typedef struct slab_step_kind {
    const char *name;
    slab_decode_fn *undo;
    slab_codec_role role;
    bool streams; /* codec/stream_decoder.h can decode it */
} slab_step_kind;

const slab_step_kind *slab_step_kind_of(const slab_codec *codec);
/* The most that a step encodes `size` bytes to; exact unless it is a compressor. */
uint64_t slab_step_bound(const slab_codec *codec, uint64_t size);
/* The working memory of a step that decodes to at most `size` bytes. */
uint64_t slab_step_temp(const slab_codec *codec, uint64_t size);

/* The steps that were applied to one chunk; `sizes[i]` bounds what `steps[i]` decodes to. */
typedef struct slab_applied {
    int count;
    const slab_codec *steps[SLAB_MAX_CODECS];
    uint64_t sizes[SLAB_MAX_CODECS + 1];
} slab_applied;

void slab_chunk_applied(const slab_chunk_pipeline *coding, slab_applied *out);
slab_access slab_applied_access(const slab_applied *applied);

/* Size arithmetic that stops at a size no budget has. */
#define SLAB_HUGE_SIZE ((uint64_t)1 << 62)

static inline uint64_t slab_size_sum(uint64_t a, uint64_t b)
{
    return a >= SLAB_HUGE_SIZE || b >= SLAB_HUGE_SIZE - a ? SLAB_HUGE_SIZE : a + b;
}

static inline uint64_t slab_size_times(uint64_t a, uint64_t b)
{
    return b && a >= SLAB_HUGE_SIZE / b ? SLAB_HUGE_SIZE : a * b;
}

/* A running checksum. */
typedef struct slab_checksum {
    slab_codec_id id;
    uint32_t value;
    uint32_t sum_of_sums; /* this and the rest are Fletcher's */
    int odd_byte;         /* the first half of a word, or -1 */
} slab_checksum;

slab_checksum slab_checksum_start(slab_codec_id id);
void slab_checksum_add(slab_checksum *sum, const uint8_t *data, size_t size);
SLAB_CHECK slab_status slab_checksum_verify(slab_checksum *sum,
                                            const uint8_t stored[SLAB_CHECKSUM_SIZE],
                                            slab_error *err);

/* Each is true if all of the input decodes to exactly `size` bytes. */
bool slab_lz4_expand(const uint8_t *in, size_t in_size, uint8_t *out, size_t size);
bool slab_blosclz_expand(const uint8_t *in, size_t in_size, uint8_t *out, size_t size);
bool slab_snappy_expand(const uint8_t *in, size_t in_size, uint8_t *out, size_t size);

bool slab_szip_valid(const slab_codec *codec);
bool slab_numbers_valid(const slab_codec *codec);
/* All but its inner chain. */
bool slab_shard_codec_valid(const slab_shard_codec *shard);
/* As for a chunk, with `scratch` being the step's temp. */
slab_decode_requirements slab_shard_codec_needs(const slab_shard_codec *shard);

#endif
