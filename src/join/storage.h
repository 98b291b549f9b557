/* How a joined variable is stored: its type, its attributes and values held in the manifest. */
#ifndef SLAB_JOIN_STORAGE_H
#define SLAB_JOIN_STORAGE_H

#include "manifest/manifest.h"

/* Whether equal stored values of the two stand for the same. */
bool slab_stored_alike(const slab_var *a, const slab_var *b);
/* The type of the variable's values once they are decoded. */
slab_dtype slab_decoded_type(const slab_var *var);

/* NumPy's promotion of any number of types. Zero-initialise. */
typedef struct slab_promotion {
    slab_dtype type; /* of all that were added */
    uint32_t signed_size;
    uint32_t unsigned_size;
    uint32_t float_size;
} slab_promotion;

/* False if `type` cannot be put beside those added before. */
SLAB_CHECK bool slab_promotion_add(slab_promotion *promotion, slab_dtype type);

/* `attrs` without those that tell how values were packed into `stored`'s. With `rebased`, also
 * without those that quote values. */
SLAB_CHECK slab_status slab_attrs_decoded(slab_arena *arena, const slab_var *stored, bool rebased,
                                          slab_attrs *out, slab_error *err);
/* Replaces or adds an attribute, in a copy of the list. */
SLAB_CHECK slab_status slab_attrs_set(slab_arena *arena, slab_attrs *attrs, slab_attr attr,
                                      slab_error *err);
SLAB_CHECK slab_status slab_attrs_remove(slab_arena *arena, slab_attrs *attrs, const char *name,
                                         slab_error *err);

/* Gives `var`, of a fixed-size type, one part whose values are `values`, which are not copied. */
SLAB_CHECK slab_status slab_var_inline(slab_arena *arena, slab_var *var, const slab_source *source,
                                       const void *values, slab_error *err);

#endif
