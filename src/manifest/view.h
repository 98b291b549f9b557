/* The options of opening that apply to each source alone. */
#ifndef SLAB_MANIFEST_VIEW_H
#define SLAB_MANIFEST_VIEW_H

#include "base/hash.h"
#include "manifest/manifest.h"

typedef struct slab_view_options {
    char *group;       /* "a/b", or NULL for the root */
    slab_dict dropped; /* names, counted from `group` */
    bool mask_default_fill;
    bool inherits;                     /* the coordinates of dimensions above `group` */
    const slab_manifest *attrs_source; /* unless NULL, has the root's attributes */
} slab_view_options;

/* Release `out` even after a failure. */
SLAB_CHECK slab_status slab_view_options_of(const slab_open_options *options,
                                            slab_view_options *out, slab_error *err);
void slab_view_options_release(slab_view_options *options);

/* A new manifest that shows `manifest` as the options ask, to be added to and sealed. Release it
 * also after a failure. */
SLAB_CHECK slab_status slab_view_begin(const slab_manifest *manifest,
                                       const slab_view_options *options, slab_manifest **out,
                                       slab_error *err);
/* A reference to the sealed manifest that shows `manifest` as the options ask. */
SLAB_CHECK slab_status slab_view_of(const slab_manifest *manifest, const slab_view_options *options,
                                    slab_manifest **out, slab_error *err);

#endif
