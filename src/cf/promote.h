/* The type that holds the values of several variables. */
#ifndef SLAB_CF_PROMOTE_H
#define SLAB_CF_PROMOTE_H

#include "manifest/manifest.h"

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

#endif
