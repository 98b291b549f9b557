/* Selectors, from the tuples that hyperslab/_selector.py makes. */
#ifndef SLAB_EXT_SELECTOR_H
#define SLAB_EXT_SELECTOR_H

#include "ext.h"

/* `out` points into `tuple`, which must outlive it. Returns 0, or -1 with an exception. Release it
 * even on failure. */
int ext_selector_parse(PyObject *tuple, slab_selector *out);
/* Harmless on one that is zeroed. */
void ext_selector_release(slab_selector *selector);

#endif
