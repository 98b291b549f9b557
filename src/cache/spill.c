#include "cache/spill.h"

#include "base/checked.h"
#include "base/mem.h"

#include <pthread.h>
#include <stdatomic.h>

/* Each file holds a descriptor. */
#define MOST_FILES 64
#define WASTE_SLOTS 256
#define LARGEST_IDLE_FILE (256 * SLAB_MIB)

struct slab_spills {
    pthread_mutex_t lock;
    uint64_t uses;
    struct kept {
        slab_hash key;
        slab_spill *spill;
        uint64_t last_use; /* 0 if the slot is empty */
    } files[MOST_FILES];
    struct waste {
        slab_hash key;
        uint64_t bytes;
    } waste[WASTE_SLOTS];
};

slab_spills *slab_spills_new(void)
{
    slab_spills *spills = slab_calloc(1, sizeof *spills);
    if (spills) pthread_mutex_init(&spills->lock, NULL);
    return spills;
}

void slab_spills_free(slab_spills *spills)
{
    if (!spills) return;
    for (size_t i = 0; i < MOST_FILES; i++) slab_spill_release(spills->files[i].spill);
    pthread_mutex_destroy(&spills->lock);
    slab_free(spills);
}

void slab_spills_add(slab_spills *spills, slab_hash key, slab_spill *spill)
{
    slab_spill_retain(spill);
    pthread_mutex_lock(&spills->lock);
    struct kept *oldest = spills->files;
    for (struct kept *file = spills->files; file < spills->files + MOST_FILES; file++)
        if (file->last_use < oldest->last_use) oldest = file;
    slab_spill *dropped = oldest->spill;
    *oldest = (struct kept){key, spill, ++spills->uses};
    pthread_mutex_unlock(&spills->lock);
    slab_spill_release(dropped);
}

slab_spill *slab_spills_find(slab_spills *spills, slab_hash key)
{
    slab_spill *found = NULL;
    pthread_mutex_lock(&spills->lock);
    for (struct kept *file = spills->files; !found && file < spills->files + MOST_FILES; file++) {
        if (!file->spill || !slab_hash_equal(file->key, key)) continue;
        file->last_use = ++spills->uses;
        found = file->spill;
        slab_spill_retain(found);
    }
    pthread_mutex_unlock(&spills->lock);
    return found;
}

void slab_spills_trim(slab_spills *spills)
{
    pthread_mutex_lock(&spills->lock);
    for (struct kept *file = spills->files; file < spills->files + MOST_FILES; file++) {
        if (!file->spill || slab_spill_written(file->spill) <= LARGEST_IDLE_FILE) continue;
        slab_spill_release(file->spill);
        *file = (struct kept){0};
    }
    pthread_mutex_unlock(&spills->lock);
}

uint64_t slab_spills_count_waste(slab_spills *spills, slab_hash key, uint64_t bytes)
{
    pthread_mutex_lock(&spills->lock);
    struct waste *slot = &spills->waste[key.low % WASTE_SLOTS];
    uint64_t before = slab_hash_equal(slot->key, key) ? slot->bytes : 0;
    *slot = (struct waste){key, before + bytes};
    pthread_mutex_unlock(&spills->lock);
    return before;
}
