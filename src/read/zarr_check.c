#include "read/zarr_check.h"

#include "read/error_context.h"

#include "base/checked.h"
#include "base/system.h"
#include "manifest/chunk_key.h"

#include <float.h>

/* How long an answer is good for chunks whose age the server does not give. */
#define UNKNOWN_AGE_SECONDS 10.0

/* The last answer is kept in the cache as a stamp, whose version is this if it was "changed". */
static const slab_version changed = {.size = UINT64_MAX};

static bool applies(const slab_part_read *part_read)
{
    const slab_map *map = &part_read->part->map;
    return map->kind == SLAB_MAP_KEYS && map->metadata_key && map->metadata_hash &&
           part_read->op->purpose != SLAB_READ_EXPLAIN;
}

static slab_hash answer_key(const slab_part_read *part_read)
{
    const slab_part *part = part_read->part;
    uint64_t facts[] = {part->map.metadata_hash, part->map.labels_hash};
    slab_hash key = slab_hash_of(part->source->url, strlen(part->source->url));
    key = slab_hash_more(key, part->map.path, strlen(part->map.path));
    key = slab_hash_more(key, part->extent, (size_t)part->layout->rank * sizeof *part->extent);
    key = slab_hash_more(key, &part_read->request->manifest->opened_at, sizeof(double));
    return slab_hash_more(key, facts, sizeof facts);
}

/* Some servers refuse whatever they lack. */
static slab_status unless_absent(slab_status rc)
{
    return rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_DENIED ? SLAB_OK : rc;
}

/* ---- On a disk ---- */

/* Adds a document's version to `*versions`. Clears `*certain` if a rewrite might keep it. */
static slab_status add_version(const slab_part_read *part_read, const char *name,
                               slab_hash *versions, bool *certain, slab_error *err)
{
    slab_buf url = {0};
    slab_object *object = NULL;
    slab_version version = {0};
    slab_chunk_key_prefix(part_read->part, &url);
    slab_buf_text(&url, name);
    slab_status rc = slab_buf_status(&url, err);
    if (rc == SLAB_OK) rc = slab_object_open(&part_read->request->io, url.data, NULL, &object, err);
    if (rc == SLAB_OK) *certain &= slab_object_cache_version(object, &version);
    *versions = slab_hash_more(*versions, version.tag, strlen(version.tag));
    *versions = slab_hash_more(*versions, &version.size, sizeof version.size);
    slab_object_close(object);
    slab_buf_release(&url);
    return unless_absent(rc);
}

/* Through stores of its own, so that a read's counters tell of its data, as slab_explain does. */
static slab_status compare_on_disk(const slab_part_read *part_read, slab_error *err)
{
    slab_io io = part_read->request->io;
    slab_stores *uncounted = NULL;
    if (slab_url_is_path(part_read->part->source->url)) {
        SLAB_TRY(slab_stores_new(&(slab_stores_options){0}, &uncounted, err));
        io.stores = uncounted;
    }
    slab_status rc = part_read->op->engine.loaders->unchanged(&io, NULL, part_read->part, err);
    slab_stores_free(uncounted);
    return unless_absent(rc);
}

static slab_status check_disk(const slab_part_read *part_read, slab_error *err)
{
    const char *name = part_read->part->map.metadata_key;
    slab_cache *cache = part_read->op->engine.cache;
    slab_cache_stamp now = {.checked = slab_clock()}, last;
    slab_hash versions = {0}, key = answer_key(part_read);
    bool certain = true;
    SLAB_TRY(add_version(part_read, name, &versions, &certain, err));
    if (strcmp(name, ".zarray") == 0)
        SLAB_TRY(add_version(part_read, ".zattrs", &versions, &certain, err));
    slab_hash_hex(versions, now.version.tag);
    if (certain && slab_cache_recall(cache, key, &last) &&
        slab_version_equal(&last.version, &now.version))
        return SLAB_OK;
    SLAB_TRY(compare_on_disk(part_read, err));
    if (certain) slab_cache_remember(cache, key, &now);
    return SLAB_OK;
}

/* ---- On a server ---- */

