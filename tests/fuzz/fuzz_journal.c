/* A rechunk's journal: its header and its logs. */
#include "fuzz.h"
#include "rechunk/target/journal.h"

#include <stdlib.h>
#include <string.h>

/* What is accepted must encode to the same bytes. */
static void parse(const void *data, size_t size)
{
    slab_journal_header header;
    slab_buf again = {0};
    if (slab_journal_header_decode(data, size, &header, NULL) == SLAB_OK &&
        header.version == SLAB_JOURNAL_VERSION)
        slab_journal_header_encode(&header, &again);
    uint64_t run = size >= 24 ? slab_load_le((const char *)data + 16, 8) : 0;
    slab_cursor log = slab_journal_log_decode(data, size, run);
    if (slab_cursor_left(&log))
        slab_journal_log_encode(run, (const void *)log.at,
                                slab_cursor_left(&log) / sizeof(slab_journal_entry), &again);
    if (again.size && (again.size != size || memcmp(again.data, data, size) != 0)) abort();
    slab_buf_release(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse(data, size);
    if (size < 8) return 0;
    /* Again with the checksum mended, which a fuzzer cannot do. */
    slab_buf sealed = {0};
    slab_buf_add(&sealed, data, size - 8);
    slab_buf_le(&sealed, slab_hash_of(data, size - 8).low, 8);
    parse(sealed.data, sealed.size);
    slab_buf_release(&sealed);
    return 0;
}
