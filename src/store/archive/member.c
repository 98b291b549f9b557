/* A member of an archive as an object. */
#include "store/archive/archive.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/pool.h"
#include "store/archive/expand.h"
#include "store/archive/file.h"
#include "store/object.h"
#include "store/url.h"

#include <string.h>

/* A member up to this size is expanded into memory while it is open; a larger one into a file. */
#define SMALL_MEMBER SLAB_MIB

typedef struct open_member {
    slab_archive_file archive;
    slab_zip_member *member; /* NULL for gzip */
    pthread_mutex_t lock;
    slab_expansion work;
    slab_kept_archive *expanded;
    bool ready; /* for reads of any range */
} open_member;

static void release_member(open_member *self)
{
    slab_archive_file_close(&self->archive);
    slab_kept_release(self->expanded);
    slab_free(self->work.memory);
}

static slab_status expand_to_file(slab_kept_archive *kept, void *arg, slab_error *err)
{
    const slab_object *object = arg;
    slab_expansion work = ((open_member *)object->state)->work;
    SLAB_TRY(slab_archive_new_spill(kept, object->url, work.size, err));
    work.spill = kept->spill;
    return slab_expand(object->url, &work, err);
}

/* Passes over a member of a zip file, unless an earlier pass serves. `whole`, unless NULL, wants
 * all of it. */
static slab_status prepare(slab_object *object, void *whole, slab_error *err)
{
    open_member *self = object->state;
    slab_expansion *work = &self->work;
    if (!work->offset)
        SLAB_TRY(slab_zip_locate(self->archive.object, self->member, &work->offset, err));
    bool stored = work->method == SLAB_EXPAND_STORED;
    if (whole) {
        slab_expansion direct = *work;
        direct.memory = whole;
        return slab_expand(object->url, &direct, err);
    }
    if (stored && self->member->checked) return SLAB_OK;
    if (!stored && work->size > SMALL_MEMBER) {
        slab_hash key =
            slab_url_identity_add(slab_archive_key(self->archive.object), self->member->name);
        return slab_kept_get(object->io.stores, key, expand_to_file, object, &self->expanded, err);
    }
    if (work->size <= SMALL_MEMBER && !work->memory &&
        !(work->memory = slab_malloc(work->size + 1)))
        return slab_fail_memory(err);
    slab_status rc = slab_expand(object->url, work, err);
    if (rc == SLAB_OK) {
        self->member->checked = true;
    } else {
        slab_free(work->memory);
        work->memory = NULL;
    }
    return rc;
}

static slab_status read_member(slab_object *object, const slab_range *ranges, size_t count,
                               slab_error *err)
{
    open_member *self = object->state;
    slab_status rc = SLAB_OK;
    if (pthread_mutex_trylock(&self->lock) != 0) {
        slab_blocking_begin();
        pthread_mutex_lock(&self->lock);
        slab_blocking_end();
    }
    bool whole = !self->ready && count == 1 && ranges->size && ranges->size == self->work.size;
    if (!self->ready) rc = prepare(object, whole ? ranges->out : NULL, err);
    self->ready |= rc == SLAB_OK && !whole;
    pthread_mutex_unlock(&self->lock);
    const slab_spill *spill = (self->expanded ? self->expanded : self->archive.kept)->spill;
    for (const slab_range *r = ranges; rc == SLAB_OK && !whole && r < ranges + count; r++) {
        if (spill)
            rc = slab_spill_read(spill, r->offset, r->out, r->size, err);
        else if (!self->work.memory)
            rc = slab_object_read(self->archive.object, self->work.offset + r->offset, r->size,
                                  r->out, err);
        else if (r->size)
            memcpy(r->out, self->work.memory + r->offset, r->size);
    }
    return rc;
}

static slab_status member_unchanged(slab_object *object, slab_error *err)
{
    return slab_object_unchanged(((open_member *)object->state)->archive.object, err);
}

static void close_member(slab_object *object)
{
    release_member(object->state);
    slab_free(object->state);
}

static slab_status find_member(open_member *self, const char *url, const char *name,
                               slab_error *err)
{
    const slab_zip *zip = &self->archive.kept->zip;
    slab_zip_member *member = zip->top_recurs ? NULL : slab_zip_seek(zip, "", name);
    if (!member || strcmp(member->name, name) != 0) {
        member = slab_zip_seek(zip, zip->top, name);
        if (!member || strcmp(member->name + strlen(zip->top), name) != 0)
            return slab_fail(err, SLAB_ERR_NOT_FOUND, "%s: no such member", url);
    }
    if (member->method != 0 && member->method != 8)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED,
                         "%s is encrypted, or compressed by another method than deflate", url);
    self->member = member;
    self->work = (slab_expansion){
        self->archive.object, 0,
        member->stored_size,  member->method ? SLAB_EXPAND_DEFLATED : SLAB_EXPAND_STORED,
        member->crc,          .size = member->size};
    return slab_expand_check_limit(url, member->stored_size, member->size, err);
}

slab_status slab_archive_open(slab_object *object, slab_error *err)
{
    static const slab_store_ops ops = {
        .close = close_member, .read = read_member, .unchanged = member_unchanged};
    size_t size = slab_archive_url_size(object->url);
    open_member found = {.lock = PTHREAD_MUTEX_INITIALIZER};
    slab_status rc = slab_archive_file_open(&object->io, object->url, size, &found.archive, err);
    if (rc == SLAB_OK && found.archive.kept && found.archive.kept->zip.top)
        rc = find_member(&found, object->url, object->url + size + 1, err);
    found.ready = !found.member;
    if (rc == SLAB_OK && found.archive.kept && !(object->state = slab_memdup(&found, sizeof found)))
        rc = slab_fail_memory(err);
    if (rc != SLAB_OK || !found.archive.kept) {
        release_member(&found);
        return rc;
    }
    slab_version version = found.archive.object->version;
    version.size = found.member ? found.member->size : found.archive.kept->size;
    object->ops = &ops;
    object->identity = slab_url_identity_add(found.archive.object->identity, object->url + size);
    slab_object_pin(object, &version);
    return SLAB_OK;
}
