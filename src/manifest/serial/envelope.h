/* What goes round a serialised manifest: a header, room for an index file's tables, and the body.
 *
 * The header is little-endian: 8 bytes of signature, then 64-bit words for the format's version,
 * the body's offset, its stored size, its plain size, its checksum, and a checksum of the header up
 * to there. Checksums are the low half of XXH3-128. The body is a zstd frame unless its two sizes
 * are equal. Every later version keeps the signature and version where they are. */
#ifndef SLAB_MANIFEST_SERIAL_ENVELOPE_H
#define SLAB_MANIFEST_SERIAL_ENVELOPE_H

#include "manifest/serial/wire.h"

#define SLAB_ENVELOPE_HEADER 56
#define SLAB_SIGNATURE_SIZE 8
#define SLAB_MAX_BODY ((uint64_t)2 << 30)

typedef struct slab_envelope {
    const char *signature;
    const char *noun; /* for messages */
    uint64_t version;
} slab_envelope;

extern const slab_envelope slab_index_envelope, slab_pickle_envelope;
/* The records of single files, which lie within an index file. */
extern const slab_envelope slab_records_envelope;

typedef struct slab_body {
    uint64_t version;
    uint64_t offset;
    uint64_t stored;
    uint64_t size;
    uint64_t checksum;
} slab_body;

/* `out` starts with room for the header. Appends `body` to it and fills the header in. */
SLAB_CHECK slab_status slab_envelope_close(const slab_envelope *kind, const slab_buf *body,
                                           slab_buf *out, slab_error *err);

/* Finds the body from the first `got` of `total` bytes. */
SLAB_CHECK slab_status slab_envelope_header(const slab_envelope *kind, const uint8_t *head,
                                            size_t got, uint64_t total, slab_body *out,
                                            slab_error *err);
/* Verifies the body's stored bytes and expands them into `arena`. */
SLAB_CHECK slab_status slab_envelope_body(const slab_envelope *kind, const slab_body *body,
                                          const uint8_t *stored, slab_arena *arena, slab_wire *out,
                                          slab_error *err);

#endif
