/* Reading through a small cache of large windows, and many blocks at once. */
#include "format/hdf5/file.h"

#include "base/mem.h"
#include "base/pool.h"

#include <stdlib.h>

#define MIN_WINDOW (16 * SLAB_KIB)
#define MAX_WINDOW (128 * SLAB_KIB)
#define READ_AHEAD (H5_WINDOW_COUNT / 2)
/* The memory for one batch of blocks, unless a single block is larger. */
#define BATCH_BYTES (4 * SLAB_MIB)
/* A sound file is read about once, and listing what it holds takes a few times its bytes. Sharing
 * lets a small file list far more than that, hence the floor. */
#define ALLOWANCE_PER_BYTE 16
#define ALLOWANCE_FLOOR (32 * SLAB_MIB)

void slab_h5_file_init(h5_file *file, slab_object *object, uint64_t size, slab_error *err)
{
    uint64_t gap = slab_store_costs_of(slab_object_url(object)).gap;
    *file = (h5_file){
        .object = object,
        .err = err,
        .size = SLAB_MIN(size, (uint64_t)INT64_MAX),
        .allowance = ALLOWANCE_FLOOR + ALLOWANCE_PER_BYTE * SLAB_MIN(size, (uint64_t)1 << 56),
        .requests_left = UINT64_MAX,
        .window_size = SLAB_MIN(SLAB_MAX(gap, MIN_WINDOW), MAX_WINDOW),
        .shared_table = H5_UNDEFINED,
    };
}

void slab_h5_file_release(h5_file *file)
{
    for (size_t i = 0; i < H5_WINDOW_COUNT; i++) slab_free(file->windows[i].data);
    slab_dict_release(&file->parsed);
    slab_arena_release(&file->scratch);
}

slab_status slab_h5_charge(h5_file *file, uint64_t bytes)
{
    if (bytes > file->allowance) {
        return slab_fail(file->err, SLAB_ERR_FORMAT,
                         "the HDF5 metadata is over the limit of 32 MiB plus 16 times the file's "
                         "size, or of 1 GiB; it may refer to the same structures many times over");
    }
    uint64_t before = file->allowance;
    file->allowance -= bytes;
    bool milestone = before / (64 * SLAB_KIB) != file->allowance / (64 * SLAB_KIB);
    return milestone ? slab_check_cancel(file->err) : SLAB_OK;
}

slab_status slab_h5_alloc(h5_file *file, uint64_t count, size_t size, void *out)
{
    uint64_t bytes;
    SLAB_TRY(slab_h5_charge(file, slab_mul(count, size, &bytes) ? bytes : UINT64_MAX));
    void *memory = slab_arena_alloc(&file->scratch, SLAB_MAX(count, 1), size);
    memcpy(out, (const void *)&memory, sizeof memory);
    return memory ? SLAB_OK : slab_fail_memory(file->err);
}

void *slab_h5_recall(const h5_file *file, h5_memo kind, uint64_t address, uint64_t detail)
{
    uint64_t key[] = {kind, address, detail}, value;
    return slab_dict_get(&file->parsed, key, sizeof key, &value) ? (void *)(uintptr_t)value : NULL;
}

slab_status slab_h5_remember(h5_file *file, h5_memo kind, uint64_t address, uint64_t detail,
                             const void *parsed)
{
    uint64_t key[] = {kind, address, detail};
    return slab_dict_put(&file->parsed, key, sizeof key, (uintptr_t)parsed, file->err);
}

uint64_t slab_h5_bytes_after(const h5_file *file, uint64_t address)
{
    uint64_t size = file->size - SLAB_MIN(file->geometry.base, file->size);
    return size - SLAB_MIN(address, size);
}

slab_status slab_h5_check_range(h5_file *file, uint64_t address, uint64_t size, const char *what)
{
    if (SLAB_MAX(size, 1) <= slab_h5_bytes_after(file, address)) return SLAB_OK;
    return h5_damaged(file, what, address, "reaches past the end of the file");
}

static slab_status admit(h5_file *file, uint64_t address, uint64_t size, const char *what)
{
    SLAB_TRY(slab_h5_check_range(file, address, size, what));
    return slab_h5_charge(file, size > H5_MAX_METADATA ? UINT64_MAX : size);
}

static bool in_head(const h5_file *file, uint64_t offset, uint64_t size)
{
    return file->head && offset + size <= file->head_size;
}

