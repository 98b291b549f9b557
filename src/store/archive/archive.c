#include "store/archive/archive.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/pool.h"
#include "store/archive/archive_cache.h"
#include "store/archive/expand.h"
#include "store/listing.h"
#include "store/object.h"
#include "store/url.h"

#include <string.h>
#include <strings.h>

/* A member up to this size is expanded into memory while it is open; a larger one into a file. */
#define SMALL_MEMBER SLAB_MIB

typedef struct open_member {
    slab_object *file;
    slab_kept_archive *archive;
    slab_zip_member *member; /* NULL for gzip */
    pthread_mutex_t lock;
    slab_expansion work;
    slab_kept_archive *expanded;
    bool ready; /* for reads of any range */
} open_member;

/* The length of the url of the archive that `url` would be a member of, or 0. */
static size_t archive_size(const char *url)
{
    const char *path = slab_url_path(url), *zip = strcasestr(path, ".zip/");
    if (zip) return (size_t)(zip + 4 - url);
    const char *slash = strrchr(path, '/');
    size_t size = slash ? strlen(slash) : 0; /* of "/a.nc", which must follow "/a.nc.gz" */
    bool gzip = size > 1 && (size_t)(slash - path) >= size + 3 &&
                strncasecmp(slash - 3, ".gz", 3) == 0 && memcmp(slash - 3 - size, slash, size) == 0;
    return gzip ? (size_t)(slash - url) : 0;
}

static bool ends_with(const char *url, const char *end)
{
    const char *path = slab_url_path(url);
    return strlen(path) > strlen(end) && strcasecmp(strchr(path, 0) - strlen(end), end) == 0;
}

bool slab_archive_in_url(const char *url)
{
    return archive_size(url) > 0;
}

bool slab_url_is_zip(const char *url)
{
    return ends_with(url, ".zip") && !archive_size(url);
}

char *slab_url_of_content(const char *url)
{
    const char *name = strrchr(url, '/');
    if (!ends_with(url, ".gz") || archive_size(url) || strlen(name) == 4) return slab_strdup(url);
    return slab_sprintf("%s%.*s", url, (int)strlen(name) - 3, name);
}

static slab_status new_spill(slab_kept_archive *kept, const char *url, uint64_t size,
                             slab_error *err)
{
    if ((kept->spill = slab_spill_new(size))) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_STORE, "there is no room in $TMPDIR to expand %s", url);
}

static slab_status load_archive(slab_kept_archive *kept, void *arg, slab_error *err)
{
    slab_object *file = arg;
    uint8_t magic[2] = {0};
    size_t got;
    slab_status rc = slab_object_read_head(file, sizeof magic, magic, &got, err);
    kept->absent = rc == SLAB_ERR_NOT_FOUND;
    if (rc != SLAB_OK) return kept->absent ? SLAB_OK : rc;
    kept->version = file->version;
    /* Some buckets keep an empty object for each folder, and servers show a page. */
    kept->absent = !slab_url_is_local(file->url) && (!got || *magic == '<');
    if (kept->absent) return SLAB_OK;
    if (ends_with(file->url, ".zip")) return slab_zip_read(file, &kept->zip, err);
    kept->size = kept->version.size;
    kept->plain = memcmp(magic, "\x1f\x8b", 2) != 0; /* a browser may have expanded it */
    if (kept->plain) return SLAB_OK;
    SLAB_TRY(new_spill(kept, file->url, kept->size, err));
    slab_expansion work = {file, 0, kept->size, SLAB_EXPAND_GZIP, .spill = kept->spill};
    SLAB_TRY(slab_expand(file->url, &work, err));
    kept->size = work.size;
    return SLAB_OK;
}

/* A local file's version is known for free, so it is part of the key. */
static slab_hash key_of(slab_object *file)
{
    if (!file->pinned) return file->identity;
    slab_hash key = slab_hash_more(file->identity, &file->version.size, sizeof file->version.size);
    return slab_url_identity_add(key, file->version.tag);
}

/* Leaves `self->archive` NULL if there is none. */
static slab_status open_archive(const slab_io *io, const char *url, size_t size, open_member *self,
                                slab_error *err)
{
    char *own = slab_sprintf("%.*s", (int)size, url);
    slab_status rc =
        own ? slab_object_open(io, own, NULL, &self->file, err) : slab_fail_memory(err);
    slab_free(own);
    if (rc != SLAB_OK) return rc == SLAB_ERR_NOT_FOUND ? SLAB_OK : rc;
    slab_kept_archive *kept;
    SLAB_TRY(slab_kept_get(io->stores, key_of(self->file), load_archive, self->file, &kept, err));
    if (kept->absent) {
        slab_kept_release(kept);
        return SLAB_OK;
    }
    self->archive = kept;
    return slab_object_pin(self->file, &kept->version) ? SLAB_OK
                                                       : slab_object_fail_changed(self->file, err);
}

static void close_archive(open_member *self)
{
    slab_object_close(self->file);
    slab_kept_release(self->archive);
    slab_kept_release(self->expanded);
    slab_free(self->work.memory);
}

void slab_store_invalidate(const slab_io *io, const char *url)
{
    size_t size = slab_url_is_zip(url) ? strlen(url) : archive_size(url);
    char *own = size && !slab_url_is_local(url) ? slab_sprintf("%.*s", (int)size, url) : NULL;
    slab_object *file = NULL;
    if (own && slab_object_open(io, own, NULL, &file, NULL) == SLAB_OK)
        slab_kept_forget(io->stores, key_of(file));
    slab_object_close(file);
    slab_free(own);
}

