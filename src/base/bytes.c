#include "base/bytes.h"

#include "base/checked.h"
#include "base/mem.h"

#include <limits.h>
#include <openssl/evp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *slab_buf_extend(slab_buf *buf, size_t size)
{
    size_t needed;
    if (buf->failed || !slab_add(buf->size + 1, size, &needed) ||
        slab_grow((void *)&buf->data, &buf->capacity, SLAB_MAX(needed, 64), 1, NULL) != SLAB_OK) {
        buf->failed = true;
        return NULL;
    }
    buf->size += size;
    buf->data[buf->size] = '\0';
    return buf->data + buf->size - size;
}

void slab_buf_add(slab_buf *buf, const void *data, size_t size)
{
    void *room = slab_buf_extend(buf, size);
    if (room && size) memcpy(room, data, size);
}

void slab_buf_text(slab_buf *buf, const char *text)
{
    slab_buf_add(buf, text, strlen(text));
}

void slab_buf_printf(slab_buf *buf, const char *format, ...)
{
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    int size = vsnprintf(NULL, 0, format, args);
    if (size < 0) buf->failed = true;
    char *room = slab_buf_extend(buf, (size_t)size);
    if (room) vsnprintf(room, (size_t)size + 1, format, again);
    va_end(again);
    va_end(args);
}

void slab_buf_le(slab_buf *buf, uint64_t value, int width)
{
    slab_buf_add(buf, &value, (size_t)width);
}

void slab_buf_truncate(slab_buf *buf, size_t size)
{
    if (size >= buf->size) return;
    buf->size = size;
    buf->data[size] = '\0';
}

slab_status slab_buf_status(const slab_buf *buf, slab_error *err)
{
    return buf->failed ? slab_fail_memory(err) : SLAB_OK;
}

void slab_buf_release(slab_buf *buf)
{
    slab_free(buf->data);
    *buf = (slab_buf){0};
}

void slab_buf_base64(slab_buf *buf, const void *data, size_t size)
{
    if (size > INT_MAX / 2) buf->failed = true;
    unsigned char *room = slab_buf_extend(buf, (size + 2) / 3 * 4);
    if (room) EVP_EncodeBlock(room, data, (int)size);
}

bool slab_buf_unbase64(slab_buf *buf, const char *text, size_t size)
{
    size_t before = buf->size, padding = 0;
    while (padding < 2 && padding < size && text[size - 1 - padding] == '=') padding++;
    /* OpenSSL reads padding in the middle as zeros. */
    if (size % 4 || size > INT_MAX || (size && memchr(text, '=', size - padding))) return false;
    unsigned char *room = slab_buf_extend(buf, size / 4 * 3);
    if (!room) return true; /* the sticky flag reports it */
    int got = size ? EVP_DecodeBlock(room, (const unsigned char *)text, (int)size) : 0;
    bool valid = got >= (int)padding;
    slab_buf_truncate(buf, valid ? before + (size_t)got - padding : before);
    return valid;
}
