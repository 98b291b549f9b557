#include "rechunk/pack.h"

#include "base/checked.h"
#include "base/dtype.h"
#include "cf/instants.h"
#include "cf/values.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define F8 SLAB_DTYPE(FLOAT, 8)
#define TILE 512

static slab_status refuse(const slab_pack *pack, const char *value, const char *problem,
                          slab_error *err)
{
    char type[32];
    slab_dtype_name(pack->rule.to, type);
    return slab_fail(
        err, SLAB_ERR_ARGUMENT, "%s: the value %s %s %s%s", pack->var->name, value, problem, type,
        pack->rule.scaled || pack->rule.shifted ? " with this scale_factor and add_offset" : "");
}

static slab_status refuse_number(const slab_pack *pack, double value, const char *problem,
                                 slab_error *err)
{
    char text[32];
    snprintf(text, sizeof text, "%.*g", pack->map.from.size == 4 ? 7 : 15, value);
    return refuse(pack, text, problem, err);
}

/* Rounds the mantissa to nearest, ties to even. The largest floats are cut, so as to stay finite.
 */
static void round_bits(void *values, size_t count, uint32_t size, int keepbits)
{
    int mantissa = size == 2 ? 10 : size == 4 ? 23 : 52, dropped = mantissa - keepbits;
    if (dropped <= 0) return;
    uint64_t low = ((uint64_t)1 << dropped) - 1;
    uint64_t exponent = (((uint64_t)1 << (8 * size - 1)) - 1) >> mantissa << mantissa;
    for (uint8_t *at = values; count--; at += size) {
        uint64_t bits = slab_load_le(at, (int)size);
        uint64_t rounded = (bits + (low >> 1) + (bits >> dropped & 1)) & ~low;
        if ((bits & exponent) != exponent)
            bits = (rounded & exponent) == exponent ? bits & ~low : rounded;
        memcpy(at, &bits, size);
    }
}

static double packed(const slab_pack *pack, double value)
{
    const slab_pack_rule *rule = &pack->rule;
    if (pack->map.from.size == 4) {
        float single = rule->shifted ? (float)value - (float)rule->offset : (float)value;
        return rule->scaled ? single / (float)rule->scale : single;
    }
    if (rule->shifted) value -= rule->offset;
    return rule->scaled ? value / rule->scale : value;
}

static slab_status to_integers(const slab_pack *pack, double *values, size_t count, slab_error *err)
{
    const slab_pack_rule *rule = &pack->rule;
    bool is_signed = rule->to.kind == SLAB_KIND_INT;
    double stop = ldexp(1, 8 * (int)rule->to.size - is_signed), start = is_signed ? -stop : 0;
    for (size_t i = 0; i < count; i++) {
        double value = values[i], stored = nearbyint(packed(pack, value));
        if (isnan(value) && !rule->masked) return refuse(pack, "NaN", "needs a _FillValue in", err);
        if (isnan(value))
            stored = rule->mask;
        else if (!(stored >= start && stored < stop) || (rule->exact && stored != value))
            return refuse_number(pack, value, "does not fit", err);
        else if (rule->masked && stored == rule->mask && (stored != value || pack->guards_mask))
            return refuse_number(pack, value, "would become the _FillValue of", err);
        values[i] = stored;
    }
    return SLAB_OK;
}

static slab_status to_floats(const slab_pack *pack, double *values, size_t count, void *out,
                             slab_error *err)
{
    const slab_pack_rule *rule = &pack->rule;
    double stored[TILE];
    for (size_t i = 0; i < count; i++) stored[i] = packed(pack, values[i]);
    slab_cast(out, rule->to, stored, F8, count);
    if (rule->keepbits != SLAB_PACK_ALL_BITS) round_bits(out, count, rule->to.size, rule->keepbits);
    slab_cast(stored, F8, out, rule->to, count);
    for (size_t i = 0; i < count; i++) {
        if (isnan(values[i]) && rule->masked)
            slab_cast((char *)out + i * rule->to.size, rule->to, &rule->mask, F8, 1);
        else if ((isinf(stored[i]) && !isinf(values[i])) ||
                 (rule->exact && stored[i] != values[i] && !isnan(values[i])))
            return refuse_number(pack, values[i], "does not fit", err);
        else if (pack->guards_mask && stored[i] == rule->mask)
            return refuse_number(pack, values[i], "would become the _FillValue of", err);
    }
    return SLAB_OK;
}

