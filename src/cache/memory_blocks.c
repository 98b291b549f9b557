#include "cache/memory_blocks.h"

#include "base/checked.h"
#include "base/mem.h"

#include <unistd.h>

#define GRAIN ((size_t)64)
#define LARGEST_SLOT ((size_t)1 << 38)
/* Smaller slots are left to take their few pages by faults. */
#define LEAST_WARMED (64 * SLAB_KIB)
#define LARGEST_BLOCK (16 * SLAB_MIB)
/* Giving memory back may evict a whole block, so none is more than this part of the limit. */
#define BLOCKS_IN_LIMIT 32
/* An entry's share of the index, whose tables are at least a quarter full. */
#define INDEX_SHARE (4 * sizeof(void *))

/* The class of `size`, and the size of its slots, which is at most a sixteenth more. */
static int classify(size_t size, size_t *slot_size)
{
    size_t grains = size ? (size - 1) / GRAIN : 0;
    int shift = grains < 32 ? 0 : 59 - __builtin_clzll(grains);
    size_t step = grains >> shift;
    *slot_size = ((step + 1) << shift) * GRAIN;
    return shift * 16 + (int)step;
}

static size_t mapped_size(size_t slot_size, size_t count)
{
    return slab_round_up(sizeof(slab_memory_block) +
                             count * (slot_size + sizeof(slab_memory_entry)),
                         (uint64_t)getpagesize());
}

static uint64_t block_charge(size_t slot_size, size_t count)
{
    return mapped_size(slot_size, count) + count * INDEX_SHARE;
}

bool slab_memory_blocks_could_hold(const slab_memory_blocks *slots, size_t size)
{
    if (size > LARGEST_SLOT) return false;
    size_t slot_size;
    classify(size, &slot_size);
    return block_charge(slot_size, 1) <= slots->limit;
}

bool slab_memory_blocks_suits(const slab_memory_blocks *slots, const slab_memory_entry *entry,
                              size_t size)
{
    size_t slot_size;
    return entry->block->owner == slots && entry->block->size_class == classify(size, &slot_size);
}

static void list_open(slab_memory_block *block)
{
    slab_memory_block **first = &block->owner->classes[block->size_class].open;
    block->previous = NULL;
    block->next = *first;
    if (*first) (*first)->previous = block;
    *first = block;
}

static void unlist_open(slab_memory_block *block)
{
    if (block->next) block->next->previous = block->previous;
    if (block->previous) {
        block->previous->next = block->next;
    } else {
        block->owner->classes[block->size_class].open = block->next;
    }
}

/* Charges the budget for a block that doubles its class, or for the largest that has room. Returns
 * its number of slots, which may be 0. */
static size_t charge_block(slab_memory_blocks *slots, int size_class, size_t slot_size)
{
    uint64_t target = SLAB_MIN(slots->limit / BLOCKS_IN_LIMIT, LARGEST_BLOCK);
    target = SLAB_MIN(target, slots->classes[size_class].charged);
    size_t in_page = ((size_t)getpagesize() - sizeof(slab_memory_block)) /
                     (slot_size + sizeof(slab_memory_entry));
    size_t count = SLAB_MAX(target / (slot_size + sizeof(slab_memory_entry)), in_page);
    for (count = SLAB_MAX(count, 1); count > 0; count /= 2) {
        uint64_t charge = block_charge(slot_size, count);
        if (charge <= slots->limit - slots->charged && slab_budget_try(slots->budget, charge))
            break;
    }
    return count;
}

static slab_memory_block *add_block(slab_memory_blocks *slots, int size_class, size_t slot_size)
{
    size_t count = charge_block(slots, size_class, slot_size);
    if (count == 0) return NULL;
    uint64_t charge = block_charge(slot_size, count);
    size_t mapped = mapped_size(slot_size, count);
    uint8_t *pages = slab_pages_alloc(mapped);
    if (!pages) {
        slab_budget_release(slots->budget, charge);
        return NULL;
    }
    /* The bookkeeping goes last, which leaves the data aligned to the huge pages. */
    slab_memory_block *block = (slab_memory_block *)(pages + count * slot_size);
    *block = (slab_memory_block){.owner = slots,
                                 .pages = pages,
                                 .mapped = mapped,
                                 .charge = charge,
                                 .size_class = size_class,
                                 .slot_size = slot_size,
                                 .capacity = count};
    slots->charged += charge;
    slots->classes[size_class].charged += charge;
    list_open(block);
    return block;
}

slab_memory_entry *slab_memory_blocks_take(slab_memory_blocks *slots, size_t size)
{
    size_t slot_size;
    int size_class = classify(size, &slot_size);
    slab_memory_block *block = slots->classes[size_class].open;
    if (!block) block = add_block(slots, size_class, slot_size);
    if (!block) return NULL;

    slab_memory_entry *entry = block->free;
    if (entry) {
        block->free = entry->chain;
    } else {
        entry = &block->entries[block->started];
        *entry = (slab_memory_entry){.data = block->pages + block->started * slot_size,
                                     .block = block,
                                     .fresh = slot_size >= LEAST_WARMED};
        block->started++;
    }
    if (++block->taken == block->capacity) unlist_open(block);
    return entry;
}

void slab_memory_blocks_prefault(slab_memory_entry *entry)
{
    if (!entry->fresh) return;
    entry->fresh = false;
    slab_pages_populate(entry->data, entry->size);
}

void slab_memory_blocks_give(slab_memory_entry *entry)
{
    slab_memory_block *block = entry->block;
    if (block->taken-- == block->capacity) list_open(block);
    entry->chain = block->free;
    block->free = entry;
    if (block->taken > 0) return;

    slab_memory_blocks *slots = block->owner;
    uint64_t charge = block->charge;
    unlist_open(block);
    slots->charged -= charge;
    slots->classes[block->size_class].charged -= charge;
    slab_pages_free(block->pages, block->mapped);
    slab_budget_release(slots->budget, charge);
}