/* The bytes if they are at hand, valid until the next fetch. */
static const uint8_t *at_hand(const h5_file *file, uint64_t offset, uint64_t size)
{
    if (in_head(file, offset, size)) return file->head + offset;
    for (size_t i = SLAB_MIN(file->windows_used, H5_WINDOW_COUNT); i-- > 0;) {
        const h5_window *window = &file->windows[i];
        if (window->data && offset >= window->offset &&
            offset + size <= window->offset + window->size) {
            return window->data + (offset - window->offset);
        }
    }
    return NULL;
}

static slab_status fetch(h5_file *file, const slab_range *ranges, size_t count)
{
    if (count > file->requests_left) return SLAB_ERR_BUDGET;
    file->requests_left -= count;
    return slab_object_read_ranges(file->object, ranges, count, file->err);
}

/* Where the window for a structure starts. What it points to often lies a little before it. */
static uint64_t window_start(const h5_file *file, uint64_t offset, uint64_t size)
{
    uint64_t behind = SLAB_MIN(file->window_size / 8, file->window_size - size);
    return offset - SLAB_MIN(offset, behind);
}

static slab_status load_windows(h5_file *file, const uint64_t *starts, size_t count)
{
    slab_range ranges[READ_AHEAD] = {{0}};
    for (size_t i = 0; i < count; i++) {
        h5_window *window = &file->windows[(file->windows_used + i) % H5_WINDOW_COUNT];
        if (!window->data && !(window->data = slab_malloc(file->window_size))) {
            return slab_fail_memory(file->err);
        }
        window->size = 0;
        size_t size = SLAB_MIN(file->window_size, file->size - starts[i]);
        ranges[i] = (slab_range){starts[i], size, window->data};
    }
    SLAB_TRY(fetch(file, ranges, count));
    for (size_t i = 0; i < count; i++) {
        file->windows[file->windows_used++ % H5_WINDOW_COUNT] =
            (h5_window){ranges[i].offset, ranges[i].size, ranges[i].out};
    }
    return SLAB_OK;
}

static slab_status copy_out(h5_file *file, slab_range range)
{
    const uint8_t *data = at_hand(file, range.offset, range.size);
    if (!data && range.size <= file->window_size) {
        uint64_t start = window_start(file, range.offset, range.size);
        SLAB_TRY(load_windows(file, &start, 1));
        data = at_hand(file, range.offset, range.size);
    }
    if (!data) return fetch(file, &range, 1);
    memcpy(range.out, data, range.size);
    return SLAB_OK;
}

slab_status slab_h5_read(h5_file *file, uint64_t address, uint64_t size, const char *what,
                         slab_cursor *out)
{
    SLAB_TRY(admit(file, address, size, what));
    uint64_t offset = file->geometry.base + address;
    if (in_head(file, offset, size)) {
        *out = slab_cursor_over(file->head + offset, size);
        return SLAB_OK;
    }
    uint8_t *copy = slab_arena_alloc(&file->scratch, SLAB_MAX(size, 1), 1);
    if (!copy) return slab_fail_memory(file->err);
    *out = slab_cursor_over(copy, size);
    return copy_out(file, (slab_range){offset, size, copy});
}

slab_status slab_h5_read_ahead(h5_file *file, const uint64_t *addresses, size_t count)
{
    uint64_t starts[READ_AHEAD];
    size_t chosen = 0;
    for (size_t i = 0; i < SLAB_MIN(count, 256) && chosen < READ_AHEAD; i++) {
        uint64_t offset = file->geometry.base + addresses[i];
        bool covered = !slab_h5_bytes_after(file, addresses[i]) || at_hand(file, offset, 1);
        if (covered && i == 0) break;
        for (size_t k = 0; k < chosen && !covered; k++) {
            covered = offset - starts[k] < file->window_size;
        }
        if (!covered) starts[chosen++] = window_start(file, offset, 1);
    }
    return chosen ? load_windows(file, starts, chosen) : SLAB_OK;
}

slab_status slab_h5_blocks_add(h5_file *file, h5_blocks *blocks, h5_block block, const char *what)
{
    SLAB_TRY(admit(file, block.address, block.size, what));
    SLAB_TRY(slab_h5_charge(file, sizeof block));
    SLAB_TRY(slab_grow((void *)&blocks->items, &blocks->capacity, blocks->count + 1, sizeof block,
                       file->err));
    blocks->items[blocks->count++] = block;
    return SLAB_OK;
}

