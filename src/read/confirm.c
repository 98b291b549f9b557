#include "read/confirm.h"

#include <sys/stat.h>

typedef struct question {
    const slab_engine *engine;
    slab_io io;
    const slab_source *source;
    const slab_part *part;
    slab_status (*ask)(const struct question *self, slab_version *answer, slab_error *err);
} question;

/* Asks once for each key, however many tasks come to it together. */
static slab_status answer_of(const question *self, slab_hash key, slab_version *answer,
                             slab_error *err)
{
    slab_cache *cache = self->engine->cache;
    slab_cache_key entry = {.key = key, .class = SLAB_CACHE_INDEX};
    slab_cache_ref ref = {0};
    for (;;) {
        slab_cache_claim(cache, &entry, NULL, &ref);
        if (ref.outcome != SLAB_CACHE_BUSY) break;
        slab_cache_release(cache, &ref);
        SLAB_TRY(slab_cache_wait(cache, &entry, err));
    }
    slab_status rc = SLAB_OK;
    if (ref.outcome == SLAB_CACHE_HIT && ref.size == sizeof *answer)
        memcpy(answer, ref.data, sizeof *answer);
    else
        rc = self->ask(self, answer, err);
    if (rc == SLAB_OK && ref.outcome == SLAB_CACHE_CLAIMED) {
        uint8_t *room = slab_cache_fill(cache, &ref, sizeof *answer);
        if (room) memcpy(room, answer, sizeof *answer);
        slab_cache_publish(cache, &ref, room ? room : (uint8_t *)answer, sizeof *answer,
                           &(slab_cache_stamp){0});
    }
    slab_cache_release(cache, &ref);
    return rc;
}

/* The excerpts of one dataset, which reach a worker one by one, count as one opening. */
static slab_hash opening_key(const slab_manifest *manifest, const slab_var *var, const char *url,
                             char subject)
{
    double facts[] = {var->window ? manifest->opened_at : manifest->made_at, subject};
    return slab_hash_more(slab_hash_of(url, strlen(url)), facts, sizeof facts);
}

static slab_status ask_file(const question *self, slab_version *answer, slab_error *err)
{
    const slab_source *source = self->source;
    slab_status rc =
        self->engine->summarisers->file(self->engine, &self->io, source->url,
                                        slab_version_summary(source->version).kind, answer, err);
    if (rc != SLAB_ERR_FORMAT && rc != SLAB_ERR_UNSUPPORTED) return rc;
    *answer = (slab_version){0}; /* it did open when it was indexed */
    return SLAB_OK;
}

slab_status slab_confirm_file(const slab_engine *engine, const slab_manifest *manifest,
                              const slab_var *var, const slab_source *source, slab_version *out,
                              slab_error *err)
{
    const char *url = source->url;
    slab_summary wanted = slab_version_summary(source->version);
    *out = slab_version_with_summary(source->version, (slab_summary){0});
    slab_version portable = slab_version_portable(out);
    bool exact =
        *portable.tag && strcmp(portable.tag, SLAB_ANY_TAG) != 0 && !slab_version_has_nonce(out);
    slab_hash key = opening_key(manifest, var, url, (char)wanted.kind);
    if (slab_url_is_path(url)) {
        struct stat about;
        if (stat(url, &about) != 0) return SLAB_OK; /* opening it will say why */
        slab_version now = slab_version_of_file(&about);
        /* Opening refuses a file of another size or modification time. */
        if (!slab_version_matches(&portable, &now)) return SLAB_OK;
        exact = exact && slab_version_matches(out, &now);
        key = slab_hash_more(slab_hash_of(url, strlen(url)), &wanted.hash, sizeof wanted.hash);
        key = slab_hash_more(key, now.tag, strlen(now.tag));
    }
    if (exact) return SLAB_OK;
    question self = {engine, {engine->stores, &manifest->queries}, source, NULL, ask_file};
    slab_version found;
    SLAB_TRY(answer_of(&self, key, &found, err));
    if (slab_version_summary(&found).hash != wanted.hash)
        return slab_fail(err, SLAB_ERR_CHANGED, "%s has changed since it was indexed", url);
    *out = slab_version_with_summary(&found, (slab_summary){0});
    return SLAB_OK;
}

static slab_status ask_metadata(const question *self, slab_version *answer, slab_error *err)
{
    *answer = (slab_version){0};
    slab_status rc =
        self->engine->loaders->unchanged(&self->io, self->engine->pool, self->part, err);
    /* A store may have only consolidated metadata. If it is gone, its labels will be too. */
    return rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_DENIED ? SLAB_OK : rc;
}

static slab_status ask_labels(const question *self, slab_version *answer, slab_error *err)
{
    *answer = (slab_version){0};
    return self->engine->summarisers->labels(self->engine, &self->io, self->part, &answer->size,
                                             err);
}

slab_status slab_confirm_labels(const slab_engine *engine, const slab_manifest *manifest,
                                const slab_var *var, const slab_part *part, slab_error *err)
{
    const slab_map *map = &part->map;
    if (map->kind != SLAB_MAP_KEYS || !map->labels_hash) return SLAB_OK;
    const char *url = part->source->url, *slash = strrchr(map->path, '/');
    question self = {engine, {engine->stores, &manifest->queries}, NULL, part, ask_metadata};
    slab_version answer;
    slab_hash key = opening_key(manifest, var, url, 'm');
    key = slab_hash_more(key, &map->metadata_hash, sizeof map->metadata_hash);
    SLAB_TRY(answer_of(&self, slab_hash_more(key, map->path, strlen(map->path)), &answer, err));

    self.ask = ask_labels;
    key = slab_hash_more(opening_key(manifest, var, url, 'l'), map->path,
                         slash ? (size_t)(slash - map->path) : 0);
    SLAB_TRY(answer_of(&self, key, &answer, err));
    if (answer.size == map->labels_hash) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_CHANGED,
                     "the store's coordinates or attributes have changed since it was indexed or "
                     "pickled");
}
