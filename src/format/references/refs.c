/* Adding references as they are met. */
#include "format/references/refs.h"

#include "base/checked.h"
#include "base/mem.h"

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
    if (entry.target < refs->target_count && entry.length != SLAB_WHOLE_OBJECT) {
        uint64_t *needed = &refs->targets[entry.target].least_size;
        *needed = SLAB_MAX(*needed, entry.offset + entry.length);
    }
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
