#include "cache/memory.h"

#include "base/mem.h"
#include "cache/memory_index.h"

#define MOST_USES 3

typedef struct slab_queue {
    slab_cached *oldest;
    slab_cached *newest;
    size_t count;
    uint64_t bytes;
} slab_queue;

struct slab_memory {
    slab_memory_index index;
    /* Guards what follows, and every change to the index. Taken before a shard's lock. */
    pthread_mutex_t lock;
    slab_queue trial;
    slab_queue settled;
    slab_queue tables;
    slab_slots data_slots;
    slab_slots table_slots;
};

static uint64_t weight(const slab_cached *entry)
{
    return entry->block->slot_size + sizeof *entry;
}

static uint64_t charged(const slab_memory *memory)
{
    return memory->data_slots.charged + memory->table_slots.charged;
}

static void enqueue(slab_queue *queue, slab_cached *entry)
{
    entry->queue = queue;
    entry->older = queue->newest;
    entry->newer = NULL;
    *(queue->newest ? &queue->newest->newer : &queue->oldest) = entry;
    queue->newest = entry;
    queue->count++;
    queue->bytes += weight(entry);
}

static void dequeue(slab_cached *entry)
{
    slab_queue *queue = entry->queue;
    *(entry->older ? &entry->older->newer : &queue->oldest) = entry->newer;
    *(entry->newer ? &entry->newer->older : &queue->newest) = entry->older;
    queue->count--;
    queue->bytes -= weight(entry);
    entry->queue = NULL;
}

static void move_to(slab_queue *queue, slab_cached *entry)
{
    dequeue(entry);
    enqueue(queue, entry);
}

/* ---- Choosing what to evict ---- */

static bool is_pinned(slab_cached *entry)
{
    return atomic_load(&entry->references) > 1;
}

/* The oldest entry that is not pinned and has used up the further rounds that its hits earned. */
static slab_cached *least_used(slab_queue *queue)
{
    for (size_t turns = queue->count * (MOST_USES + 1); turns > 0; turns--) {
        slab_cached *entry = queue->oldest;
        if (atomic_load(&entry->uses) > 0) {
            atomic_fetch_sub(&entry->uses, 1);
        } else if (!is_pinned(entry)) {
            return entry;
        }
        move_to(queue, entry);
    }
    return NULL;
}

/* The oldest entry on trial that fails it. */
static slab_cached *failed_trial(slab_memory *memory, uint64_t settled_room)
{
    for (size_t turns = memory->trial.count; turns > 0; turns--) {
        slab_cached *entry = memory->trial.oldest;
        if (atomic_load(&entry->uses) > 0 &&
            memory->settled.bytes + weight(entry) <= settled_room) {
            move_to(&memory->settled, entry);
        } else if (is_pinned(entry)) {
            move_to(&memory->trial, entry);
        } else {
            return entry;
        }
    }
    return NULL;
}

static slab_cached *data_victim(slab_memory *memory)
{
    uint64_t held = memory->trial.bytes + memory->settled.bytes;
    uint64_t settled_room = held - held / 10;
    slab_cached *victim = NULL;
    if (memory->settled.bytes > settled_room) victim = least_used(&memory->settled);
    if (!victim) victim = failed_trial(memory, settled_room);
    return victim ? victim : least_used(&memory->settled);
}

/* Tables outlast data unless they crowd it out. */
static slab_cached *next_victim(slab_memory *memory, bool tables_too)
{
    bool crowding = memory->tables.bytes > memory->table_slots.limit / 2;
    slab_cached *victim = tables_too && crowding ? least_used(&memory->tables) : NULL;
    if (!victim) victim = data_victim(memory);
    return victim || !tables_too ? victim : least_used(&memory->tables);
}

/* ---- Evicting ---- */

/* True if no ref holds the entry, whose slot is then the caller's. */
static bool unlist(slab_memory *memory, slab_cached *entry)
{
    slab_memory_index_remove(&memory->index, entry);
    dequeue(entry);
    return atomic_fetch_sub(&entry->references, 1) == 1;
}

/* Evicts `victim`. Only an empty block frees memory, so once a block's worth has been evicted in
 * vain, which `*in_vain` counts, its neighbours go too. */
