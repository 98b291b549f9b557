/* One pass over a member's stored bytes, which inflates and checks them. */
#ifndef SLAB_STORE_ARCHIVE_EXPAND_H
#define SLAB_STORE_ARCHIVE_EXPAND_H

#include "base/spill_file.h"
#include "store/store.h"

typedef enum slab_expand_method {
    SLAB_EXPAND_STORED,
    SLAB_EXPAND_DEFLATED,
    SLAB_EXPAND_GZIP /* which has its own CRCs and sizes */
} slab_expand_method;

typedef struct slab_expansion {
    slab_object *file;
    uint64_t offset;
    uint64_t stored_size;
    slab_expand_method method;
    uint32_t crc;
    uint64_t size; /* for gzip, a result */
    /* Where the bytes go; with neither they are only checked. */
    uint8_t *memory;
    slab_spill *spill;
} slab_expansion;

/* Fails if `size` is more than 512 MiB and a hundred times `stored_size`. */
SLAB_CHECK slab_status slab_expand_check_limit(const char *url, uint64_t stored_size, uint64_t size,
                                               slab_error *err);
/* `url` is the member's. */
SLAB_CHECK slab_status slab_expand(const char *url, slab_expansion *work, slab_error *err);

/* After a temporary file could not be made or written. */
slab_status slab_expand_fail_spill(const char *url, slab_error *err);
#endif
