/* Writing zstd frames, each with the checksum of its content. */
#ifndef SLAB_CODEC_ZSTD_ENCODE_H
#define SLAB_CODEC_ZSTD_ENCODE_H

#include "base/error.h"

/* State that serves one frame after another. Zero-initialise. */
typedef struct slab_zstd_encoder {
    struct ZSTD_CCtx_s *context;
} slab_zstd_encoder;

/* What the state takes for frames of up to `size` bytes. */
uint64_t slab_zstd_encoder_memory(int level, uint64_t size);
/* `*encoded` is 0 if the frame would be longer than `room`. */
SLAB_CHECK slab_status slab_zstd_encode(slab_zstd_encoder *encoder, int level, const uint8_t *data,
                                        size_t size, uint8_t *out, size_t room, size_t *encoded,
                                        slab_error *err);
void slab_zstd_encoder_release(slab_zstd_encoder *encoder);

#endif
