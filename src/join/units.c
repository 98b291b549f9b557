#include "cf/units.h"
#include "join/internal.h"

static slab_units_side side_of(const slab_join_input_var *given)
{
    return (slab_units_side){given->var, given->parent ? given->parent->var : NULL,
                             slab_join_source_of(given)};
}

slab_status slab_join_check_units(const slab_join_var *target, slab_error *err)
{
    slab_units_side stated = side_of(target->vars[0]);
    for (size_t i = 1; i < target->count; i++) {
        slab_units_side side = side_of(target->vars[i]);
        SLAB_TRY(slab_units_check(&stated, &side, err));
        if (!slab_units_stated(&stated)) stated = side;
    }
    return SLAB_OK;
}
