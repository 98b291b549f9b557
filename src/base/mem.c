#include "base/mem.h"

#include "base/checked.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static _Atomic int64_t countdown = -1;

bool slab_mem_fail_after(int64_t count)
{
    return atomic_exchange(&countdown, count) >= 0;
}

static bool refused(size_t size)
{
    if (size > PTRDIFF_MAX / 2) return true;
    return atomic_load_explicit(&countdown, memory_order_relaxed) >= 0 &&
           atomic_fetch_sub(&countdown, 1) == 0;
}

void *slab_malloc(size_t size)
{
    return refused(size) ? NULL : malloc(size ? size : 1);
}

void *slab_calloc(size_t count, size_t size)
{
    size_t total;
    if (!slab_mul(count, size, &total) || refused(total)) return NULL;
    return calloc(1, total ? total : 1);
}

void *slab_realloc(void *memory, size_t size)
{
    return refused(size) ? NULL : realloc(memory, size ? size : 1);
}

void slab_free(void *memory)
{
    free(memory);
}

void *slab_memdup(const void *data, size_t size)
{
    char *copy = size < SIZE_MAX ? slab_malloc(size + 1) : NULL;
    if (!copy) return NULL;
    if (size) memcpy(copy, data, size);
    copy[size] = '\0';
    return copy;
}

char *slab_strdup(const char *text)
{
    return slab_memdup(text, strlen(text));
}

char *slab_sprintf(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    if (refused(0) || vasprintf(&text, format, args) < 0) text = NULL;
    va_end(args);
    return text;
}

slab_status slab_grow(void *items, size_t *capacity, size_t needed, size_t size, slab_error *err)
{
    if (needed <= *capacity) return SLAB_OK;
    size_t count = SLAB_MAX(needed, SLAB_MAX(*capacity * 2, 4)), bytes;
    void *array;
    memcpy((void *)&array, items, sizeof array);
    if (!slab_mul(count, size, &bytes) || !(array = slab_realloc(array, bytes)))
        return slab_fail_memory(err);
    memcpy(items, (void *)&array, sizeof array);
    *capacity = count;
    return SLAB_OK;
}

static size_t whole_pages(size_t size)
{
    return slab_round_up(size ? size : 1, (size_t)getpagesize());
}

void *slab_pages_alloc(size_t size)
{
    if (refused(size)) return NULL;
    size = whole_pages(size);
    size_t slack = size >= SLAB_HUGE_PAGE ? SLAB_HUGE_PAGE : 0;
    char *map =
        mmap(NULL, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (map == MAP_FAILED) return NULL;
    if (!slack) return map;
    size_t before = -(uintptr_t)map % SLAB_HUGE_PAGE;
    if (before) munmap(map, before);
    munmap(map + before + size, slack - before);
    madvise(map + before, size, MADV_HUGEPAGE);
    return map + before;
}

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14; before that, pages come by faults */
#endif

void slab_pages_populate(void *start, size_t size)
{
    size_t before = (uintptr_t)start % (size_t)getpagesize();
    madvise((char *)start - before, before + size, MADV_POPULATE_WRITE);
}

void *slab_pages_map(int fd, size_t size)
{
    void *map = refused(size) ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (map == MAP_FAILED) return NULL;
    madvise(map, size, MADV_DONTFORK);
    return map;
}
void slab_pages_free(void *pages, size_t size)
{
    if (pages) munmap(pages, whole_pages(size));
}

void *slab_pages_resize(void *pages, size_t old_size, size_t size)
{
    size_t had = whole_pages(old_size), wanted = whole_pages(size);
    if (wanted <= had) {
        if (wanted < had) munmap((char *)pages + wanted, had - wanted);
        return pages;
    }
    /* Moving them to an aligned place keeps huge pages huge. */
    char *place = slab_pages_alloc(size);
    if (place && mremap(pages, had, wanted, MREMAP_MAYMOVE | MREMAP_FIXED, place) != MAP_FAILED)
        return place;
    /* A failed move may have unmapped `place`, and it may be another thread's by now. */
    munmap(pages, had);
    return slab_pages_alloc(size);
}

void slab_strings_free(slab_string *strings, size_t count)
{
    for (size_t i = 0; strings && i < count; i++) {
        free(strings[i].data);
        strings[i] = (slab_string){0};
    }
}