static slab_status pack_reals(const slab_value_map *map, void *out, const void *in, size_t count,
                              slab_error *err)
{
    const slab_pack *pack = (const slab_pack *)map;
    slab_dtype to = pack->rule.to;
    double values[TILE];
    for (size_t done = 0; done < count; done += TILE) {
        size_t some = SLAB_MIN(count - done, TILE);
        void *place = (char *)out + done * to.size;
        slab_cast(values, F8, (const char *)in + done * map->from.size, map->from, some);
        SLAB_TRY(to.kind == SLAB_KIND_FLOAT ? to_floats(pack, values, some, place, err)
                                            : to_integers(pack, values, some, err));
        if (to.kind != SLAB_KIND_FLOAT) slab_cast(place, to, values, F8, some);
    }
    return SLAB_OK;
}

static bool store_whole(__int128 value, slab_dtype to, void *out)
{
    bool is_signed = to.kind != SLAB_KIND_UINT;
    __int128 stop = (__int128)1 << (8 * to.size - is_signed);
    memcpy(out, &value, to.size);
    return value < stop && value >= (is_signed ? -stop : 0);
}

static slab_status pack_integers(const slab_value_map *map, void *out, const void *in, size_t count,
                                 slab_error *err)
{
    const slab_pack *pack = (const slab_pack *)map;
    for (size_t i = 0; i < count; i++) {
        __int128 value = ((const uint64_t *)in)[i];
        if (map->from.kind == SLAB_KIND_INT) value = ((const int64_t *)in)[i];
        if (!store_whole(value, pack->rule.to, (char *)out + i * pack->rule.to.size))
            return refuse_number(pack, (double)value, "does not fit", err);
        if (pack->guards_mask && (double)value == pack->rule.mask)
            return refuse_number(pack, (double)value, "would become the _FillValue of", err);
    }
    return SLAB_OK;
}

static bool store_time(const slab_pack *pack, slab_instant instant, void *out)
{
    const slab_time_frame *frame = &pack->frames[1];
    slab_instant since = instant - frame->epoch, whole = since / frame->unit,
                 rest = since % frame->unit;
    if (pack->rule.to.kind != SLAB_KIND_FLOAT)
        return !rest && store_whole(whole, pack->rule.to, out);
    double value = (double)whole + (double)rest / (double)frame->unit;
    slab_cast(out, pack->rule.to, &value, F8, 1);
    slab_var stored = {.type = pack->rule.to};
    /* As other readers take it, who do not guess at the time that was meant. */
    slab_instant back;
    return stored.type.size == 8 ||
           (slab_number_instant(slab_number_at(&stored, out, 0), frame, &back) &&
            back >= instant - SLAB_SECOND && back <= instant + SLAB_SECOND);
}

static slab_status pack_times(const slab_value_map *map, void *out, const void *in, size_t count,
                              slab_error *err)
{
    const slab_pack *pack = (const slab_pack *)map;
    const slab_pack_rule *rule = &pack->rule;
    for (size_t i = 0; i < count; i++) {
        void *place = (char *)out + i * rule->to.size;
        slab_instant instant;
        if (slab_time_at(pack->var, &pack->frames[0], in, i, &instant)) {
            if (store_time(pack, instant, place)) continue;
        } else if (rule->masked || rule->to.size == 8 || rule->to.kind == SLAB_KIND_FLOAT) {
            /* The lowest 64-bit integer is NaT. */
            double missing = rule->masked                       ? rule->mask
                             : rule->to.kind == SLAB_KIND_FLOAT ? NAN
                                                                : -INFINITY;
            slab_cast(place, rule->to, &missing, F8, 1);
            continue;
        }
        char text[64];
        slab_describe_value(pack->var, &pack->frames[0], in, i, text);
        return refuse(pack, text, "cannot be counted in the target's units as", err);
    }
    return SLAB_OK;
}

const slab_pack *slab_pack_numbers(const slab_var *var, const slab_pack_rule *rule,
                                   bool guards_mask, slab_arena *arena)
{
    slab_pack pack = {
        .map = {F8, pack_reals}, .guards_mask = guards_mask && rule->masked, .var = var};
    memcpy(&pack.rule, rule, sizeof *rule);
    slab_dtype decoded = var->decode ? var->decode->type : var->type;
    if (slab_dtype_is_integer(decoded) && slab_dtype_is_integer(rule->to) && !rule->scaled &&
        !rule->shifted)
        pack.map = (slab_value_map){{decoded.kind, 8, ""}, pack_integers};
    else if (decoded.kind == SLAB_KIND_FLOAT && decoded.size == 4 && rule->masked)
        pack.map.from = decoded;
    return slab_arena_dup(arena, &pack, sizeof pack);
}

const slab_pack *slab_pack_times(const slab_var *var, const slab_pack_rule *rule,
                                 const slab_time_frame frames[2], slab_arena *arena)
{
    slab_pack pack = {.map = {var->type, pack_times}, .var = var, .frames = {frames[0], frames[1]}};
    memcpy(&pack.rule, rule, sizeof *rule);
    return slab_arena_dup(arena, &pack, sizeof pack);
}
