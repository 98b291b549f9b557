/* What one value stands for in a coordinate of numbers or dates, allowing for rounding. */
#ifndef SLAB_SELECT_INTERVAL_H
#define SLAB_SELECT_INTERVAL_H

#include "select/lookup.h"

/* Both ends are included. */
typedef struct slab_lookup_interval {
    __int128 low; /* for integers and instants */
    __int128 high;
    double real_low; /* for floats */
    double real_high;
    __int128 slack; /* by which both ends of an instant were moved outward */
    bool period;    /* a year, a month or an open end, which names no one value */
} slab_lookup_interval;

/* A value of kind NONE stands for everything. */
SLAB_CHECK slab_status slab_lookup_interval_of(slab_lookup *self, const slab_value *value,
                                               slab_lookup_interval *out, slab_error *err);
slab_lookup_interval slab_lookup_interval_of_real(slab_lookup *self, double value);

/* Whether `number` is no lower than `from` and no higher than `to`. */
static inline bool slab_lookup_interval_holds(const slab_lookup_interval *from,
                                              const slab_lookup_interval *to, slab_number number)
{
    if (number.missing) return false;
    return number.is_whole ? from->low <= number.whole && number.whole <= to->high
                           : from->real_low <= number.real && number.real <= to->real_high;
}

/* Adds the positions of those numbers, in stored order. */
SLAB_CHECK slab_status slab_lookup_interval_add(slab_lookup *self, const slab_lookup_interval *from,
                                                const slab_lookup_interval *to, slab_error *err);

#endif
