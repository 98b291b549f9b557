#include "read/open_object.h"

#include "base/checked.h"
#include "base/mem.h"

static slab_status wrap(slab_part_read *part_read, slab_object *object, bool in_memory,
                        slab_open_object **out, slab_error *err)
{
    slab_open_object *opened = *out = slab_malloc(sizeof *opened);
    if (!opened) {
        slab_object_close(object);
        return slab_fail_memory(err);
    }
    const char *url = slab_object_url(object);
    *opened = (slab_open_object){.references = 1,
                                 .part_read = part_read,
                                 .object = object,
                                 .name = slab_object_identity(object),
                                 .remote = !in_memory && slab_url_is_slow(url),
                                 .in_memory = in_memory,
                                 .costs = slab_store_costs_of(in_memory ? "/" : url)};
    return SLAB_OK;
}

slab_status slab_open_object_new(slab_part_read *part_read, const char *url,
                                 const slab_version *version, slab_open_object **out,
                                 slab_error *err)
{
    slab_object *object;
    *out = NULL;
    SLAB_TRY(slab_object_open(&part_read->request->io, url, version, &object, err));
    return wrap(part_read, object, false, out, err);
}

slab_status slab_open_object_blob(slab_part_read *part_read, slab_open_object **out,
                                  slab_error *err)
{
    const slab_part *part = part_read->part;
    slab_object *object;
    *out = NULL;
    SLAB_TRY(slab_object_from_memory(part->source->url, part->map.blob, part->map.blob_size,
                                     &object, err));
    return wrap(part_read, object, true, out, err);
}

slab_status slab_open_object_copy(slab_part_read *part_read, const void *data, size_t size,
                                  slab_open_object **out, slab_error *err)
{
    slab_object *object;
    void *held = slab_memdup(data, size);
    *out = NULL;
    if (!held) return slab_fail_memory(err);
    slab_status rc =
        slab_object_from_memory(part_read->part->source->url, held, size, &object, err);
    if (rc == SLAB_OK) rc = wrap(part_read, object, true, out, err);
    if (rc != SLAB_OK) {
        slab_free(held);
        return rc;
    }
    (*out)->held = held;
    (*out)->name = slab_hash_more((*out)->name, held, size);
    return SLAB_OK;
}
slab_open_object *slab_open_object_retain(slab_open_object *opened)
{
    atomic_fetch_add(&opened->references, 1);
    return opened;
}

void slab_open_object_close(slab_open_object *opened)
{
    if (!opened || atomic_fetch_sub(&opened->references, 1) != 1) return;
    slab_object_close(opened->object);
    slab_free(opened->held);
    slab_free(opened);
}

bool slab_open_object_absent(slab_open_object *opened, slab_status *rc, slab_error *err)
{
    slab_version version;
    if (*rc != SLAB_ERR_NOT_FOUND || !opened->optional) return false;
    if (!slab_object_pinned(opened->object, &version)) return true;
    *rc = slab_fail(err, SLAB_ERR_CHANGED, "it was removed while it was being read");
    return false;
}

slab_status slab_chunk_location_measure(slab_chunk_location *location, bool ask, slab_error *err)
{
    slab_version version;
    if (location->length != SLAB_WHOLE_OBJECT) return SLAB_OK;
    if (!slab_object_pinned(location->opened->object, &version)) {
        if (!ask) return SLAB_OK;
        SLAB_TRY(slab_object_stat(location->opened->object, &version, err));
    }
    location->length = version.size - SLAB_MIN(location->offset, version.size);
    return SLAB_OK;
}

slab_status slab_chunk_location_head(slab_chunk_location *location, size_t capacity, void *out,
                                     size_t *got, slab_error *err)
{
    SLAB_TRY(slab_chunk_location_measure(location, location->offset != 0, err));
    if (location->length == SLAB_WHOLE_OBJECT) {
        SLAB_TRY(slab_object_read_head(location->opened->object, capacity, out, got, err));
        return slab_chunk_location_measure(location, true, err);
    }
    *got = SLAB_MIN(capacity, location->length);
    return slab_object_read(location->opened->object, location->offset, *got, out, err);
}
