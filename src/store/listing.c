#include "store/listing.h"

#include "base/mem.h"

#include <stdlib.h>

slab_status slab_listing_add(slab_listing *listing, const char *folder, const char *name,
                             bool is_folder, slab_error *err)
{
    SLAB_TRY(slab_grow(&listing->items, &listing->capacity, listing->count + 1,
                       sizeof *listing->items, err));
    char *path = folder ? slab_sprintf("%s/%s", folder, name) : slab_strdup(name);
    if (!path) return slab_fail_memory(err);
    listing->items[listing->count++] = (struct slab_listed){path, is_folder};
    return SLAB_OK;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct slab_listed *)a)->name, ((const struct slab_listed *)b)->name);
}

void slab_listing_sort(slab_listing *listing, size_t first)
{
    if (listing->count <= first) return;
    struct slab_listed *last = listing->items + first, *end = listing->items + listing->count;
    qsort(last, listing->count - first, sizeof *last, by_name);
    for (struct slab_listed *item = last + 1; item < end; item++) {
        if (by_name(item, last) != 0) {
            *++last = *item;
            continue;
        }
        last->is_folder |= item->is_folder;
        slab_free(item->name);
    }
    listing->count = (size_t)(last + 1 - listing->items);
}

void slab_listing_drop_folders(slab_listing *listing, size_t first)
{
    size_t kept = first;
    for (size_t i = first; i < listing->count; i++) {
        if (listing->items[i].is_folder) {
            slab_free(listing->items[i].name);
        } else {
            listing->items[kept++] = listing->items[i];
        }
    }
    listing->count = kept;
}

void slab_listing_release(slab_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) slab_free(listing->items[i].name);
    slab_free(listing->items);
    *listing = (slab_listing){0};
}
