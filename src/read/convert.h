/* The stages between stored elements and the result. */
#ifndef SLAB_READ_CONVERT_H
#define SLAB_READ_CONVERT_H

#include "codec/finish.h"
#include "manifest/manifest.h"
#include "read/normalise.h"

/* A last stage of the caller's, from aligned values of type `from` to the result's. It runs on any
 * thread, and may see a value twice. */
typedef struct slab_value_map {
    slab_dtype from;
    slab_status (*apply)(const struct slab_value_map *map, void *out, const void *in, size_t count,
                         slab_error *err);
} slab_value_map;
/* The caller's buffer, and what was asked of the values. */
typedef struct slab_result {
    uint8_t *data;
    slab_dtype type;
    const slab_unpack *decode; /* or NULL */
    const slab_norm *norm;     /* or NULL */
    slab_transform transform;
    bool fills_nan;
    double fill_nan;
    bool exact_range;
    const slab_value_map *map; /* or NULL */
    bool large;                /* it will not stay in the CPU's cache anyway */
} slab_result;

typedef enum slab_convert_op {
    SLAB_CONVERT_REINTERPRET, /* the same bits are of the stage's type */
    SLAB_CONVERT_CAST,
    SLAB_CONVERT_UNPACK, /* masks, scales and shifts, in place */
    SLAB_CONVERT_TRANSFORM,
    SLAB_CONVERT_NORMALISE,
    SLAB_CONVERT_FILL_NAN,
    SLAB_CONVERT_CHECKED_CAST,
    SLAB_CONVERT_MAP
} slab_convert_op;

typedef struct slab_convert_stage {
    slab_convert_op op;
    slab_dtype type; /* of its output */
    const slab_unpack *unpack;
} slab_convert_stage;

/* Two unpackings of three stages each, three stages on floats, and four more casts. */
#define SLAB_CONVERT_MAX_STAGES 13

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
