/* zstd with its advanced interface, which lets it allocate through base/mem.h. */
#ifndef SLAB_CODEC_ZSTD_API_H
#define SLAB_CODEC_ZSTD_API_H

#define ZSTD_STATIC_LINKING_ONLY
#include <zstd.h>
#include <zstd_errors.h>

extern const ZSTD_customMem slab_zstd_allocator;

#endif
