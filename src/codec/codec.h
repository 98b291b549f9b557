/* Codecs: the single steps of a chain, each of which maps bytes to bytes. A codec is an id, a
 * slab_codec_ops in a file of its own, and a row of the table in codec.c. docs/extending.md shows
 * how to add one. */
#ifndef SLAB_CODEC_CODEC_H
#define SLAB_CODEC_CODEC_H

#include "base/budget.h"
#include "base/bytes.h"
#include "base/dtype.h"
#include "codec/decoded.h"

#define SLAB_CODEC_PARAMS 4

/* These numbers are stored in index files and pickles. */
typedef enum slab_codec_id {
    SLAB_CODEC_BLOSC = 1,
    SLAB_CODEC_ZSTD = 2,
    SLAB_CODEC_GZIP = 3,
    SLAB_CODEC_ZLIB = 4,
    SLAB_CODEC_LZ4 = 5, /* numcodecs' framing */
    SLAB_CODEC_BZ2 = 6,
    SLAB_CODEC_SZIP = 7,    /* HDF5's; `params` are its four client values */
    SLAB_CODEC_SHUFFLE = 8, /* of `item_size`; bytes left over stay at the end */
    SLAB_CODEC_CRC32C = 9,  /* the checksums go at the end unless `at_start` */
    SLAB_CODEC_CRC32 = 10,
    SLAB_CODEC_ADLER32 = 11,
    SLAB_CODEC_FLETCHER32 = 12,
    SLAB_CODEC_DELTA = 13, /* from `decoded` to `encoded` elements */
    SLAB_CODEC_SCALE_OFFSET =
        14,                   /* numcodecs' fixedscaleoffset; likewise, with `scale`, `offset` */
    SLAB_CODEC_CAST = 15,     /* astype and quantize; likewise */
    SLAB_CODEC_SHARD = 16,    /* a shard that can only be decoded whole */
    SLAB_CODEC_HDF5_LZ4 = 17, /* filter 32004 */
    SLAB_CODEC_LZF = 18,      /* filter 32000 */
    SLAB_CODEC_UNKNOWN =
        19, /* an HDF5 filter, numbered params[0], that only `filter_mask` gets past */
    /* HDF5 strings of `item_size` bytes become padded with NUL. They are stored padded with spaces
     * if params[0] is ' ', and else end at their first NUL. */
    SLAB_CODEC_TEXT_PADDING = 20,
    SLAB_CODEC_GRIB = 21,      /* see grib/field.h */
    SLAB_CODEC_GRIB_GRID = 22, /* see grib/positions.h */
    SLAB_CODEC_LZMA = 23,
    SLAB_CODEC_BITSHUFFLE = 24,
    SLAB_CODEC_PRECISION = 25, /* for these three see hdf5_bits.h */
    SLAB_CODEC_NBIT = 26,
    SLAB_CODEC_HDF5_SCALE_OFFSET = 27,
    SLAB_CODEC_JPEG_LS = 28,
    SLAB_CODEC_ZFP = 29,
    SLAB_CODEC_CAST_VALUE = 30,
    SLAB_CODEC_INTEGER_SCALE = 31,
    SLAB_CODEC_BLOSC2 = 32
} slab_codec_id;

typedef struct slab_stored_type {
    slab_dtype type;
    bool big_endian;
} slab_stored_type;

typedef struct slab_codec {
    slab_codec_id id;
    uint32_t item_size;
    bool at_start;
    uint32_t params[SLAB_CODEC_PARAMS];
    slab_stored_type decoded;
    slab_stored_type encoded;
    double scale;
    double offset;
    const struct slab_shard_codec *shard;
} slab_codec;

/* Where a step writes. */
typedef struct slab_codec_output {
    uint8_t *data;
    size_t capacity;
    /* Unless SIZE_MAX: a step that knows it would fill the output exactly may stop after this many
     * bytes, and then sets `*cut_short`. */
    size_t wanted;
    bool *cut_short;
    bool plain;    /* the output must not be left shuffled */
    uint8_t *temp; /* of slab_codec_temp bytes */
    slab_workbuf *workbuf;
} slab_codec_output;

/* What a step returns, with no message, when its output does not fit the output. */
#define SLAB_CODEC_TOO_LONG SLAB_ERR_BUDGET

#define slab_codec_corrupt(err, ...) slab_fail(err, SLAB_ERR_FORMAT, __VA_ARGS__)

