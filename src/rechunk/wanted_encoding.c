#include "rechunk/wanted_encoding.h"

#include "base/choice.h"
#include "base/dtype.h"
#include "base/json_read.h"
#include "cf/time.h"
#include "format/zarr/array.h"
#include "manifest/attrs.h"
#include "rechunk/encoding.h"

#include <math.h>
#include <string.h>

#define F8 SLAB_DTYPE(FLOAT, 8)

enum { DTYPE, SCALE, OFFSET, FILL, KEEPBITS, COMPRESSOR, KEY_COUNT };
static const char *const keys[] = {"dtype",    "scale_factor", "add_offset", "_FillValue",
                                   "keepbits", "compressor",   NULL};

static slab_status refuse(const slab_json_token *given, int key, const char *wanted,
                          slab_error *err)
{
    return slab_fail(err, SLAB_ERR_ARGUMENT, "%s must be %s, not %s", keys[key], wanted,
                     slab_json_token_show(given[key]).text);
}

static slab_status read_rule(const slab_output *output, const slab_json_token *given,
                             slab_pack_rule *rule, slab_error *err)
{
    const slab_var *var = output->var;
    if (!slab_dtype_is_number(var->type) || var->type.kind == SLAB_KIND_BOOL)
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "it holds no real numbers, so it takes only a compressor");
    if (var->undecodable) return slab_fail(err, SLAB_ERR_FORMAT, "%s", var->undecodable);
    slab_stored_type stored = {.type = var->decode ? var->decode->type : var->type};
    if (given[DTYPE].data &&
        (!slab_zarr_numpy_type(slab_json_token_word(given[DTYPE]).text, &stored) ||
         !(slab_dtype_is_integer(stored.type) || stored.type.kind == SLAB_KIND_FLOAT)))
        return refuse(given, DTYPE, "an integer or float type such as \"int16\"", err);
    rule->to.kind = stored.type.kind;
    rule->to.size = stored.type.size;
    rule->exact = slab_var_is_time(var, NULL);
    rule->scaled = given[SCALE].data;
    rule->shifted = given[OFFSET].data;
    if (rule->exact && (rule->scaled || rule->shifted))
        return slab_fail(err, SLAB_ERR_ARGUMENT, "times cannot be packed");
    if (rule->scaled &&
        !(slab_json_token_double(given[SCALE], &rule->scale) && isnormal(rule->scale)))
        return refuse(given, SCALE, "a finite number other than 0", err);
    if (rule->shifted &&
        !(slab_json_token_double(given[OFFSET], &rule->offset) && isfinite(rule->offset)))
        return refuse(given, OFFSET, "a finite number", err);
    int64_t bits = SLAB_PACK_ALL_BITS;
    if (given[KEEPBITS].data &&
        (rule->to.kind != SLAB_KIND_FLOAT || !slab_json_token_int(given[KEEPBITS], &bits) ||
         bits < 0 || bits > 52))
        return refuse(given, KEEPBITS, "from 0 to 52, and of a float type", err);
    rule->keepbits = (int)bits;
    return SLAB_OK;
}

static slab_status read_fill(slab_output *output, const slab_json_token *given,
                             slab_pack_rule *rule, slab_arena *arena, slab_error *err)
{
    void *fill = slab_arena_alloc(arena, 1, rule->to.size);
    if (!(output->fill = fill)) return slab_fail_memory(err);
    bool real = rule->to.kind == SLAB_KIND_FLOAT;
    rule->masked = slab_json_token_type(given[FILL]);
    output->masked = rule->masked || (real && !given[FILL].data);
    if (real) slab_cast(fill, rule->to, &(double){NAN}, F8, 1);
    if (!rule->masked) return SLAB_OK;
    double wanted = NAN;
    bool valid = slab_json_token_double(given[FILL], &wanted) &&
                 slab_zarr_number(given[FILL], rule->to, fill);
    slab_cast(&rule->mask, F8, fill, rule->to, 1);
    return valid && (real ? isinf(rule->mask) == isinf(wanted) : rule->mask == wanted)
               ? SLAB_OK
               : refuse(given, FILL, "a number of the dtype", err);
}

