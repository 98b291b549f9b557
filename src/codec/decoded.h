/* Decoded bytes, perhaps with a last step left undone. */
#ifndef SLAB_CODEC_DECODED_H
#define SLAB_CODEC_DECODED_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* If `shuffle` is above 1 the bytes are still shuffled: with n = size / shuffle, byte b of item i
 * is at data[b * n + i], and the size % shuffle bytes left over follow unshuffled. Leaving that
 * step to the reader lets it unshuffle straight into the result. */
typedef struct slab_decoded {
    const uint8_t *data;
    size_t size;
    uint32_t shuffle;
} slab_decoded;

/* Copies plain bytes out of a view. `stream` is as for the kernels. */
void slab_decoded_copy(slab_decoded view, size_t offset, size_t size, uint8_t *out, bool stream);

static inline void slab_decoded_flatten(const slab_decoded *view, uint8_t *out)
{
    slab_decoded_copy(*view, 0, view->size, out, false);
}

#endif
