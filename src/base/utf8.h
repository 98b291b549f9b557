/* Text from files, which may be in any encoding. */
#ifndef SLAB_BASE_UTF8_H
#define SLAB_BASE_UTF8_H

#include "base/arena.h"

#define SLAB_UTF8_LONGEST 4
#define SLAB_UTF8_REPLACEMENT 0xFFFD

/* A copy that is valid UTF-8, with U+FFFD wherever Python's errors="replace" puts one. `length`
 * may be NULL. NULL means no memory. */
char *slab_utf8_repair(slab_arena *arena, const void *text, size_t size, bool drop_nuls,
                       size_t *length);
/* A copy that is valid UTF-8 and loses nothing: a byte that is not becomes, say, "\xe9". */
char *slab_utf8_escape(slab_arena *arena, const char *text);

/* The length of the character at `text`, or minus the length of the invalid run there. size > 0. */
int slab_utf8_length(const uint8_t *text, size_t size);
/* The same, and gives the code point: the replacement character for an invalid run. */
int slab_utf8_decode(const uint8_t *text, size_t size, uint32_t *code);
/* Returns the length. What is past U+10FFFF becomes the replacement character. */
size_t slab_utf8_encode(uint32_t code, char *out);

#endif
