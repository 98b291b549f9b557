/* Fractal heaps, which hold the links and attributes of objects that have many.
 *
 * A heap's address space is a table of `width` columns. The blocks of its first two rows have
 * `start_size` bytes, and those of each further row twice as many. A block larger than the largest
 * direct one is itself such a table. Blocks are read when an object in them is first asked for. */
#include "format/hdf5/structures.h"

#define WHAT "fractal heap"
#define WHAT_BLOCK "fractal heap block"
#define BLOCKS_HAVE_CHECKSUMS 0x02
#define SHORT_TINY_ID 18

enum { MANAGED = 0, HUGE = 1, TINY = 2 };

typedef struct fractal_heap {
    h5_file *file;
    uint64_t address;
    size_t id_size;
    bool checksums;
    int offset_size; /* of positions in the heap */
    int length_size; /* of an object's length in its id */
    int width_bits;
    int start_bits;
    int direct_bits; /* of the largest direct block */
    uint64_t root;
    int root_rows; /* 0 if the root is a direct block */
    uint64_t huge_tree;
    bool huge_listed;
} fractal_heap;

static slab_status parse_heap(h5_file *file, uint64_t address, fractal_heap *heap)
{
    size_t lengths = file->geometry.length_size, addresses = file->geometry.address_size;
    slab_cursor bytes;
    SLAB_TRY(slab_h5_read(file, address, 26 + 12 * lengths + 3 * addresses, WHAT, &bytes));
    if (memcmp(bytes.at, "FRHP", 4) == 0 && slab_load_le(bytes.at + 7, 2) != 0) {
        return slab_fail(file->err, SLAB_ERR_UNSUPPORTED,
                         "HDF5 groups whose links are compressed are not supported");
    }
    SLAB_TRY(slab_h5_verify(file, &bytes, "FRHP", WHAT, address));
    int version = h5_byte(&bytes);
    if (version != 0) return h5_unknown_version(file, WHAT, version);
    *heap = (fractal_heap){.file = file, .address = address, .id_size = slab_cursor_le(&bytes, 2)};
    h5_skip(&bytes, 2); /* the size of the filters */
    heap->checksums = h5_byte(&bytes) & BLOCKS_HAVE_CHECKSUMS;
    uint64_t largest_managed = slab_cursor_le(&bytes, 4);
    h5_skip(&bytes, lengths); /* the next huge id */
    heap->huge_tree = h5_address(file, &bytes);
    h5_skip(&bytes, 9 * lengths + addresses); /* free space and statistics */
    uint64_t width = slab_cursor_le(&bytes, 2);
    uint64_t start_size = h5_length(file, &bytes);
    uint64_t direct_size = h5_length(file, &bytes);
    int heap_bits = (int)slab_cursor_le(&bytes, 2);
    h5_skip(&bytes, 2); /* the rows that the root started with */
    heap->root = h5_address(file, &bytes);
    heap->root_rows = (int)slab_cursor_le(&bytes, 2);

    heap->width_bits = h5_log2(width);
    heap->start_bits = h5_log2(start_size);
    heap->direct_bits = h5_log2(direct_size);
    heap->offset_size = (heap_bits + 7) / 8;
    heap->length_size = SLAB_MIN((heap->direct_bits + 7) / 8, h5_width_for(largest_managed));
    bool sound = h5_is_power_of_two(width) && h5_is_power_of_two(start_size) &&
                 h5_is_power_of_two(direct_size) && start_size <= direct_size &&
                 direct_size <= H5_MAX_METADATA && heap_bits <= 64 && heap->root_rows <= 64 &&
                 heap->id_size > 0;
    return sound ? SLAB_OK : h5_damaged(file, WHAT, address, "is malformed");
}

static slab_status open_heap(h5_file *file, uint64_t address, fractal_heap **out)
{
    if ((*out = slab_h5_recall(file, H5_MEMO_FRACTAL_HEAP, address, 0))) return SLAB_OK;
    SLAB_TRY(slab_h5_alloc(file, 1, sizeof **out, (void *)out));
    SLAB_TRY(parse_heap(file, address, *out));
    return slab_h5_remember(file, H5_MEMO_FRACTAL_HEAP, address, 0, *out);
}

static size_t block_prefix(const fractal_heap *heap)
{
    return 5U + heap->file->geometry.address_size + heap->offset_size;
}

/* A direct block's checksum lies after its prefix, and covers it all with zeros in that place. */
static slab_status verify_direct(const fractal_heap *heap, uint64_t address, slab_cursor bytes)
{
    h5_file *file = heap->file;
    size_t size = slab_cursor_left(&bytes), prefix = block_prefix(heap);
    const uint8_t *start = bytes.at;
    SLAB_TRY(slab_h5_signature(file, &bytes, "FHDB", WHAT_BLOCK, address));
    if (!heap->checksums) return SLAB_OK;
    uint8_t *copy = slab_arena_dup(&file->scratch, start, size);
    if (!copy) return slab_fail_memory(file->err);
    uint32_t stored = (uint32_t)slab_load_le(copy + prefix, H5_CHECKSUM_SIZE);
    memset(copy + prefix, 0, H5_CHECKSUM_SIZE);
    return slab_h5_checksum(file, copy, size, stored, WHAT_BLOCK, address);
}

