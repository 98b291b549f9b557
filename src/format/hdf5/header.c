/* Object headers, versions 1 and 2, and the messages that they share. */
#include "format/hdf5/structures.h"

#define WHAT "object header"
#define LONGEST_PREFIX 34
#define V1_PREFIX 16

#define SIZE_WIDTH_BITS 0x03
#define TRACKS_ORDER 0x04
#define HAS_THRESHOLDS 0x10
#define HAS_TIMES 0x20

#define MUST_BE_UNDERSTOOD 0x80

typedef struct header_reader {
    h5_file *file;
    uint64_t address;
    int version;
    bool tracks_order;
    h5_message **tail;
} header_reader;

static slab_status read_messages(header_reader *reader, slab_cursor bytes)
{
    h5_file *file = reader->file;
    bool old = reader->version == 1;
    size_t prefix = old ? 8 : reader->tracks_order ? 6 : 4;
    while (slab_cursor_left(&bytes) >= prefix) {
        h5_message message = {.type =
                                  (uint16_t)(old ? slab_cursor_le(&bytes, 2) : h5_byte(&bytes))};
        uint64_t size = slab_cursor_le(&bytes, 2);
        int flags = h5_byte(&bytes);
        if (old) h5_skip(&bytes, 3);
        if (reader->tracks_order) message.order = (uint16_t)slab_cursor_le(&bytes, 2);
        message.shared = flags & H5_MESSAGE_IS_SHARED;
        message.bytes = h5_slice(&bytes, size);
        if (bytes.failed) {
            return h5_damaged(file, WHAT, reader->address, "has a message longer than itself");
        }
        if (message.type > H5_MESSAGE_LAST_KNOWN && (flags & MUST_BE_UNDERSTOOD)) {
            return slab_fail(file->err, SLAB_ERR_UNSUPPORTED,
                             "HDF5 header message %d is not supported", message.type);
        }
        if (message.type == H5_MESSAGE_NIL) continue;
        h5_message *kept;
        SLAB_TRY(slab_h5_alloc(file, 1, sizeof *kept, (void *)&kept));
        *kept = message;
        *reader->tail = kept;
        reader->tail = &kept->next;
    }
    return SLAB_OK;
}

/* Tells the version, and gives the messages of the first block. */
static slab_status read_first_block(header_reader *reader, slab_cursor *out)
{
    h5_file *file = reader->file;
    uint64_t address = reader->address;
    uint64_t available = slab_h5_bytes_after(file, address);
    slab_cursor prefix;
    SLAB_TRY(slab_h5_read(file, address, SLAB_MIN(available, LONGEST_PREFIX), WHAT, &prefix));
    const uint8_t *start = prefix.at;
    if (*start == 1) {
        reader->version = 1;
        h5_skip(&prefix, 8); /* version, counts of messages and of links */
        uint64_t size = slab_cursor_le(&prefix, 4);
        return slab_h5_read(file, address + V1_PREFIX, size, WHAT, out);
    }
    SLAB_TRY(slab_h5_signature(file, &prefix, "OHDR", WHAT, address));
    reader->version = h5_byte(&prefix);
    if (reader->version != 2) return h5_unknown_version(file, WHAT, reader->version);
    int flags = h5_byte(&prefix);
    reader->tracks_order = flags & TRACKS_ORDER;
    h5_skip(&prefix, (flags & HAS_TIMES ? 16 : 0) + (flags & HAS_THRESHOLDS ? 4 : 0));
    uint64_t size = slab_cursor_le(&prefix, 1 << (flags & SIZE_WIDTH_BITS));
    uint64_t prefix_size = (uint64_t)(prefix.at - start);
    size = prefix_size + SLAB_MIN(size, available) + H5_CHECKSUM_SIZE;
    SLAB_TRY(slab_h5_read_verified(file, address, size, NULL, WHAT, out));
    h5_skip(out, prefix_size);
    return SLAB_OK;
}

