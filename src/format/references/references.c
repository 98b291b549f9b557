#include "format/references/references.h"

#include "base/checked.h"
#include "base/mem.h"
#include "format/references/refs.h"

bool slab_references_detect(const uint8_t *head, size_t size)
{
    slab_json_scanner scan = slab_json_scanner_over((const char *)head, size);
    return slab_json_peek(&scan) == '{';
}

slab_status slab_refs_check_room(const slab_refs *refs, uint64_t count, slab_error *err)
{
    if (count <= SLAB_MAX_REFERENCES - refs->count - refs->link_count) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT, "there are more references than the limit of %d",
                     SLAB_MAX_REFERENCES);
}

static slab_status add_link(slab_refs *refs, const char *key, slab_entry entry, slab_error *err)
{
    size_t node;
    const char *slash = strrchr(key, '/');
    /* The node takes its place now, so that arrays keep the order of the file. */
    SLAB_TRY(slab_zarr_tree_node(&refs->tree, key, slash ? slash - key : 0, &node, err));
    SLAB_TRY(slab_grow(&refs->links, &refs->link_capacity, refs->link_count + 1,
                       sizeof *refs->links, err));
    if (!(key = slab_arena_strdup(&refs->arena, key))) return slab_fail_memory(err);
    refs->links[refs->link_count++] = (slab_ref_link){.key = key, .entry = entry};
    return SLAB_OK;
}

slab_status slab_refs_add(slab_refs *refs, const slab_buf *key, slab_entry entry, slab_error *err)
{
    SLAB_TRY(slab_refs_check_room(refs, 1, err));
    if (!key->size || key->size > UINT16_MAX || memchr(key->data, 0, key->size))
        return SLAB_OK; /* no chunk has such a key */
    if (slab_zarr_doc_of(key->data, key->size) != SLAB_ZARR_DOC_COUNT)
        return add_link(refs, key->data, entry, err);
    slab_buf *last = &refs->last_key;
    size_t shared = 0, most = SLAB_MIN(last->size, key->size);
    while (shared < most && last->data[shared] == key->data[shared]) shared++;
    slab_buf_le(&refs->key_log, shared | (key->size - shared) << 16, 4);
    slab_buf_add(&refs->key_log, key->data + shared, key->size - shared);
    slab_buf_truncate(last, shared);
    slab_buf_add(last, key->data + shared, key->size - shared);
    if (last->failed || refs->key_log.failed) return slab_fail_memory(err);
    SLAB_TRY(slab_grow(&refs->entries, &refs->capacity, refs->count + 1, sizeof entry, err));
    refs->entries[refs->count++] = entry;
    return SLAB_OK;
}

static slab_status check_version(const slab_refs *refs, slab_error *err)
{
    int64_t version;
    if (!slab_json_token_type(refs->version) ||
        (slab_json_token_int(refs->version, &version) && (version == 0 || version == 1)))
        return SLAB_OK;
    return slab_fail(err, SLAB_ERR_UNSUPPORTED, "the version must be the number 1, not %s",
                     slab_json_token_show(refs->version).text);
}

static slab_status not_references(const slab_refs *refs, slab_error *err)
{
    const char *url = refs->request->source->url;
    if (slab_zarr_doc_of(url, strlen(url)) != SLAB_ZARR_DOC_COUNT)
        return slab_fail(err, SLAB_ERR_FORMAT,
                         "this file is part of a Zarr store: open the folder that holds it");
    return slab_fail(
        err, SLAB_ERR_FORMAT,
        "this JSON is not kerchunk references: it has no .zgroup, .zarray or zarr.json");
}

static slab_status load(slab_refs *refs, const slab_reference_columns *columns, size_t column_count,
                        slab_error *err)
{
    const slab_format_request *request = refs->request;
    SLAB_TRY(slab_refs_read(refs, err));
    if (!refs->tree.count && !refs->gen.data) return not_references(refs, err);
    SLAB_TRY(check_version(refs, err));
    SLAB_TRY(slab_templates_init(&refs->jinja, refs->templates, err));
    SLAB_TRY(slab_refs_generate(refs, err));
    SLAB_TRY(slab_refs_follow_links(refs, err));
    if (!refs->tree.count) return not_references(refs, err);
    /* Joining references leaves a copied .zmetadata stale, so it counts only if it stands alone. */
    bool consolidated;
    if (refs->tree.count == 1 && !slab_zarr_node_is_array(refs->tree.nodes))
        SLAB_TRY(slab_zarr_tree_expand(&refs->tree, 0, &consolidated, err));
    SLAB_TRY(slab_zarr_tree_build(&refs->tree, request->options.group, request->source,
                                  request->manifest, err));
    SLAB_TRY(slab_refs_attach(refs, columns, column_count, err));
    return slab_refs_check_queries(refs, err);
}

slab_status slab_references_open(const slab_format_request *request, const char *origin,
                                 const slab_reference_columns *columns, size_t column_count,
                                 slab_error *err)
{
    slab_refs refs = {.request = request};
    if (origin) {
        const char *slash = strrchr(origin, '/');
        size_t size = slash == origin    ? 1
                      : slash[-1] == '/' ? strlen(origin)
                                         : (size_t)(slash - origin);
        if (!(refs.folder = slab_arena_dup(&refs.arena, origin, size)))
            return slab_fail_memory(err);
    }
    request->manifest->format = "kerchunk";
    slab_status rc = load(&refs, columns, column_count, err);
    for (size_t i = 0; i < refs.link_count; i++) slab_buf_release(&refs.links[i].text);
    slab_free(refs.links);
    slab_free(refs.targets);
    slab_free(refs.entries);
    slab_dict_release(&refs.target_places);
    slab_buf *buffers[] = {&refs.key_log, &refs.last_key, &refs.blob, &refs.key, &refs.text};
    for (size_t i = 0; i < SLAB_COUNT(buffers); i++) slab_buf_release(buffers[i]);
    slab_templates_release(&refs.jinja);
    slab_zarr_tree_release(&refs.tree);
    slab_arena_release(&refs.arena);
    return rc;
}
