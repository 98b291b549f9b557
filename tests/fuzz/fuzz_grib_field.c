/* GRIB's unpackers alone. The input is a field's sections from its packing to its data.
 * With GRIB_TEMPLATE set, only inputs of that packing are kept. */
#include "base/checked.h"
#include "codec/decode.h"
#include "coded.h"
#include "fuzz.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 11) return -1;
    const char *only = getenv("GRIB_TEMPLATE");
    if (only && slab_load_be(data + 9, 2) != strtoul(only, NULL, 10)) return -1;
    /* The packed values, and a few more points for a bitmap to leave out. */
    uint64_t points = slab_load_be(data + 5, 4) % 8192 + data[size - 1] % 4;
    slab_codec grib = {.id = SLAB_CODEC_GRIB};
    slab_chunk_pipeline coding = {{&grib, 1}, 0, points * sizeof(float)};
    slab_buf values = {0};
    if (points && decode_whole(&coding, data, size, coding.size, &values, NULL) == SLAB_OK &&
        values.size != coding.size)
        abort();
    slab_buf_release(&values);
    return 0;
}
