/* Finding terms in a coordinate, which may be in any order.
 *
 * A term is one value or a range of them. A typed indexer and parse.c both hand their terms to
 * slab_lookup_add, which passes each on by what the coordinate holds: to numbers.c, labels.c or
 * fields.c. */
#ifndef SLAB_SELECT_LOOKUP_H
#define SLAB_SELECT_LOOKUP_H

#include "base/calendar_fields.h"
#include "select/coordinate.h"
#include "select/positions.h"
#include "select/value.h"

/* What a value takes if the coordinate does not hold it. */
typedef enum slab_lookup_method {
    SLAB_LOOKUP_EXACT,
    SLAB_LOOKUP_NEAREST,
    SLAB_LOOKUP_PAD,     /* the nearest that is stored before it */
    SLAB_LOOKUP_BACKFILL /* or after it */
} slab_lookup_method;

typedef struct slab_lookup_term {
    slab_value from; /* of kind NONE for an open end */
    slab_value to;
    bool range;   /* else `from` is the one value */
    bool typed;   /* xarray's rules hold where they differ from those of text */
    int64_t step; /* of a range; 0 for none */
} slab_lookup_term;

/* Set the first five and zero the rest. */
typedef struct slab_lookup {
    slab_coordinate coordinate;
    const slab_calendar_field *field; /* the terms are values of this field of dates; or NULL */
    slab_lookup_method method;
    slab_value tolerance;
    const slab_warner *warner;

    slab_positions found;
    bool single;    /* the last term named one position */
    int32_t *turns; /* for each position, the times that 360 is added to its longitude; or NULL */

    size_t term_count;
    double largest; /* of the floats' finite magnitudes, once `measured` */
    bool measured;
    struct slab_field_range *ranges; /* of the field */
    size_t range_count;
    size_t range_capacity;
} slab_lookup;

SLAB_CHECK slab_status slab_lookup_add(slab_lookup *self, const slab_lookup_term *term,
                                       slab_error *err);
/* Call after the last term. */
SLAB_CHECK slab_status slab_lookup_finish(slab_lookup *self, slab_error *err);
void slab_lookup_release(slab_lookup *self);

/* For the three kinds of coordinate: SLAB_ERR_INDEX, with the coordinate's extent. */
slab_status slab_lookup_refuse(const slab_lookup *self, const slab_lookup_term *term,
                               slab_error *err);

#endif
