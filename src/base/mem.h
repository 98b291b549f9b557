/* The allocator. Nothing else in the engine calls malloc, so tests can count allocations and fail
 * each in turn. Free with slab_free. A size of zero gives a valid pointer. */
#ifndef SLAB_BASE_MEM_H
#define SLAB_BASE_MEM_H

#include "base/error.h"

void *slab_malloc(size_t size);
void *slab_calloc(size_t count, size_t size);
void *slab_realloc(void *memory, size_t size);
char *slab_strdup(const char *text);
/* `size` bytes and then a NUL. */
void *slab_memdup(const void *data, size_t size);
char *slab_sprintf(const char *format, ...) SLAB_PRINTF(1, 2);

/* Makes room for `needed` items of `size` in the array whose pointer is at `items`, by doubling. */
SLAB_CHECK slab_status slab_grow(void *items, size_t *capacity, size_t needed, size_t size,
                                 slab_error *err);

#define SLAB_HUGE_PAGE ((size_t)2 << 20)

/* Whole pages straight from the system, so freeing lowers resident memory at once. From 2 MiB up
 * they are aligned and advised as huge pages. The caller charges the budget. */
void *slab_pages_alloc(size_t size);
/* The start of a file, read-only and left out of forks. NULL on failure. */
void *slab_pages_map(int fd, size_t size);
void slab_pages_free(void *pages, size_t size);
/* Has the system provide the pages of a range now, in one call. */
void slab_pages_populate(void *start, size_t size);
/* Pages of `size` with arbitrary contents, made of the old ones as far as they go. Those are gone
 * even after a failure. Shrinking cannot fail. */
void *slab_pages_resize(void *pages, size_t old_size, size_t size);

/* For tests. The allocation after the next `count` fails, once; a negative count disarms. Returns
 * whether the failure armed before was still to come. */
bool slab_mem_fail_after(int64_t count);

#endif
