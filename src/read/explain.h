/* What slab_explain reports: a read is planned as usual, and adds up what it would fetch. */
#ifndef SLAB_READ_EXPLAIN_H
#define SLAB_READ_EXPLAIN_H

#include "read/open_object.h"

/* Adds to what slab_explain reports. A `memory` above 0 stands for one task. */
void slab_explain_add(const slab_open_object *opened, uint64_t requests, uint64_t fetched,
                      uint64_t decoded, uint64_t memory);

/* Once the read has ended. */
void slab_explain_cost(const slab_read_op *op, slab_cost *cost);

#endif
