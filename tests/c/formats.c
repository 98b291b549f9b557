#include "formats.h"

#include "base/checked.h"
#include "base/mem.h"
#include "format/netcdf3.h"
#include "format/references/references.h"
#include "format/zarr/zarr.h"

static const slab_source store = {"/data/source", NULL};

static slab_status seal(slab_status rc, slab_manifest **manifest, slab_error *err)
{
    if (rc == SLAB_OK) rc = slab_manifest_seal(*manifest, err);
    if (rc == SLAB_OK) return rc;
    slab_manifest_release(*manifest);
    *manifest = NULL;
    return rc;
}

static slab_status open_references(const slab_format_request *opening, slab_error *err)
{
    return slab_references_open(opening, store.url, NULL, 0, err);
}

static slab_status parse_file(slab_status (*parser)(const slab_format_request *, slab_error *),
                              const void *data, size_t size, size_t head_size, slab_manifest **out,
                              slab_error *err)
{
    SLAB_TRY(slab_manifest_new("", store.url, out, err));
    slab_version version = {.size = size};
    slab_source source = {store.url, slab_arena_dup(&(*out)->arena, &version, sizeof version)};
    slab_format_request opening = {
        .io.queries = &(*out)->queries,
        .manifest = *out,
        .source = slab_arena_dup(&(*out)->arena, &source, sizeof source),
        .head_size = SLAB_MIN(size, head_size),
    };
    void *head = slab_memdup(data, opening.head_size); /* so that a sanitizer sees its end */
    opening.head = head;
    slab_status rc = head && source.version && opening.source
                         ? slab_object_from_memory(store.url, data, size, &opening.file, err)
                         : slab_fail_memory(err);
    if (rc == SLAB_OK) rc = parser(&opening, err);
    slab_object_close(opening.file);
    slab_free(head);
    return seal(rc, out, err);
}

slab_status parse_netcdf3(const void *data, size_t size, size_t head_size, slab_manifest **out,
                          slab_error *err)
{
    *out = NULL;
    if (!slab_netcdf3_detect(data, size)) return slab_fail(err, SLAB_ERR_FORMAT, "no signature");
    return parse_file(slab_netcdf3_open, data, size, head_size, out, err);
}

slab_status parse_references(const void *data, size_t size, size_t head_size, slab_manifest **out,
                             slab_error *err)
{
    return parse_file(open_references, data, size, head_size, out, err);
}

slab_status parse_zarr(const void *data, size_t size, slab_manifest **out, slab_error *err)
{
    SLAB_TRY(slab_manifest_new("zarr", store.url, out, err));
    const char *key = memmem(data, size, "node_type", 9)    ? "zarr.json"
                      : memmem(data, size, "\"metadata", 9) ? ".zmetadata"
                                                            : ".zarray";
    slab_zarr_tree tree = {0};
    slab_buf text = {0};
    bool consolidated;
    slab_buf_add(&text, data, size);
    slab_status rc = slab_zarr_tree_put_key(&tree, key, &text, err);
    if (rc == SLAB_OK) rc = slab_zarr_tree_expand(&tree, 0, &consolidated, err);
    if (rc == SLAB_OK) rc = slab_zarr_tree_build(&tree, NULL, &store, *out, err);
    slab_buf_release(&text);
    slab_zarr_tree_release(&tree);
    return seal(rc, out, err);
}
