/* Variables with positions that no source has a value for. */
#ifndef SLAB_JOIN_GAPS_H
#define SLAB_JOIN_GAPS_H

#include "join/internal.h"

/* Gives `var` a fill that reads as missing. Integers that have no such value become floats, as in
 * xarray; `*decoded` is then set, and the parts need slab_join_decode_part. */
SLAB_CHECK slab_status slab_join_allow_gaps(slab_arena *arena, slab_var *var, bool *decoded,
                                            slab_error *err);

/* Makes a part of `from` give its decoded values. */
SLAB_CHECK slab_status slab_join_decode_part(const slab_join_input_var *from, slab_part *part,
                                             slab_error *err);

/* Makes the first variable of a shared target hold the values of all, each in its gaps. */
SLAB_CHECK slab_status slab_join_fill_gaps(slab_join_state *state, slab_join_var *target,
                                           slab_error *err);

#endif
