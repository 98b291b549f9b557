/* Fixed and extensible arrays. Both keep their elements in data blocks. A large block is followed
 * by its pages instead, and a bitmap tells which of those were ever written. */
#include "format/hdf5/chunks.h"

#include "base/mem.h"

#define WHAT "chunk index block"

typedef struct array_walk {
    h5_file *file;
    h5_element_fn visit;
    void *arg;
    uint64_t element_size;
    uint64_t page_elements;
    /* Tagged with the number of their first element: */
    h5_blocks pages;
    h5_blocks data_blocks;
    /* Of an extensible array: */
    h5_blocks super_blocks; /* tagged with their own number */
    size_t prefix_size;     /* of a super block or data block */
    uint64_t inline_elements;
    uint64_t least_elements; /* in a data block */
} array_walk;

static slab_status visit_elements(array_walk *walk, uint64_t first, slab_cursor bytes)
{
    while (slab_cursor_left(&bytes) >= walk->element_size) {
        SLAB_TRY(walk->visit(walk->arg, first++, h5_slice(&bytes, walk->element_size)));
    }
    return SLAB_OK;
}

static slab_status visit_page(void *arg, const h5_block *page, slab_cursor bytes)
{
    array_walk *walk = arg;
    SLAB_TRY(slab_h5_verify(walk->file, &bytes, NULL, WHAT, page->address));
    return visit_elements(walk, page->tag, bytes);
}

static uint64_t page_count(const array_walk *walk, uint64_t elements)
{
    if (elements <= walk->page_elements) return 0;
    return (elements - 1) / walk->page_elements + 1;
}

/* Lists the written pages among those at `address`, whose bits in `bitmap` start at `bit`. */
static slab_status add_pages(array_walk *walk, uint64_t address, uint64_t first, uint64_t elements,
                             const uint8_t *bitmap, uint64_t bit)
{
    for (uint64_t done = 0; done < elements; done += walk->page_elements, bit++) {
        uint64_t count = SLAB_MIN(walk->page_elements, elements - done);
        h5_block page = {address, count * walk->element_size + H5_CHECKSUM_SIZE, first + done};
        if (bitmap[bit / 8] & 0x80 >> bit % 8) {
            SLAB_TRY(slab_h5_blocks_add(walk->file, &walk->pages, page, WHAT));
        }
        if (!slab_add(address, page.size, &address)) return h5_malformed(walk->file, WHAT);
    }
    return SLAB_OK;
}

static slab_status finish(array_walk *walk, slab_status rc)
{
    if (rc == SLAB_OK) rc = slab_h5_blocks_visit(walk->file, &walk->pages, visit_page, walk);
    slab_free(walk->pages.items);
    slab_free(walk->data_blocks.items);
    slab_free(walk->super_blocks.items);
    return rc;
}

/* Reads what the headers of both kinds of array begin with. */
static slab_status read_header(array_walk *walk, uint64_t address, size_t size,
                               const char *signature, slab_cursor *bytes)
{
    SLAB_TRY(slab_h5_read_verified(walk->file, address, size, signature, WHAT, bytes));
    int version = h5_byte(bytes);
    if (version != 0) return h5_unknown_version(walk->file, "chunk index", version);
    h5_skip(bytes, 1); /* whether the chunks are filtered */
    walk->element_size = h5_byte(bytes);
    if (walk->element_size >= walk->file->geometry.address_size) return SLAB_OK;
    return h5_damaged(walk->file, WHAT, address, "is malformed");
}

slab_status slab_h5_fixed_array(h5_file *file, uint64_t address, h5_element_fn visit, void *arg)
{
    size_t address_size = file->geometry.address_size;
    array_walk walk = {.file = file, .visit = visit, .arg = arg};
    slab_cursor bytes;
    SLAB_TRY(read_header(&walk, address, 12 + address_size + file->geometry.length_size, "FAHD",
                         &bytes));
    int page_bits = h5_byte(&bytes);
    uint64_t elements = h5_length(file, &bytes);
    uint64_t block = h5_address(file, &bytes);
    if (block == H5_UNDEFINED) return SLAB_OK;
    if (page_bits > 32 || elements > file->size / walk.element_size) {
        return h5_damaged(file, WHAT, address, "counts more chunks than the file has room for");
    }
    walk.page_elements = (uint64_t)1 << page_bits;

    uint64_t pages = page_count(&walk, elements);
    uint64_t size = 6 + address_size + (pages ? (pages + 7) / 8 : elements * walk.element_size) +
                    H5_CHECKSUM_SIZE;
    SLAB_TRY(slab_h5_read_verified(file, block, size, "FADB", WHAT, &bytes));
    h5_skip(&bytes, 2 + address_size);
    if (!pages) return visit_elements(&walk, 0, bytes);
    return finish(&walk, add_pages(&walk, block + size, 0, elements, bytes.at, 0));
}

/* The data blocks of an extensible array come in runs, each with twice the elements of the last.
 * The index block points to the first few runs' blocks, and a super block to each later run's. */
typedef struct block_run {
    uint64_t first;
    uint64_t blocks;
    uint64_t elements; /* in each block */
    uint64_t pages;    /* likewise */
} block_run;

static block_run run_numbered(const array_walk *walk, uint64_t number)
{
    block_run run = {
        .first = walk->inline_elements + (((uint64_t)1 << number) - 1) * walk->least_elements,
        .blocks = (uint64_t)1 << number / 2,
        .elements = walk->least_elements << (number + 1) / 2,
    };
    run.pages = page_count(walk, run.elements);
    return run;
}

