/* Small coordinates travel in the manifest, so joining files needs no second visit to them. */
#include "format/hdf5/chunks.h"
#include "format/hdf5/model.h"

#include "base/mem.h"
#include "cf/links.h"

/* Stored bytes and table entries, for one variable and for the whole file. */
#define VARIABLE_LIMIT (80 * SLAB_KIB)
#define FILE_LIMIT (128 * SLAB_KIB)
/* Requests that may be spent on all of a file's coordinates. */
#define LOCAL_REQUESTS 8
#define REMOTE_REQUESTS 3

typedef struct embedder {
    h5_file *file;
    slab_arena *results;
    uint64_t room;
    uint8_t *blob; /* of the variable being copied */
} embedder;

static slab_status copy_chunk(void *arg, const h5_block *chunk, slab_cursor bytes)
{
    const embedder *e = arg;
    memcpy(e->blob + chunk->tag, bytes.at, chunk->size);
    return SLAB_OK;
}

static slab_status embed_entries(embedder *e, slab_map *map, const slab_entry *entries,
                                 size_t count)
{
    h5_file *file = e->file;
    uint64_t limit = SLAB_MIN(e->room, VARIABLE_LIMIT), size = 0;
    h5_blocks chunks = {0};
    slab_status rc = SLAB_OK;
    for (size_t i = 0; i < count && rc == SLAB_OK; i++) {
        h5_block chunk = {entries[i].offset - file->geometry.base, entries[i].length, size};
        size += chunk.size;
        rc = size + count * sizeof *entries > limit
                 ? SLAB_ERR_BUDGET
                 : slab_h5_blocks_add(file, &chunks, chunk, "chunk");
    }
    if (rc != SLAB_OK) goto done;
    e->blob = slab_malloc(size);
    rc = e->blob ? slab_h5_blocks_visit(file, &chunks, copy_chunk, e) : slab_fail_memory(file->err);
    if (rc != SLAB_OK) goto done;

    slab_entry *kept = slab_arena_alloc(e->results, count, sizeof *kept);
    const uint8_t *blob = slab_arena_dup(e->results, e->blob, size);
    if (!kept || !blob) {
        rc = slab_fail_memory(file->err);
        goto done;
    }
    for (size_t i = 0; i < count; i++) {
        kept[i] = entries[i];
        kept[i].offset = chunks.items[i].tag;
        kept[i].target = SLAB_IN_BLOB;
    }
    *map = (slab_map){.entries = kept, .entry_count = count, .blob = blob, .blob_size = size};
    e->room -= size + count * sizeof *kept;
done:
    slab_free(e->blob);
    e->blob = NULL;
    slab_free(chunks.items);
    return rc;
}

/* Whether the variable is likely to fit, judged before any of its index is read. */
static bool looks_small(const embedder *e, const slab_part *part)
{
    const slab_layout *layout = part->layout;
    int64_t cells = 1, bytes, limit = (int64_t)SLAB_MIN(e->room, VARIABLE_LIMIT);
    if (!slab_product(part->extent, layout->rank, layout->type.size, &bytes)) return false;
    if (bytes == 0 || bytes > limit) return false;
    for (int axis = 0; axis < layout->rank; axis++) {
        cells *= slab_ceil_div(part->extent[axis], layout->cell[axis]);
    }
    return cells * (int64_t)sizeof(slab_entry) <= limit;
}

static slab_status embed(embedder *e, h5_object *object)
{
    slab_part *part = &object->dataset.part;
    slab_map *map = &part->map;
    if (!part->layout || part->layout->strings || map->blob || !looks_small(e, part))
        return SLAB_OK;
    slab_status rc = SLAB_OK;
    if (map->kind == SLAB_MAP_STRIDED) {
        rc = embed_entries(e, map, &(slab_entry){.offset = map->offset, .length = map->length}, 1);
    } else if (map->kind == SLAB_MAP_HDF5) {
        slab_entry *entries = NULL;
        size_t count = 0;
        rc = slab_h5_load_table(e->file, part, &entries, &count);
        if (rc == SLAB_OK) rc = embed_entries(e, map, entries, count);
        slab_free(entries);
    } else if (map->entry_count) {
        rc = embed_entries(e, map, map->entries, map->entry_count);
    }
    /* What costs too much stays in the file. So does what is damaged, for its read to report. */
    return rc == SLAB_ERR_BUDGET || rc == SLAB_ERR_FORMAT || rc == SLAB_ERR_UNSUPPORTED ? SLAB_OK
                                                                                        : rc;
}

/* Marks the variables of the group that the attributes name as coordinates or bounds. */
static void mark_named(const h5_file *file, const h5_group *group, slab_attrs attrs)
{
    for (slab_cf_links named =
             slab_cf_links_of(attrs, SLAB_CF_LINK_COORDINATES | SLAB_CF_LINK_BOUNDS);
         slab_cf_links_next(&named);) {
        const h5_link *link = slab_h5_link_named(group->object->links, named.name, named.size);
        h5_object *object = link ? slab_h5_recall(file, H5_MEMO_OBJECT, link->address, 0) : NULL;
        if (object) object->is_auxiliary = true;
    }
}

slab_status slab_h5_embed_coordinates(h5_file *file, h5_group *root, slab_arena *results)
{
    embedder e = {.file = file, .results = results, .room = FILE_LIMIT};
    bool local = slab_url_is_local(slab_object_url(file->object));
    file->requests_left = local ? LOCAL_REQUESTS : REMOTE_REQUESTS;
    for (h5_group *group = root; group; group = group->next) {
        for (h5_variable *variable = group->variables; variable; variable = variable->next) {
            h5_object *object = variable->object;
            if (variable->hidden || object->is_surveyed) continue;
            object->is_surveyed = true;
            mark_named(file, group, object->attributes.shown);
            if (object->attributes.is_scale) SLAB_TRY(embed(&e, object));
        }
    }
    for (h5_group *group = root; group; group = group->next) {
        for (h5_variable *variable = group->variables; variable; variable = variable->next) {
            h5_object *object = variable->object;
            bool wanted = object->is_auxiliary || object->dataset.layout->rank == 0;
            if (wanted && !object->attributes.is_scale) SLAB_TRY(embed(&e, object));
        }
    }
    return SLAB_OK;
}
