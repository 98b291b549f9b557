/* Room for the memory tier's entries.
 *
 * Entries of like size share a block of whole pages, which holds their bookkeeping too. The budget
 * is charged by the block, and an empty block goes straight back to the system, so resident memory
 * follows the charge. Blocks of a busy size grow until they are made of huge pages, and a slot
 * whose entry is evicted is reused without a page fault. The caller does the locking. */
#ifndef SLAB_CACHE_MEMORY_BLOCKS_H
#define SLAB_CACHE_MEMORY_BLOCKS_H

#include "cache/cache.h"
#include "cache/paging.h"

/* Sizes up to 2^40, in 16 steps to a doubling. */
#define SLAB_SIZE_CLASSES 544

typedef struct slab_cached {
    /* Fixed from when the entry is listed. */
    slab_hash key;
    slab_cache_stamp stamp;
    uint8_t *data;
    size_t size;
    struct slab_slot_block *block;
    bool fresh; /* its slot has never been written */

    atomic_int references;     /* one for being listed, and one for each ref */
    atomic_int uses;           /* recent hits, up to a few */
    struct slab_cached *chain; /* the next in the index, or among a block's free slots */
    struct slab_queue *queue;  /* NULL unless listed */
    struct slab_cached *older;
    struct slab_cached *newer;
} slab_cached;

typedef struct slab_slot_block {
    struct slab_slots *owner;
    struct slab_slot_block *previous; /* among the blocks of its class that have a free slot */
    struct slab_slot_block *next;
    uint8_t *pages;
    size_t mapped;
    uint64_t charge;
    bool huge;
    int size_class;
    size_t slot_size;
    size_t capacity;
    size_t started; /* entries that have ever been used */
    size_t taken;
    slab_cached *free;
    slab_cached entries[];
} slab_slot_block;

/* Zero-initialise, then set `budget` and `limit`. */
typedef struct slab_slots {
    slab_budget *budget;
    uint64_t limit; /* of `charged` */
    uint64_t charged;
    slab_paging paging;
    struct {
        slab_slot_block *open;
        uint64_t charged;
    } classes[SLAB_SIZE_CLASSES];
} slab_slots;

/* Whether an entry of `size` bytes would fit if there were no other. */
bool slab_slots_could_hold(const slab_slots *slots, size_t size);
/* A free slot, in a new block if the limit and the budget allow one, or NULL. */
slab_cached *slab_slots_take(slab_slots *slots, size_t size);
/* Gets the pages of a slot that is about to be filled. This one needs no lock. */
void slab_slots_warm(slab_cached *entry);
/* Whether the slot of `entry` is what slab_slots_take would give for `size`. */
bool slab_slots_suits(const slab_slots *slots, const slab_cached *entry, size_t size);
/* Frees the slot, and its block if that is then empty. */
void slab_slots_give(slab_cached *entry);

#endif
