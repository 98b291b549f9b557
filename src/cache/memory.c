#include "cache/memory.h"

#include "base/mem.h"
#include "cache/memory_index.h"

#define MOST_USES 3

typedef struct slab_memory_queue {
    slab_memory_entry *oldest;
    slab_memory_entry *newest;
    size_t count;
    uint64_t bytes;
} slab_memory_queue;

struct slab_memory {
    slab_memory_index index;
    /* Guards what follows, and every change to the index. Taken before a shard's lock. */
    pthread_mutex_t lock;
    slab_memory_queue probation;
    slab_memory_queue protected;
    slab_memory_queue tables;
    slab_memory_blocks data_slots;
    slab_memory_blocks table_slots;
};

static uint64_t weight(const slab_memory_entry *entry)
{
    return entry->block->slot_size + sizeof *entry;
}

static uint64_t charged(const slab_memory *memory)
{
    return memory->data_slots.charged + memory->table_slots.charged;
}

static void enqueue(slab_memory_queue *queue, slab_memory_entry *entry)
{
    entry->queue = queue;
    entry->older = queue->newest;
    entry->newer = NULL;
    *(queue->newest ? &queue->newest->newer : &queue->oldest) = entry;
    queue->newest = entry;
    queue->count++;
    queue->bytes += weight(entry);
}

static void dequeue(slab_memory_entry *entry)
{
    slab_memory_queue *queue = entry->queue;
    *(entry->older ? &entry->older->newer : &queue->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &queue->newest) = entry->older;
    queue->count--;
    queue->bytes -= weight(entry);
    entry->queue = NULL;
}

static void move_to(slab_memory_queue *queue, slab_memory_entry *entry)
{
    dequeue(entry);
    enqueue(queue, entry);
}

/* ---- Choosing what to evict ---- */

static bool is_pinned(slab_memory_entry *entry)
{
    return atomic_load(&entry->references) > 1;
}

/* The oldest entry that is not pinned and has used up the further rounds that its hits earned. */
static slab_memory_entry *least_used(slab_memory_queue *queue)
{
    for (size_t turns = queue->count * (MOST_USES + 1); turns > 0; turns--) {
        slab_memory_entry *entry = queue->oldest;
        if (atomic_load(&entry->uses) > 0) {
            atomic_fetch_sub(&entry->uses, 1);
        } else if (!is_pinned(entry)) {
            return entry;
        }
        move_to(queue, entry);
    }
    return NULL;
}

/* The oldest entry on probation that has earned no place among the protected. */
static slab_memory_entry *probation_victim(slab_memory *memory, uint64_t protected_limit)
{
    for (size_t turns = memory->probation.count; turns > 0; turns--) {
        slab_memory_entry *entry = memory->probation.oldest;
        if (atomic_load(&entry->uses) > 0 &&
            memory->protected.bytes + weight(entry) <= protected_limit) {
            move_to(&memory->protected, entry);
        } else if (is_pinned(entry)) {
            move_to(&memory->probation, entry);
        } else {
            return entry;
        }
    }
    return NULL;
}

static slab_memory_entry *data_victim(slab_memory *memory)
{
    uint64_t held = memory->probation.bytes + memory->protected.bytes;
    uint64_t protected_limit = held - held / 10;
    slab_memory_entry *victim = NULL;
    if (memory->protected.bytes > protected_limit) victim = least_used(&memory->protected);
    if (!victim) victim = probation_victim(memory, protected_limit);
    return victim ? victim : least_used(&memory->protected);
}

/* Tables outlast data unless they crowd it out. */
static slab_memory_entry *next_victim(slab_memory *memory, bool tables_too)
{
    bool crowding = memory->tables.bytes > memory->table_slots.limit / 2;
    slab_memory_entry *victim = tables_too && crowding ? least_used(&memory->tables) : NULL;
    if (!victim) victim = data_victim(memory);
    return victim || !tables_too ? victim : least_used(&memory->tables);
}

/* ---- Evicting ---- */

/* True if no ref holds the entry, whose slot is then the caller's. */
static bool unlist(slab_memory *memory, slab_memory_entry *entry)
{
    slab_memory_index_remove(&memory->index, entry);
    dequeue(entry);
    return atomic_fetch_sub(&entry->references, 1) == 1;
}

/* Evicts `victim`. Only an empty block frees memory, so once a block's worth has been evicted in
 * vain, which `*evicted_unfreed` counts, its neighbours go too. */
static void evict(slab_memory *memory, slab_memory_entry *victim, uint64_t *evicted_unfreed)
{
    slab_memory_block *block = victim->block;
    *evicted_unfreed += weight(victim);
    if (*evicted_unfreed > block->charge) {
        for (slab_memory_entry *entry = block->entries; entry < block->entries + block->started;
             entry++) {
            if (entry != victim && entry->queue && unlist(memory, entry))
                slab_memory_blocks_give(entry);
        }
    }
    if (block->taken == 1 || *evicted_unfreed > block->charge) *evicted_unfreed = 0;
    if (unlist(memory, victim)) slab_memory_blocks_give(victim);
}