static slab_status read_continuation(header_reader *reader, slab_cursor pointer)
{
    h5_file *file = reader->file;
    uint64_t address = h5_address(file, &pointer);
    uint64_t size = h5_length(file, &pointer);
    if (pointer.failed) return h5_malformed(file, WHAT);
    if (slab_h5_recall(file, H5_MEMO_CONTINUATION, address, reader->address)) {
        return h5_damaged(file, WHAT, reader->address, "continues in a cycle");
    }
    SLAB_TRY(slab_h5_remember(file, H5_MEMO_CONTINUATION, address, reader->address, file));
    slab_cursor bytes;
    SLAB_TRY(slab_h5_read(file, address, size, WHAT, &bytes));
    if (reader->version == 2) SLAB_TRY(slab_h5_verify(file, &bytes, "OCHK", WHAT, address));
    return read_messages(reader, bytes);
}

slab_status slab_h5_header(h5_file *file, uint64_t address, const h5_message **out)
{
    if ((*out = slab_h5_recall(file, H5_MEMO_HEADER, address, 0))) return SLAB_OK;
    h5_message *first = NULL;
    header_reader reader = {.file = file, .address = address, .tail = &first};
    slab_cursor bytes;
    SLAB_TRY(read_first_block(&reader, &bytes));
    SLAB_TRY(read_messages(&reader, bytes));
    for (const h5_message *message = first; message; message = message->next) {
        if (message->type != H5_MESSAGE_CONTINUATION) continue;
        SLAB_TRY(read_continuation(&reader, message->bytes));
    }
    if (!first) return h5_damaged(file, WHAT, address, "is empty");
    *out = first;
    return slab_h5_remember(file, H5_MEMO_HEADER, address, 0, first);
}

const h5_message *slab_h5_find(const h5_message *header, h5_message_type type)
{
    while (header && header->type != type) header = header->next;
    return header;
}

slab_status slab_h5_shared_message(h5_file *file, h5_message_type type, slab_cursor id,
                                   slab_cursor *out)
{
    if (file->shared_table == H5_UNDEFINED) return h5_malformed(file, "shared message");
    if (type == H5_MESSAGE_OLD_FILL) type = H5_MESSAGE_FILL;
    size_t address_size = file->geometry.address_size;
    size_t size = 4 + file->shared_index_count * (14 + 2 * address_size) + H5_CHECKSUM_SIZE;
    slab_cursor table;
    SLAB_TRY(slab_h5_read_verified(file, file->shared_table, size, "SMTB",
                                   "table of shared messages", &table));
    for (int i = 0; i < file->shared_index_count; i++) {
        h5_skip(&table, 2); /* version, kind of index */
        uint64_t types = slab_cursor_le(&table, 2);
        h5_skip(&table, 10 + address_size); /* thresholds, count, the index */
        uint64_t heap = h5_address(file, &table);
        if (types >> type & 1) return slab_h5_fractal_object(file, heap, id, out);
    }
    return h5_malformed(file, "shared message");
}

slab_status slab_h5_unshare(h5_file *file, h5_message_type type, slab_cursor *bytes)
{
    enum { IN_HEAP = 1 };
    int version = h5_byte(bytes);
    int place = h5_byte(bytes);
    if (version < 1 || version > 3) return h5_unknown_version(file, "shared message", version);
    if (version == 3 && place == IN_HEAP) {
        return slab_h5_shared_message(file, type, h5_slice(bytes, 8), bytes);
    }
    if (version == 1) h5_skip(bytes, 6U + file->geometry.length_size);
    uint64_t address = h5_address(file, bytes);
    if (bytes->failed) return h5_malformed(file, "shared message");
    const h5_message *message;
    SLAB_TRY(slab_h5_header(file, address, &message));
    for (; message && message->type != type; message = message->next) {
        SLAB_TRY(slab_h5_charge(file, 8));
    }
    if (!message || message->shared) return h5_malformed(file, "shared message");
    *bytes = message->bytes;
    return SLAB_OK;
}

slab_status slab_h5_message_bytes(h5_file *file, const h5_message *message, slab_cursor *out)
{
    *out = message->bytes;
    return message->shared ? slab_h5_unshare(file, message->type, out) : SLAB_OK;
}
