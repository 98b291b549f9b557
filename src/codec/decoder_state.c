#include "codec/decoder_state.h"

#include "base/mem.h"

#include <libdeflate.h>

typedef struct decoders {
    ZSTD_DCtx *zstd;
    struct libdeflate_decompressor *deflate;
} decoders;

static void *zstd_alloc(void *opaque, size_t size)
{
    (void)opaque;
    return slab_malloc(size);
}

static void zstd_free(void *opaque, void *memory)
{
    (void)opaque;
    slab_free(memory);
}

const ZSTD_customMem slab_zstd_allocator = {zstd_alloc, zstd_free, NULL};

static void decoders_free(void *state)
{
    decoders *held = state;
    ZSTD_freeDCtx(held->zstd);
    libdeflate_free_decompressor(held->deflate);
    slab_free(held);
}

static decoders *decoders_of(slab_workbuf *workbuf)
{
    if (!workbuf->state && (workbuf->state = slab_calloc(1, sizeof(decoders))))
        workbuf->free_state = decoders_free;
    return workbuf->state;
}

ZSTD_DCtx *slab_decoder_state_zstd(slab_workbuf *workbuf)
{
    decoders *held = decoders_of(workbuf);
    if (held && !held->zstd) held->zstd = ZSTD_createDCtx_advanced(slab_zstd_allocator);
    return held ? held->zstd : NULL;
}

struct libdeflate_decompressor *slab_decoder_state_deflate(slab_workbuf *workbuf)
{
    decoders *held = decoders_of(workbuf);
    if (held && !held->deflate) held->deflate = libdeflate_alloc_decompressor();
    return held ? held->deflate : NULL;
}
