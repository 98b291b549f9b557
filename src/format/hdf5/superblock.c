/* The superblock, versions 0 to 3, and its extension. */
#include "format/hdf5/structures.h"

#define SIGNATURE "\211HDF\r\n\032\n"
#define SIGNATURE_SIZE 8
#define LONGEST_SUPERBLOCK 100
#define DRIVER_NAME_SIZE 8
#define OPEN_FOR_WRITING 0x01
#define READERS_ALLOWED 0x04

/* A user block has 512 bytes times a power of two. */
slab_status slab_h5_find_superblock(h5_file *file, uint64_t *offset)
{
    uint8_t probes[64][SIGNATURE_SIZE];
    slab_range ranges[64];
    size_t count = 0;
    for (uint64_t at = 0; at + SIGNATURE_SIZE <= file->size; at = at ? 2 * at : 512) {
        if (at + SIGNATURE_SIZE > file->head_size) {
            ranges[count] = (slab_range){at, SIGNATURE_SIZE, probes[count]};
            count++;
        } else if (memcmp(file->head + at, SIGNATURE, SIGNATURE_SIZE) == 0) {
            *offset = at;
            return SLAB_OK;
        }
    }
    if (count) SLAB_TRY(slab_object_read_ranges(file->object, ranges, count, file->err));
    *offset = H5_UNDEFINED;
    while (count-- > 0) {
        if (memcmp(probes[count], SIGNATURE, SIGNATURE_SIZE) == 0) *offset = ranges[count].offset;
    }
    return SLAB_OK;
}

typedef struct superblock {
    uint64_t base;
    uint64_t end;
    uint64_t extension;
    uint64_t driver; /* its block; new superblocks have a message in the extension instead */
    uint64_t root;
} superblock;

static slab_status cut_short(h5_file *file)
{
    return slab_fail(file->err, SLAB_ERR_FORMAT,
                     "the file is truncated: it ends inside its HDF5 superblock");
}

static slab_status read_widths(h5_file *file, slab_cursor *bytes)
{
    h5_geometry *geometry = &file->geometry;
    geometry->address_size = h5_byte(bytes);
    geometry->length_size = h5_byte(bytes);
    if (bytes->failed) return cut_short(file);
    if (h5_valid_width(geometry->address_size) && h5_valid_width(geometry->length_size)) {
        return SLAB_OK;
    }
    return slab_fail(file->err, SLAB_ERR_UNSUPPORTED,
                     "HDF5 addresses of %d bytes and lengths of %d bytes are not supported",
                     geometry->address_size, geometry->length_size);
}

static slab_status read_old(h5_file *file, int version, slab_cursor bytes, superblock *out)
{
    h5_skip(&bytes, 4); /* the versions of other structures */
    SLAB_TRY(read_widths(file, &bytes));
    h5_skip(&bytes, 3); /* reserved; the size of symbol table nodes, which say how full they are */
    file->geometry.group_k = (uint16_t)slab_cursor_le(&bytes, 2);
    h5_skip(&bytes, 4); /* flags, unused in these versions */
    if (version == 1) file->geometry.chunk_k = (uint16_t)slab_cursor_le(&bytes, 4);
    out->base = h5_address(file, &bytes);
    out->extension = H5_UNDEFINED;
    h5_skip(&bytes, file->geometry.address_size); /* free space */
    out->end = h5_address(file, &bytes);
    out->driver = h5_address(file, &bytes);
    h5_skip(&bytes, file->geometry.length_size); /* the root's name */
    out->root = h5_address(file, &bytes);
    return bytes.failed ? cut_short(file) : SLAB_OK;
}

static slab_status read_new(h5_file *file, int version, slab_cursor bytes, const uint8_t *start,
                            superblock *out)
{
    SLAB_TRY(read_widths(file, &bytes));
    int flags = h5_byte(&bytes);
    out->base = h5_address(file, &bytes);
    out->extension = h5_address(file, &bytes);
    out->driver = H5_UNDEFINED;
    out->end = h5_address(file, &bytes);
    out->root = h5_address(file, &bytes);
    size_t size = (size_t)(bytes.at - start);
    uint32_t checksum = (uint32_t)slab_cursor_le(&bytes, H5_CHECKSUM_SIZE);
    if (bytes.failed) return cut_short(file);
    SLAB_TRY(slab_h5_checksum(file, start, size, checksum, "superblock", 0));
    if (version == 3 && (flags & (OPEN_FOR_WRITING | READERS_ALLOWED)) == OPEN_FOR_WRITING) {
        return slab_fail(file->err, SLAB_ERR_FORMAT,
                         "the HDF5 file is still open for writing, or its writer never closed it "
                         "(h5clear -s removes the mark)");
    }
    return SLAB_OK;
}