/* A block of a batch. */
typedef struct placed {
    uint64_t offset;
    uint64_t size;
    size_t index;
    size_t at; /* in the batch's buffer */
} placed;

static int by_offset(const void *a, const void *b)
{
    return h5_order(((const placed *)a)->offset, ((const placed *)b)->offset);
}

/* Fetching this much between two blocks is preferred to a request for each. */
static uint64_t merged_gap(const h5_file *file)
{
    return file->window_size / 4;
}

/* Joins neighbours among the sorted blocks into ranges, and returns the bytes of them all. */
static size_t plan_ranges(const h5_file *file, placed *blocks, size_t count, slab_range *ranges,
                          size_t *range_count)
{
    size_t before = 0;
    slab_range *range = NULL;
    for (size_t i = 0; i < count; i++) {
        if (!range || blocks[i].offset > range->offset + range->size + merged_gap(file)) {
            before += range ? range->size : 0;
            range = &ranges[(*range_count)++];
            *range = (slab_range){blocks[i].offset, 0, NULL};
        }
        range->size = SLAB_MAX(range->size, blocks[i].offset + blocks[i].size - range->offset);
        blocks[i].at = before + (blocks[i].offset - range->offset);
    }
    return before + (range ? range->size : 0);
}

/* Fills the ranges, which lie end to end in `buffer`. */
static slab_status fill_ranges(h5_file *file, slab_range *ranges, size_t count, uint8_t *buffer)
{
    size_t missing = 0;
    for (size_t i = 0; i < count; i++) {
        slab_range range = {ranges[i].offset, ranges[i].size, buffer};
        buffer += range.size;
        const uint8_t *data = at_hand(file, range.offset, range.size);
        if (data) {
            memcpy(range.out, data, range.size);
        } else {
            ranges[missing++] = range;
        }
    }
    if (missing == 1) return copy_out(file, ranges[0]);
    return missing ? fetch(file, ranges, missing) : SLAB_OK;
}

static slab_status visit_batch(h5_file *file, const h5_block *blocks, size_t count,
                               h5_block_fn visit, void *arg)
{
    slab_status rc = SLAB_OK;
    uint8_t *buffer = NULL;
    placed *sorted = slab_malloc(count * (sizeof(placed) + sizeof(slab_range) + sizeof(size_t)));
    if (!sorted) return slab_fail_memory(file->err);
    slab_range *ranges = (slab_range *)(sorted + count);
    size_t *at = (size_t *)(ranges + count);

    for (size_t i = 0; i < count; i++) {
        sorted[i] = (placed){file->geometry.base + blocks[i].address, blocks[i].size, i, 0};
    }
    qsort(sorted, count, sizeof *sorted, by_offset);
    for (size_t i = 1; i < count && rc == SLAB_OK; i++) {
        if (sorted[i].offset != sorted[i - 1].offset) continue;
        rc = h5_damaged(file, "block", blocks[sorted[i].index].address, "is pointed to twice");
    }
    if (rc != SLAB_OK) goto done;

    size_t range_count = 0;
    buffer = slab_malloc(plan_ranges(file, sorted, count, ranges, &range_count));
    rc = buffer ? fill_ranges(file, ranges, range_count, buffer) : slab_fail_memory(file->err);
    for (size_t i = 0; i < count; i++) at[sorted[i].index] = sorted[i].at;
    for (size_t i = 0; i < count && rc == SLAB_OK; i++) {
        rc = visit(arg, &blocks[i], slab_cursor_over(buffer + at[i], blocks[i].size));
    }
done:
    slab_free(buffer);
    slab_free(sorted);
    return rc;
}

slab_status slab_h5_blocks_visit(h5_file *file, const h5_blocks *blocks, h5_block_fn visit,
                                 void *arg)
{
    for (size_t first = 0, end = 0; first < blocks->count; first = end) {
        const h5_block *block = &blocks->items[first];
        uint64_t offset = file->geometry.base + block->address;
        if (blocks->count == 1 && in_head(file, offset, block->size)) {
            return visit(arg, block, slab_cursor_over(file->head + offset, block->size));
        }
        for (uint64_t bytes = 0; end < blocks->count && bytes < BATCH_BYTES; end++) {
            bytes += blocks->items[end].size + merged_gap(file);
        }
        if (first) SLAB_TRY(slab_check_cancel(file->err));
        SLAB_TRY(visit_batch(file, block, end - first, visit, arg));
    }
    return SLAB_OK;
}
