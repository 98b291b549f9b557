#include "store/archive/file.h"

#include "base/mem.h"
#include "base/words.h"
#include "store/archive/archive.h"
#include "store/archive/expand.h"
#include "store/object.h"
#include "store/url.h"

#include <string.h>

static atomic_uint doubts;

void slab_store_doubt_archives(void)
{
    doubts++;
}

slab_status slab_archive_new_spill(slab_kept_archive *kept, const char *url, uint64_t size,
                                   slab_error *err)
{
    if ((kept->spill = slab_spill_new(size))) return SLAB_OK;
    return slab_expand_fail_spill(url, err);
}

static slab_status load_archive(slab_kept_archive *kept, void *arg, slab_error *err)
{
    slab_object *file = arg;
    kept->confirmed = doubts;
    uint8_t magic[2] = {0};
    size_t got;
    slab_status rc = slab_object_read_head(file, sizeof magic, magic, &got, err);
    kept->absent = rc == SLAB_ERR_NOT_FOUND;
    if (rc != SLAB_OK) return kept->absent ? SLAB_OK : rc;
    kept->version = file->version;
    /* Some buckets keep an empty object for each folder, and servers show a page. */
    kept->absent = !slab_url_is_local(file->url) && (!got || *magic == '<');
    if (kept->absent) return SLAB_OK;
    if (slab_has_extension(slab_url_path(file->url), ".zip"))
        return slab_zip_read(file, &kept->zip, err);
    kept->size = kept->version.size;
    kept->plain = memcmp(magic, "\x1f\x8b", 2) != 0; /* a browser may have expanded it */
    if (kept->plain) return SLAB_OK;
    SLAB_TRY(slab_archive_new_spill(kept, file->url, kept->size, err));
    slab_expansion work = {file, 0, kept->size, SLAB_EXPAND_GZIP, .spill = kept->spill};
    SLAB_TRY(slab_expand(file->url, &work, err));
    kept->size = work.size;
    return SLAB_OK;
}

/* A local file's version is known for free, so it is part of the key. */
slab_hash slab_archive_key(slab_object *file)
{
    if (!file->pinned) return file->identity;
    slab_hash key = slab_hash_more(file->identity, &file->version.size, sizeof file->version.size);
    return slab_url_identity_add(key, file->version.tag);
}

static slab_status is_current(const slab_object *file, slab_kept_archive *kept, bool *current,
                              slab_error *err)
{
    unsigned asked = doubts;
    *current = kept->confirmed == asked || !slab_url_is_slow(file->url);
    if (*current) return SLAB_OK;
    slab_object *fresh = NULL;
    slab_version now;
    slab_status rc = slab_object_open(&file->io, file->url, NULL, &fresh, err);
    if (rc == SLAB_OK) rc = slab_object_stat(fresh, &now, err);
    slab_object_close(fresh);
    *current = rc == SLAB_OK && !kept->absent && slab_version_matches(&kept->version, &now);
    if (*current) kept->confirmed = asked;
    return rc == SLAB_ERR_NOT_FOUND ? SLAB_OK : rc;
}

static slab_status get_current(slab_object *file, slab_kept_archive **kept, slab_error *err)
{
    slab_hash key = slab_archive_key(file);
    bool current;
    SLAB_TRY(slab_kept_get(file->io.stores, key, load_archive, file, kept, err));
    slab_status rc = is_current(file, *kept, &current, err);
    if (rc == SLAB_OK && current) return rc;
    slab_kept_release(*kept);
    SLAB_TRY(rc);
    slab_kept_forget(file->io.stores, key);
    return slab_kept_get(file->io.stores, key, load_archive, file, kept, err);
}

slab_status slab_archive_file_open(const slab_io *io, const char *url, size_t size,
                                   slab_archive_file *self, slab_error *err)
{
    char *own = slab_sprintf("%.*s", (int)size, url);
    slab_status rc =
        own ? slab_object_open(io, own, NULL, &self->object, err) : slab_fail_memory(err);
    slab_free(own);
    if (rc != SLAB_OK) return rc == SLAB_ERR_NOT_FOUND ? SLAB_OK : rc;
    slab_kept_archive *kept;
    SLAB_TRY(get_current(self->object, &kept, err));
    if (kept->absent) {
        slab_kept_release(kept);
        return SLAB_OK;
    }
    self->kept = kept;
    return slab_object_pin(self->object, &kept->version)
               ? SLAB_OK
               : slab_object_fail_changed(self->object, err);
}

void slab_archive_file_close(slab_archive_file *self)
{
    slab_object_close(self->object);
    slab_kept_release(self->kept);
}

void slab_store_invalidate(const slab_io *io, const char *url)
{
    size_t size = slab_url_is_zip(url) ? strlen(url) : slab_archive_url_size(url);
    char *own = size && !slab_url_is_local(url) ? slab_sprintf("%.*s", (int)size, url) : NULL;
    slab_object *file = NULL;
    if (own && slab_object_open(io, own, NULL, &file, NULL) == SLAB_OK)
        slab_kept_forget(io->stores, slab_archive_key(file));
    slab_object_close(file);
    slab_free(own);
}
