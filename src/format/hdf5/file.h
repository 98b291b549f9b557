/* An HDF5 file being parsed: bounded, cached access to its bytes.
 *
 * Addresses are as the file stores them, relative to its superblock. Every byte that is read and
 * every item that is listed is charged to an allowance that is proportional to the file's size, so
 * structures that point at each other in circles, or many times over, end in an error. Functions
 * that take an h5_file report through its `err`. */
#ifndef SLAB_FORMAT_HDF5_FILE_H
#define SLAB_FORMAT_HDF5_FILE_H

#include "base/arena.h"
#include "base/checked.h"
#include "store/store.h"

#define H5_UNDEFINED UINT64_MAX /* an address, or an unlimited length */
#define H5_CHECKSUM_SIZE 4
#define H5_WINDOW_COUNT 32
/* The most metadata that opening a file may parse, and the largest single structure. */
#define H5_MAX_METADATA ((uint64_t)1 << 30)

/* What the superblock says that decoding any other structure depends on. */
typedef struct h5_geometry {
    uint64_t base;
    uint8_t address_size;
    uint8_t length_size;
    uint16_t chunk_k; /* half the children of a node in a version 1 tree of chunks */
    uint16_t group_k; /* likewise for a group */
} h5_geometry;

typedef struct h5_window {
    uint64_t offset; /* from the start of the object */
    size_t size;
    uint8_t *data;
} h5_window;

typedef struct h5_file {
    slab_object *object;
    slab_error *err;
    h5_geometry geometry;
    uint64_t size; /* of the object */
    uint64_t allowance;
    /* Requests that may still be made. With none left, a read of bytes that are not at hand fails
     * with SLAB_ERR_BUDGET and no message. */
    uint64_t requests_left;
    slab_arena scratch;
    slab_dict parsed; /* see slab_h5_recall */
    const uint8_t *head;
    size_t head_size;
    size_t window_size;
    h5_window windows[H5_WINDOW_COUNT];
    size_t windows_used; /* in all; the oldest is replaced */
    uint64_t shared_table;
    int shared_index_count;
} h5_file;

void slab_h5_file_init(h5_file *file, slab_object *object, uint64_t size, slab_error *err);
void slab_h5_file_release(h5_file *file);

/* Looks for the signature, at the start and after any user block; H5_UNDEFINED if there is none. */
SLAB_CHECK slab_status slab_h5_find_superblock(h5_file *file, uint64_t *offset);
/* Reads the superblock at `base`, and gives the address of the root group. */
SLAB_CHECK slab_status slab_h5_superblock(h5_file *file, uint64_t base, uint64_t *root);

/* `what` is a noun phrase without an article, such as "object header". */
#define h5_damaged(file, what, address, problem)                                                   \
    slab_fail((file)->err, SLAB_ERR_FORMAT, "damaged HDF5 file: the %s at address %llu %s", what,  \
              (unsigned long long)(address), problem)
#define h5_malformed(file, what)                                                                   \
    slab_fail((file)->err, SLAB_ERR_FORMAT, "damaged HDF5 file: malformed %s", what)
#define h5_unknown_version(file, what, version)                                                    \
    slab_fail((file)->err, SLAB_ERR_UNSUPPORTED, "version %d of the HDF5 %s is not supported",     \
              (int)(version), what)

/* Takes `bytes` from the allowance, and checks for cancellation. */
SLAB_CHECK slab_status slab_h5_charge(h5_file *file, uint64_t bytes);
/* Zeroed scratch memory, charged, into the pointer at `out`. */
SLAB_CHECK slab_status slab_h5_alloc(h5_file *file, uint64_t count, size_t size, void *out);

/* Bytes from `address` to the end of the file. */
uint64_t slab_h5_bytes_after(const h5_file *file, uint64_t address);
/* Fails unless the range is in the file. */
SLAB_CHECK slab_status slab_h5_check_range(h5_file *file, uint64_t address, uint64_t size,
                                           const char *what);
/* The bytes stay valid until the file is released. */
SLAB_CHECK slab_status slab_h5_read(h5_file *file, uint64_t address, uint64_t size,
                                    const char *what, slab_cursor *out);
/* Hints that structures at these addresses are read next. Unless the first is at hand, fetches it
 * together with some of those that follow. */
SLAB_CHECK slab_status slab_h5_read_ahead(h5_file *file, const uint64_t *addresses, size_t count);

typedef struct h5_block {
    uint64_t address;
    uint64_t size;
    uint64_t tag; /* the caller's */
} h5_block;

