/* Building and parsing bytes. Both types have a sticky `failed` flag, so a run of calls needs one
 * check at its end. */
#ifndef SLAB_BASE_BYTES_H
#define SLAB_BASE_BYTES_H

#include "base/error.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || __SIZEOF_POINTER__ != 8
#error "hyperslab needs a 64-bit little-endian machine"
#endif

/* A growing buffer; zero-initialise. Unless `data` is NULL, a NUL follows its `size` bytes. */
typedef struct slab_buf {
    char *data;
    size_t size;
    size_t capacity;
    bool failed; /* out of memory */
} slab_buf;

/* Adds `size` uninitialised bytes and returns them, or NULL. */
void *slab_buf_extend(slab_buf *buf, size_t size);
void slab_buf_add(slab_buf *buf, const void *data, size_t size);
void slab_buf_text(slab_buf *buf, const char *text);
void slab_buf_printf(slab_buf *buf, const char *format, ...) SLAB_PRINTF(2, 3);
/* The low `width` bytes of `value`, little-endian. */
void slab_buf_le(slab_buf *buf, uint64_t value, int width);
void slab_buf_truncate(slab_buf *buf, size_t size);
SLAB_CHECK slab_status slab_buf_status(const slab_buf *buf, slab_error *err);
void slab_buf_release(slab_buf *buf);

/* Reads that never pass `end`: one that would yields zero or NULL and sets `failed`. */
typedef struct slab_cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
} slab_cursor;

static inline slab_cursor slab_cursor_over(const void *data, size_t size)
{
    return (slab_cursor){data, size ? (const uint8_t *)data + size : data, false};
}

static inline size_t slab_cursor_left(const slab_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline const uint8_t *slab_cursor_take(slab_cursor *cursor, uint64_t size)
{
    if (cursor->failed || size > slab_cursor_left(cursor)) {
        cursor->failed = true;
        return NULL;
    }
    const uint8_t *taken = cursor->at;
    if (size) cursor->at += size;
    return taken;
}

/* Unsigned integers of `width` bytes, at most 8. */
static inline uint64_t slab_load_le(const void *data, int width)
{
    uint64_t value = 0;
    __builtin_memcpy(&value, data, (size_t)width);
    return value;
}

static inline uint64_t slab_load_be(const void *data, int width)
{
    return width ? __builtin_bswap64(slab_load_le(data, width)) >> (64 - 8 * width) : 0;
}

static inline uint64_t slab_cursor_le(slab_cursor *cursor, int width)
{
    const uint8_t *data = slab_cursor_take(cursor, (uint64_t)width);
    return data ? slab_load_le(data, width) : 0;
}

static inline uint64_t slab_cursor_be(slab_cursor *cursor, int width)
{
    const uint8_t *data = slab_cursor_take(cursor, (uint64_t)width);
    return data ? slab_load_be(data, width) : 0;
}

void slab_buf_base64(slab_buf *buf, const void *data, size_t size);
/* Appends what `text` encodes; false if it is not base64. */
SLAB_CHECK bool slab_buf_unbase64(slab_buf *buf, const char *text, size_t size);

#endif
