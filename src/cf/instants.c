#include "cf/instants.h"

#include "base/checked.h"

static bool holds_singles(const slab_var *var)
{
    slab_dtype type = var->decode ? var->decode->type : var->type;
    return var->type.kind == SLAB_KIND_FLOAT && type.size == sizeof(float);
}

static float single_of(const slab_time_frame *frame, slab_instant instant)
{
    return (float)((double)(instant - frame->epoch) / (double)frame->unit);
}

static bool instant_of_single(const slab_time_frame *frame, float value, slab_instant *out)
{
    static const int64_t milliseconds[] = {86400000, 43200000, 21600000, 10800000, 3600000, 1800000,
                                           900000,   600000,   300000,   60000,    1000,    1};
    if (!slab_instant_of_real(frame, value, out)) return false;
    for (size_t i = 0; i < SLAB_COUNT(milliseconds); i++) {
        slab_instant rounded = slab_instant_round(*out, milliseconds[i] * 1000000);
        if (single_of(frame, rounded) != value) continue;
        *out = rounded;
        break;
    }
    return true;
}

bool slab_time_at(const slab_var *var, const slab_time_frame *frame, const void *values,
                  size_t index, slab_instant *out)
{
    slab_number number = slab_number_at(var, values, index);
    if (number.missing || !holds_singles(var)) return slab_number_instant(number, frame, out);
    return instant_of_single(frame, (float)number.real, out);
}

slab_instant slab_time_as_stored(const slab_var *var, const slab_time_frame *frame,
                                 slab_instant instant)
{
    slab_instant stored;
    bool known = holds_singles(var) && instant_of_single(frame, single_of(frame, instant), &stored);
    return known ? stored : instant;
}
