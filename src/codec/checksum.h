/* The four checksum codecs. ISA-L and libdeflate compute three; they lack HDF5's Fletcher-32. */
#ifndef SLAB_CODEC_CHECKSUM_H
#define SLAB_CODEC_CHECKSUM_H

#include "codec/codec.h"

#define SLAB_CHECKSUM_SIZE 4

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

#endif
