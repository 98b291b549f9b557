#include "format/references/references.h"

#include "base/checked.h"
#include "base/mem.h"
#include "format/references/refs.h"

bool slab_references_detect(const uint8_t *head, size_t size)
{
    slab_json_scanner scan = slab_json_scanner_over((const char *)head, size);
    return slab_json_peek(&scan) == '{';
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

slab_status slab_references_open_file(const slab_format_request *request, slab_error *err)
{
    return slab_references_open(request, request->source->url, NULL, 0, err);
}
