/* From a manifest to a page of an array's chunk table. */
#include "format/icechunk/flatbuffer.h"
#include "format/icechunk/icechunk.h"

#include "base/checked.h"
#include "manifest/chunk_key.h"

#include <string.h>
#include <zstd.h>

enum { MANIFEST_ARRAYS = 1, MANIFEST_DICTIONARY, MANIFEST_ALGORITHM };
enum { INDEX, INLINE, OFFSET, LENGTH, CHUNK_ID, LOCATION, ETAG, MODIFIED, PACKED_LOCATION };
#define IDS (SLAB_ICECHUNK_ID + SLAB_ICECHUNK_NODE_ID)
#define MAX_LOCATION 4096
#define corrupt(err) slab_fail(err, SLAB_ERR_FORMAT, "an Icechunk manifest is corrupt")

typedef struct page_list {
    const uint8_t *at;
    int64_t count;
    size_t stride;
    slab_cursor rules;
} page_list;

static page_list pages_of(const slab_part *part)
{
    page_list pages = {.stride = IDS + 8 * (size_t)part->layout->rank,
                       .rules =
                           slab_cursor_over(part->map.loader_args, part->map.loader_args_size)};
    size_t count = slab_cursor_le(&pages.rules, 4);
    pages.at = slab_cursor_take(&pages.rules, count * pages.stride);
    pages.count = pages.at ? (int64_t)count : 0;
    return pages;
}

static bool holds(const uint8_t *page, const int64_t *cell, int rank)
{
    for (const uint8_t *range = page + IDS; rank--; range += 8, cell++)
        if (*cell < (int64_t)slab_load_le(range, 4) || *cell >= (int64_t)slab_load_le(range + 4, 4))
            return false;
    return true;
}

int64_t slab_icechunk_page_of(const slab_part *part, const int64_t *cell, int64_t likely)
{
    page_list pages = pages_of(part);
    for (int64_t i = 0; i < pages.count; i++) {
        int64_t page = (SLAB_MAX(likely, 0) + i) % pages.count;
        if (holds(pages.at + (size_t)page * pages.stride, cell, part->layout->rank)) return page;
    }
    return -1;
}

typedef struct page_builder {
    const slab_part *part;
    const uint8_t *page;
    slab_cursor rules;
    ZSTD_DCtx *zstd; /* NULL if locations are not compressed */
    slab_buf *entries;
    slab_buf rest;
    slab_cursor last[2]; /* the location and ETag of the last virtual chunk */
    uint32_t last_target;
} page_builder;

static bool same_bytes(slab_cursor a, slab_cursor b)
{
    size_t size = slab_cursor_left(&a);
    return size == slab_cursor_left(&b) && (!size || memcmp(a.at, b.at, size) == 0);
}

static slab_status add_virtual(page_builder *self, slab_flat ref, slab_entry *entry,
                               slab_error *err)
{
    slab_cursor packed = slab_flat_items(slab_flat_field(ref, PACKED_LOCATION), 1);
    slab_cursor given = packed.at ? packed : slab_flat_items(slab_flat_field(ref, LOCATION), 1);
    slab_cursor etag = slab_flat_items(slab_flat_field(ref, ETAG), 1);
    size_t size = slab_cursor_left(&given);
    if (!size || size > MAX_LOCATION) return corrupt(err);
    entry->skip = (uint32_t)slab_flat_number(ref, MODIFIED, 4);
    if (same_bytes(given, self->last[0]) && same_bytes(etag, self->last[1])) {
        entry->target = self->last_target;
        return SLAB_OK;
    }
    char location[MAX_LOCATION + 1];
    if (packed.at && self->zstd)
        size = ZSTD_decompressDCtx(self->zstd, location, MAX_LOCATION, given.at, size);
    else
        memcpy(location, given.at, size);
    if (ZSTD_isError(size)) return corrupt(err);
    location[size] = '\0';
    slab_icechunk_follow(self->rules, self->part->source->url, location, &self->rest);
    slab_buf_le(&self->rest, 0, 1);
    slab_buf_add(&self->rest, etag.at, slab_cursor_left(&etag));
    slab_buf_le(&self->rest, 0, 1);
    self->last[0] = given;
    self->last[1] = etag;
    self->last_target = entry->target;
    return SLAB_OK;
}

