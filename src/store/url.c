#include "store/url.h"

#include <stdlib.h>

bool slab_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool slab_url_is_http(const char *url)
{
    return slab_starts_with(url, "http://") || slab_starts_with(url, "https://");
}

const char *slab_url_path(const char *url)
{
    const char *host = url[0] == '/' ? NULL : strstr(url, "://");
    return host ? host + 3 + strcspn(host + 3, "/") : url;
}

void slab_url_escape(slab_buf *buf, const char *text, const char *keep)
{
    while (*text) {
        size_t plain = strspn(text, SLAB_URL_LETTERS SLAB_URL_DIGITS "-._~");
        if (!plain && strchr(keep, *text)) plain = 1;
        if (plain) {
            slab_buf_add(buf, text, plain);
            text += plain;
        } else if (slab_starts_with(text, SLAB_ESCAPED_SLASH)) {
            slab_buf_text(buf, "%2F");
            text += strlen(SLAB_ESCAPED_SLASH);
        } else if (slab_starts_with(text, SLAB_ESCAPED_STAR)) {
            slab_buf_text(buf, "%2A");
            text += strlen(SLAB_ESCAPED_STAR);
        } else {
            slab_buf_printf(buf, "%%%02X", (unsigned char)*text++);
        }
    }
}

/* The byte that an escape at `text` stands for, or 0. */
static char escaped_byte(const char *text, size_t size)
{
    if (size < 3 || text[0] != '%') return 0;
    char digits[] = {text[1], text[2], '\0'};
    return (char)(strspn(digits, SLAB_URL_DIGITS "abcdefABCDEF") == 2 ? strtol(digits, NULL, 16)
                                                                      : 0);
}

static void unescape(slab_buf *buf, const char *text, size_t size, bool is_path)
{
    slab_buf_add(buf, "", 0);
    for (size_t at = 0; at < size; at++) {
        char byte = escaped_byte(text + at, size - at);
        if (is_path && (byte == '/' || byte == '*'))
            slab_buf_text(buf, byte == '/' ? SLAB_ESCAPED_SLASH : SLAB_ESCAPED_STAR);
        else
            slab_buf_add(buf, byte ? &byte : text + at, 1);
        if (byte) at += 2;
    }
}

void slab_url_unescape(slab_buf *buf, const char *text, size_t size)
{
    unescape(buf, text, size, false);
}

void slab_url_unescape_path(slab_buf *buf, const char *text, size_t size)
{
    unescape(buf, text, size, true);
}
