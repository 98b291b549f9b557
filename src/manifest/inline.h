/* Variables whose values are held in the manifest. */
#ifndef SLAB_MANIFEST_INLINE_H
#define SLAB_MANIFEST_INLINE_H

#include "manifest/manifest.h"

/* Gives `var` one part that holds `values`, in C order. Elements of variable length are copied;
 * others are not, and must last as long as the arena. `source` is for messages. */
SLAB_CHECK slab_status slab_var_inline(slab_arena *arena, slab_var *var, const slab_source *source,
                                       const void *values, slab_error *err);

#endif
