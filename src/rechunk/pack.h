/* Turning decoded values into those that an array of the result stores. Nothing wraps or is cut
 * off: a value that does not fit is SLAB_ERR_ARGUMENT. */
#ifndef SLAB_RECHUNK_PACK_H
#define SLAB_RECHUNK_PACK_H

#include "base/calendar.h"
#include "manifest/manifest.h"
#include "read/convert.h"

#define SLAB_PACK_ALL_BITS (-1)

/* Plain data, which is hashed: zero it first. */
typedef struct slab_pack_rule {
    slab_dtype to;
    bool scaled;
    bool shifted;
    bool masked;  /* NaN is stored as `mask` */
    bool exact;   /* an integer type takes no fraction */
    int keepbits; /* of a float's mantissa */
    double scale;
    double offset;
    double mask;
} slab_pack_rule;

typedef struct slab_pack {
    slab_value_map map;
    slab_pack_rule rule;
    bool guards_mask;
    const slab_var *var;
    slab_time_frame frames[2]; /* for times: the source's and the result's */
} slab_pack;

/* For the decoded values of `var`. The arithmetic is xarray's. A value that equals the mask is
 * refused if `guards_mask`, and else taken to mean it. NULL means no memory. */
const slab_pack *slab_pack_numbers(const slab_var *var, const slab_pack_rule *rule,
                                   bool guards_mask, slab_arena *arena);
/* For its stored values, which are times. */
const slab_pack *slab_pack_times(const slab_var *var, const slab_pack_rule *rule,
                                 const slab_time_frame frames[2], slab_arena *arena);

#endif
