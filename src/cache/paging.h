/* Has the system provide the memory tier's fresh pages, in whichever size is cheaper at the time.
 *
 * A huge page usually costs a fifth of its small ones. It costs several times more than they do
 * when the system must first compact memory, or in a virtual machine that hands free huge pages
 * back to its host. Filling a cache is then mostly that, so both sizes are timed. */
#ifndef SLAB_CACHE_PAGING_H
#define SLAB_CACHE_PAGING_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* Zero-initialise. Races only lose a sample. */
typedef struct slab_paging {
    struct {
        _Atomic double seconds, bytes; /* recent ones count most */
    } spent[2];                        /* on small pages, and on huge */
    atomic_uint choices;
} slab_paging;

/* Chooses for a block from slab_pages_alloc. True if it is to be of huge pages. */
bool slab_paging_advise(slab_paging *paging, void *block, size_t size);
/* Gets the pages of a range that has never been written, all at once. */
void slab_paging_touch(slab_paging *paging, bool huge, void *start, size_t size);

/* The policy behind those two: whether to use huge pages next, and what some pages have cost. */
bool slab_paging_choose(slab_paging *paging);
void slab_paging_note(slab_paging *paging, bool huge, size_t size, double seconds);

#endif
