/* Kerchunk references: Zarr metadata, and for each chunk its bytes or where they are. */
#ifndef SLAB_FORMAT_REFERENCES_REFERENCES_H
#define SLAB_FORMAT_REFERENCES_REFERENCES_H

#include "format/format.h"

/* Whether the head is that of a JSON object. */
bool slab_references_detect(const uint8_t *head, size_t size);

/* Reads the text from the request's head and, if there is more, its file. `origin` is the url that
 * relative targets resolve against, or NULL. A request without stores touches no target. */
SLAB_CHECK slab_status slab_references_open(const slab_format_request *request, const char *origin,
                                            const slab_reference_columns *columns,
                                            size_t column_count, slab_error *err);
/* The same for a file of references. */
SLAB_CHECK slab_status slab_references_open_file(const slab_format_request *request,
                                                 slab_error *err);

#endif
