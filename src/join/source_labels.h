/* A coordinate for sources that have it only in their name, or in an attribute. */
#ifndef SLAB_JOIN_SOURCE_LABELS_H
#define SLAB_JOIN_SOURCE_LABELS_H

#include "join/options.h"
#include "manifest/manifest.h"

/* A reference to the source as `from_names` or `from_attr` has it; without those, to itself. The
 * coordinate is that of the last dimension in the options. */
SLAB_CHECK slab_status slab_join_label_source(const slab_join_options *options,
                                              const slab_manifest *source, slab_manifest **out,
                                              slab_error *err);

#endif
