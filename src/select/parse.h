/* Selections written as text: terms with commas between them, each a value or a range a:b. */
#ifndef SLAB_SELECT_PARSE_H
#define SLAB_SELECT_PARSE_H

#include "select/lookup.h"

/* Positions and slices, such as "3", "0:10:2" or "3,5". `*single` tells that it is one position. */
SLAB_CHECK slab_status slab_select_parse_positions(slab_strview text, int64_t length,
                                                   slab_arena *arena, slab_index *out, bool *single,
                                                   slab_error *err);
/* Adds the terms to the lookup. Labels and dates may hold commas and colons, so where a term ends
 * depends on the coordinate. */
SLAB_CHECK slab_status slab_select_parse_values(slab_strview text, slab_lookup *lookup,
                                                slab_error *err);

#endif
