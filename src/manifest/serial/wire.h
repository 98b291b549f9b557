/* The pieces that a serialised manifest is made of.
 *
 * Numbers are LEB128 varints, zigzagged if signed. Bytes follow their count. Text also has its NUL,
 * so that it can be used where it lies, and counts it, so that 0 can stand for NULL. Both ends have
 * a sticky failure: after one, reads give zeros and NULLs. */
#ifndef SLAB_MANIFEST_SERIAL_WIRE_H
#define SLAB_MANIFEST_SERIAL_WIRE_H

#include "manifest/manifest.h"

void slab_put_number(slab_buf *out, uint64_t value);
void slab_put_signed(slab_buf *out, int64_t value);
void slab_put_double(slab_buf *out, double value);
void slab_put_bytes(slab_buf *out, const void *data, size_t size);
void slab_put_text(slab_buf *out, const char *text);
void slab_put_shape(slab_buf *out, const int64_t *shape, size_t count);
void slab_put_type(slab_buf *out, slab_dtype type);
/* One element, which may be NULL. */
void slab_put_element(slab_buf *out, slab_dtype type, const void *element);
void slab_put_layout(slab_buf *out, const slab_layout *layout);
void slab_put_unpack(slab_buf *out, const slab_unpack *unpack);
void slab_put_attrs(slab_buf *out, slab_attrs attrs);
/* Entries by rising cell, without their count. */
void slab_put_entries(slab_buf *out, const slab_entry *entries, size_t count);

/* What is read points into the input or is allocated in `arena`. */
typedef struct slab_wire {
    slab_cursor in;
    slab_arena *arena;
    uint64_t version; /* of the envelope that it came in */
    bool out_of_memory;
} slab_wire;

/* Fails the input unless `condition`, and returns whether all is still well. */
static inline bool slab_wire_require(slab_wire *wire, bool condition)
{
    wire->in.failed |= !condition;
    return !wire->in.failed;
}

SLAB_CHECK slab_status slab_wire_status(const slab_wire *wire, slab_error *err);
void *slab_wire_alloc(slab_wire *wire, size_t count, size_t size);

/* At most `limit`. */
uint64_t slab_get_number(slab_wire *wire, uint64_t limit);
/* Of items that take `least` bytes or more each, which ties memory to the input's size. */
size_t slab_get_count(slab_wire *wire, size_t least);
int64_t slab_get_signed(slab_wire *wire);
double slab_get_double(slab_wire *wire);
const uint8_t *slab_get_bytes(slab_wire *wire, size_t *size);
const char *slab_get_optional_text(slab_wire *wire);
/* Never NULL: "" after a failure. */
const char *slab_get_text(slab_wire *wire);
const int64_t *slab_get_shape(slab_wire *wire, size_t count);
slab_dtype slab_get_type(slab_wire *wire);
const void *slab_get_element(slab_wire *wire, slab_dtype type);
void slab_get_layout(slab_wire *wire, slab_layout *layout);
void slab_get_unpack(slab_wire *wire, slab_unpack *unpack);
slab_attrs slab_get_attrs(slab_wire *wire);

#define SLAB_LEAST_ENTRY_BYTES 4
void slab_get_entries(slab_wire *wire, slab_entry *entries, size_t count);

#endif
