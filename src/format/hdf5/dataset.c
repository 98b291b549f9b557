/* A dataset's type, fill value and storage, as a part of a manifest. */
#include "format/hdf5/chunks.h"
#include "format/hdf5/object.h"

#include "base/dtype.h"

#define WHAT "storage layout"

enum { COMPACT, CONTIGUOUS, CHUNKED, VIRTUAL };

typedef struct dataset_reader {
    h5_file *file;
    slab_arena *results;
    slab_layout *layout;
    slab_part *part;
    int64_t *cell;
    h5_type type;
    h5_space space;
} dataset_reader;

/* What the layout message says, whatever its version. */
typedef struct storage {
    int class;
    uint64_t address;
    uint64_t size; /* of contiguous data or a single chunk; H5_UNDEFINED if it is not given */
    uint32_t mask; /* of a single chunk */
    slab_cursor compact;
    slab_cursor chunk_shape; /* with the size of an element as a last length */
    int length_width;
    h5_index index;
} storage;

static void read_old_layout(const h5_file *file, slab_cursor *bytes, storage *out)
{
    uint64_t lengths = h5_byte(bytes);
    out->class = h5_byte(bytes);
    h5_skip(bytes, 5);
    if (out->class != COMPACT) out->address = h5_address(file, bytes);
    out->chunk_shape = h5_slice(bytes, 4 * lengths);
    if (out->class == COMPACT) out->compact = h5_slice(bytes, slab_cursor_le(bytes, 4));
}

static void read_index(const h5_file *file, slab_cursor *bytes, storage *out)
{
    enum { RAW_EDGES = 0x01, SINGLE_IS_FILTERED = 0x02 };
    int flags = h5_byte(bytes);
    uint64_t lengths = h5_byte(bytes);
    out->length_width = h5_byte(bytes);
    out->chunk_shape = h5_slice(bytes, lengths * (uint64_t)out->length_width);
    out->index.raw_edges = flags & RAW_EDGES;
    out->index.kind = h5_byte(bytes);
    /* The parameters of arrays and trees are in their headers too. */
    switch (out->index.kind) {
    case H5_INDEX_SINGLE:
        if (!(flags & SINGLE_IS_FILTERED)) break;
        out->size = h5_length(file, bytes);
        out->mask = (uint32_t)slab_cursor_le(bytes, 4);
        break;
    case H5_INDEX_IMPLICIT: break;
    case H5_INDEX_FIXED_ARRAY: h5_skip(bytes, 1); break;
    case H5_INDEX_EXTENSIBLE_ARRAY: h5_skip(bytes, 5); break;
    case H5_INDEX_BTREE2: h5_skip(bytes, 6); break;
    default: bytes->failed = true;
    }
    out->address = h5_address(file, bytes);
}

static slab_status read_layout(h5_file *file, slab_cursor bytes, storage *out)
{
    *out = (storage){.address = H5_UNDEFINED, .size = H5_UNDEFINED, .length_width = 4};
    int version = h5_byte(&bytes);
    if (version < 1 || version > 5) return h5_unknown_version(file, WHAT, version);
    if (version < 3) {
        read_old_layout(file, &bytes, out);
    } else if ((out->class = h5_byte(&bytes)) == COMPACT) {
        out->compact = h5_slice(&bytes, slab_cursor_le(&bytes, 2));
    } else if (out->class == CONTIGUOUS) {
        out->address = h5_address(file, &bytes);
        out->size = h5_length(file, &bytes);
    } else if (out->class == CHUNKED && version == 3) {
        uint64_t lengths = h5_byte(&bytes);
        out->address = h5_address(file, &bytes);
        out->chunk_shape = h5_slice(&bytes, 4 * lengths);
    } else if (out->class == CHUNKED) {
        read_index(file, &bytes, out);
    }
    bool sound = !bytes.failed && out->class <= VIRTUAL && out->length_width <= 8;
    return sound ? SLAB_OK : h5_malformed(file, WHAT);
}

static slab_status read_chunk_shape(dataset_reader *reader, storage *stored)
{
    int rank = reader->space.rank;
    slab_cursor bytes = stored->chunk_shape;
    bool sound = rank > 0;
    for (int axis = 0; axis < rank; axis++) {
        reader->cell[axis] = (int64_t)slab_cursor_le(&bytes, stored->length_width);
        sound &= reader->cell[axis] > 0;
    }
    sound &= slab_cursor_le(&bytes, stored->length_width) == reader->type.stored_size;
    return sound && slab_cursor_left(&bytes) == 0 ? SLAB_OK : h5_malformed(reader->file, WHAT);
}

static slab_status map_one_cell(dataset_reader *reader, slab_entry entry)
{
    slab_map *map = &reader->part->map;
    map->entries = slab_arena_dup(reader->results, &entry, sizeof entry);
    map->entry_count = 1;
    return map->entries ? SLAB_OK : slab_fail_memory(reader->file->err);
}

