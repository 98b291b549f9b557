/* Shard indexes, through a shard of 2 x 2 inner chunks. The first byte picks its options. */
#include "coded.h"
#include "fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0) return 0;
    const uint8_t transposed[] = {1, 0}, options = data[0];
    const slab_codec sum = {.id = SLAB_CODEC_FLETCHER32, .at_start = options & 1};
    const slab_codec inner[] = {{.id = SLAB_CODEC_SHUFFLE, .item_size = 2}, {.id = SLAB_CODEC_LZF}};
    const slab_shard_codec shard = {
        .rank = 2,
        .shape = (int64_t[]){4, 6},
        .inner = (int64_t[]){2, 3},
        .inner_order = options & 2 ? transposed : NULL,
        .item_size = 2,
        .chain = {inner, options & 4 ? 2 : 0},
        .index = {{&sum, options >> 3 & 1},
                  options & 16,
                  options & 32,
                  options & 64 ? transposed : NULL},
    };
    const slab_codec step = {.id = SLAB_CODEC_SHARD, .shard = &shard};
    slab_chunk_pipeline coding = {{&step, 1}, 0, 48};
    slab_buf out = {0};
    if (decode_whole(&coding, data + 1, size - 1, 48, &out, NULL) == SLAB_OK && out.size != 48)
        abort();
    slab_buf_release(&out);
    return 0;
}
