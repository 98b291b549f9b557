/* The numbers in an attribute, however a format holds them. */
#ifndef SLAB_MANIFEST_NUMBERS_H
#define SLAB_MANIFEST_NUMBERS_H

#include "codec/unpack.h"

typedef struct slab_attr_numbers {
    bool present;
    bool other;      /* it holds something that is no number, or numbers as text */
    bool weak;       /* Python's numbers, which take the type of the array they meet */
    bool listed;     /* a JSON list, which has no type of its own */
    slab_dtype type; /* of the first */
    size_t count;
    double values[SLAB_MAX_MASKS]; /* the first so many */
    uint64_t bits;                 /* the first as a two's complement integer */
} slab_attr_numbers;

/* `attr` may be NULL. Text gives numbers if it holds nothing else, as in "-1.e+34", "-999.f" or
 * "-9, -8". */
slab_attr_numbers slab_attr_numbers_of(const slab_attr *attr);

/* Stores the one element of `type` that a _FillValue stands for, or returns false. */
bool slab_attr_element(const slab_attr *attr, slab_dtype type, void *out);

#endif