static uint64_t bitmap_size(block_run run)
{
    return run.blocks * ((run.pages + 7) / 8);
}

static slab_status add_run(array_walk *walk, block_run run, const uint8_t *bitmap,
                           slab_cursor *addresses)
{
    h5_file *file = walk->file;
    if (run.pages && !bitmap) return h5_malformed(file, WHAT);
    uint64_t overhead = walk->prefix_size + H5_CHECKSUM_SIZE;
    for (uint64_t i = 0; i < run.blocks; i++) {
        uint64_t address = h5_address(file, addresses), first = run.first + i * run.elements;
        if (address == H5_UNDEFINED) continue;
        if (run.pages) {
            SLAB_TRY(slab_h5_check_range(file, address, overhead, WHAT));
            SLAB_TRY(
                add_pages(walk, address + overhead, first, run.elements, bitmap, i * run.pages));
        } else {
            h5_block block = {address, overhead + run.elements * walk->element_size, first};
            SLAB_TRY(slab_h5_blocks_add(file, &walk->data_blocks, block, WHAT));
        }
    }
    return SLAB_OK;
}

static slab_status visit_super_block(void *arg, const h5_block *block, slab_cursor bytes)
{
    array_walk *walk = arg;
    SLAB_TRY(slab_h5_verify(walk->file, &bytes, "EASB", WHAT, block->address));
    h5_skip(&bytes, walk->prefix_size - 4);
    block_run run = run_numbered(walk, block->tag);
    const uint8_t *bitmap = slab_cursor_take(&bytes, bitmap_size(run));
    return add_run(walk, run, bitmap, &bytes);
}

static slab_status visit_data_block(void *arg, const h5_block *block, slab_cursor bytes)
{
    array_walk *walk = arg;
    SLAB_TRY(slab_h5_verify(walk->file, &bytes, "EADB", WHAT, block->address));
    h5_skip(&bytes, walk->prefix_size - 4);
    return visit_elements(walk, block->tag, bytes);
}

static slab_status walk_index_block(array_walk *walk, uint64_t address, uint64_t least_pointers,
                                    uint64_t runs)
{
    h5_file *file = walk->file;
    size_t address_size = file->geometry.address_size;
    uint64_t direct_runs = 2 * (uint64_t)h5_log2(least_pointers);
    if (direct_runs > runs) return h5_malformed(file, WHAT);
    uint64_t inline_size = walk->inline_elements * walk->element_size;
    uint64_t pointers = 2 * (least_pointers - 1) + runs - direct_runs;
    uint64_t size = 6 + address_size + inline_size + pointers * address_size + H5_CHECKSUM_SIZE;
    slab_cursor bytes;
    SLAB_TRY(slab_h5_read_verified(file, address, size, "EAIB", WHAT, &bytes));
    h5_skip(&bytes, 2 + address_size);
    SLAB_TRY(visit_elements(walk, 0, h5_slice(&bytes, inline_size)));

    for (uint64_t number = 0; number < runs; number++) {
        block_run run = run_numbered(walk, number);
        if (number < direct_runs) {
            SLAB_TRY(add_run(walk, run, NULL, &bytes));
            continue;
        }
        size = walk->prefix_size + bitmap_size(run) + run.blocks * address_size + H5_CHECKSUM_SIZE;
        h5_block block = {h5_address(file, &bytes), size, number};
        if (block.address == H5_UNDEFINED) continue;
        SLAB_TRY(slab_h5_blocks_add(file, &walk->super_blocks, block, WHAT));
    }
    SLAB_TRY(slab_h5_blocks_visit(file, &walk->super_blocks, visit_super_block, walk));
    return slab_h5_blocks_visit(file, &walk->data_blocks, visit_data_block, walk);
}

slab_status slab_h5_extensible_array(h5_file *file, uint64_t address, h5_element_fn visit,
                                     void *arg)
{
    size_t address_size = file->geometry.address_size, length_size = file->geometry.length_size;
    array_walk walk = {.file = file, .visit = visit, .arg = arg};
    slab_cursor bytes;
    SLAB_TRY(read_header(&walk, address, 16 + 6 * length_size + address_size, "EAHD", &bytes));
    int number_bits = h5_byte(&bytes);
    walk.inline_elements = h5_byte(&bytes);
    walk.least_elements = h5_byte(&bytes);
    uint64_t least_pointers = h5_byte(&bytes);
    int page_bits = h5_byte(&bytes);
    h5_skip(&bytes, 6 * length_size); /* statistics */
    uint64_t index_block = h5_address(file, &bytes);
    if (index_block == H5_UNDEFINED) return SLAB_OK;

    int least_bits = h5_log2(walk.least_elements);
    if (!h5_is_power_of_two(walk.least_elements) || !h5_is_power_of_two(least_pointers) ||
        number_bits < least_bits || number_bits > 62 || page_bits > 32) {
        return h5_damaged(file, WHAT, address, "is malformed");
    }
    walk.page_elements = (uint64_t)1 << page_bits;
    walk.prefix_size = 6 + address_size + (number_bits + 7) / 8;
    uint64_t runs = 1 + (uint64_t)(number_bits - least_bits);
    return finish(&walk, walk_index_block(&walk, index_block, least_pointers, runs));
}
