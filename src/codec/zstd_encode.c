#include "codec/zstd_encode.h"

#include "base/checked.h"
#include "base/mem.h"
#include "codec/zstd_api.h"

#include <string.h>

/* malloc would keep a freed state for each thread that has used one, outside the budget. So from
 * this size up it is taken from the system. Each allocation starts with its size. */
#define LARGE (256 * SLAB_KIB)
#define PREFIX 64

static void *allocate(void *unused, size_t size)
{
    (void)unused;
    size += PREFIX;
    uint8_t *memory = size >= LARGE ? slab_pages_alloc(size) : slab_malloc(size);
    if (!memory) return NULL;
    memcpy(memory, &size, sizeof size);
    return memory + PREFIX;
}

static void release(void *unused, void *address)
{
    (void)unused;
    if (!address) return;
    uint8_t *memory = (uint8_t *)address - PREFIX;
    size_t size;
    memcpy(&size, memory, sizeof size);
    if (size >= LARGE)
        slab_pages_free(memory, size);
    else
        slab_free(memory);
}

uint64_t slab_zstd_encoder_memory(int level, uint64_t size)
{
    return ZSTD_estimateCCtxSize_usingCParams(ZSTD_getCParams(level, SLAB_MAX(size, 1), 0));
}

slab_status slab_zstd_encode(slab_zstd_encoder *encoder, int level, const uint8_t *data,
                             size_t size, uint8_t *out, size_t room, size_t *encoded,
                             slab_error *err)
{
    if (!encoder->context)
        encoder->context = ZSTD_createCCtx_advanced((ZSTD_customMem){allocate, release, NULL});
    if (!encoder->context) return slab_fail_memory(err);
    ZSTD_CCtx_reset(encoder->context, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(encoder->context, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(encoder->context, ZSTD_c_checksumFlag, 1);
    *encoded = ZSTD_compress2(encoder->context, out, room, data, size);
    if (ZSTD_getErrorCode(*encoded) == ZSTD_error_dstSize_tooSmall) *encoded = 0;
    return ZSTD_isError(*encoded) ? slab_fail_memory(err) : SLAB_OK;
}

void slab_zstd_encoder_release(slab_zstd_encoder *encoder)
{
    ZSTD_freeCCtx(encoder->context);
    encoder->context = NULL;
}
