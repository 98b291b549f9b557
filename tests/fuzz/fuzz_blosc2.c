/* A frame of HDF5's Blosc2 plug-in, for a chunk of 2,400 bytes. */
#include "codec/decode.h"
#include "coded.h"
#include "fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    slab_codec blosc2 = {.id = SLAB_CODEC_BLOSC2};
    slab_chunk_pipeline coding = {{&blosc2, 1}, 0, 2400};
    slab_buf values = {0};
    if (decode_whole(&coding, data, size, coding.size, &values, NULL) == SLAB_OK &&
        values.size != coding.size)
        abort();
    slab_buf_release(&values);
    return 0;
}
