/* Whether cached bytes are of the object's present version.
 *
 * A local file's version is known from opening it, and an entry must match. A remote object's is
 * not known without a request, so an entry is taken at its word if the store vouched for it after
 * the dataset was opened. Otherwise the store is asked, once. */
#include "read/plan.h"

#include "base/checked.h"
#include "base/system.h"

/* No entry has this version, so looking it up replaces what is there. */
static const slab_version no_version = {UINT64_MAX, ""};

void slab_revalidator_init(slab_revalidator *probe, slab_open_object *handle)
{
    *probe = (slab_revalidator){.handle = handle, .stamp.checked = slab_wall_clock()};
    if (handle->remote)
        probe->usable = true;
    else if (!handle->in_memory)
        probe->usable = probe->known =
            slab_object_cache_version(handle->object, &probe->stamp.version);
}

/* What the store said before this moment is in doubt. */
static double horizon(const slab_part_read *site)
{
    const slab_read_op *reading = site->reading;
    return SLAB_MAX(reading->changed_at,
                    reading->engine.revalidate ? site->order->manifest->opened_at : 0);
}

static bool believed(slab_open_object *handle, const slab_cache_stamp *stamp)
{
    bool vouched = stamp->version.tag[0] && atomic_load(&handle->current);
    if (!vouched && stamp->checked < horizon(handle->site)) return false;
    slab_version pinned;
    if (!slab_object_pin(handle->object, &stamp->version) ||
        !slab_object_pinned(handle->object, &pinned) ||
        !slab_version_equal(&pinned, &stamp->version))
        return false;
    atomic_store(&handle->current, true);
    return true;
}

void slab_revalidator_find(slab_revalidator *probe, slab_cache_key *unit, bool claim,
                           uint8_t *spare, slab_cache_ref *ref)
{
    slab_open_object *handle = probe->handle;
    slab_cache *cache = handle->site->reading->engine.cache;
    if (!probe->known) probe->known = slab_object_pinned(handle->object, &probe->stamp.version);
    unit->version = probe->known ? &probe->stamp.version : NULL;
    unit->remote = handle->remote;
    if (claim)
        slab_cache_claim(cache, unit, spare, ref);
    else if (!slab_cache_peek(cache, unit, ref))
        return;
    if (ref->outcome != SLAB_CACHE_HIT || !handle->remote || believed(handle, &ref->stamp)) return;

    bool checkable = ref->stamp.version.tag[0] != '\0';
    slab_cache_release(cache, ref);
    if (checkable) {
        probe->doubtful = true;
        ref->outcome = SLAB_CACHE_BUSY;
    } else if (claim) {
        unit->version = &no_version;
        slab_cache_claim(cache, unit, spare, ref);
    }
}

/* Asks the store, unless this process has since the horizon. Tasks that doubt one object at the
 * same time wait for the first of them. */
static slab_status ask_version(const slab_open_object *handle, slab_cache_stamp *answer,
                               slab_error *err)
{
    const slab_part_read *site = handle->site;
    slab_cache *cache = site->reading->engine.cache;
    slab_cache_key turn = {.key = handle->name, .class = SLAB_CACHE_INDEX, .remote = true};
    slab_cache_ref ref = {0};
    for (;;) {
        slab_cache_claim(cache, &turn, NULL, &ref);
        bool busy = ref.outcome == SLAB_CACHE_BUSY;
        bool known =
            slab_cache_recall(cache, handle->name, answer) && answer->checked >= horizon(site);
        if (!known && !busy) break;
        slab_cache_release(cache, &ref);
        if (known) return SLAB_OK;
        SLAB_TRY(slab_cache_wait(cache, &turn, err));
    }
    /* An object of its own, since the handle's may be pinned to what is in doubt. */
    slab_object *object = NULL;
    answer->checked = SLAB_MAX(slab_wall_clock(), horizon(site));
    slab_status rc =
        slab_object_open(&site->order->io, slab_object_url(handle->object), NULL, &object, err);
    if (rc == SLAB_OK) rc = slab_object_stat(object, &answer->version, err);
    if (rc == SLAB_OK) slab_cache_remember(cache, handle->name, answer);
    slab_object_close(object);
    slab_cache_release(cache, &ref);
    return rc;
}

slab_status slab_revalidator_refresh(slab_revalidator *probe, slab_cache_key *unit, slab_error *err)
{
    slab_open_object *handle = probe->handle;
    if (!probe->doubtful) return slab_cache_wait(handle->site->reading->engine.cache, unit, err);
    probe->doubtful = false;
    if (atomic_load(&handle->current)) return SLAB_OK;
    slab_cache_stamp answer;
    SLAB_TRY(ask_version(handle, &answer, err));
    if (!slab_object_pin(handle->object, &answer.version))
        return slab_fail(err, SLAB_ERR_CHANGED, "%s has changed since it was opened",
                         slab_object_url(handle->object));
    atomic_store(&handle->current, true);
    return SLAB_OK;
}

slab_status slab_revalidator_fetched(slab_revalidator *probe, slab_error *err)
{
    slab_open_object *handle = probe->handle;
    if (!handle->remote) return slab_object_unchanged(handle->object, err);
    probe->known = slab_object_pinned(handle->object, &probe->stamp.version);
    if (!probe->known) return SLAB_OK;
    atomic_store(&handle->current, true);
    slab_cache_remember(handle->site->reading->engine.cache, handle->name, &probe->stamp);
    return SLAB_OK;
}

uint8_t *slab_revalidator_storage(const slab_revalidator *probe, slab_cache_ref *ref, size_t size)
{
    if (ref->outcome != SLAB_CACHE_CLAIMED || !probe->known) return NULL;
    return slab_cache_fill(probe->handle->site->reading->engine.cache, ref, size);
}

void slab_revalidator_publish(const slab_revalidator *probe, slab_cache_ref *ref,
                              slab_decoded *view, size_t size, uint8_t *spare)
{
    if (ref->outcome != SLAB_CACHE_CLAIMED || !probe->known) return;
    slab_cache *cache = probe->handle->site->reading->engine.cache;
    uint8_t *room = slab_revalidator_storage(probe, ref, size);
    if (!room && view->shuffle > 1) room = spare;
    if (room && room != view->data) {
        slab_decoded_copy(*view, 0, size, room, false);
        *view = (slab_decoded){room, size, 0};
    }
    slab_cache_publish(cache, ref, view->data, size, &probe->stamp);
}