/* Zero-initialise, and free `items` with slab_free. */
typedef struct h5_blocks {
    h5_block *items;
    size_t count;
    size_t capacity;
} h5_blocks;

/* Checks the block's range, charges for it and appends it. */
SLAB_CHECK slab_status slab_h5_blocks_add(h5_file *file, h5_blocks *blocks, h5_block block,
                                          const char *what);

/* `bytes` last until it returns. It may read the file, but not add to the list being visited. */
typedef slab_status (*h5_block_fn)(void *arg, const h5_block *block, slab_cursor bytes);

/* Visits the blocks in order, fetching many at a time. */
SLAB_CHECK slab_status slab_h5_blocks_visit(h5_file *file, const h5_blocks *blocks,
                                            h5_block_fn visit, void *arg);

/* Structures that several others point to are parsed once, and then found by their address. */
typedef enum h5_memo {
    H5_MEMO_OBJECT,
    H5_MEMO_HEADER,
    H5_MEMO_CONTINUATION,
    H5_MEMO_FRACTAL_HEAP,
    H5_MEMO_HEAP_BLOCK,
    H5_MEMO_HUGE_OBJECT,
    H5_MEMO_COLLECTION,
    H5_MEMO_NAME, /* one that was repaired, by its hash */
    H5_MEMO_ENUM  /* by the hash of its members */
} h5_memo;

/* NULL if nothing is remembered. `detail` is any further number that tells structures apart. */
void *slab_h5_recall(const h5_file *file, h5_memo kind, uint64_t address, uint64_t detail);
SLAB_CHECK slab_status slab_h5_remember(h5_file *file, h5_memo kind, uint64_t address,
                                        uint64_t detail, const void *parsed);

/* Takes the four letters that a structure begins with. */
SLAB_CHECK slab_status slab_h5_signature(h5_file *file, slab_cursor *bytes, const char *signature,
                                         const char *what, uint64_t address);
/* Compares the checksum of `size` bytes with the stored one. */
SLAB_CHECK slab_status slab_h5_checksum(h5_file *file, const uint8_t *data, size_t size,
                                        uint32_t stored, const char *what, uint64_t address);
/* Checks the checksum that `bytes` end with, and the signature unless it is NULL. Leaves `bytes`
 * over what lies between the two. */
SLAB_CHECK slab_status slab_h5_verify(h5_file *file, slab_cursor *bytes, const char *signature,
                                      const char *what, uint64_t address);
/* slab_h5_read, then slab_h5_verify. */
SLAB_CHECK slab_status slab_h5_read_verified(h5_file *file, uint64_t address, uint64_t size,
                                             const char *signature, const char *what,
                                             slab_cursor *out);

static inline uint8_t h5_byte(slab_cursor *bytes)
{
    return (uint8_t)slab_cursor_le(bytes, 1);
}

static inline void h5_skip(slab_cursor *bytes, uint64_t size)
{
    (void)slab_cursor_take(bytes, size);
}

/* The next `size` bytes as a cursor of their own, which has failed if there are too few. */
static inline slab_cursor h5_slice(slab_cursor *bytes, uint64_t size)
{
    const uint8_t *data = slab_cursor_take(bytes, size);
    return data ? slab_cursor_over(data, size) : (slab_cursor){NULL, NULL, true};
}

/* A number of 2, 4 or 8 bytes, where all ones become H5_UNDEFINED. */
static inline uint64_t h5_optional(slab_cursor *bytes, int width)
{
    if (width == 8) return slab_cursor_le(bytes, 8);
    uint64_t value = slab_cursor_le(bytes, width);
    return value == ((uint64_t)1 << (8 * width)) - 1 ? H5_UNDEFINED : value;
}

static inline uint64_t h5_address(const h5_file *file, slab_cursor *bytes)
{
    return h5_optional(bytes, file->geometry.address_size);
}

static inline uint64_t h5_length(const h5_file *file, slab_cursor *bytes)
{
    return slab_cursor_le(bytes, file->geometry.length_size);
}

static inline bool h5_valid_width(uint64_t width)
{
    return width == 2 || width == 4 || width == 8;
}

/* Rounded down; 0 for 0. */
static inline int h5_log2(uint64_t value)
{
    return 63 - __builtin_clzll(value | 1);
}

static inline bool h5_is_power_of_two(uint64_t value)
{
    return value && !(value & (value - 1));
}

/* The bytes in which the format stores numbers up to `limit`. */
static inline int h5_width_for(uint64_t limit)
{
    return h5_log2(limit) / 8 + 1;
}

/* For qsort's callbacks. */
static inline int h5_order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

#endif