static slab_status read_extension(h5_file *file, uint64_t address)
{
    const h5_message *header, *message;
    SLAB_TRY(slab_h5_header(file, address, &header));
    /* What its writer changed is in the image alone, and stale or absent in its proper place. */
    if (slab_h5_find(header, H5_MESSAGE_CACHE_IMAGE)) {
        return slab_fail(file->err, SLAB_ERR_UNSUPPORTED,
                         "HDF5 files with a metadata cache image are not supported "
                         "(h5clear -m removes it, and loses nothing)");
    }
    if ((message = slab_h5_find(header, H5_MESSAGE_BTREE_K))) {
        slab_cursor bytes = message->bytes;
        h5_skip(&bytes, 1);
        file->geometry.chunk_k = (uint16_t)slab_cursor_le(&bytes, 2);
        file->geometry.group_k = (uint16_t)slab_cursor_le(&bytes, 2);
        if (bytes.failed) return h5_malformed(file, "superblock extension");
    }
    if ((message = slab_h5_find(header, H5_MESSAGE_SHARED_TABLE))) {
        slab_cursor bytes = message->bytes;
        h5_skip(&bytes, 1);
        file->shared_table = h5_address(file, &bytes);
        file->shared_index_count = h5_byte(&bytes);
        if (bytes.failed) return h5_malformed(file, "superblock extension");
    }
    return SLAB_OK;
}

/* `*out` is NULL unless the file names the driver that wrote it. */
static slab_status find_driver(h5_file *file, const superblock *block, const uint8_t **out)
{
    slab_cursor bytes = {0};
    *out = NULL;
    if (block->driver != H5_UNDEFINED) {
        SLAB_TRY(slab_h5_read(file, block->driver, 8 + DRIVER_NAME_SIZE, "driver block", &bytes));
        h5_skip(&bytes, 8); /* version and size */
    } else if (block->extension != H5_UNDEFINED) {
        const h5_message *header, *message;
        SLAB_TRY(slab_h5_header(file, block->extension, &header));
        if (!(message = slab_h5_find(header, H5_MESSAGE_DRIVER))) return SLAB_OK;
        bytes = message->bytes;
        h5_skip(&bytes, 1); /* version */
    } else {
        return SLAB_OK;
    }
    *out = slab_cursor_take(&bytes, DRIVER_NAME_SIZE);
    return SLAB_OK;
}

/* Two drivers spread the addresses over several files. A family of one is an ordinary file. */
static slab_status check_alone(h5_file *file, const superblock *block, bool complete)
{
    const uint8_t *driver;
    slab_status rc = find_driver(file, block, &driver);
    if (!driver) return rc == SLAB_ERR_FORMAT ? SLAB_OK : rc; /* truncation is reported better */
    bool split = memcmp(driver, "NCSAmult", DRIVER_NAME_SIZE) == 0;
    if (!split && (complete || memcmp(driver, "NCSAfami", DRIVER_NAME_SIZE) != 0)) return SLAB_OK;
    return slab_fail(file->err, SLAB_ERR_UNSUPPORTED,
                     "it is one part of an HDF5 file that the %s driver spread over several, which "
                     "is not supported (%s makes one file of them)",
                     split ? "split or multi" : "family", split ? "h5repack" : "h5repart");
}

slab_status slab_h5_superblock(h5_file *file, uint64_t base, uint64_t *root)
{
    file->geometry = (h5_geometry){.base = base, .chunk_k = 32, .group_k = 16};

    slab_cursor bytes;
    uint64_t present = file->size - base;
    SLAB_TRY(slab_h5_read(file, 0, SLAB_MIN(present, LONGEST_SUPERBLOCK), "superblock", &bytes));
    const uint8_t *start = slab_cursor_take(&bytes, SIGNATURE_SIZE);
    int version = h5_byte(&bytes);
    if (version > 3) return h5_unknown_version(file, "superblock", version);
    superblock block = {0};
    SLAB_TRY(version < 2 ? read_old(file, version, bytes, &block)
                         : read_new(file, version, bytes, start, &block));

    /* A user block may have been added or removed since the stored base was written. */
    if (block.end < block.base) return h5_malformed(file, "superblock");
    uint64_t wanted = block.end - block.base;
    SLAB_TRY(check_alone(file, &block, wanted <= present));
    if (wanted > present) {
        return slab_fail(file->err, SLAB_ERR_FORMAT,
                         "the file is truncated: it has %llu bytes, but its HDF5 superblock "
                         "records %llu",
                         (unsigned long long)file->size, (unsigned long long)(base + wanted));
    }
    *root = block.root;
    return block.extension == H5_UNDEFINED ? SLAB_OK : read_extension(file, block.extension);
}
