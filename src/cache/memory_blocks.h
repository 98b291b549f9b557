/* Storage for the memory tier's entries.
 *
 * Entries of like size share a block of whole pages, which holds their bookkeeping too. The budget
 * is charged by the block, and an empty block goes straight back to the system, so resident memory
 * follows the charge. Blocks of a busy size grow until they are made of huge pages, and a slot
 * whose entry is evicted is reused without a page fault. The caller does the locking. */
#ifndef SLAB_CACHE_MEMORY_BLOCKS_H
#define SLAB_CACHE_MEMORY_BLOCKS_H

#include "cache/cache.h"

/* Sizes up to 2^40, in 16 steps to a doubling. */
#define SLAB_MEMORY_SIZE_CLASSES 544

typedef struct slab_memory_entry {
    /* Fixed from when the entry is listed. */
    slab_hash key;
    slab_cache_stamp stamp;
    uint8_t *data;
    size_t size;
    struct slab_memory_block *block;
    bool fresh; /* its slot has never been written */

    atomic_int references;           /* one for being listed, and one for each ref */
    atomic_int uses;                 /* recent hits, up to a few */
    struct slab_memory_entry *chain; /* the next in the index, or among a block's free slots */
    struct slab_memory_queue *queue; /* NULL unless listed */
    struct slab_memory_entry *older;
    struct slab_memory_entry *newer;
} slab_memory_entry;

typedef struct slab_memory_block {
    struct slab_memory_blocks *owner;
    struct slab_memory_block *previous; /* among the blocks of its class that have a free slot */
    struct slab_memory_block *next;
    uint8_t *pages;
    size_t mapped;
    uint64_t charge;
    int size_class;
    size_t slot_size;
    size_t capacity;
    size_t started; /* entries that have ever been used */
    size_t taken;
    slab_memory_entry *free;
    slab_memory_entry entries[];
} slab_memory_block;

/* Zero-initialise, then set `budget` and `limit`. */
typedef struct slab_memory_blocks {
    slab_budget *budget;
    uint64_t limit; /* of `charged` */
    uint64_t charged;
    struct {
        slab_memory_block *open;
        uint64_t charged;
    } classes[SLAB_MEMORY_SIZE_CLASSES];
} slab_memory_blocks;

/* Whether an entry of `size` bytes would fit if there were no other. */
bool slab_memory_blocks_could_hold(const slab_memory_blocks *slots, size_t size);
/* A free slot, in a new block if the limit and the budget allow one, or NULL. */
slab_memory_entry *slab_memory_blocks_take(slab_memory_blocks *slots, size_t size);
/* Gets the pages of a slot that is about to be filled. This one needs no lock. */
void slab_memory_blocks_prefault(slab_memory_entry *entry);
/* Whether the slot of `entry` is what slab_memory_blocks_take would give for `size`. */
bool slab_memory_blocks_suits(const slab_memory_blocks *slots, const slab_memory_entry *entry,
                              size_t size);
/* Frees the slot, and its block if that is then empty. */
void slab_memory_blocks_give(slab_memory_entry *entry);

#endif
