/* The files that references point into. */
#include "base/mem.h"
#include "base/parallel.h"
#include "format/references/refs.h"
#include "store/url.h"

#include <sys/stat.h>

slab_status slab_refs_target(slab_refs *refs, const char *text, bool rendered, uint32_t *index,
                             slab_error *err)
{
    if (text && refs->target_count) { /* runs of references share a target */
        const char *last = refs->targets[refs->last_target].text;
        *index = refs->last_target;
        if (last && strcmp(last, text) == 0) return SLAB_OK;
    }
    const char *key = text ? text : ""; /* null's key is one NUL, which no text has */
    size_t size = text ? strlen(text) : 1;
    uint64_t place;
    if (!slab_dict_get(&refs->target_places, key, size, &place)) {
        place = refs->target_count;
        if (place == SLAB_MAX_REFERENCES) return slab_refs_check_room(refs, UINT64_MAX, err);
        SLAB_TRY(slab_grow(&refs->targets, &refs->target_capacity, place + 1, sizeof *refs->targets,
                           err));
        if (text && !(text = slab_arena_strdup(&refs->arena, text))) return slab_fail_memory(err);
        SLAB_TRY(slab_dict_put(&refs->target_places, key, size, place, err));
        refs->targets[refs->target_count++] = (slab_ref_target){.text = text, .rendered = rendered};
    }
    *index = refs->last_target = (uint32_t)place;
    return SLAB_OK;
}

/* Chooses between `*url`, beside the references, and `text` as seen from the working directory,
 * which is where fsspec looks. */
static slab_status choose_place(const slab_ref_target *target, const char *text, char **url,
                                slab_error *err)
{
    char *other = NULL;
    struct stat beside, here;
    slab_status rc = slab_url_resolve_link(text, NULL, NULL, &other, NULL);
    if (rc != SLAB_OK) return rc == SLAB_ERR_MEMORY ? slab_fail_memory(err) : SLAB_OK;
    if (stat(other, &here) != 0 || !S_ISREG(here.st_mode)) {
        rc = SLAB_OK;
    } else if (stat(*url, &beside) != 0 || !S_ISREG(beside.st_mode)) {
        slab_free(*url);
        *url = other;
        return SLAB_OK;
    } else if ((here.st_ino != beside.st_ino || here.st_dev != beside.st_dev) &&
               (uint64_t)here.st_size >= target->least_size) {
        rc =
            slab_fail(err, SLAB_ERR_FORMAT,
                      "the relative target \"%s\" may be %s, where fsspec looks, or %s, beside the "
                      "references; work in their folder, or give them absolute paths",
                      text, other, *url);
    }
    slab_free(other);
    return rc;
}

static slab_status locate(slab_refs *refs, slab_ref_target *target, char **url, slab_error *err)
{
    const char *text = target->text;
    if (!text)
        return slab_fail(err, SLAB_ERR_UNSUPPORTED, "a reference has null in place of its target");
    if (!target->rendered && refs->jinja.count && strstr(text, "{{")) {
        SLAB_TRY(slab_templates_render(&refs->jinja, text, NULL, 0, &refs->text, err));
        text = refs->text.data;
    }
    target->bare = !strchr(text, '?');
    SLAB_TRY(
        slab_url_resolve_link(text, refs->folder, &refs->request->manifest->queries, url, err));
    if (!refs->folder || !slab_url_is_path(*url)) return SLAB_OK;
    if (!slab_url_may_name_files(refs->folder))
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "references that came over the network or from memory may not point at "
                         "the local file %s",
                         *url);
    if (text[0] == '/' || !refs->request->io.stores) return SLAB_OK;
    return choose_place(target, text, url, err);
}

slab_status slab_refs_resolve(slab_refs *refs, slab_ref_target *target, slab_error *err)
{
    if (target->url || target->problem) return SLAB_OK;
    slab_arena *arena = &refs->request->manifest->arena;
    char *url = NULL;
    slab_error outcome;
    slab_status rc = locate(refs, target, &url, &outcome);
    if (rc == SLAB_OK) target->url = slab_arena_strdup(arena, url);
    slab_free(url);
    if (rc == SLAB_ERR_UNSUPPORTED || rc == SLAB_ERR_ARGUMENT)
        target->problem = slab_arena_strdup(arena, outcome.message);
    else if (rc != SLAB_OK)
        return slab_error_copy(err, &outcome);
    return target->url || target->problem ? SLAB_OK : slab_fail_memory(err);
}

slab_status slab_refs_check_queries(const slab_refs *refs, slab_error *err)
{
    const slab_url_secrets *queries = &refs->request->manifest->queries;
    for (size_t i = 0; queries->count && i < refs->target_count; i++) {
        const char *url = refs->targets[i].url;
        if (url && refs->targets[i].bare) SLAB_TRY(slab_url_secrets_check_bare(queries, url, err));
    }
    return SLAB_OK;
}

static slab_status fetch_link(void *arg, size_t index, slab_error *err)
{
    slab_refs *refs = arg;
    slab_ref_link *link = &refs->links[index];
    const slab_io *io = &refs->request->io;
    const char *url = refs->targets[link->entry.target].url;
    if (!io->stores) return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s is not inline", link->key);
    if (link->entry.length == SLAB_WHOLE_OBJECT)
        return slab_store_get(io, url, SLAB_MAX_METADATA, &link->text, NULL, err);
    if (link->entry.length > SLAB_MAX_METADATA)
        return slab_fail(err, SLAB_ERR_FORMAT, "%s is larger than the limit of %zu MiB", link->key,
                         SLAB_MAX_METADATA >> 20);
    slab_object *file = NULL;
    SLAB_TRY(slab_object_open(io, url, NULL, &file, err));
    void *room = slab_buf_extend(&link->text, link->entry.length);
    slab_status rc = room
                         ? slab_object_read(file, link->entry.offset, link->entry.length, room, err)
                         : slab_fail_memory(err);
    slab_object_close(file);
    return rc;
}

slab_status slab_refs_follow_links(slab_refs *refs, slab_error *err)
{
    slab_pool *pool = NULL; /* only round trips are worth overlapping */
    for (size_t i = 0; i < refs->link_count; i++) {
        const slab_ref_link *link = &refs->links[i];
        if (link->entry.target == SLAB_REF_MALFORMED)
            return slab_fail(err, SLAB_ERR_FORMAT, "%s is not text, an object or a reference",
                             link->key);
        slab_ref_target *target = &refs->targets[link->entry.target];
        SLAB_TRY(slab_refs_resolve(refs, target, err));
        if (target->problem)
            return slab_fail(err, SLAB_ERR_UNSUPPORTED, "%s: %s", link->key, target->problem);
        if (slab_url_is_slow(target->url)) pool = refs->request->pool;
    }
    SLAB_TRY(slab_parallel_bounded(pool, refs->link_count, slab_parallel_width(true), fetch_link,
                                   refs, err));
    for (size_t i = 0; i < refs->link_count; i++)
        SLAB_TRY(
            slab_zarr_tree_put_key(&refs->tree, refs->links[i].key, &refs->links[i].text, err));
    return SLAB_OK;
}
