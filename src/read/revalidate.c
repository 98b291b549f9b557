#include "read/revalidate.h"

#include "base/checked.h"
#include "base/system.h"
#include "read/zarr_check.h"

/* No entry has this version, so looking it up replaces what is there. */
static const slab_version no_version = {UINT64_MAX, ""};

double slab_revalidator_note_opening(slab_cache *cache, const slab_manifest *manifest)
{
    return slab_cache_first_seen(cache, slab_hash_of(&manifest->opened_at, sizeof(double)));
}
double slab_revalidator_oldest_trusted(const slab_part_read *part_read)
{
    const slab_read_op *op = part_read->op;
    slab_request_state *request = part_read->request;
    if (!op->engine.revalidate) return op->changed_at;
    if (request->first_read == 0)
        request->first_read = slab_revalidator_note_opening(op->engine.cache, request->manifest);
    return SLAB_MAX(op->changed_at, request->first_read);
}

void slab_revalidator_init(slab_revalidator *revalidator, slab_open_object *opened)
{
    *revalidator = (slab_revalidator){.opened = opened};
    if (opened->remote) {
        revalidator->usable = true;
        revalidator->oldest_trusted = slab_revalidator_oldest_trusted(opened->part_read);
        revalidator->stamp.checked = slab_clock();
    } else if (!opened->in_memory) {
        revalidator->usable = revalidator->known =
            slab_object_cache_version(opened->object, &revalidator->stamp.version);
    }
}

/* Whether the store has lately told this process that the object has the version of `stamp`. */
static bool is_confirmed(const slab_revalidator *revalidator, const slab_cache_stamp *stamp)
{
    const slab_open_object *opened = revalidator->opened;
    if (stamp->checked >= revalidator->oldest_trusted) return true;
    if (!stamp->version.tag[0]) return false;
    slab_cache_stamp answer;
    return atomic_load(&opened->current) ||
           (slab_cache_recall(opened->part_read->op->engine.cache, opened->name, &answer) &&
            answer.checked >= revalidator->oldest_trusted &&
            slab_version_equal(&answer.version, &stamp->version));
}

static bool is_trusted(const slab_revalidator *revalidator, const slab_cache_stamp *stamp)
{
    slab_open_object *opened = revalidator->opened;
    if (!is_confirmed(revalidator, stamp)) return false;
    slab_version pinned;
    if (!slab_object_pin(opened->object, &stamp->version) ||
        !slab_object_pinned(opened->object, &pinned) ||
        !slab_version_equal(&pinned, &stamp->version))
        return false;
    atomic_store(&opened->current, true);
    return true;
}

static void set_version(slab_revalidator *revalidator, slab_cache_key *unit)
{
    if (!revalidator->known)
        revalidator->known =
            slab_object_pinned(revalidator->opened->object, &revalidator->stamp.version);
    unit->version = revalidator->known ? &revalidator->stamp.version : NULL;
    unit->remote = revalidator->opened->remote;
}

bool slab_revalidator_gather(slab_revalidator *revalidator, slab_cache_key *unit,
                             slab_cache_lines *lines)
{
    slab_cache_stamp stamp;
    set_version(revalidator, unit);
    return slab_cache_gather(revalidator->opened->part_read->op->engine.cache, unit, lines,
                             &stamp) &&
           (!unit->remote || is_trusted(revalidator, &stamp));
}

void slab_revalidator_find(slab_revalidator *revalidator, slab_cache_key *unit, bool claim,
                           uint8_t *spare, slab_cache_ref *ref)
{
    slab_open_object *opened = revalidator->opened;
    slab_cache *cache = opened->part_read->op->engine.cache;
    set_version(revalidator, unit);
    if (claim)
        slab_cache_claim(cache, unit, spare, ref);
    else if (!slab_cache_peek(cache, unit, ref))
        return;
    if (ref->outcome != SLAB_CACHE_HIT || !opened->remote || is_trusted(revalidator, &ref->stamp))
        return;

    bool checkable = ref->stamp.version.tag[0] != '\0';
    slab_cache_release(cache, ref);
    if (checkable) {
        revalidator->stale = true;
        ref->outcome = SLAB_CACHE_BUSY;
    } else if (claim) {
        unit->version = &no_version;
        slab_cache_claim(cache, unit, spare, ref);
    }
}

