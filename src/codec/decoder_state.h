/* The libraries' decoders that a workbuf keeps from chunk to chunk: about 110 kB. */
#ifndef SLAB_CODEC_DECODER_STATE_H
#define SLAB_CODEC_DECODER_STATE_H

#include "base/budget.h"
#include "codec/zstd_api.h"

/* Each is made on first use. NULL means no memory. */
ZSTD_DCtx *slab_decoder_state_zstd(slab_workbuf *workbuf);
struct libdeflate_decompressor *slab_decoder_state_deflate(slab_workbuf *workbuf);

#endif
