#include "format/zarr/unchanged.h"

#include "base/mem.h"
#include "base/parallel.h"
#include "format/zarr/array.h"

enum { ARRAY, ATTRS };

typedef struct documents {
    const slab_io *io;
    char *urls[2];
    slab_buf texts[2];
    slab_status outcomes[2];
} documents;

static slab_status fetch(void *arg, size_t index, slab_error *err)
{
    documents *self = arg;
    slab_status rc = self->outcomes[index] = slab_store_get(
        self->io, self->urls[index], SLAB_MAX_METADATA, &self->texts[index], NULL, err);
    /* Some servers refuse whatever they lack. */
    return index == ATTRS && (rc == SLAB_ERR_NOT_FOUND || rc == SLAB_ERR_DENIED) ? SLAB_OK : rc;
}

static bool is_like(const slab_part *now, const slab_part *then)
{
    if (now->map.metadata_hash != then->map.metadata_hash ||
        now->layout->rank != then->layout->rank)
        return false;
    for (int axis = 0; axis < then->layout->rank; axis++) {
        int64_t growth = now->extent[axis] - then->extent[axis];
        if (growth < 0 || (growth && then->map.labels_hash)) return false;
    }
    return true;
}

static slab_status compare(const slab_zarr_node *node, bool by_netcdf, const slab_part *part,
                           bool *same, slab_error *err)
{
    slab_manifest *scratch;
    SLAB_TRY(slab_manifest_new("", "", &scratch, err));
    slab_status rc = slab_zarr_add_array(node, by_netcdf, part->source, scratch, err);
    *same = rc == SLAB_OK && is_like(scratch->vars->parts, part);
    slab_manifest_release(scratch);
    return rc == SLAB_ERR_MEMORY ? rc : SLAB_OK;
}

static slab_status check(documents *self, slab_pool *pool, const slab_part *part, slab_error *err)
{
    const char *key = part->map.metadata_key;
    slab_zarr_doc doc = slab_zarr_doc_of(key, strlen(key));
    if (doc != SLAB_ZARR_JSON) doc = SLAB_ZARR_ARRAY;
    bool local = slab_url_is_local(part->source->url);
    uint64_t hash = part->map.metadata_hash;
    bool with_attrs = hash && (local || hash & SLAB_ZARR_HAD_ATTRS || part->map.labels_hash);
    size_t count = doc == SLAB_ZARR_ARRAY && with_attrs ? 2 : 1;
    if (local || count == 1) pool = NULL;
    SLAB_TRY(slab_parallel_bounded(pool, count, count, fetch, self, err));
    if (!hash || self->outcomes[ATTRS] == SLAB_ERR_DENIED) return SLAB_OK;

    slab_zarr_node node = {.path = part->map.path};
    for (size_t i = 0; i < count; i++) {
        slab_json_token *token = &node.docs[i == ARRAY ? doc : SLAB_ZARR_ATTRS];
        /* Others answer for it with a page. */
        if (self->outcomes[i] == SLAB_OK &&
            slab_json_token_parse(self->texts[i].data, self->texts[i].size, token, NULL) != SLAB_OK)
            return SLAB_OK;
    }
    bool same;
    SLAB_TRY(compare(&node, false, part, &same, err));
    if (!same) SLAB_TRY(compare(&node, true, part, &same, err)); /* which only the root tells */
    if (same) return SLAB_OK;
    return slab_fail(
        err, SLAB_ERR_CHANGED,
        "%s has changed%s since the store was opened, indexed or consolidated; open it "
        "again, with consolidated=False if need be",
        self->urls[ARRAY], count == 2 ? ", or its .zattrs has," : "");
}

slab_status slab_zarr_unchanged(const slab_io *io, slab_pool *pool, const slab_part *part,
                                slab_error *err)
{
    const slab_map *map = &part->map;
    if (!map->metadata_key) return SLAB_OK;
    documents self = {.io = io};
    const char *names[] = {map->metadata_key, slab_zarr_doc_names[SLAB_ZARR_ATTRS]};
    for (int i = ARRAY; i <= ATTRS; i++)
        self.urls[i] = slab_sprintf("%s/%s%s%s", part->source->url, map->path,
                                    *map->path ? "/" : "", names[i]);
    slab_status rc = self.urls[ARRAY] && self.urls[ATTRS] ? check(&self, pool, part, err)
                                                          : slab_fail_memory(err);
    for (int i = ARRAY; i <= ATTRS; i++) {
        slab_free(self.urls[i]);
        slab_buf_release(&self.texts[i]);
    }
    return rc;
}
