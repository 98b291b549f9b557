#include "cache/lines.h"

#include "base/checked.h"
#include "cache/record.h"

/* A call into the library would cost as much as hashing so few bytes. */
#define XXH_INLINE_ALL
#include <xxhash.h>

size_t slab_cache_line_count(size_t unit_size)
{
    return unit_size <= SLAB_RECORD_PIECE ? 0 : (unit_size + SLAB_CACHE_LINE - 1) / SLAB_CACHE_LINE;
}

slab_cache_line_sum slab_cache_line_check(uint64_t seed, size_t unit_size, size_t number,
                                          const uint8_t *line)
{
    size_t at = number * SLAB_CACHE_LINE;
    return (slab_cache_line_sum)XXH3_64bits_withSeed(
        line, SLAB_MIN(SLAB_CACHE_LINE, unit_size - at), seed + at);
}

size_t slab_cache_lines_run_end(const slab_cache_lines *lines, size_t first)
{
    size_t end = first + 1;
    while (end < lines->count && lines->numbers[end] == lines->numbers[end - 1] + 1) end++;
    return end;
}
