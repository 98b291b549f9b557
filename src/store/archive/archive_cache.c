#include "store/archive/archive_cache.h"

#include "base/mem.h"
#include "base/pool.h"
#include "base/system.h"
#include "store/backend.h"

#include <string.h>

/* Each may hold a descriptor. */
#define MOST_KEPT 128

typedef struct slab_kept_table {
    unsigned generation;
    struct slab_kept_table *inherited; /* from before a fork, whose locks may be held for good */
    pthread_mutex_t lock;
    slab_kept_archive *items[MOST_KEPT]; /* the most recently used first */
} slab_kept_table;

static slab_kept_table *table_of(slab_stores *stores)
{
    slab_kept_table *table = stores->archives;
    if (table && table->generation == slab_fork_generation()) return table;
    slab_kept_table *fresh = slab_malloc(sizeof *fresh);
    if (!fresh) return NULL;
    *fresh = (slab_kept_table){slab_fork_generation(), table, PTHREAD_MUTEX_INITIALIZER, {0}};
    if (atomic_compare_exchange_strong(&stores->archives, &table, fresh)) return fresh;
    slab_free(fresh);
    return table;
}

static void empty(slab_kept_archive *kept)
{
    slab_arena_release(&kept->zip.arena);
    slab_spill_release(kept->spill);
    kept->zip = (slab_zip){0};
    kept->spill = NULL;
}

void slab_kept_release(slab_kept_archive *kept)
{
    if (!kept || atomic_fetch_sub(&kept->references, 1) != 1) return;
    empty(kept);
    slab_free(kept);
}

/* Takes the item of that key out of the table, or else the last. It leaves the first slot free. */
static slab_kept_archive *take_out(slab_kept_table *table, slab_hash key)
{
    size_t at = 0;
    while (at + 1 < MOST_KEPT && !(table->items[at] && slab_hash_equal(table->items[at]->key, key)))
        at++;
    slab_kept_archive *taken = table->items[at];
    for (; at; at--) table->items[at] = table->items[at - 1];
    table->items[0] = NULL;
    return taken;
}

static slab_kept_archive *find_or_add(slab_kept_table *table, slab_hash key)
{
    pthread_mutex_lock(&table->lock);
    slab_kept_archive *kept = take_out(table, key), *dropped = NULL;
    if (!kept || !slab_hash_equal(kept->key, key)) {
        dropped = kept;
        if ((kept = slab_malloc(sizeof *kept)))
            *kept = (slab_kept_archive){1, key, .lock = PTHREAD_MUTEX_INITIALIZER};
    }
    if (kept) atomic_fetch_add(&kept->references, 1);
    table->items[0] = kept;
    pthread_mutex_unlock(&table->lock);
    slab_kept_release(dropped);
    return kept;
}

slab_status slab_kept_get(slab_stores *stores, slab_hash key, slab_kept_fill fill, void *arg,
                          slab_kept_archive **out, slab_error *err)
{
    slab_kept_table *table = table_of(stores);
    slab_kept_archive *kept = *out = table ? find_or_add(table, key) : NULL;
    if (!kept) return slab_fail_memory(err);
    if (kept->filled) return SLAB_OK;
    slab_blocking_begin();
    pthread_mutex_lock(&kept->lock);
    slab_blocking_end();
    slab_status rc = kept->filled ? SLAB_OK : fill(kept, arg, err);
    if (rc == SLAB_OK)
        kept->filled = true;
    else
        empty(kept);
    pthread_mutex_unlock(&kept->lock);
    if (rc == SLAB_OK) return rc;
    slab_kept_release(kept);
    *out = NULL;
    return rc;
}

void slab_kept_forget(slab_stores *stores, slab_hash key)
{
    slab_kept_table *table = table_of(stores);
    if (!table) return;
    pthread_mutex_lock(&table->lock);
    slab_kept_archive *dropped = take_out(table, key);
    pthread_mutex_unlock(&table->lock);
    slab_kept_release(dropped);
}

void slab_kept_free_all(slab_stores *stores)
{
    for (slab_kept_table *table = stores->archives, *next; table; table = next) {
        for (size_t i = 0; table->generation == slab_fork_generation() && i < MOST_KEPT; i++)
            slab_kept_release(table->items[i]);
        next = table->inherited;
        slab_free(table);
    }
}
