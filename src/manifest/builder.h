/* Adding what a caller describes to a manifest. All that is given is checked and copied. */
#ifndef SLAB_MANIFEST_BUILDER_H
#define SLAB_MANIFEST_BUILDER_H

#include "manifest/manifest.h"

/* Adds the group, and those above it that are missing, or else replaces one that was added so. */
SLAB_CHECK slab_status slab_manifest_build_group(slab_manifest *manifest, slab_dict *group_names,
                                                 const slab_group *group, slab_error *err);
/* As slab_builder_add_values. */
SLAB_CHECK slab_status slab_manifest_build_values(slab_manifest *manifest, slab_dict *group_names,
                                                  const slab_array_spec *spec, slab_dtype type,
                                                  const void *values, slab_error *err);
/* As slab_builder_add_view, of `var` in the sealed manifest `from`. */
SLAB_CHECK slab_status slab_manifest_build_view(slab_manifest *manifest, slab_dict *group_names,
                                                const slab_array_spec *spec,
                                                const slab_manifest *from, const slab_var *var,
                                                const slab_index *index, const int *axes,
                                                slab_error *err);

#endif