static slab_status map_chunks(dataset_reader *reader, storage *stored, uint64_t chunk_size)
{
    h5_file *file = reader->file;
    if (stored->index.kind != H5_INDEX_SINGLE) {
        stored->index.address = stored->address;
        stored->index.chunk_size = chunk_size;
        stored->index.limit = reader->space.limit;
        return slab_h5_defer_table(file, &stored->index, reader->results, reader->part);
    }
    uint64_t size = stored->size == H5_UNDEFINED ? chunk_size : stored->size;
    SLAB_TRY(slab_h5_check_range(file, stored->address, size, "chunk"));
    for (int axis = 0; axis < reader->space.rank; axis++) {
        int64_t overhang = reader->cell[axis] - reader->space.shape[axis];
        if (overhang < 0) return h5_malformed(file, WHAT);
        if (overhang && stored->index.raw_edges) stored->mask = UINT32_MAX;
    }
    uint32_t skip = h5_steps_skipped(reader->layout->chain, stored->mask);
    return map_one_cell(reader,
                        (slab_entry){0, file->geometry.base + stored->address, size, 0, skip});
}

/* The map is left an empty table where nothing is stored. */
static slab_status map_storage(dataset_reader *reader, storage *stored)
{
    h5_file *file = reader->file;
    slab_map *map = &reader->part->map;
    int64_t bytes;
    if (!slab_product(reader->cell, reader->space.rank, reader->type.stored_size, &bytes)) {
        return h5_malformed(file, WHAT);
    }
    uint64_t size = (uint64_t)bytes;
    if (reader->space.count == 0) return SLAB_OK;
    if (stored->class == COMPACT) {
        if (slab_cursor_left(&stored->compact) != size) return h5_malformed(file, WHAT);
        map->blob = slab_arena_dup(reader->results, stored->compact.at, size);
        map->blob_size = size;
        if (!map->blob) return slab_fail_memory(file->err);
        return map_one_cell(reader, (slab_entry){0, 0, size, SLAB_IN_BLOB, 0});
    }
    if (stored->address == H5_UNDEFINED) return SLAB_OK;
    if (stored->class == CHUNKED) return map_chunks(reader, stored, size);
    if (stored->size < size) return h5_malformed(file, WHAT);
    SLAB_TRY(slab_h5_check_range(file, stored->address, size, "data"));
    *map = (slab_map){.kind = SLAB_MAP_STRIDED,
                      .offset = file->geometry.base + stored->address,
                      .stride = size,
                      .length = size};
    return SLAB_OK;
}

/* The stored fill value, which is empty if the writer set none. */
static slab_status find_fill(h5_file *file, const h5_message *header, slab_cursor *out)
{
    enum { HAS_VALUE = 0x20 };
    *out = slab_cursor_over(NULL, 0);
    const h5_message *message = slab_h5_find(header, H5_MESSAGE_FILL);
    if (!message && !(message = slab_h5_find(header, H5_MESSAGE_OLD_FILL))) return SLAB_OK;
    slab_cursor bytes;
    SLAB_TRY(slab_h5_message_bytes(file, message, &bytes));
    bool defined = true;
    if (message->type == H5_MESSAGE_FILL) {
        int version = h5_byte(&bytes);
        if (version < 1 || version > 3) return h5_unknown_version(file, "fill value", version);
        if (version < 3) h5_skip(&bytes, 2); /* when to allocate and when to fill */
        defined = h5_byte(&bytes) & (version < 3 ? 0xff : HAS_VALUE);
    }
    int32_t size = defined ? (int32_t)slab_cursor_le(&bytes, 4) : 0;
    if (size > 0) *out = h5_slice(&bytes, (uint64_t)size);
    return bytes.failed ? h5_malformed(file, "fill value") : SLAB_OK;
}

static void pad_with_nuls(h5_padding padding, char *text, size_t size)
{
    size_t end = padding == H5_ANYTHING_AFTER_A_NUL ? strnlen(text, size) : size;
    while (padding == H5_PADDED_WITH_SPACES && end && text[end - 1] == ' ') end--;
    memset(text + end, 0, size - end);
}

static slab_status read_fill(dataset_reader *reader, const h5_message *header)
{
    h5_file *file = reader->file;
    slab_cursor value;
    SLAB_TRY(find_fill(file, header, &value));
    size_t size = slab_cursor_left(&value);
    if (size == 0) return SLAB_OK;
    if (size != reader->type.stored_size) return h5_malformed(file, "fill value");
    SLAB_TRY(slab_h5_charge(file, size));
    void *fill;
    if (reader->layout->strings) {
        SLAB_TRY(slab_h5_global_string(file, value.at, &value));
        size = slab_cursor_left(&value);
        slab_string text = {slab_arena_dup(reader->results, value.at, size), size};
        fill = text.data ? slab_arena_dup(reader->results, &text, sizeof text) : NULL;
    } else if ((fill = slab_arena_dup(reader->results, value.at, size))) {
        slab_h5_make_native(&reader->type, fill, 1);
        pad_with_nuls(reader->type.padding, fill, size);
    }
    reader->layout->fill = fill;
    return fill ? SLAB_OK : slab_fail_memory(file->err);
}

