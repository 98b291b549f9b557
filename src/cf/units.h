/* Whether variables are in units that can be put side by side. */
#ifndef SLAB_CF_UNITS_H
#define SLAB_CF_UNITS_H

#include "manifest/manifest.h"

/* Whether two texts spell one unit. */
bool slab_units_agree(const char *a, const char *b);

typedef struct slab_units_side {
    const slab_var *var;
    const slab_var *parent; /* whose bounds it is, or NULL */
    const char *source;     /* for messages */
} slab_units_side;

/* False if it names no units and is no time by its type. */
bool slab_units_stated(const slab_units_side *side);
/* SLAB_ERR_COMBINE unless the two are in one unit, or are times that can be counted in one. */
SLAB_CHECK slab_status slab_units_check(const slab_units_side *a, const slab_units_side *b,
                                        slab_error *err);

#endif
