/* Sharing the units of one object out among tasks. */
#ifndef SLAB_READ_UNIT_LIST_H
#define SLAB_READ_UNIT_LIST_H

#include "read/fetch.h"

/* Units of one object, and the chunks they belong to. Zero-initialise. */
typedef struct slab_unit_list {
    slab_chunk_read *chunks;
    slab_decode_unit *units;
    size_t count;
    size_t capacity;
    size_t *starts; /* of each task's units, and one more */
} slab_unit_list;

SLAB_CHECK slab_status slab_unit_list_add(slab_unit_list *list, slab_decode_unit unit,
                                          slab_error *err);
/* Empties the list and sees to its units. With `now` this thread may do them before it returns.
 */
SLAB_CHECK slab_status slab_unit_list_start(slab_unit_list *list, bool now, slab_error *err);
void slab_unit_list_release(slab_unit_list *list);

#endif