static slab_status expand_to_file(slab_kept_archive *kept, void *arg, slab_error *err)
{
    const slab_object *object = arg;
    slab_expansion work = ((open_member *)object->state)->work;
    SLAB_TRY(new_spill(kept, object->url, work.size, err));
    work.spill = kept->spill;
    return slab_expand(object->url, &work, err);
}

/* Passes over a member of a zip file, unless an earlier pass serves. `whole`, unless NULL, wants
 * all of it. */
static slab_status prepare(slab_object *object, void *whole, slab_error *err)
{
    open_member *self = object->state;
    slab_expansion *work = &self->work;
    if (!work->offset) SLAB_TRY(slab_zip_locate(self->file, self->member, &work->offset, err));
    bool stored = work->method == SLAB_EXPAND_STORED;
    if (whole) {
        slab_expansion direct = *work;
        direct.memory = whole;
        return slab_expand(object->url, &direct, err);
    }
    if (stored && self->member->checked) return SLAB_OK;
    if (!stored && work->size > SMALL_MEMBER) {
        slab_hash key = slab_url_identity_add(key_of(self->file), self->member->name);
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
    const slab_spill *spill = (self->expanded ? self->expanded : self->archive)->spill;
    for (const slab_range *r = ranges; rc == SLAB_OK && !whole && r < ranges + count; r++) {
        if (spill)
            rc = slab_spill_read(spill, r->offset, r->out, r->size, err);
        else if (!self->work.memory)
            rc = slab_object_read(self->file, self->work.offset + r->offset, r->size, r->out, err);
        else if (r->size)
            memcpy(r->out, self->work.memory + r->offset, r->size);
    }
    return rc;
}

static slab_status member_unchanged(slab_object *object, slab_error *err)
{
    return slab_object_unchanged(((open_member *)object->state)->file, err);
}

static void close_member(slab_object *object)
{
    close_archive(object->state);
    slab_free(object->state);
}

static slab_status find_member(open_member *self, const char *url, const char *name,
                               slab_error *err)
{
    const slab_zip *zip = &self->archive->zip;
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
        self->file,          0,
        member->stored_size, member->method ? SLAB_EXPAND_DEFLATED : SLAB_EXPAND_STORED,
        member->crc,         .size = member->size};
    return slab_expand_check_limit(url, member->stored_size, member->size, err);
}

slab_status slab_archive_open(slab_object *object, slab_error *err)
{
    static const slab_store_ops ops = {
        .close = close_member, .read = read_member, .unchanged = member_unchanged};
    size_t size = archive_size(object->url);
    open_member found = {.lock = PTHREAD_MUTEX_INITIALIZER};
    slab_status rc = open_archive(&object->io, object->url, size, &found, err);
    if (rc == SLAB_OK && found.archive && found.archive->zip.top)
        rc = find_member(&found, object->url, object->url + size + 1, err);
    found.ready = !found.member;
    if (rc == SLAB_OK && found.archive && !(object->state = slab_memdup(&found, sizeof found)))
        rc = slab_fail_memory(err);
    if (rc != SLAB_OK || !found.archive) {
        close_archive(&found);
        return rc;
    }
    slab_version version = found.file->version;
    version.size = found.member ? found.member->size : found.archive->size;
    object->ops = &ops;
    object->identity = slab_url_identity_add(found.file->identity, object->url + size);
    slab_object_pin(object, &version);
    return SLAB_OK;
}

static slab_status list_members(const slab_zip *zip, const char *folder, bool recursive,
                                slab_listing *out, slab_error *err)
{
    const char *top = *folder && !zip->top_recurs && slab_zip_seek(zip, "", folder) ? "" : zip->top;
    const slab_zip_member *first = slab_zip_seek(zip, top, folder);
    size_t skip = strlen(top) + strlen(folder);
    slab_buf name = {0};
    slab_status rc = SLAB_OK;
    for (const slab_zip_member *m = first;
         m && m < zip->members + zip->count && !strncmp(m->name, first->name, skip); m++) {
        const char *rest = m->name + skip;
        size_t size = recursive ? strlen(rest) : strcspn(rest, "/");
        if (name.data && name.size == size && memcmp(name.data, rest, size) == 0) continue;
        slab_buf_truncate(&name, 0);
        slab_buf_add(&name, rest, size);
        rc = slab_buf_status(&name, err);
        if (rc == SLAB_OK && size) rc = slab_listing_add(out, NULL, name.data, rest[size], err);
        if (rc != SLAB_OK) break;
    }
    slab_buf_release(&name);
    return rc;
}

slab_status slab_archive_list(const slab_io *io, const char *url, bool recursive, slab_listing *out,
                              bool *listed, slab_error *err)
{
    *listed = false;
    if (!slab_url_is_zip(url) && !strcasestr(slab_url_path(url), ".zip/")) return SLAB_OK;
    char *folder = slab_sprintf("%s/", url);
    if (!folder) return slab_fail_memory(err);
    size_t size = archive_size(folder);
    open_member found = {0};
    slab_status rc = open_archive(io, folder, size, &found, err);
    *listed = found.archive != NULL;
    if (rc == SLAB_OK && found.archive)
        rc = list_members(&found.archive->zip, folder + size + 1, recursive, out, err);
    close_archive(&found);
    slab_free(folder);
    return rc;
}
