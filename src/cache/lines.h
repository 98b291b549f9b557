/* A few scattered bytes of a unit, in lines that can be checked alone.
 *
 * A file of the directory tier has a checksum for each line after the unit's bytes. Like those of
 * its head, they are seeded with the key, the version and the place. */
#ifndef SLAB_CACHE_LINES_H
#define SLAB_CACHE_LINES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SLAB_CACHE_LINE ((size_t)128)
/* More lines than this take longer to gather than all between them takes to copy. */
#define SLAB_CACHE_MOST_LINES 256

typedef uint32_t slab_cache_line_sum;

typedef struct slab_cache_lines {
    size_t count;
    uint32_t numbers[SLAB_CACHE_MOST_LINES]; /* in any order */
    /* Those lines, one after the other, and then room for their checksums. */
    _Alignas(
        64) uint8_t data[SLAB_CACHE_MOST_LINES * (SLAB_CACHE_LINE + sizeof(slab_cache_line_sum))];
} slab_cache_lines;

/* How many checksums of lines a unit has: none if it is so small that a hit may as well copy it. */
size_t slab_cache_line_count(size_t unit_size);
/* `line` holds line `number` of a unit. `seed` is its slab_record_seed. */
slab_cache_line_sum slab_cache_line_check(uint64_t seed, size_t unit_size, size_t number,
                                          const uint8_t *line);
/* Where the run of consecutive lines that starts at `numbers[first]` ends. */
size_t slab_cache_lines_run_end(const slab_cache_lines *lines, size_t first);

#endif
