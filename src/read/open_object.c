/* Open objects, shared by the tasks that read them. */
#include "read/plan.h"

#include "base/checked.h"
#include "base/mem.h"

static slab_status wrap(slab_part_read *site, slab_object *object, bool in_memory,
                        slab_open_object **out, slab_error *err)
{
    slab_open_object *handle = *out = slab_malloc(sizeof *handle);
    if (!handle) {
        slab_object_close(object);
        return slab_fail_memory(err);
    }
    const char *url = slab_object_url(object);
    *handle = (slab_open_object){.references = 1,
                                 .site = site,
                                 .object = object,
                                 .name = slab_object_identity(object),
                                 .remote = !in_memory && !slab_url_is_local(url),
                                 .in_memory = in_memory,
                                 .costs = slab_store_costs_of(in_memory ? "/" : url)};
    return SLAB_OK;
}

slab_status slab_open_object_new(slab_part_read *site, const char *url, const slab_version *version,
                                 slab_open_object **out, slab_error *err)
{
    slab_object *object;
    *out = NULL;
    SLAB_TRY(slab_object_open(&site->order->io, url, version, &object, err));
    return wrap(site, object, false, out, err);
}

slab_status slab_open_object_blob(slab_part_read *site, slab_open_object **out, slab_error *err)
{
    const slab_part *part = site->part;
    slab_object *object;
    *out = NULL;
    SLAB_TRY(slab_object_from_memory(part->source->url, part->map.blob, part->map.blob_size,
                                     &object, err));
    return wrap(site, object, true, out, err);
}

slab_open_object *slab_open_object_retain(slab_open_object *handle)
{
    atomic_fetch_add(&handle->references, 1);
    return handle;
}

void slab_open_object_close(slab_open_object *handle)
{
    if (!handle || atomic_fetch_sub(&handle->references, 1) != 1) return;
    slab_object_close(handle->object);
    slab_free(handle);
}

bool slab_open_object_absent(slab_open_object *handle, slab_status *rc, slab_error *err)
{
    slab_version version;
    if (*rc != SLAB_ERR_NOT_FOUND || !handle->optional) return false;
    if (!slab_object_pinned(handle->object, &version)) return true;
    *rc = slab_fail(err, SLAB_ERR_CHANGED, "it was removed while it was being read");
    return false;
}

slab_status slab_chunk_location_measure(slab_chunk_location *place, bool ask, slab_error *err)
{
    slab_version version;
    if (place->length != SLAB_WHOLE_OBJECT) return SLAB_OK;
    if (!slab_object_pinned(place->handle->object, &version)) {
        if (!ask) return SLAB_OK;
        SLAB_TRY(slab_object_stat(place->handle->object, &version, err));
    }
    place->length = version.size - SLAB_MIN(place->offset, version.size);
    return SLAB_OK;
}

slab_status slab_chunk_location_head(slab_chunk_location *place, size_t capacity, void *out,
                                     size_t *got, slab_error *err)
{
    SLAB_TRY(slab_chunk_location_measure(place, place->offset != 0, err));
    if (place->length == SLAB_WHOLE_OBJECT) {
        SLAB_TRY(slab_object_read_head(place->handle->object, capacity, out, got, err));
        return slab_chunk_location_measure(place, true, err);
    }
    *got = SLAB_MIN(capacity, place->length);
    return slab_object_read(place->handle->object, place->offset, *got, out, err);
}