static slab_status ask_server(slab_part_read *part_read, slab_error *err)
{
    const slab_engine *engine = &part_read->op->engine;
    slab_cache_stamp answer = {.checked = slab_clock()};
    part_read->metadata_asked = true;
    slab_status rc =
        engine->loaders->unchanged(&part_read->request->io, engine->pool, part_read->part, err);
    if (rc == SLAB_ERR_CHANGED)
        answer.version = changed;
    else if (unless_absent(rc) == SLAB_OK)
        part_read->metadata_checked = answer.checked;
    else
        return rc;
    slab_cache_remember(engine->cache, answer_key(part_read), &answer);
    return rc;
}

slab_status slab_zarr_check_exists(slab_part_read *part_read, slab_error *err)
{
    slab_cache *cache = part_read->op->engine.cache;
    slab_cache_key unit = {.key = answer_key(part_read), .class = SLAB_CACHE_INDEX};
    slab_cache_ref ref;
    slab_cache_claim(cache, &unit, NULL, &ref); /* so that others wait for this answer */
    slab_status rc = ask_server(part_read, err);
    slab_cache_release(cache, &ref);
    return rc;
}

static bool passed_since(const slab_part_read *part_read, slab_hash key, double since)
{
    slab_cache_stamp last;
    return part_read->metadata_checked >= since ||
           (slab_cache_recall(part_read->op->engine.cache, key, &last) && last.checked >= since &&
            last.version.size != changed.size);
}

/* Tasks that need an answer at the same time wait for the first of them. */
static slab_status check_since(slab_part_read *part_read, double since, slab_error *err)
{
    slab_cache *cache = part_read->op->engine.cache;
    slab_cache_key unit = {.key = answer_key(part_read), .class = SLAB_CACHE_INDEX};
    while (!passed_since(part_read, unit.key, since)) {
        slab_cache_ref ref;
        slab_cache_claim(cache, &unit, NULL, &ref);
        if (ref.outcome == SLAB_CACHE_BUSY) {
            SLAB_TRY(slab_cache_wait(cache, &unit, err));
            continue;
        }
        slab_status rc =
            passed_since(part_read, unit.key, since) ? SLAB_OK : ask_server(part_read, err);
        slab_cache_release(cache, &ref);
        return unless_absent(rc);
    }
    return SLAB_OK;
}

static slab_status check_first(void *arg, size_t index, slab_error *err)
{
    (void)index;
    return slab_read_add_context(arg, NULL, NULL, check_since(arg, DBL_MIN, err), err);
}

slab_status slab_zarr_check_fetching(slab_part_read *part_read, slab_error *err)
{
    if (!applies(part_read) || atomic_exchange(&part_read->fetching, true) ||
        passed_since(part_read, answer_key(part_read), DBL_MIN))
        return SLAB_OK;
    return slab_spawn(1, check_first, part_read, NULL, err);
}
slab_status slab_zarr_check_fetched(slab_part_read *part_read, slab_object *chunk, slab_error *err)
{
    if (!applies(part_read)) return SLAB_OK;
    /* An age is the difference of two whole seconds, so it may be one too many. */
    double age = slab_object_age(chunk);
    double since = slab_clock() - (age < 0 ? UNKNOWN_AGE_SECONDS : SLAB_MAX(age - 1, 0));
    return check_since(part_read, SLAB_MAX(since, DBL_MIN), err);
}

slab_status slab_zarr_check_now(slab_part_read *part_read, slab_error *err)
{
    if (!applies(part_read)) return SLAB_OK;
    return slab_url_is_slow(part_read->part->source->url)
               ? check_since(part_read, slab_clock(), err)
               : check_disk(part_read, err);
}

slab_status slab_zarr_check_begin(slab_part_read *part_read, slab_error *err)
{
    if (!applies(part_read)) return SLAB_OK;
    if (!slab_url_is_slow(part_read->part->source->url)) {
        slab_read_confirm_later(part_read);
        return SLAB_OK;
    }
    /* Once an array is known to have changed, not even cached chunks are given out. */
    slab_cache_stamp last;
    bool failed = slab_cache_recall(part_read->op->engine.cache, answer_key(part_read), &last) &&
                  last.version.size == changed.size;
    return failed ? slab_zarr_check_now(part_read, err) : SLAB_OK;
}
