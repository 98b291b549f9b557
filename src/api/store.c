#include "api/store.h"

#include "api/handles.h"
#include "base/mem.h"
#include "store/callback.h"
#include "store/registry.h"
#include "store/url.h"

slab_status slab_store_from_callbacks(const char *name, const slab_store_callbacks *callbacks,
                                      void *arg, slab_store **out, slab_error *err)
{
    slab_store_callbacks ours = {.struct_size = sizeof ours};
    SLAB_TRY(slab_struct_import(&ours, sizeof ours, callbacks, err));
    return slab_callback_store_new(name, &ours, arg, out, err);
}

const char *slab_store_url(const slab_store *store)
{
    return store->url;
}

void *slab_store_arg(const slab_store *store)
{
    return store->arg;
}

void slab_store_close(slab_store *store)
{
    slab_registry_drop(store);
}

const slab_store *slab_dataset_store(const slab_dataset *dataset, size_t index)
{
    return index < dataset->stores.count ? dataset->stores.items[index] : NULL;
}

/* `seen` holds the names of stores, and the addresses of lists of sources. */
static slab_status hold(slab_held_stores *held, slab_dict *seen, const slab_source *sources,
                        size_t count, slab_error *err)
{
    uint64_t unused;
    const void *list[] = {sources, sources ? sources + count : NULL};
    if (!sources || (count > 1 && slab_dict_get(seen, list, sizeof list, &unused))) return SLAB_OK;
    if (count > 1) SLAB_TRY(slab_dict_put(seen, list, sizeof list, 0, err));
    for (const slab_source *source = sources; source < sources + count; source++) {
        if (!slab_url_is_in_process(source->url)) continue;
        size_t size = (size_t)(slab_url_path(source->url) - source->url);
        if (slab_dict_get(seen, source->url, size, &unused)) continue;
        SLAB_TRY(slab_dict_put(seen, source->url, size, 0, err));
        SLAB_TRY(slab_grow((void *)&held->items, &held->capacity, held->count + 1,
                           sizeof(slab_store *), err));
        held->count += (held->items[held->count] = slab_registry_find(source->url)) != NULL;
    }
    return SLAB_OK;
}

slab_status slab_held_stores_take(slab_held_stores *held, const slab_manifest *manifest,
                                  slab_error *err)
{
    if (slab_registry_is_empty()) return SLAB_OK;
    slab_dict seen = {0};
    slab_status rc = SLAB_OK;
    for (const slab_var *var = manifest->vars; var < manifest->vars + manifest->var_count; var++) {
        for (size_t i = 0; rc == SLAB_OK && i < var->part_count; i++) {
            const slab_part *part = &var->parts[i];
            rc = hold(held, &seen, part->source, 1, err);
            if (rc == SLAB_OK) rc = hold(held, &seen, part->map.index_source, 1, err);
            if (rc == SLAB_OK)
                rc = hold(held, &seen, part->map.targets, part->map.target_count, err);
        }
    }
    slab_dict_release(&seen);
    return rc;
}

void slab_held_stores_release(slab_held_stores *held)
{
    for (size_t i = 0; i < held->count; i++) slab_registry_drop(held->items[i]);
    slab_free((void *)held->items);
    *held = (slab_held_stores){0};
}
