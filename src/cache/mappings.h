/* Files of the directory tier that are kept mapped, so that a hit on a few lines touches no others.
 *
 * This process never loads from a mapping. The kernel copies the lines out, in one call, and so a
 * file that was truncated or cannot be read gives a miss and not SIGBUS. The copy is then checked.
 */
#ifndef SLAB_CACHE_MAPPINGS_H
#define SLAB_CACHE_MAPPINGS_H

#include "cache/cache.h"

typedef struct slab_mappings slab_mappings;

/* NULL without memory. */
slab_mappings *slab_mappings_new(void);
void slab_mappings_free(slab_mappings *mappings);
/* Unmaps every file. */
void slab_mappings_trim(slab_mappings *mappings);
/* Fills `lines->data` from the unit's file in the folder. */
bool slab_mappings_gather(slab_mappings *mappings, int folder_fd, const slab_cache_key *unit,
                          slab_cache_lines *lines, slab_cache_stamp *stamp);

#endif