static slab_status required(h5_file *file, const h5_message *header, h5_message_type type,
                            slab_cursor *out)
{
    const h5_message *message = slab_h5_find(header, type);
    return message ? slab_h5_message_bytes(file, message, out) : h5_malformed(file, "dataset");
}

/* Describes the dataset as one cell that has no storage. */
static slab_status begin_part(dataset_reader *reader, h5_dataset *out)
{
    const h5_space *space = &reader->space;
    size_t rank = (size_t)space->rank;
    slab_layout *layout = slab_arena_alloc(reader->results, 1, sizeof *layout);
    int64_t *extent = slab_arena_alloc(reader->results, 2 * rank, sizeof *extent);
    if (!layout || !extent) return slab_fail_memory(reader->file->err);
    *out = (h5_dataset){.layout = layout,
                        .part = {.layout = layout, .extent = extent},
                        .foreign = reader->type.foreign};
    reader->layout = layout;
    reader->part = &out->part;
    reader->cell = extent + rank;
    for (size_t axis = 0; axis < rank; axis++) {
        extent[axis] = space->shape[axis];
        reader->cell[axis] = SLAB_MAX(space->shape[axis], 1);
        if (space->limit[axis] == H5_UNDEFINED) out->unlimited |= (uint32_t)1 << axis;
    }
    *layout = (slab_layout){.rank = space->rank,
                            .type = reader->type.dtype,
                            .big_endian = reader->type.big_endian,
                            .cell = reader->cell,
                            .unreadable = reader->type.exotic};
    if (layout->type.kind == SLAB_KIND_STRING) {
        layout->strings = SLAB_STRINGS_HEAP;
        layout->heap_id_size = reader->type.stored_size;
        layout->heap_base = reader->file->geometry.base;
        layout->heap_length_size = reader->file->geometry.length_size;
    }
    return SLAB_OK;
}

/* A compound type is read as its bytes, if they can be described. */
static slab_status read_fields(dataset_reader *reader, slab_cursor type, const char **fields)
{
    slab_buf json = {0};
    slab_status rc = SLAB_OK;
    if (reader->type.exotic && slab_h5_put_fields(reader->file, type, &reader->type, &json)) {
        reader->type.exotic = NULL;
        *fields = json.failed ? NULL : slab_arena_strdup(reader->results, json.data);
        rc =
            *fields ? slab_h5_charge(reader->file, json.size) : slab_fail_memory(reader->file->err);
    }
    slab_buf_release(&json);
    return rc;
}
slab_status slab_h5_dataset(h5_file *file, const h5_message *header, slab_arena *results,
                            h5_dataset *out)
{
    dataset_reader reader = {.file = file, .results = results};
    slab_cursor bytes;
    storage stored;
    SLAB_TRY(required(file, header, H5_MESSAGE_DATATYPE, &bytes));
    SLAB_TRY(slab_h5_datatype(file, bytes, &reader.type));
    const char *fields = NULL;
    SLAB_TRY(read_fields(&reader, bytes, &fields));
    if (!slab_h5_find(header, H5_MESSAGE_DATASPACE) && !slab_h5_find(header, H5_MESSAGE_LAYOUT)) {
        return slab_h5_enum_members(file, &reader.type, &out->members);
    }
    SLAB_TRY(required(file, header, H5_MESSAGE_DATASPACE, &bytes));
    SLAB_TRY(slab_h5_dataspace(file, bytes, &reader.space));
    SLAB_TRY(required(file, header, H5_MESSAGE_LAYOUT, &bytes));
    SLAB_TRY(read_layout(file, bytes, &stored));
    SLAB_TRY(begin_part(&reader, out));
    SLAB_TRY(slab_h5_enum_members(file, &reader.type, &out->members));

    slab_layout *layout = reader.layout;
    out->storage =
        (slab_var_storage){SLAB_CONVENTION_NETCDF4, stored.class != CHUNKED, NULL, fields};
    if (reader.space.null) layout->unreadable = "it has a null dataspace, and so no value";
    if (stored.class == VIRTUAL) layout->unreadable = "HDF5 virtual datasets are not supported";
    if (slab_h5_find(header, H5_MESSAGE_EXTERNAL_FILES)) {
        layout->unreadable = "HDF5 storage in external files is not supported";
    }
    if (layout->unreadable) return SLAB_OK;
    const h5_message *filters = NULL;
    if (stored.class == CHUNKED) {
        SLAB_TRY(read_chunk_shape(&reader, &stored));
        filters = slab_h5_find(header, H5_MESSAGE_FILTERS);
    }
    SLAB_TRY(slab_h5_chain(file, filters, &reader.type, results, layout));
    if (layout->unreadable) return SLAB_OK;
    if (filters) SLAB_TRY(slab_h5_declare_filters(file, filters, results, &out->storage.declared));
    SLAB_TRY(read_fill(&reader, header));
    return map_storage(&reader, &stored);
}