static void evict(slab_memory *memory, slab_cached *victim, uint64_t *in_vain)
{
    slab_slot_block *block = victim->block;
    *in_vain += weight(victim);
    if (*in_vain > block->charge) {
        for (slab_cached *entry = block->entries; entry < block->entries + block->started;
             entry++) {
            if (entry != victim && entry->queue && unlist(memory, entry)) slab_slots_give(entry);
        }
    }
    if (block->taken == 1 || *in_vain > block->charge) *in_vain = 0;
    if (unlist(memory, victim)) slab_slots_give(victim);
}

static uint64_t reclaim(void *arg, uint64_t bytes)
{
    slab_memory *memory = arg;
    pthread_mutex_lock(&memory->lock);
    uint64_t before = charged(memory), in_vain = 0;
    slab_cached *victim;
    while (before - charged(memory) < bytes && (victim = next_victim(memory, true))) {
        evict(memory, victim, &in_vain);
    }
    uint64_t freed = before - charged(memory);
    pthread_mutex_unlock(&memory->lock);
    return freed;
}

/* Evicts until there is a slot. Gives up if what it freed should have been enough, because then a
 * task is waiting for that memory. */
static slab_cached *make_room(slab_memory *memory, slab_slots *slots, size_t size)
{
    uint64_t before = charged(memory), in_vain = 0;
    uint64_t enough = 2 * (uint64_t)size + ((uint64_t)128 << 10);
    for (;;) {
        slab_cached *entry = slab_slots_take(slots, size);
        if (entry || before - charged(memory) > enough) return entry;
        slab_cached *victim = next_victim(memory, slots == &memory->table_slots);
        if (!victim) return NULL;
        if (!slab_slots_suits(slots, victim, size)) {
            evict(memory, victim, &in_vain);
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
    return slab_slots_could_hold(&memory->data_slots, size);
}

slab_cached *slab_memory_find(slab_memory *memory, slab_hash key, const slab_version *version,
                              bool *early)
{
    slab_cached *entry = slab_memory_index_find(&memory->index, key, version);
    int uses = entry ? atomic_load(&entry->uses) : MOST_USES;
    *early = uses < MOST_USES && atomic_compare_exchange_strong(&entry->uses, &uses, uses + 1);
    return entry;
}

slab_cached *slab_memory_take(slab_memory *memory, slab_standing standing, size_t size,
                              bool may_evict)
{
    slab_slots *slots = standing == SLAB_TABLE ? &memory->table_slots : &memory->data_slots;
    if (!slab_slots_could_hold(slots, size)) return NULL;
    pthread_mutex_lock(&memory->lock);
    slab_cached *entry = may_evict ? make_room(memory, slots, size) : slab_slots_take(slots, size);
    pthread_mutex_unlock(&memory->lock);
    if (!entry) return NULL;
    entry->size = size;
    atomic_store(&entry->references, 1);
    atomic_store(&entry->uses, 0);
    return entry;
}

void slab_memory_list(slab_memory *memory, slab_cached *entry, slab_standing standing,
                      slab_hash key, const slab_cache_stamp *stamp)
{
    slab_queue *data_queue = standing == SLAB_SETTLED ? &memory->settled : &memory->trial;
    entry->key = key;
    entry->stamp = *stamp;
    atomic_fetch_add(&entry->references, 1);
    pthread_mutex_lock(&memory->lock);
    enqueue(standing == SLAB_TABLE ? &memory->tables : data_queue, entry);
    slab_cached *replaced = slab_memory_index_add(&memory->index, entry);
    if (replaced) {
        dequeue(replaced);
        if (atomic_fetch_sub(&replaced->references, 1) == 1) slab_slots_give(replaced);
    }
    pthread_mutex_unlock(&memory->lock);
}

void slab_memory_unpin(slab_memory *memory, slab_cached *entry)
{
    if (atomic_fetch_sub(&entry->references, 1) > 1) return;
    pthread_mutex_lock(&memory->lock);
    slab_slots_give(entry);
    pthread_mutex_unlock(&memory->lock);
}

void slab_memory_forget(slab_memory *memory, slab_hash key)
{
    slab_cached *entry = slab_memory_index_find(&memory->index, key, NULL);
    if (!entry) return;
    pthread_mutex_lock(&memory->lock);
    if (entry->queue) unlist(memory, entry);
    pthread_mutex_unlock(&memory->lock);
    slab_memory_unpin(memory, entry);
}
