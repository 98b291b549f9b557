/* Turning stored numbers into the values they stand for. */
#ifndef SLAB_CODEC_UNPACK_H
#define SLAB_CODEC_UNPACK_H

#include "base/dtype.h"

#define SLAB_MAX_MASKS 8

/* The steps run in the order of the fields, which is xarray's. Plain data; zero it first. */
typedef struct slab_unpack {
    slab_kind view;  /* INT or UINT to reinterpret stored integers (_Unsigned), or NONE */
    slab_dtype type; /* cast to this; a datetime or timedelta counts as a 64-bit integer */
    /* For a float `type`. Values that equal a mask, compared as doubles, become NaN. */
    int mask_count;
    double masks[SLAB_MAX_MASKS];
    /* For a float `type`. Each is one rounded operation in that type, or if `wide` in double and
     * then rounded to it. */
    bool scaled;
    bool scale_wide;
    double scale;
    bool shifted;
    bool offset_wide;
    double offset;
    /* For a 64-bit integer `type`: value * multiply + add, leaving INT64_MIN (NaT) alone. */
    bool rebased;
    int64_t multiply;
    int64_t add;
} slab_unpack;

/* Whether slab_cast takes this pair: numbers and times among themselves, real numbers to complex,
 * fixed text to longer text of its kind, ASCII to UTF-32, and any type to itself. Text also becomes
 * a variable-length string, which only the reader does. */
bool slab_castable(slab_dtype to, slab_dtype from);

/* Casts native numbers as NumPy's astype does, float16 included; a datetime or timedelta counts as
 * a 64-bit integer. Floats out of an integer's range saturate, and NaN becomes 0. Only float32
 * becomes bfloat16. Pointers need no alignment and do not overlap. */
void slab_cast(void *dst, slab_dtype to, const void *src, slab_dtype from, size_t count);

/* Applies the steps after the cast to aligned values of `unpack->type`, in place. */
void slab_unpack_apply(const slab_unpack *unpack, void *values, size_t count);

#endif