/* Asks the store, unless this process has done so lately enough. Tasks that ask about one object at
 * the same time wait for the first of them. */
static slab_status ask_version(const slab_open_object *opened, slab_cache_stamp *answer,
                               slab_error *err)
{
    const slab_part_read *part_read = opened->part_read;
    slab_cache *cache = part_read->op->engine.cache;
    slab_cache_key claim_key = {.key = opened->name, .class = SLAB_CACHE_INDEX, .remote = true};
    slab_cache_ref ref = {0};
    for (;;) {
        slab_cache_claim(cache, &claim_key, NULL, &ref);
        bool busy = ref.outcome == SLAB_CACHE_BUSY;
        bool known = slab_cache_recall(cache, opened->name, answer) &&
                     answer->checked >= slab_revalidator_oldest_trusted(part_read);
        if (!known && !busy) break;
        slab_cache_release(cache, &ref);
        if (known) return SLAB_OK;
        SLAB_TRY(slab_cache_wait(cache, &claim_key, err));
    }
    /* An object of its own, since the one at hand may be pinned to what is in doubt. */
    slab_object *object = NULL;
    answer->checked = slab_clock();
    slab_status rc = slab_object_open(&part_read->request->io, slab_object_url(opened->object),
                                      NULL, &object, err);
    if (rc == SLAB_OK) rc = slab_object_stat(object, &answer->version, err);
    if (rc == SLAB_OK) slab_cache_remember(cache, opened->name, answer);
    slab_object_close(object);
    slab_cache_release(cache, &ref);
    return rc;
}

slab_status slab_revalidator_refresh(slab_revalidator *revalidator, slab_cache_key *unit,
                                     slab_error *err)
{
    slab_open_object *opened = revalidator->opened;
    if (!revalidator->stale) return slab_cache_wait(opened->part_read->op->engine.cache, unit, err);
    revalidator->stale = false;
    if (atomic_load(&opened->current)) return SLAB_OK;
    slab_cache_stamp answer;
    SLAB_TRY(ask_version(opened, &answer, err));
    if (!slab_object_pin(opened->object, &answer.version))
        return slab_fail(err, SLAB_ERR_CHANGED, "%s has changed since it was opened",
                         slab_object_url(opened->object));
    atomic_store(&opened->current, true);
    return SLAB_OK;
}

slab_status slab_revalidator_fetched(slab_revalidator *revalidator, slab_error *err)
{
    slab_open_object *opened = revalidator->opened;
    if (!opened->remote) return slab_object_unchanged(opened->object, err);
    SLAB_TRY(slab_zarr_check_fetched(opened->part_read, opened->object, err));
    revalidator->known = slab_object_pinned(opened->object, &revalidator->stamp.version);
    if (!revalidator->known) return SLAB_OK;
    atomic_store(&opened->current, true);
    slab_cache_remember(opened->part_read->op->engine.cache, opened->name, &revalidator->stamp);
    return SLAB_OK;
}

uint8_t *slab_revalidator_storage(const slab_revalidator *revalidator, slab_cache_ref *ref,
                                  size_t size)
{
    if (ref->outcome != SLAB_CACHE_CLAIMED || !revalidator->known) return NULL;
    return slab_cache_fill(revalidator->opened->part_read->op->engine.cache, ref, size);
}

void slab_revalidator_publish(const slab_revalidator *revalidator, slab_cache_ref *ref,
                              slab_decoded *view, size_t size, uint8_t *spare)
{
    if (ref->outcome != SLAB_CACHE_CLAIMED || !revalidator->known) return;
    slab_cache *cache = revalidator->opened->part_read->op->engine.cache;
    uint8_t *storage = slab_revalidator_storage(revalidator, ref, size);
    if (!storage && view->shuffle > 1) storage = spare;
    if (storage && storage != view->data) {
        slab_decoded_copy(*view, 0, size, storage, false);
        *view = (slab_decoded){storage, size, 0};
    }
    slab_cache_publish(cache, ref, view->data, size, &revalidator->stamp);
}
