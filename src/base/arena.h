/* Many small allocations freed together. Zero-initialise; not thread-safe. NULL means no memory. */
#ifndef SLAB_BASE_ARENA_H
#define SLAB_BASE_ARENA_H

#include "base/error.h"

typedef struct slab_arena {
    struct slab_arena_block *blocks;
    struct slab_arena_adopted *adopted;
    size_t total; /* bytes handed out, for parsers that enforce a limit */
} slab_arena;

/* Zeroed, and aligned for any type. */
void *slab_arena_alloc(slab_arena *arena, size_t count, size_t size);
/* `size` bytes and then a NUL. */
void *slab_arena_dup(slab_arena *arena, const void *data, size_t size);
char *slab_arena_strdup(slab_arena *arena, const char *text);
char *slab_arena_sprintf(slab_arena *arena, const char *format, ...) SLAB_PRINTF(2, 3);
/* Takes over memory from slab_malloc. On failure frees it and returns false. */
SLAB_CHECK bool slab_arena_adopt(slab_arena *arena, void *memory);
/* Moves all that `from` holds to `arena`, and empties it. */
void slab_arena_take(slab_arena *arena, slab_arena *from);
void slab_arena_release(slab_arena *arena);

#endif