typedef enum slab_codec_role {
    SLAB_CODEC_ROLE_COMPRESSOR, /* or anything else that writes new bytes */
    SLAB_CODEC_ROLE_SHUFFLE,
    SLAB_CODEC_ROLE_CHECKSUM,
    SLAB_CODEC_ROLE_NUMBERS /* maps each element from the `encoded` type to the `decoded` */
} slab_codec_role;

/* All that is known about one kind of codec. Only `name` and `decode` are required. */
typedef struct slab_codec_ops {
    const char *name;      /* for messages */
    const char *zarr_name; /* its id in Zarr 2, and in Zarr 3 with or without "numcodecs." */
    unsigned hdf5_filter;  /* its number in The HDF Group's register */
    /* The names of the `params` that it uses: whole numbers, which Zarr gives under these names and
     * HDF5 as client values in this order. They are kept in pickles and index files. */
    const char *params[SLAB_CODEC_PARAMS];
    /* Sets `params` and `item_size` from client values of 4 bytes each, if they lie otherwise. */
    void (*from_hdf5)(slab_codec *codec, slab_cursor values);
    /* Undoes the step. `*view` holds its unshuffled input, and then its output. */
    slab_status (*decode)(const slab_codec *codec, const slab_codec_output *output,
                          slab_decoded *view, slab_error *err);
    /* Whether settings from an untrusted source are safe to pass to the other functions. */
    bool (*valid)(const slab_codec *codec);
    /* The most that `size` bytes encode to; exact unless it is a compressor. Without it, a seventh
     * more and 4 KiB are allowed. */
    uint64_t (*bound)(const slab_codec *codec, uint64_t size);
    /* The bytes of `output->temp` that decoding to at most `size` bytes takes. */
    uint64_t (*temp)(const slab_codec *codec, uint64_t size);
    /* The bytes that a library allocates itself while decoding, beyond SLAB_WORKBUF_STATE. */
    uint64_t (*extra)(const slab_codec *codec);
    slab_codec_role role;
    bool at_start;        /* a checksum's place unless Zarr says otherwise */
    bool leaves_shuffled; /* `decode` may set the view's `shuffle` */
    bool streams;         /* codec/stream_decoder.h can decode it */
} slab_codec_ops;

extern const slab_codec_ops slab_codec_blosc, slab_codec_zstd, slab_codec_gzip, slab_codec_zlib,
    slab_codec_lz4, slab_codec_bz2, slab_codec_szip, slab_codec_shuffle, slab_codec_crc32c,
    slab_codec_crc32, slab_codec_adler32, slab_codec_fletcher32, slab_codec_delta,
    slab_codec_scale_offset, slab_codec_cast, slab_codec_shard, slab_codec_hdf5_lz4, slab_codec_lzf,
    slab_codec_text_padding, slab_codec_grib, slab_codec_grib_grid, slab_codec_lzma,
    slab_codec_bitshuffle, slab_codec_precision, slab_codec_nbit, slab_codec_hdf5_scale_offset,
    slab_codec_jpeg_ls, slab_codec_zfp, slab_codec_cast_value, slab_codec_integer_scale,
    slab_codec_blosc2;

/* NULL if the id is not one of those above. */
const slab_codec_ops *slab_codec_ops_of(const slab_codec *codec);
/* A step with default settings, or one whose id is 0 if there is no such codec. */
slab_codec slab_codec_from_zarr(const char *name);
slab_codec slab_codec_from_hdf5(unsigned filter);

/* The operations of those names, or their defaults. */
uint64_t slab_codec_bound(const slab_codec *codec, uint64_t size);
uint64_t slab_codec_temp(const slab_codec *codec, uint64_t size);
/* Gives `size`: a `bound` or `temp` for codecs that need just that. */
uint64_t slab_codec_same_size(const slab_codec *codec, uint64_t size);

/* Size arithmetic that stops at a size no budget has. */
#define SLAB_CODEC_HUGE_SIZE ((uint64_t)1 << 62)

static inline uint64_t slab_codec_size_sum(uint64_t a, uint64_t b)
{
    return a >= SLAB_CODEC_HUGE_SIZE || b >= SLAB_CODEC_HUGE_SIZE - a ? SLAB_CODEC_HUGE_SIZE
                                                                      : a + b;
}

static inline uint64_t slab_codec_size_times(uint64_t a, uint64_t b)
{
    return b && a >= SLAB_CODEC_HUGE_SIZE / b ? SLAB_CODEC_HUGE_SIZE : a * b;
}

#endif
