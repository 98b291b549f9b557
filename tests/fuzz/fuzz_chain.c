/* Any chain on any bytes. The input is a step count, four bytes for each step, the decoded size,
 * and the chunk. Where both a stream and a whole decode succeed they must agree. */
#include "base/checked.h"
#include "codec/decode.h"
#include "coded.h"
#include "fuzz.h"

#include <stdlib.h>

static slab_stored_type type_from(uint8_t byte)
{
    return (slab_stored_type){{(slab_kind) "iufb"[byte & 3], 1U << (byte >> 2 & 3), ""}, byte & 16};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    slab_cursor in = slab_cursor_over(data, size);
    slab_codec steps[3];
    slab_chunk_pipeline coding = {{steps, (int)slab_cursor_le(&in, 1) % 4}, 0, 0};
    for (int i = 0; i < coding.chain.count; i++) {
        const uint8_t *bytes = slab_cursor_take(&in, 4);
        if (!bytes) return 0;
        steps[i] =
            (slab_codec){.id = bytes[0],
                         .item_size = bytes[1],
                         .at_start = bytes[2] & 1,
                         .params = {bytes[1] & 48, bytes[1] % 16 * 2 + 2, bytes[2], bytes[3]},
                         .decoded = type_from(bytes[2]),
                         .encoded = type_from(bytes[3]),
                         .scale = bytes[1]};
    }
    coding.size = slab_cursor_le(&in, 2);
    if (in.failed || !slab_chain_valid(coding.chain)) return 0;

    size_t stored = slab_cursor_left(&in);
    slab_buf whole = {0}, other = {0};
    slab_status rc = decode_whole(&coding, in.at, stored, coding.size, &whole, NULL);
    if (rc == SLAB_OK && whole.size != coding.size) abort();
    if (slab_chunk_requirements(&coding).access == SLAB_ACCESS_STREAM &&
        decode_stream(&coding, in.at, stored, 37, 1001, &other, NULL) == SLAB_OK && rc == SLAB_OK &&
        whole.size && memcmp(whole.data, other.data, whole.size) != 0)
        abort();
    if (decode_whole(&coding, in.at, stored, coding.size / 2, &other, NULL) == SLAB_OK
            ? other.size < coding.size / 2
            : rc == SLAB_OK)
        abort();

    slab_workbuf space = {0};
    slab_buf_release(&other);
    if (slab_decode_unsized(coding.chain, in.at, stored, 64 * SLAB_KIB, &space, &other, NULL) ==
            SLAB_OK &&
        rc == SLAB_OK && other.size != whole.size)
        abort();
    if (space.state) space.free_state(space.state);
    slab_buf_release(&whole);
    slab_buf_release(&other);
    return 0;
}
