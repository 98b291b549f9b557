/* From a snapshot to groups and variables. */
#include "format/icechunk/flatbuffer.h"
#include "format/icechunk/repository.h"
#include "format/zarr/zarr.h"

#include "base/mem.h"

#include <string.h>

enum { SNAPSHOT_NODES = 2, ARRAY_MANIFESTS = 2 };
enum { NODE_ID, NODE_PATH, NODE_DOCUMENT, NODE_KIND, NODE_DATA };
#define corrupt(err) slab_fail(err, SLAB_ERR_FORMAT, "its snapshot is corrupt")

typedef struct snapshot_reader {
    const slab_format_request *request;
    slab_flat nodes;
    slab_zarr_tree tree;
    slab_dict node_of; /* by path */
    slab_buf rules;
    slab_buf scratch;
} snapshot_reader;

static slab_status add_node(snapshot_reader *self, size_t index, slab_error *err)
{
    slab_flat node = slab_flat_item(self->nodes, index);
    slab_cursor path = slab_flat_items(slab_flat_field(node, NODE_PATH), 1);
    slab_cursor document = slab_flat_items(slab_flat_field(node, NODE_DOCUMENT), 1);
    if (slab_cursor_le(&path, 1) != '/' || self->tree.arena.total > SLAB_MAX_METADATA ||
        slab_dict_get(&self->node_of, path.at, slab_cursor_left(&path), NULL))
        return corrupt(err);
    size_t place, size = slab_cursor_left(&path);
    SLAB_TRY(slab_zarr_tree_node(&self->tree, (const char *)path.at, size, &place, err));
    SLAB_TRY(slab_dict_put(&self->node_of, path.at, size, index, err));
    slab_buf_truncate(&self->scratch, 0);
    slab_buf_add(&self->scratch, document.at, slab_cursor_left(&document));
    SLAB_TRY(slab_buf_status(&self->scratch, err));
    return slab_zarr_tree_put(&self->tree, place, SLAB_ZARR_JSON, &self->scratch, err);
}

static slab_status map_array(snapshot_reader *self, const slab_var *var, slab_error *err)
{
    uint64_t index;
    if (!slab_dict_get(&self->node_of, var->name, strlen(var->name), &index)) return corrupt(err);
    slab_flat node = slab_flat_item(self->nodes, index);
    slab_flat manifests = slab_flat_field(slab_flat_field(node, NODE_DATA), ARRAY_MANIFESTS);
    const uint8_t *node_id = slab_flat_struct(node, NODE_ID, SLAB_ICECHUNK_NODE_ID);
    slab_arena *arena = &self->request->manifest->arena;
    if (!node_id || !manifests.at || arena->total > SLAB_MAX_METADATA) return corrupt(err);
    slab_buf *args = &self->scratch;
    size_t count = slab_flat_count(manifests), size = 8 * (size_t)var->rank;
    slab_buf_truncate(args, 0);
    slab_buf_le(args, count, 4);
    for (size_t i = 0; i < count; i++) {
        slab_flat manifest = slab_flat_item(manifests, i);
        const uint8_t *id = slab_flat_struct(manifest, 0, SLAB_ICECHUNK_ID);
        slab_cursor extents = slab_flat_items(slab_flat_field(manifest, 1), 8);
        if (!id || slab_cursor_left(&extents) != size) return corrupt(err);
        slab_buf_add(args, id, SLAB_ICECHUNK_ID);
        slab_buf_add(args, node_id, SLAB_ICECHUNK_NODE_ID);
        slab_buf_add(args, extents.at, size);
    }
    slab_buf_add(args, self->rules.data, self->rules.size);
    SLAB_TRY(slab_buf_status(args, err));
    slab_map *map = (slab_map *)&var->parts->map; /* slab_zarr_tree_build allows this */
    *map = (slab_map){.kind = SLAB_MAP_ICECHUNK,
                      .loader_args = slab_arena_dup(arena, args->data, args->size),
                      .loader_args_size = args->size};
    return map->loader_args ? SLAB_OK : slab_fail_memory(err);
}

static slab_status describe(snapshot_reader *self, slab_cursor *bytes, slab_error *err)
{
    slab_manifest *manifest = self->request->manifest;
    self->nodes = slab_flat_field(slab_flat_root(bytes), SNAPSHOT_NODES);
    size_t count = slab_flat_count(self->nodes);
    for (size_t i = 0; i < count; i++) SLAB_TRY(add_node(self, i, err));
    slab_source own = {manifest->source, NULL};
    const slab_source *source = slab_arena_dup(&manifest->arena, &own, sizeof own);
    if (!source) return slab_fail_memory(err);
    if (count)
        SLAB_TRY(
            slab_zarr_tree_build(&self->tree, self->request->options.group, source, manifest, err));
    for (size_t i = 0; i < manifest->var_count; i++)
        SLAB_TRY(map_array(self, &manifest->vars[i], err));
    return bytes->failed || !self->nodes.at ? corrupt(err) : SLAB_OK;
}

slab_status slab_icechunk_open(const slab_format_request *request, slab_error *err)
{
    snapshot_reader self = {.request = request};
    slab_buf id = {0}, key = {0}, file = {0};
    slab_status rc = slab_icechunk_resolve(request, &id, &self.rules, err);
    if (rc == SLAB_OK) rc = slab_icechunk_add_prefixes(request, &self.rules, err);
    if (rc == SLAB_OK) {
        slab_buf_printf(&key, "snapshots/%s", id.data);
        rc = key.failed ? slab_fail_memory(err)
                        : slab_icechunk_fetch(&request->io, request->manifest->source, key.data,
                                              NULL, SLAB_ICECHUNK_SNAPSHOT, &file, err);
        if (rc == SLAB_ERR_NOT_FOUND)
            rc = slab_fail(err, SLAB_ERR_ARGUMENT, "the repository has no snapshot %s", id.data);
    }
    slab_cursor bytes = slab_cursor_over(file.data, file.size);
    if (rc == SLAB_OK) rc = describe(&self, &bytes, err);
    slab_zarr_tree_release(&self.tree);
    slab_dict_release(&self.node_of);
    slab_buf *buffers[] = {&self.rules, &self.scratch, &id, &key, &file};
    for (size_t i = 0; i < sizeof buffers / sizeof(slab_buf *); i++) slab_buf_release(buffers[i]);
    return rc;
}
