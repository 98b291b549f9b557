/* The stages between stored elements and the result. */
#ifndef SLAB_READ_CONVERT_H
#define SLAB_READ_CONVERT_H

#include "manifest/manifest.h"
#include "read/normalise.h"

/* The caller's buffer, and what was asked of the values. */
typedef struct slab_result {
    uint8_t *data;
    slab_dtype type;
    const slab_unpack *decode; /* or NULL */
    const slab_norm *norm;     /* or NULL */
    bool large;                /* it will not stay in the CPU's cache anyway */
} slab_result;

typedef enum slab_convert_op {
    SLAB_CONVERT_REINTERPRET, /* the same bits are of the stage's type */
    SLAB_CONVERT_CAST,
    SLAB_CONVERT_UNPACK, /* masks, scales and shifts, in place */
    SLAB_CONVERT_NORMALISE
} slab_convert_op;

typedef struct slab_convert_stage {
    slab_convert_op op;
    slab_dtype type; /* of its output */
    const slab_unpack *unpack;
} slab_convert_stage;

/* Two unpackings of three stages each, normalising, and three more casts. */
#define SLAB_CONVERT_MAX_STAGES 10

/* The way from one part's stored elements to the result's. */
typedef struct slab_converter {
    const slab_result *result;
    slab_dtype from;
    uint32_t swap; /* the size of the words to reverse, or 0 */
    int count;
    slab_convert_stage stages[SLAB_CONVERT_MAX_STAGES];
    uint32_t widest; /* element on the way */
    bool verbatim;   /* the stored bytes are the result's */
} slab_converter;

SLAB_CHECK slab_status slab_converter_init(slab_converter *converter, const slab_var *var,
                                           const slab_part *part, const slab_result *result,
                                           slab_error *err);

#endif
