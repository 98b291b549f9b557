#include "select/indexer.h"

#include "base/mem.h"
#include "cf/links.h"
#include "select/parse.h"

slab_status slab_select_indexer_check(const slab_indexer *indexer, slab_error *err)
{
    size_t count = indexer->count;
    bool valid = indexer->values || count == 0;
    switch (indexer->kind) {
    case SLAB_INDEXER_ONE: valid &= count == 1; break;
    case SLAB_INDEXER_SLICE: valid &= count == 2 || count == 3; break;
    case SLAB_INDEXER_LIST: break;
    case SLAB_INDEXER_MASK: valid = indexer->mask || count == 0; break;
    case SLAB_INDEXER_TEXT:
        valid = valid && count == 1 && indexer->values->kind == SLAB_VALUE_TEXT;
        break;
    default: valid = false;
    }
    if (valid && indexer->name) return SLAB_OK;
    return slab_fail(err, SLAB_ERR_ARGUMENT,
                     "an indexer needs a name, and values to suit its kind");
}

void slab_select_indexer_bind(const slab_manifest *manifest, const slab_var *var,
                              const slab_indexer *indexer, slab_select_binding *out)
{
    const char *name = indexer->name, *dot = strrchr(name, '.');
    size_t size = strlen(name);
    *out = (slab_select_binding){.indexer = indexer, .dim = name};
    if (!indexer->by_value) return;
    out->coordinate = slab_cf_link_find(manifest, var->name, name, size);
    if (slab_var_axis(var, name, size) >= 0) return;
    if (!out->coordinate && dot &&
        slab_calendar_field_parse(dot + 1, strlen(dot + 1), &out->field)) {
        out->by_field = true;
        size = (size_t)(dot - name);
        if (size > 3 && memcmp(dot - 3, ".dt", 3) == 0) size -= 3;
        out->coordinate = slab_cf_link_find(manifest, var->name, name, size);
    }
    const slab_var *coordinate = out->coordinate;
    if (coordinate && coordinate->dims && slab_var_label_rank(coordinate) == 1)
        out->dim = coordinate->dims[0];
}

static slab_status integer_of(const slab_value *value, __int128 *out, slab_error *err)
{
    if (value->kind != SLAB_VALUE_TEXT && slab_value_integer(value, out)) return SLAB_OK;
    char room[64];
    slab_strview text = slab_value_text(value, room);
    return slab_fail(err, SLAB_ERR_ARGUMENT, "isel takes integers, as does a step, not '%.*s'",
                     SLAB_STRVIEW_ARGS(text));
}

static slab_status step_of(const slab_indexer *slice, __int128 *out, slab_error *err)
{
    *out = 1;
    if (slice->count == 3 && slice->values[2].kind != SLAB_VALUE_NONE)
        SLAB_TRY(integer_of(&slice->values[2], out, err));
    if (*out > INT64_MAX) *out = INT64_MAX;
    return *out ? SLAB_OK : slab_fail(err, SLAB_ERR_ARGUMENT, "a step cannot be 0");
}

static slab_status resolve_slice(const slab_indexer *slice, int64_t length, slab_index *out,
                                 slab_error *err)
{
    __int128 ends[2] = {0}, step, *given[2] = {0};
    for (int i = 0; i < 2; i++) {
        if (slice->values[i].kind == SLAB_VALUE_NONE) continue;
        SLAB_TRY(integer_of(&slice->values[i], given[i] = &ends[i], err));
    }
    SLAB_TRY(step_of(slice, &step, err));
    return slab_positions_slice(given[0], given[1], step, length, out, err);
}

static slab_status list_positions(const slab_indexer *indexer, int64_t length, slab_positions *out,
                                  slab_error *err)
{
    bool mask = indexer->kind == SLAB_INDEXER_MASK;
    if (mask && indexer->count != (size_t)length)
        return slab_fail(err, SLAB_ERR_INDEX, "a mask of %zu does not fit a length of %lld",
                         indexer->count, (long long)length);
    for (size_t i = 0; i < indexer->count; i++) {
        __int128 position = i;
        slab_index one;
        if (mask && !indexer->mask[i]) continue;
        if (!mask) SLAB_TRY(integer_of(&indexer->values[i], &position, err));
        SLAB_TRY(slab_positions_one(position, length, &one, err));
        SLAB_TRY(slab_positions_add(out, one.start, err));
    }
    return SLAB_OK;
}

static slab_strview text_of(const slab_indexer *indexer)
{
    char unused[64];
    return slab_strview_trim(slab_value_text(indexer->values, unused));
}

static slab_status by_position(const slab_indexer *indexer, int64_t length, slab_arena *arena,
                               slab_select_taken *out, slab_error *err)
{
    if (indexer->kind == SLAB_INDEXER_TEXT)
        return slab_select_parse_positions(text_of(indexer), length, arena, &out->index,
                                           &out->dropped, err);
    if (indexer->kind == SLAB_INDEXER_SLICE)
        return resolve_slice(indexer, length, &out->index, err);
    slab_positions positions = {0};
    slab_status rc = list_positions(indexer, length, &positions, err);
    if (rc == SLAB_OK) rc = slab_positions_to_index(&positions, arena, &out->index, err);
    slab_free(positions.items);
    out->dropped = indexer->kind == SLAB_INDEXER_ONE;
    return rc;
}

