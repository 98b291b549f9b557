#include "cache/record.h"

#include "base/checked.h"
#include "base/mem.h"

#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h> /* the same sums with AVX2, which takes a quarter off a hit */
#endif

#define MAGIC "slab-unit\r\n"

_Static_assert(sizeof(slab_record) == 152, "the stored layout has changed");

size_t slab_record_size(size_t size)
{
    return sizeof(slab_record) +
           (size + SLAB_RECORD_PIECE - 1) / SLAB_RECORD_PIECE * sizeof(uint64_t);
}

uint64_t slab_record_seed(const slab_record *record)
{
    return XXH3_64bits(record, offsetof(slab_record, stamp.checked));
}

static uint64_t head_check(const slab_record *record)
{
    return XXH3_64bits(record, offsetof(slab_record, check));
}

static uint64_t piece_sum(const slab_record *record, uint64_t seed, const uint8_t *piece, size_t at)
{
    return XXH3_64bits_withSeed(piece, SLAB_MIN(SLAB_RECORD_PIECE, record->size - at), seed + at);
}

slab_record *slab_record_new(slab_hash key, const slab_cache_stamp *stamp, const uint8_t *data,
                             size_t size)
{
    slab_record *record = slab_calloc(1, slab_record_size(size));
    if (!record) return NULL;
    memcpy(record->magic, MAGIC, sizeof MAGIC);
    record->format = SLAB_RECORD_FORMAT;
    record->key = key;
    record->size = size;
    record->stamp.checked = stamp->checked;
    record->stamp.version.size = stamp->version.size;
    memcpy(record->stamp.version.tag, stamp->version.tag,
           strnlen(stamp->version.tag, sizeof stamp->version.tag - 1));
    record->check = head_check(record);
    uint64_t seed = slab_record_seed(record);
    for (size_t at = 0; at < size; at += SLAB_RECORD_PIECE) {
        record->sums[at / SLAB_RECORD_PIECE] = piece_sum(record, seed, data + at, at);
    }
    return record;
}

bool slab_record_matches(const slab_record *record, const slab_cache_key *unit)
{
    const slab_version *version = &record->stamp.version;
    return memcmp(record->magic, MAGIC, sizeof MAGIC) == 0 &&
           record->format == SLAB_RECORD_FORMAT && record->check == head_check(record) &&
           slab_hash_equal(record->key, unit->key) && record->size == unit->size &&
           version->tag[sizeof version->tag - 1] == '\0' &&
           (!unit->version || slab_version_equal(unit->version, version));
}

slab_record_range slab_record_span(const slab_cache_key *unit, size_t step)
{
    size_t end = slab_round_up(unit->need_offset + unit->need_size, step);
    return (slab_record_range){unit->need_offset / step * step, SLAB_MIN(end, unit->size)};
}

bool slab_record_verify(const slab_record *record, const uint8_t *data, slab_record_range span)
{
    uint64_t seed = slab_record_seed(record);
    for (size_t at = span.begin; at < span.end; at += SLAB_RECORD_PIECE) {
        if (record->sums[at / SLAB_RECORD_PIECE] !=
            piece_sum(record, seed, data + (at - span.begin), at)) {
            return false;
        }
    }
    return true;
}
