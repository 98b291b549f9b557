/* A Blosc frame that decodes block by block must decode to the same bytes whole. */
#include "base/checked.h"
#include "coded.h"
#include "fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const slab_codec blosc = {.id = SLAB_CODEC_BLOSC};
    slab_chunk_pipeline coding = {
        {&blosc, 1}, 0, size >= 8 ? slab_load_le(data + 4, 4) % SLAB_MIB : 0};
    slab_buf blocks = {0}, whole = {0};
    slab_status by_block = decode_blocks(data, size, coding.size, &blocks, NULL);
    slab_status at_once = decode_whole(&coding, data, size, coding.size, &whole, NULL);
    if (by_block == SLAB_OK && (at_once != SLAB_OK || blocks.size != coding.size ||
                                (whole.size && memcmp(blocks.data, whole.data, whole.size) != 0)))
        abort();
    slab_buf_release(&blocks);
    slab_buf_release(&whole);
    return 0;
}
