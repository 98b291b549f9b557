/* The form that a unit has in a shared tier: a head, and apart from it the unit's bytes.
 *
 * The head is a slab_record and then a checksum for each piece of the bytes, so that a reader of
 * part of a unit checks only that part. Checksums are seeded with the key, the version and the
 * piece's place: bytes of another unit, version or position never pass. */
#ifndef SLAB_CACHE_RECORD_H
#define SLAB_CACHE_RECORD_H

#include "cache/cache.h"

#define SLAB_RECORD_FORMAT 1
#define SLAB_RECORD_PIECE ((size_t)32 << 10)

/* Stored as it is in memory: little-endian, with no padding. */
typedef struct slab_record {
    char magic[12];
    uint32_t format;
    slab_hash key;
    uint64_t size;
    slab_cache_stamp stamp;
    uint64_t check; /* of the fields above */
    uint64_t sums[];
} slab_record;

/* Bytes of a unit, from `begin` up to `end`. */
typedef struct slab_record_range {
    size_t begin;
    size_t end;
} slab_record_range;

/* The size of the head for a unit of `size` bytes. */
size_t slab_record_size(size_t size);
/* A head to be freed with slab_free, or NULL. */
slab_record *slab_record_new(slab_hash key, const slab_cache_stamp *stamp, const uint8_t *data,
                             size_t size);
/* Whether a head of slab_record_size(unit->size) bytes is sound and is that of `unit`. */
bool slab_record_matches(const slab_record *record, const slab_cache_key *unit);
/* Equal for records of the same unit and version. */
uint64_t slab_record_seed(const slab_record *record);
/* What the caller needs of `unit`, widened to multiples of `step` or to the unit's end. */
slab_record_range slab_record_span(const slab_cache_key *unit, size_t step);
/* Checks a span of whole pieces. `data` is the start of the span. */
bool slab_record_verify(const slab_record *record, const uint8_t *data, slab_record_range span);

#endif
