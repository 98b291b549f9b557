/* Keeping a target clear of its sources. */
#ifndef SLAB_EXPORT_DISJOINT_H
#define SLAB_EXPORT_DISJOINT_H

#include "manifest/manifest.h"

/* SLAB_ERR_EXISTS if the target holds a source, or lies in one. */
SLAB_CHECK slab_status slab_check_disjoint(const slab_manifest *manifest, const char *target,
                                           slab_error *err);

#endif
