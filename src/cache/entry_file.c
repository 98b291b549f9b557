#include "cache/entry_file.h"

#include "base/checked.h"
#include "base/system.h"
#include "base/write_all.h"

#include <unistd.h>

#define PAGE ((size_t)4096)
/* Bytes copied before they are checked: few enough to be still in the core's cache. */
#define STRIDE (8 * SLAB_RECORD_PIECE)
/* Checksums of lines that are written at a time. */
#define SUMS_AT_ONCE 8192

size_t slab_entry_data_offset(size_t size)
{
    /* Aligned bytes copy faster, but a small unit should not pay a page for that. */
    return slab_round_up(slab_record_size(size), size < SLAB_RECORD_PIECE ? 64 : PAGE);
}

size_t slab_entry_line_sums_offset(size_t size)
{
    return slab_entry_data_offset(size) + slab_round_up(size, SLAB_CACHE_LINE);
}

static size_t mark_offset(size_t size)
{
    return slab_entry_line_sums_offset(size) +
           slab_cache_line_count(size) * sizeof(slab_cache_line_sum);
}

size_t slab_entry_file_size(size_t size)
{
    return mark_offset(size) + sizeof(uint64_t);
}

static uint64_t clock_mark(const slab_record *record)
{
    return slab_hash_more(slab_clock_identity(), record, sizeof *record).low;
}

static slab_status write_all(int fd, const void *data, size_t size, size_t offset, slab_error *err)
{
    int failure = slab_write_all(fd, data, size, offset);
    return failure ? slab_fail_errno(err, failure, "cannot write a unit") : SLAB_OK;
}

static slab_status write_line_sums(int fd, const slab_record *record, const uint8_t *data,
                                   slab_error *err)
{
    slab_cache_line_sum sums[SUMS_AT_ONCE];
    uint64_t seed = slab_record_seed(record);
    size_t lines = slab_cache_line_count(record->size),
           offset = slab_entry_line_sums_offset(record->size);
    for (size_t first = 0; first < lines; first += SUMS_AT_ONCE) {
        size_t count = SLAB_MIN(lines - first, SUMS_AT_ONCE);
        for (size_t i = 0; i < count; i++)
            sums[i] = slab_cache_line_check(seed, record->size, first + i,
                                            data + (first + i) * SLAB_CACHE_LINE);
        SLAB_TRY(write_all(fd, sums, count * sizeof *sums, offset + first * sizeof *sums, err));
    }
    return SLAB_OK;
}

slab_status slab_entry_write(int fd, const slab_record *record, const uint8_t *data,
                             slab_error *err)
{
    size_t size = record->size;
    uint64_t mark = clock_mark(record);
    SLAB_TRY(write_all(fd, data, size, slab_entry_data_offset(size), err));
    SLAB_TRY(write_line_sums(fd, record, data, err));
    SLAB_TRY(write_all(fd, &mark, sizeof mark, mark_offset(size), err));
    return write_all(fd, record, slab_record_size(size), 0, err);
}

static bool read_exactly(int fd, void *out, size_t size, size_t offset)
{
    return pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

bool slab_entry_read(int fd, const slab_cache_key *unit, slab_record *record, uint8_t *out)
{
    if (!read_exactly(fd, record, slab_record_size(unit->size), 0)) return false;
    if (!slab_record_matches(record, unit)) return false;
    size_t offset = slab_entry_data_offset(unit->size);
    slab_record_range span = slab_record_span(unit, SLAB_RECORD_PIECE);
    for (size_t at = span.begin; at < span.end; at += STRIDE, out += STRIDE) {
        slab_record_range stride = {at, SLAB_MIN(at + STRIDE, span.end)};
        if (!read_exactly(fd, out, stride.end - at, offset + at)) return false;
        if (!slab_record_verify(record, out, stride)) return false;
    }
    return true;
}

slab_cache_stamp slab_entry_stamp(int fd, const slab_record *record)
{
    slab_cache_stamp stamp = record->stamp;
    uint64_t mark;
    if (!read_exactly(fd, &mark, sizeof mark, mark_offset(record->size)) ||
        mark != clock_mark(record) || stamp.checked > slab_clock())
        stamp.checked = 0;
    return stamp;
}
