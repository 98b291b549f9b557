/* A subset as a table: a header, then a row for each element, with its coordinates first. */
#ifndef SLAB_EXPORT_CSV_H
#define SLAB_EXPORT_CSV_H

#include "read/read.h"
#include "select/subset.h"

/* `name` is for messages. */
SLAB_CHECK slab_status slab_csv_write(const slab_engine *engine, const slab_subset *subset, int fd,
                                      const char *name, slab_error *err);

#endif