static slab_status add_terms(const slab_indexer *indexer, slab_lookup *lookup, slab_error *err)
{
    const slab_value *values = indexer->values;
    if (indexer->count == 0) return slab_fail(err, SLAB_ERR_ARGUMENT, "a list cannot be empty");
    /* No number or date holds a comma, so among them one text may be a list or a range. */
    bool one = indexer->kind == SLAB_INDEXER_ONE;
    if (indexer->kind == SLAB_INDEXER_TEXT ||
        (one && values->kind == SLAB_VALUE_TEXT && values->text.size && !lookup->coordinate.text))
        return slab_select_parse_values(text_of(indexer), lookup, err);
    if (indexer->kind == SLAB_INDEXER_SLICE) {
        __int128 step;
        SLAB_TRY(step_of(indexer, &step, err));
        slab_lookup_term range = {values[0], values[1], true, true, step == 1 ? 0 : (int64_t)step};
        return slab_lookup_add(lookup, &range, err);
    }
    for (size_t i = 0; i < indexer->count; i++)
        SLAB_TRY(
            slab_lookup_add(lookup, &(slab_lookup_term){.from = values[i], .typed = true}, err));
    lookup->single &= one;
    return SLAB_OK;
}

slab_status slab_select_read_coordinate(const slab_select_scope *scope, const slab_var *var,
                                        void **values, slab_error *err)
{
    *values = NULL;
    if (var->undecodable)
        return slab_fail(err, SLAB_ERR_FORMAT, "%s: %s", var->name, var->undecodable);
    SLAB_TRY(slab_var_check_size(scope->manifest, var, err));
    return slab_engine_read_all(scope->engine, scope->manifest, var, false, SLAB_DTYPE(NONE, 0),
                                values, err);
}

static slab_status look_up(const slab_indexer *indexer, slab_lookup *lookup, slab_arena *arena,
                           slab_select_taken *out, slab_error *err)
{
    slab_time_frame frame;
    if (lookup->field && !lookup->coordinate.dated)
        SLAB_TRY(slab_var_dated_frame(lookup->coordinate.var, NULL, &frame, err));
    SLAB_TRY(add_terms(indexer, lookup, err));
    SLAB_TRY(slab_lookup_finish(lookup, err));
    out->dropped = lookup->single && lookup->found.count == 1;
    SLAB_TRY(slab_positions_to_index(&lookup->found, arena, &out->index, err));
    if (!lookup->turns) return SLAB_OK;
    int32_t *turns = lookup->turns;
    lookup->turns = NULL;
    out->longitude = lookup->coordinate.var;
    out->turns = turns;
    return slab_arena_adopt(arena, turns) ? SLAB_OK : slab_fail_memory(err);
}

static slab_status by_value(const slab_select_scope *scope, const slab_select_binding *binding,
                            int64_t length, slab_select_taken *out, slab_error *err)
{
    const slab_var *var = binding->coordinate;
    if (!var || slab_var_label_rank(var) != 1 || var->shape[0] != length ||
        !(slab_type_is_numeric(var->type) || slab_type_is_text(var->type)))
        return slab_fail(err, SLAB_ERR_ARGUMENT,
                         "'%.200s' has no coordinate values; select it by position, with isel",
                         binding->indexer->name);
    void *values;
    SLAB_TRY(slab_select_read_coordinate(scope, var, &values, err));
    slab_lookup lookup = {.coordinate = slab_coordinate_of(var, values),
                          .field = binding->by_field ? &binding->field : NULL,
                          .method = scope->method,
                          .tolerance = scope->tolerance,
                          .warner = &scope->engine->warner};
    slab_status rc = look_up(binding->indexer, &lookup, scope->arena, out, err);
    slab_lookup_release(&lookup);
    slab_values_free(var, values);
    return rc;
}

slab_status slab_select_indexer_resolve(const slab_select_scope *scope,
                                        const slab_select_binding *binding, int64_t length,
                                        slab_select_taken *out, slab_error *err)
{
    const slab_indexer *indexer = binding->indexer;
    bool written = indexer->kind == SLAB_INDEXER_TEXT;
    slab_strview text = written ? text_of(indexer) : slab_strview_of("");
    slab_status rc;
    *out = (slab_select_taken){0};
    if (written && text.size == 0)
        rc = slab_fail(err, SLAB_ERR_ARGUMENT, "it does not have the form name=values");
    else if (indexer->by_value && indexer->kind != SLAB_INDEXER_MASK)
        rc = by_value(scope, binding, length, out, err);
    else
        rc = by_position(indexer, length, scope->arena, out, err);
    if (rc != SLAB_OK)
        slab_error_prefix(err, "%s %.200s%s%.*s", indexer->by_value ? "sel" : "isel", indexer->name,
                          written ? "=" : "", SLAB_STRVIEW_ARGS(text));
    return rc;
}