/* The whole of a block, which must say that it is at `position` in this heap. */
static slab_status load_block(const fractal_heap *heap, uint64_t address, uint64_t size,
                              bool direct, uint64_t position, slab_cursor *out)
{
    h5_file *file = heap->file;
    if (size < block_prefix(heap) + H5_CHECKSUM_SIZE) return h5_malformed(file, WHAT);
    const uint8_t *data = slab_h5_recall(file, H5_MEMO_HEAP_BLOCK, address, size);
    if (!data) {
        slab_cursor bytes;
        SLAB_TRY(slab_h5_read(file, address, size, WHAT_BLOCK, &bytes));
        data = bytes.at;
        SLAB_TRY(direct ? verify_direct(heap, address, bytes)
                        : slab_h5_verify(file, &bytes, "FHIB", WHAT_BLOCK, address));
        SLAB_TRY(slab_h5_remember(file, H5_MEMO_HEAP_BLOCK, address, size, data));
    }
    slab_cursor prefix = *out = slab_cursor_over(data, size);
    h5_skip(&prefix, 5);
    if (h5_address(file, &prefix) == heap->address &&
        slab_cursor_le(&prefix, heap->offset_size) == position) {
        return SLAB_OK;
    }
    return h5_damaged(file, WHAT_BLOCK, address, "belongs elsewhere");
}

static slab_status managed_object(const fractal_heap *heap, slab_cursor id, slab_cursor *out)
{
    h5_file *file = heap->file;
    uint64_t position = slab_cursor_le(&id, heap->offset_size);
    uint64_t length = slab_cursor_le(&id, heap->length_size);
    size_t address_size = file->geometry.address_size;
    int first_row_bits = heap->start_bits + heap->width_bits;

    uint64_t address = heap->root, within = position;
    int block_bits = heap->start_bits;
    slab_cursor block;
    /* A table has fewer rows than the one that holds it, so this ends. */
    for (int rows = heap->root_rows; rows > 0;) {
        int row = within >> first_row_bits ? h5_log2(within) - first_row_bits + 1 : 0;
        if (row >= rows) return h5_malformed(file, "fractal heap id");
        uint64_t size = block_prefix(heap) + ((uint64_t)rows << heap->width_bits) * address_size;
        SLAB_TRY(
            load_block(heap, address, size + H5_CHECKSUM_SIZE, false, position - within, &block));
        if (row > 0) within -= (uint64_t)1 << h5_log2(within);
        block_bits = heap->start_bits + SLAB_MAX(row - 1, 0);
        uint64_t slot = ((uint64_t)row << heap->width_bits) + (within >> block_bits);
        h5_skip(&block, block_prefix(heap) + slot * address_size);
        address = h5_address(file, &block);
        within &= ((uint64_t)1 << block_bits) - 1;
        rows = block_bits > heap->direct_bits ? block_bits - first_row_bits + 1 : 0;
    }
    SLAB_TRY(load_block(heap, address, (uint64_t)1 << block_bits, true, position - within, &block));
    h5_skip(&block, within);
    *out = h5_slice(&block, length);
    return id.failed || out->failed ? h5_malformed(file, "fractal heap id") : SLAB_OK;
}

static slab_status note_huge_object(void *arg, slab_cursor record)
{
    const fractal_heap *heap = arg;
    h5_file *file = heap->file;
    h5_block *place;
    SLAB_TRY(slab_h5_alloc(file, 1, sizeof *place, (void *)&place));
    place->address = h5_address(file, &record);
    place->size = h5_length(file, &record);
    uint64_t key = h5_length(file, &record);
    if (record.failed) return h5_malformed(file, WHAT);
    return slab_h5_remember(file, H5_MEMO_HUGE_OBJECT, heap->address, key, place);
}

/* The id holds the object's place if that fits, and else a key into a tree. */
static slab_status huge_object(fractal_heap *heap, slab_cursor id, slab_cursor *out)
{
    h5_file *file = heap->file;
    const char *what = "large heap object";
    if (heap->id_size > (size_t)file->geometry.address_size + file->geometry.length_size) {
        uint64_t address = h5_address(file, &id);
        uint64_t size = h5_length(file, &id);
        return id.failed ? h5_malformed(file, "fractal heap id")
                         : slab_h5_read(file, address, size, what, out);
    }
    if (!heap->huge_listed) {
        SLAB_TRY(
            slab_h5_btree2(file, heap->huge_tree, H5_TREE2_HUGE_OBJECTS, note_huge_object, heap));
        heap->huge_listed = true;
    }
    uint64_t key = slab_cursor_le(&id, (int)SLAB_MIN(heap->id_size - 1, 8));
    const h5_block *place = slab_h5_recall(file, H5_MEMO_HUGE_OBJECT, heap->address, key);
    if (id.failed || !place) return h5_malformed(file, "fractal heap id");
    return slab_h5_read(file, place->address, place->size, what, out);
}

/* The id holds the object. It is copied, since the id may be in a node that is being visited. */
static slab_status tiny_object(const fractal_heap *heap, int first, slab_cursor id,
                               slab_cursor *out)
{
    size_t size = first & 0x0f;
    if (heap->id_size > SHORT_TINY_ID) size = size << 8 | h5_byte(&id);
    const uint8_t *data = slab_cursor_take(&id, ++size);
    if (!data) return h5_malformed(heap->file, "fractal heap id");
    if (!(data = slab_arena_dup(&heap->file->scratch, data, size))) {
        return slab_fail_memory(heap->file->err);
    }
    *out = slab_cursor_over(data, size);
    return SLAB_OK;
}

slab_status slab_h5_fractal_object(h5_file *file, uint64_t heap_address, slab_cursor id,
                                   slab_cursor *out)
{
    fractal_heap *heap;
    SLAB_TRY(open_heap(file, heap_address, &heap));
    int first = h5_byte(&id);
    switch (first >> 4) {
    case MANAGED: return managed_object(heap, id, out);
    case HUGE: return huge_object(heap, id, out);
    case TINY: return tiny_object(heap, first, id, out);
    default: return h5_malformed(file, "fractal heap id");
    }
}
