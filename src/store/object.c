#include "store/object.h"

#include "base/checked.h"
#include "base/log.h"
#include "base/mem.h"
#include "store/archive/archive.h"
#include "store/schemes.h"

#include <stdio.h>
#include <sys/stat.h>

#include <inttypes.h>

slab_status slab_object_fail_changed(const slab_object *object, slab_error *err)
{
    return slab_fail(err, SLAB_ERR_CHANGED, "%s has changed since it was opened or indexed",
                     object->url);
}

slab_status slab_object_fail_truncated(const char *url, uint64_t size, uint64_t needed,
                                       slab_error *err)
{
    return slab_fail(err, SLAB_ERR_FORMAT,
                     "%s is truncated: it has %" PRIu64 " bytes where %" PRIu64 " are needed", url,
                     size, needed);
}

slab_status slab_object_fail_too_long(const char *url, uint64_t limit, slab_error *err)
{
    return slab_fail(err, SLAB_ERR_FORMAT, "%s is longer than the limit of %" PRIu64 " bytes", url,
                     limit);
}

static slab_object *object_new(const slab_store_ops *ops, const char *url)
{
    size_t size = strlen(url) + 1;
    slab_object *object = slab_malloc(sizeof *object + size);
    if (!object) return NULL;
    *object = (slab_object){.ops = ops,
                            .references = 1,
                            .pin_lock = PTHREAD_MUTEX_INITIALIZER,
                            .file.fd = -1,
                            .remote.age = -1};
    memcpy(object->url, url, size);
    object->identity = slab_hash_of(url, size - 1);
    return object;
}

static bool expect(slab_object *object, const slab_version *expected)
{
    slab_version plain = slab_version_with_summary(expected, (slab_summary){0});
    if (strcmp(plain.tag, SLAB_ANY_TAG) != 0) return slab_object_pin(object, &plain);
    if (!object->pinned) object->version.size = expected->size;
    object->size_is_given = true;
    return object->version.size == expected->size;
}

slab_status slab_object_open(const slab_io *io, const char *url, const slab_version *expected,
                             slab_object **out, slab_error *err)
{
    *out = NULL;
    const slab_scheme *scheme;
    SLAB_TRY(slab_scheme_require(url, &scheme, err));
    slab_object *object = object_new(scheme->ops, url);
    if (!object) return slab_fail_memory(err);
    object->io = *io;
    object->remote.indexed = expected != NULL;
    slab_status rc = slab_archive_in_url(url) ? slab_archive_open(object, err) : SLAB_OK;
    if (rc == SLAB_OK && object->ops->open) rc = object->ops->open(object, err);
    if (rc == SLAB_OK && expected && !expect(object, expected))
        rc = slab_object_fail_changed(object, err);
    slab_log_outcome("open", url, rc, err);
    if (rc != SLAB_OK) {
        slab_object_close(object);
        return rc;
    }
    *out = object;
    return SLAB_OK;
}

void slab_object_count_ranges(const slab_object *object, const slab_range *ranges, size_t count)
{
    uint64_t bytes = 0;
    for (const slab_range *range = ranges; range < ranges + count; range++) {
        slab_log(SLAB_LOG_TRACE, "read %s: %zu bytes at %" PRIu64, object->url, range->size,
                 range->offset);
        bytes += range->size;
    }
    slab_count(object->io.stores->counters, SLAB_COUNT_REQUESTS, count);
    slab_count(object->io.stores->counters, SLAB_COUNT_BYTES_FETCHED, bytes);
}

slab_status slab_object_read_memory(slab_object *object, const slab_range *ranges, size_t count,
                                    slab_error *err)
{
    (void)err;
    for (const slab_range *range = ranges; range < ranges + count; range++) {
        if (range->size) memcpy(range->out, object->memory + range->offset, range->size);
    }
    return SLAB_OK;
}

slab_status slab_object_from_memory(const char *url, const void *data, size_t size,
                                    slab_object **out, slab_error *err)
{
    static const slab_store_ops memory_ops = {.read = slab_object_read_memory};
    if (!(*out = object_new(&memory_ops, url))) return slab_fail_memory(err);
    (*out)->memory = data;
    (*out)->version.size = size;
    (*out)->pinned = true;
    return SLAB_OK;
}

slab_object *slab_object_retain(slab_object *object)
{
    atomic_fetch_add(&object->references, 1);
    return object;
}

void slab_object_close(slab_object *object)
{
    if (!object || atomic_fetch_sub(&object->references, 1) > 1) return;
    if (object->ops->close) object->ops->close(object);
    slab_free(object);
}

const char *slab_object_url(const slab_object *object)
{
    return object->url;
}

slab_hash slab_object_identity(const slab_object *object)
{
    return object->identity;
}

double slab_object_age(slab_object *object)
{
    return object->remote.age;
}

bool slab_object_pinned(slab_object *object, slab_version *out)
{
    if (!object->pinned) return false;
    if (out) *out = object->version;
    return true;
}

bool slab_object_pin(slab_object *object, const slab_version *version)
{
    if (!object->pinned) {
        pthread_mutex_lock(&object->pin_lock);
        if (!object->pinned && (!object->size_is_given || version->size == object->version.size)) {
            object->version = *version;
            object->pinned = true;
        }
        pthread_mutex_unlock(&object->pin_lock);
    }
    return object->pinned && slab_version_matches(version, &object->version);
}

static slab_status probe(slab_object *object, bool tail, size_t capacity, void *out,
                         slab_error *err)
{
    slab_status rc = object->ops->probe(object, tail, capacity, out, err);
    return slab_log_outcome("probe", object->url, rc, err);
}

