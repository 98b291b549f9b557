#include "base/arena.h"

#include "base/checked.h"
#include "base/mem.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#ifndef __has_feature
#define __has_feature(name) 0
#endif

struct slab_arena_block {
    struct slab_arena_block *next;
    size_t size;
    size_t used;
    alignas(max_align_t) char data[];
};

struct slab_arena_adopted {
    struct slab_arena_adopted *next;
    void *memory;
};

/* Blocks grow with the arena, so ten thousand small manifests stay small. */
static size_t block_size(const slab_arena *arena)
{
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
    (void)arena;
    return 0; /* a block for each allocation lets the sanitizer see overruns */
#else
    return SLAB_MIN(SLAB_MAX(arena->total / 2, 2 * SLAB_KIB), 256 * SLAB_KIB);
#endif
}

static void *take(slab_arena *arena, size_t size, size_t alignment)
{
    struct slab_arena_block *block = arena->blocks;
    size_t at = block ? slab_round_up(block->used, alignment) : 0;
    if (!block || at > block->size || size > block->size - at) {
        bool alone = size > block_size(arena) / 2;
        size_t room = alone ? size : block_size(arena), bytes;
        if (!slab_add(room, sizeof *block, &bytes) || !(block = slab_malloc(bytes))) return NULL;
        struct slab_arena_block **link =
            alone && arena->blocks ? &arena->blocks->next : &arena->blocks;
        *block = (struct slab_arena_block){.next = *link, .size = room};
        *link = block;
        at = 0;
    }
    block->used = at + size;
    arena->total += size;
    return block->data + at;
}

void *slab_arena_alloc(slab_arena *arena, size_t count, size_t size)
{
    size_t bytes;
    void *memory = slab_mul(count, size, &bytes) ? take(arena, bytes, alignof(max_align_t)) : NULL;
    return memory ? memset(memory, 0, bytes) : NULL;
}

static char *duplicate(slab_arena *arena, const void *data, size_t size, size_t alignment)
{
    char *copy = size < SIZE_MAX ? take(arena, size + 1, alignment) : NULL;
    if (!copy) return NULL;
    if (size) memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

void *slab_arena_dup(slab_arena *arena, const void *data, size_t size)
{
    return duplicate(arena, data, size, alignof(max_align_t));
}

char *slab_arena_strdup(slab_arena *arena, const char *text)
{
    return duplicate(arena, text, strlen(text), 1);
}

char *slab_arena_sprintf(slab_arena *arena, const char *format, ...)
{
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    int size = vsnprintf(NULL, 0, format, args);
    char *text = size < 0 ? NULL : take(arena, (size_t)size + 1, 1);
    if (text) vsnprintf(text, (size_t)size + 1, format, again);
    va_end(again);
    va_end(args);
    return text;
}

bool slab_arena_adopt(slab_arena *arena, void *memory)
{
    struct slab_arena_adopted *note = slab_arena_alloc(arena, 1, sizeof *note);
    if (!note) {
        slab_free(memory);
        return false;
    }
    *note = (struct slab_arena_adopted){arena->adopted, memory};
    arena->adopted = note;
    return true;
}

void slab_arena_take(slab_arena *arena, slab_arena *from)
{
    struct slab_arena_block **block = &arena->blocks;
    struct slab_arena_adopted **note = &arena->adopted;
    while (*block) block = &(*block)->next;
    while (*note) note = &(*note)->next;
    *block = from->blocks;
    *note = from->adopted;
    arena->total += from->total;
    *from = (slab_arena){0};
}
void slab_arena_release(slab_arena *arena)
{
    for (struct slab_arena_adopted *note = arena->adopted; note; note = note->next)
        slab_free(note->memory);
    while (arena->blocks) {
        struct slab_arena_block *next = arena->blocks->next;
        slab_free(arena->blocks);
        arena->blocks = next;
    }
    *arena = (slab_arena){0};
}
