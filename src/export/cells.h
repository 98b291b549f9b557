/* The cells of a CSV file. */
#ifndef SLAB_EXPORT_CELLS_H
#define SLAB_EXPORT_CELLS_H

#include "base/calendar.h"
#include "manifest/manifest.h"

/* Text that a spreadsheet would take for a formula gains an apostrophe. */
void slab_cell_put_text(slab_buf *out, const char *text, size_t size);
/* In the fewest digits that read back the same. NaN is empty. */
void slab_cell_put_number(slab_buf *out, slab_dtype type, const void *element);

#endif
