#include "store/memory.h"

#include "base/mem.h"
#include "store/object.h"
#include "store/registry.h"

#include <stdio.h>

slab_status slab_store_from_memory(const void *data, size_t size, void (*release)(void *arg),
                                   void *arg, slab_store **out, slab_error *err)
{
    if (!out || (size && !data)) {
        if (release) release(arg);
        return slab_fail(err, SLAB_ERR_ARGUMENT, "`data` and `out` are needed");
    }
    *out = NULL;
    if (!release) {
        if (!(data = arg = slab_memdup(size ? data : "", size))) return slab_fail_memory(err);
        release = slab_free;
    }
    char name[33], url[64];
    slab_hash_hex(slab_hash_of(data, size), name);
    snprintf(url, sizeof url, "bytes://%s/file", name);
    slab_store model = {.callbacks.release = release, .arg = arg, .data = data, .size = size};
    return slab_registry_add(&model, url, out, err);
}

static slab_status memory_open(slab_object *object, slab_error *err)
{
    slab_store *store;
    SLAB_TRY(slab_registry_require(object->url, &store, err));
    object->state = store;
    if (strcmp(object->url, store->url) != 0)
        return slab_fail(err, SLAB_ERR_NOT_FOUND, "%s: no such object", object->url);
    object->memory = store->data;
    /* Other bytes would have another url. */
    slab_object_pin(object, &(slab_version){store->size, "constant"});
    return SLAB_OK;
}

static void memory_close(slab_object *object)
{
    slab_registry_drop(object->state);
}

static slab_status memory_read(slab_object *object, const slab_range *ranges, size_t count,
                               slab_error *err)
{
    slab_object_count_ranges(object, ranges, count);
    return slab_object_read_memory(object, ranges, count, err);
}

const slab_store_ops slab_memory_store_ops = {
    .open = memory_open, .close = memory_close, .read = memory_read};
