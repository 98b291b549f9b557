/* The global heap, whose collections hold variable-length elements. */
#include "format/hdf5/hdf5.h"
#include "format/hdf5/structures.h"

#include "base/pool.h"

#define WHAT "global heap collection"
#define IDS_PER_ROUND 256

typedef struct heap_object {
    const uint8_t *data; /* NULL if no object has this index */
    size_t size;
    char *text; /* the object as a string in a caller's arena, once that was made */
    size_t text_size;
} heap_object;

typedef struct collection {
    heap_object *objects; /* by index */
    size_t count;
} collection;

/* Takes the next object, or returns 0 at the free space that ends a collection. */
static size_t next_object(const h5_file *file, slab_cursor *bytes, heap_object *out)
{
    if (slab_cursor_left(bytes) < 16) return 0;
    slab_cursor prefix = h5_slice(bytes, 16);
    size_t index = slab_cursor_le(&prefix, 2);
    if (index == 0) return 0;
    h5_skip(&prefix, 6); /* reference count, reserved */
    *out = (heap_object){.size = h5_length(file, &prefix)};
    out->data = slab_cursor_take(bytes, out->size);
    h5_skip(bytes, SLAB_MIN(-out->size % 8, slab_cursor_left(bytes)));
    return bytes->failed ? 0 : index;
}

static slab_status load_collection(h5_file *file, uint64_t address, collection **out)
{
    if ((*out = slab_h5_recall(file, H5_MEMO_COLLECTION, address, 0))) return SLAB_OK;
    slab_cursor bytes;
    SLAB_TRY(slab_h5_read(file, address, 16, WHAT, &bytes));
    SLAB_TRY(slab_h5_signature(file, &bytes, "GCOL", WHAT, address));
    int version = h5_byte(&bytes);
    if (version != 1) return h5_unknown_version(file, WHAT, version);
    h5_skip(&bytes, 3);
    SLAB_TRY(slab_h5_read(file, address, h5_length(file, &bytes), WHAT, &bytes));
    h5_skip(&bytes, 16);

    heap_object object;
    size_t count = 0, index;
    slab_cursor scan = bytes;
    while ((index = next_object(file, &scan, &object))) count = SLAB_MAX(count, index + 1);
    if (scan.failed) return h5_damaged(file, WHAT, address, "is malformed");
    SLAB_TRY(slab_h5_alloc(file, 1, sizeof **out, (void *)out));
    SLAB_TRY(slab_h5_alloc(file, count, sizeof object, (void *)&(*out)->objects));
    (*out)->count = count;
    while ((index = next_object(file, &bytes, &object))) (*out)->objects[index] = object;
    return slab_h5_remember(file, H5_MEMO_COLLECTION, address, 0, *out);
}

typedef struct heap_id {
    uint64_t count;
    uint64_t address; /* H5_UNDEFINED for an element that is empty or was never written */
    uint64_t index;
} heap_id;

static heap_id parse_id(const h5_file *file, const uint8_t *data)
{
    slab_cursor bytes = slab_cursor_over(data, h5_heap_id_size(file));
    heap_id id = {.count = slab_cursor_le(&bytes, 4)};
    id.address = h5_address(file, &bytes);
    id.index = slab_cursor_le(&bytes, 4);
    if (id.count == 0 || id.address == 0) id.address = H5_UNDEFINED;
    return id;
}

/* `*out` is NULL for an empty element. */
static slab_status find_object(h5_file *file, heap_id id, size_t item_size, heap_object **out)
{
    *out = NULL;
    if (id.address == H5_UNDEFINED) return SLAB_OK;
    collection *found;
    SLAB_TRY(load_collection(file, id.address, &found));
    if (id.index >= found->count || !found->objects[id.index].data ||
        found->objects[id.index].size != id.count * item_size) {
        return h5_damaged(file, WHAT, id.address, "lacks an element that is said to be there");
    }
    *out = &found->objects[id.index];
    return SLAB_OK;
}

slab_status slab_h5_global_object(h5_file *file, const uint8_t *id, size_t item_size,
                                  slab_cursor *out)
{
    heap_object *object;
    SLAB_TRY(find_object(file, parse_id(file, id), item_size, &object));
    *out = object ? slab_cursor_over(object->data, object->size) : slab_cursor_over("", 0);
    return SLAB_OK;
}

slab_status slab_h5_global_string(h5_file *file, const uint8_t *id, slab_cursor *out)
{
    SLAB_TRY(slab_h5_global_object(file, id, 1, out));
    out->end = out->at + strnlen((const char *)out->at, slab_cursor_left(out));
    return slab_h5_charge(file, slab_cursor_left(out));
}

/* Elements that name the same object share one string, so memory is bounded by the file. */
static slab_status resolve_string(h5_file *file, heap_id id, slab_arena *arena, heap_object *empty,
                                  slab_string *out)
{
    heap_object *object;
    SLAB_TRY(find_object(file, id, 1, &object));
    if (!object) object = empty;
    if (!object->text) {
        object->text_size = strnlen((const char *)object->data, object->size);
        object->text = slab_arena_dup(arena, object->data, object->text_size);
        if (!object->text) return slab_fail_memory(file->err);
    }
    *out = (slab_string){object->text, object->text_size};
    return SLAB_OK;
}

static slab_status resolve_round(h5_file *file, const uint8_t *ids, size_t count, slab_arena *arena,
                                 slab_string *out)
{
    heap_id parsed[IDS_PER_ROUND];
    uint64_t addresses[IDS_PER_ROUND];
    for (size_t i = 0; i < count; i++) {
        parsed[i] = parse_id(file, ids + i * h5_heap_id_size(file));
        addresses[i] = parsed[i].address;
    }
    heap_object empty = {.data = (const uint8_t *)""};
    for (size_t i = 0; i < count; i++) {
        if ((i == 0 || addresses[i] != addresses[i - 1]) &&
            !slab_h5_recall(file, H5_MEMO_COLLECTION, addresses[i], 0)) {
            SLAB_TRY(slab_h5_read_ahead(file, addresses + i, count - i));
        }
        SLAB_TRY(resolve_string(file, parsed[i], arena, &empty, &out[i]));
    }
    return slab_check_cancel(file->err);
}

slab_status slab_hdf5_heap_strings(slab_object *object, const slab_layout *layout,
                                   const uint8_t *ids, size_t count, slab_arena *arena,
                                   slab_string *out, slab_error *err)
{
    uint32_t id_size = layout->heap_id_size;
    if (!h5_valid_width(id_size - 8) || !h5_valid_width(layout->heap_length_size)) {
        return slab_fail(err, SLAB_ERR_FORMAT, "the description of an HDF5 heap is damaged");
    }
    slab_version version;
    SLAB_TRY(slab_object_stat(object, &version, err));
    h5_file file;
    slab_h5_file_init(&file, object, version.size, err);
    file.geometry = (h5_geometry){.base = layout->heap_base,
                                  .address_size = (uint8_t)(id_size - 8),
                                  .length_size = layout->heap_length_size};
    slab_status rc = SLAB_OK;
    for (size_t done = 0; done < count && rc == SLAB_OK; done += IDS_PER_ROUND) {
        size_t round = SLAB_MIN(count - done, IDS_PER_ROUND);
        rc = resolve_round(&file, ids + done * id_size, round, arena, out + done);
    }
    slab_h5_file_release(&file);
    return rc;
}