static uint64_t reclaim(void *arg, uint64_t bytes)
{
    slab_memory *memory = arg;
    pthread_mutex_lock(&memory->lock);
    uint64_t before = charged(memory), evicted_unfreed = 0;
    slab_memory_entry *victim;
    while (before - charged(memory) < bytes && (victim = next_victim(memory, true))) {
        evict(memory, victim, &evicted_unfreed);
    }
    uint64_t freed = before - charged(memory);
    pthread_mutex_unlock(&memory->lock);
    return freed;
}

/* Evicts until there is a slot. Gives up if what it freed should have been enough, because then a
 * task is waiting for that memory. */
static slab_memory_entry *evict_for(slab_memory *memory, slab_memory_blocks *slots, size_t size)
{
    uint64_t before = charged(memory), evicted_unfreed = 0;
    uint64_t enough = 2 * (uint64_t)size + ((uint64_t)128 << 10);
    for (;;) {
        slab_memory_entry *entry = slab_memory_blocks_take(slots, size);
        if (entry || before - charged(memory) > enough) return entry;
        slab_memory_entry *victim = next_victim(memory, slots == &memory->table_slots);
        if (!victim) return NULL;
        if (!slab_memory_blocks_suits(slots, victim, size)) {
            evict(memory, victim, &evicted_unfreed);
        } else if (unlist(memory, victim)) {
            return victim;
        }
    }
}

/* ---- The tier ---- */

slab_memory *slab_memory_new(slab_budget *budget, uint64_t limit)
{
    slab_memory *memory = slab_calloc(1, sizeof *memory);
    if (!memory) return NULL;
    slab_memory_index_init(&memory->index);
    pthread_mutex_init(&memory->lock, NULL);
    memory->data_slots.budget = memory->table_slots.budget = budget;
    memory->data_slots.limit = limit;
    memory->table_slots.limit = slab_budget_limit(budget);
    slab_budget_set_reclaimer(budget, reclaim, memory);
    return memory;
}

void slab_memory_free(slab_memory *memory)
{
    if (!memory) return;
    slab_budget_set_reclaimer(memory->data_slots.budget, NULL, NULL);
    reclaim(memory, UINT64_MAX);
    slab_memory_index_release(&memory->index);
    pthread_mutex_destroy(&memory->lock);
    slab_free(memory);
}

bool slab_memory_could_hold(const slab_memory *memory, size_t size)
{
    return slab_memory_blocks_could_hold(&memory->data_slots, size);
}

slab_memory_entry *slab_memory_find(slab_memory *memory, slab_hash key, const slab_version *version,
                                    bool *early)
{
    slab_memory_entry *entry = slab_memory_index_find(&memory->index, key, version);
    int uses = entry ? atomic_load(&entry->uses) : MOST_USES;
    *early = uses < MOST_USES && atomic_compare_exchange_strong(&entry->uses, &uses, uses + 1);
    return entry;
}

slab_memory_entry *slab_memory_take(slab_memory *memory, slab_memory_priority priority, size_t size,
                                    bool may_evict)
{
    slab_memory_blocks *slots =
        priority == SLAB_MEMORY_INDEX ? &memory->table_slots : &memory->data_slots;
    if (!slab_memory_blocks_could_hold(slots, size)) return NULL;
    pthread_mutex_lock(&memory->lock);
    slab_memory_entry *entry =
        may_evict ? evict_for(memory, slots, size) : slab_memory_blocks_take(slots, size);
    pthread_mutex_unlock(&memory->lock);
    if (!entry) return NULL;
    entry->size = size;
    atomic_store(&entry->references, 1);
    atomic_store(&entry->uses, 0);
    return entry;
}

void slab_memory_list(slab_memory *memory, slab_memory_entry *entry, slab_memory_priority priority,
                      slab_hash key, const slab_cache_stamp *stamp)
{
    slab_memory_queue *data_queue =
        priority == SLAB_MEMORY_PROTECTED ? &memory->protected : &memory->probation;
    entry->key = key;
    entry->stamp = *stamp;
    atomic_fetch_add(&entry->references, 1);
    pthread_mutex_lock(&memory->lock);
    enqueue(priority == SLAB_MEMORY_INDEX ? &memory->tables : data_queue, entry);
    slab_memory_entry *replaced = slab_memory_index_add(&memory->index, entry);
    if (replaced) {
        dequeue(replaced);
        if (atomic_fetch_sub(&replaced->references, 1) == 1) slab_memory_blocks_give(replaced);
    }
    pthread_mutex_unlock(&memory->lock);
}

void slab_memory_unpin(slab_memory *memory, slab_memory_entry *entry)
{
    if (atomic_fetch_sub(&entry->references, 1) > 1) return;
    pthread_mutex_lock(&memory->lock);
    slab_memory_blocks_give(entry);
    pthread_mutex_unlock(&memory->lock);
}

void slab_memory_forget(slab_memory *memory, slab_hash key)
{
    slab_memory_entry *entry = slab_memory_index_find(&memory->index, key, NULL);
    if (!entry) return;
    pthread_mutex_lock(&memory->lock);
    if (entry->queue) unlist(memory, entry);
    pthread_mutex_unlock(&memory->lock);
    slab_memory_unpin(memory, entry);
}
