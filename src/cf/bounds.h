/* The bounds of times. */
#ifndef SLAB_CF_BOUNDS_H
#define SLAB_CF_BOUNDS_H

#include "manifest/manifest.h"

/* The variable whose bounds these are, or NULL. Only times need it, whose cells have two ends. */
const slab_var *slab_cf_bounds_parent(const slab_manifest *manifest, const slab_var *bounds);

#endif