slab_status slab_object_stat(slab_object *object, slab_version *out, slab_error *err)
{
    if (!object->pinned) SLAB_TRY(probe(object, false, 0, NULL, err));
    *out = object->version;
    return SLAB_OK;
}

bool slab_object_cache_version(slab_object *object, slab_version *out)
{
    if (!object->pinned || slab_version_has_nonce(&object->version)) return false;
    *out = object->version;
    if (object->file.fd < 0) return out->tag[0] != '\0';
    *out = (slab_version){.size = object->version.size};
    slab_hash_hex(object->file.state, out->tag);
    return true;
}

slab_status slab_object_unchanged(slab_object *object, slab_error *err)
{
    return object->ops->unchanged ? object->ops->unchanged(object, err) : SLAB_OK;
}

uint64_t slab_object_etag_hash(const char *etag)
{
    if (strncmp(etag, "W/", 2) == 0) etag += 2;
    etag += *etag == '"';
    return slab_hash_of(etag, strcspn(etag, "\"")).low;
}

slab_status slab_object_check_origin(slab_object *object, const char *etag, int64_t modified,
                                     slab_error *err)
{
    if (!*etag && !modified) return SLAB_OK;
    slab_version version;
    SLAB_TRY(slab_object_stat(object, &version, err));
    uint64_t own_etag = object->remote.etag;
    int64_t own_time = object->remote.modified;
    struct stat about;
    if (object->file.fd >= 0 && fstat(object->file.fd, &about) == 0) {
        char text[64]; /* as Rust's object_store makes one up */
        own_time = about.st_mtim.tv_sec;
        snprintf(text, sizeof text, "%lx-%lx-%lx", about.st_ino,
                 (uint64_t)own_time * 1000000 + (uint64_t)about.st_mtim.tv_nsec / 1000,
                 version.size);
        own_etag = slab_object_etag_hash(text);
    }
    if ((!*etag || own_etag == slab_object_etag_hash(etag)) &&
        (!modified || (own_time > 0 && own_time <= modified)))
        return SLAB_OK;
    if (modified && own_time <= 0)
        return slab_fail(
            err, SLAB_ERR_CHANGED,
            "%s may have changed since the reference to it was made: its server tells no time",
            object->url);
    return slab_fail(err, SLAB_ERR_CHANGED, "%s has changed since the reference to it was made",
                     object->url);
}
slab_status slab_object_read_ranges(slab_object *object, const slab_range *ranges, size_t count,
                                    slab_error *err)
{
    for (size_t i = 0; i < count; i++) {
        int64_t end;
        if (!slab_add(ranges[i].offset, ranges[i].size, &end))
            return slab_fail(err, SLAB_ERR_FORMAT, "%s is truncated: it has no byte %" PRIu64,
                             object->url, ranges[i].offset);
        if (ranges[i].size && object->pinned && (uint64_t)end > object->version.size)
            return slab_object_fail_truncated(object->url, object->version.size, (uint64_t)end,
                                              err);
    }
    slab_status rc = count ? object->ops->read(object, ranges, count, err) : SLAB_OK;
    return rc == SLAB_OK ? rc : slab_log_outcome("read", object->url, rc, err);
}

slab_status slab_object_read(slab_object *object, uint64_t offset, size_t size, void *out,
                             slab_error *err)
{
    return slab_object_read_ranges(object, &(slab_range){offset, size, out}, 1, err);
}

static slab_status read_end(slab_object *object, bool tail, size_t capacity, void *out, size_t *got,
                            slab_error *err)
{
    *got = 0;
    bool known = object->pinned;
    if (!known) SLAB_TRY(probe(object, tail, capacity, out, err));
    size_t size = SLAB_MIN(capacity, object->version.size);
    if (known)
        SLAB_TRY(slab_object_read(object, tail ? object->version.size - size : 0, size, out, err));
    *got = size;
    return SLAB_OK;
}

slab_status slab_object_read_head(slab_object *object, size_t capacity, void *out, size_t *got,
                                  slab_error *err)
{
    return read_end(object, false, capacity, out, got, err);
}

slab_status slab_object_read_tail(slab_object *object, size_t capacity, void *out, size_t *got,
                                  slab_error *err)
{
    return read_end(object, true, capacity, out, got, err);
}

static slab_status get_whole(slab_object *object, uint64_t limit, slab_buf *out, slab_error *err)
{
    if (!object->pinned && object->ops->get)
        return slab_log_outcome("get", object->url, object->ops->get(object, limit, out, err), err);
    if (!object->pinned) SLAB_TRY(probe(object, false, 0, NULL, err));
    if (object->version.size > limit) return slab_object_fail_too_long(object->url, limit, err);
    void *room = slab_buf_extend(out, object->version.size);
    SLAB_TRY(slab_buf_status(out, err));
    SLAB_TRY(slab_object_read(object, 0, object->version.size, room, err));
    return slab_object_unchanged(object, err);
}

slab_status slab_store_get(const slab_io *io, const char *url, uint64_t limit, slab_buf *out,
                           slab_version *version, slab_error *err)
{
    slab_object *object;
    SLAB_TRY(slab_object_open(io, url, NULL, &object, err));
    size_t before = out->size;
    slab_status rc = get_whole(object, limit, out, err);
    if (rc != SLAB_OK) slab_buf_truncate(out, before);
    if (rc == SLAB_OK && version) *version = object->version;
    slab_object_close(object);
    return rc;
}