static slab_status add_reference(page_builder *self, slab_flat ref, slab_error *err)
{
    const slab_part *part = self->part;
    slab_entry entry = {0, slab_flat_number(ref, OFFSET, 8), slab_flat_number(ref, LENGTH, 8),
                        (uint32_t)self->rest.size, 0};
    slab_cursor index = slab_flat_items(slab_flat_field(ref, INDEX), 4);
    int64_t cell[SLAB_MAX_RANK] = {0};
    if (slab_cursor_left(&index) != 4 * (size_t)part->layout->rank ||
        (entry.offset | entry.length) >> 62)
        return corrupt(err);
    for (int axis = 0; axis < part->layout->rank; axis++) {
        cell[axis] = (int64_t)slab_cursor_le(&index, 4);
        if (cell[axis] >= slab_layout_cells(part->layout, axis, part->extent[axis]))
            return SLAB_OK; /* the array has shrunk */
    }
    entry.cell = slab_chunk_key_number(part, cell);
    if (!holds(self->page, cell, part->layout->rank)) return SLAB_OK;
    slab_cursor held = slab_flat_items(slab_flat_field(ref, INLINE), 1);
    const uint8_t *id = slab_flat_struct(ref, CHUNK_ID, SLAB_ICECHUNK_ID);
    if (held.at) {
        entry = (slab_entry){entry.cell, self->rest.size, slab_cursor_left(&held), SLAB_IN_BLOB, 0};
        slab_buf_add(&self->rest, held.at, entry.length);
    } else if (id) {
        slab_buf_le(&self->rest, SLAB_TARGET_KEY, 1);
        slab_buf_text(&self->rest, "chunks/");
        slab_icechunk_put_id(&self->rest, id);
        slab_buf_le(&self->rest, 0, 2);
    } else {
        SLAB_TRY(add_virtual(self, ref, &entry, err));
    }
    slab_buf_add(self->entries, &entry, sizeof entry);
    if (self->rest.size + self->entries->size <= SLAB_MAX_METADATA) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_FORMAT, "an Icechunk manifest is over the limit of 512 MiB");
}

static slab_status start_unpacking(page_builder *self, slab_flat manifest, slab_error *err)
{
    const uint8_t *algorithm = slab_flat_struct(manifest, MANIFEST_ALGORITHM, 1);
    slab_cursor words = slab_flat_items(slab_flat_field(manifest, MANIFEST_DICTIONARY), 1);
    if (algorithm && *algorithm != 1) return *algorithm ? corrupt(err) : SLAB_OK;
    if (!(self->zstd = ZSTD_createDCtx())) return slab_fail_memory(err);
    size_t result = ZSTD_DCtx_loadDictionary(self->zstd, words.at, slab_cursor_left(&words));
    return ZSTD_isError(result) ? corrupt(err) : SLAB_OK;
}

static slab_status build(page_builder *self, slab_cursor bytes, slab_error *err)
{
    slab_flat manifest = slab_flat_root(&bytes), refs = {&bytes, 0};
    slab_flat arrays = slab_flat_field(manifest, MANIFEST_ARRAYS);
    const uint8_t *own = slab_flat_struct(manifest, 0, SLAB_ICECHUNK_ID);
    if (!own || memcmp(own, self->page, SLAB_ICECHUNK_ID) != 0) return corrupt(err);
    for (size_t i = 0, count = slab_flat_count(arrays); i < count && !refs.at; i++) {
        slab_flat array = slab_flat_item(arrays, i);
        const uint8_t *node = slab_flat_struct(array, 0, SLAB_ICECHUNK_NODE_ID);
        if (node && memcmp(node, self->page + SLAB_ICECHUNK_ID, SLAB_ICECHUNK_NODE_ID) == 0)
            refs = slab_flat_field(array, 1);
    }
    SLAB_TRY(start_unpacking(self, manifest, err));
    slab_buf *out = self->entries;
    slab_buf_le(out, 0, sizeof(uint64_t));
    for (size_t i = 0, count = slab_flat_count(refs); i < count; i++)
        SLAB_TRY(add_reference(self, slab_flat_item(refs, i), err));
    if (bytes.failed) return corrupt(err);
    uint64_t count = (out->size - sizeof count) / sizeof(slab_entry);
    slab_buf_add(out, self->rest.data, self->rest.size);
    SLAB_TRY(slab_buf_status(&self->rest, err));
    SLAB_TRY(slab_buf_status(out, err));
    memcpy(out->data, &count, sizeof count);
    const slab_entry *entries = (const slab_entry *)(out->data + sizeof count);
    for (size_t i = 1; i < count; i++)
        if (entries[i].cell <= entries[i - 1].cell) return corrupt(err);
    return SLAB_OK;
}

slab_status slab_icechunk_page(const slab_io *io, const slab_part *part, int64_t page,
                               slab_buf *out, slab_error *err)
{
    page_list pages = pages_of(part);
    if (!pages.at || page >= pages.count) return corrupt(err);
    page_builder self = {part, pages.at + (size_t)page * pages.stride, pages.rules, .entries = out};
    slab_buf file = {0};
    slab_status rc = slab_icechunk_fetch(io, part->source->url, "manifests/", self.page,
                                         SLAB_ICECHUNK_MANIFEST, &file, err);
    if (rc == SLAB_OK) rc = build(&self, slab_cursor_over(file.data, file.size), err);
    ZSTD_freeDCtx(self.zstd);
    slab_buf_release(&self.rest);
    slab_buf_release(&file);
    return rc;
}