static slab_status set_number(slab_output *output, int key, double value, slab_arena *arena,
                              slab_error *err)
{
    slab_attr attr = {
        keys[key], SLAB_ATTR_VALUES, F8, false, 1, slab_arena_dup(arena, &value, sizeof value)};
    return attr.data ? slab_attrs_set(arena, &output->attrs, attr, err) : slab_fail_memory(err);
}

static slab_status set_packing(slab_output *output, const slab_json_token *given, int zarr_format,
                               slab_arena *arena, slab_error *err)
{
    static const char *const ranges[] = {"valid_range", "valid_min", "valid_max"};
    slab_pack_rule rule;
    memset(&rule, 0, sizeof rule);
    SLAB_TRY(read_rule(output, given, &rule, err));
    SLAB_TRY(read_fill(output, given, &rule, arena, err));
    output->decode = true;
    output->type = rule.to;
    output->sparse = output->masked || zarr_format == 3;
    SLAB_TRY(slab_output_decode_attrs(output, arena, err));
    for (size_t i = 0; (rule.scaled || rule.shifted) && i < SLAB_COUNT(ranges); i++)
        SLAB_TRY(slab_attrs_remove(arena, &output->attrs, ranges[i], err));
    if (rule.scaled) SLAB_TRY(set_number(output, SCALE, rule.scale, arena, err));
    if (rule.shifted) SLAB_TRY(set_number(output, OFFSET, rule.offset, arena, err));
    output->pack = slab_pack_numbers(output->var, &rule, rule.scaled || rule.shifted, arena);
    return output->pack ? SLAB_OK : slab_fail_memory(err);
}

static slab_status apply(slab_output *output, slab_json_token settings, int zarr_format,
                         slab_arena *arena, slab_error *err)
{
    if (slab_json_token_type(settings) != '{')
        return slab_fail(err, SLAB_ERR_ARGUMENT, "it must be like {\"dtype\": \"int16\"}, not %s",
                         slab_json_token_show(settings).text);
    slab_json_token given[KEY_COUNT] = {0};
    bool packs = false;
    for (slab_json_items items = slab_json_token_items(settings); slab_json_items_next(&items);) {
        int key;
        SLAB_TRY(slab_choose("each key", slab_json_token_word(items.name).text, keys, &key, err));
        given[key] = items.value;
        packs |= key != COMPRESSOR;
    }
    if (given[COMPRESSOR].data)
        SLAB_TRY(slab_compressor_parse(slab_json_token_type(given[COMPRESSOR])
                                           ? slab_json_token_word(given[COMPRESSOR]).text
                                           : "none",
                                       &output->compressor, err));
    return packs ? set_packing(output, given, zarr_format, arena, err) : SLAB_OK;
}

slab_status slab_outputs_apply_encoding(slab_outputs *outputs, const char *encoding,
                                        slab_arena *arena, slab_error *err)
{
    slab_json_token all = {0};
    slab_error problem;
    if (encoding && slab_json_token_parse(encoding, strlen(encoding), &all, &problem) != SLAB_OK)
        return slab_fail(err, SLAB_ERR_ARGUMENT, "encoding: %s", problem.message);
    for (slab_json_items items = slab_json_token_items(all); slab_json_items_next(&items);) {
        slab_output *output = outputs->items, *end = output + outputs->count;
        while (output < end && !slab_json_token_is(items.name, output->var->name)) output++;
        if (output == end)
            return slab_fail(err, SLAB_ERR_ARGUMENT, "encoding: the result has no variable %s",
                             slab_json_token_show(items.name).text);
        slab_status rc = apply(output, items.value, outputs->zarr_format, arena, err);
        if (rc != SLAB_OK) slab_error_prefix(err, "the encoding of %s", output->var->name);
        SLAB_TRY(rc);
    }
    return SLAB_OK;
}
